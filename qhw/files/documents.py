"""Reading YAML, JSON and JSON Lines as trees of text that remember their lines, and writing them.

Scalars stay text, so that a game named `no` or `007` keeps its name. The tree is built from the parser's events, so
that deep nesting and alias bombs are refused before they cost anything.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import yaml

from qhw import limits
from qhw._util.advice import fault_in
from qhw._util.text import keyword, quoted
from qhw.errors import InputError

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_SURROGATE_PAIR = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)
_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"
_INDENT = re.compile(r"^[ \t]*-?\t+", re.MULTILINE)
_ITEM_UNDER_ITEM = re.compile(r"^( *+)- [^\n:|>]++\n++( *+\t[ \t]*+)- ", re.MULTILINE)
_TAB = "this line is indented with a tab, and others near it with spaces; use spaces for all"
_LITERAL = r"""(?:'[^'\n]{0,40}'|"[^"\n]{0,40}"|\d+)"""
_PYTHON_TUPLE = re.compile(rf"\(({_LITERAL}(?:, ?{_LITERAL})+)\)")
_JSON_LINES = re.compile(r"\s*(#.*\n\s*)*\{.*\}[ \t]*\n\s*[{#]")


class Node(NamedTuple):
    """A value and its line. A mapping is kept as a tuple of pairs, so that a key given twice can be reported."""

    value: str | list[Node] | tuple[tuple[Node, Node], ...] | None
    line: int

    def plain(self) -> Any:
        """Convert to ordinary text, lists and dicts."""
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, tuple):
            return {str(key.plain()): value.plain() for key, value in self.value}
        return None if self.value is None else self.value.strip()


class FileError(InputError):
    """A fault at a line of a file. Line 0 stands for the whole file."""

    def __init__(self, source: str, line: int, reason: str) -> None:
        super().__init__(fault_in(source, reason, line=line))


def documents(text: str, *, source: str) -> Iterator[Node | FileError]:
    """Each document of a file. A broken line of JSON Lines is a fault of its own, and the other lines still count."""
    if stray := re.search(r"^(```|//)", text, re.MULTILINE):
        what = "comment" if stray[0] == "//" else "Markdown fence"
        number = text.count("\n", 0, stray.start()) + 1
        raise FileError(source, number, f"remove this {what}, which is neither YAML nor JSON")
    if not _JSON_LINES.match(text):
        yield from _parse(text, source=source, first_line=1)
        return
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if len(lines) > limits.GAMES:
        raise FileError(source, 0, f"it holds more than the limit of {limits.GAMES:,} games")
    for number, line in lines:
        try:
            yield from _parse(line, source=source, first_line=number)
        except FileError as fault:
            yield fault


def fields(node: Node, *, source: str) -> dict[str, Node]:
    """Index a mapping by its normalised keys, with YAML's `<<` merged in. Raises FileError for a repeated key.

    A list or a mapping is given the line of its key, where a message about it should point.
    """
    assert isinstance(node.value, tuple)
    merged: dict[str, Node] = {}
    found: dict[str, Node] = {}
    for key, value in node.value:
        if not isinstance(key.value, str):
            raise FileError(source, key.line, "a key must be a word")
        name = keyword(key.value)
        if name == "<<" and isinstance(value.value, tuple):
            merged |= fields(value, source=source)
        elif name in found:
            raise FileError(
                source, key.line, f"the key {quoted(name)} is given twice, first on line {found[name].line}"
            )
        else:
            found[name] = value if isinstance(value.value, str) else Node(value.value, key.line)
    return merged | found


def from_python(value: object, *, source: str, line: int = 0, depth: int = 0) -> Node:
    """A game or a config that a program passed as dicts and lists."""
    if depth > limits.NESTING:
        raise FileError(source, 0, _TOO_DEEP)
    child = partial(from_python, source=source, line=line, depth=depth + 1)
    if isinstance(value, Mapping):
        return Node(tuple((child(key), child(item)) for key, item in value.items()), line)
    if isinstance(value, list | tuple | set | frozenset):
        return Node(list(map(child, value if isinstance(value, list | tuple) else sorted(value, key=str))), line)
    return Node(None if value is None else str(value), line)


def _parse(text: str, *, source: str, first_line: int) -> list[Node]:
    # JSON writes an emoji as two escapes, and editors indent with tabs; YAML's parser takes neither.
    text = _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    spaced = _INDENT.sub(lambda indent: indent[0].expandtabs(4), text.replace("\xa0", " "))
    # YAML would take an item that a tab has pushed further in for more words of the item above.
    for items in _ITEM_UNDER_ITEM.finditer(text):
        if len(items[2].expandtabs(4)) > len(items[1]):
            raise FileError(source, text.count("\n", 0, items.end()) + first_line, _TAB)
    try:
        return [root for root in _build(spaced, source=source, first_line=first_line) if root.value is not None]
    except yaml.MarkedYAMLError as error:
        # A pasted Python tuple that ends in a string, such as ('look', 1, 3, 'mark'), is no YAML, but a list is.
        if (as_lists := _PYTHON_TUPLE.sub(r"[\1]", text)) != text:
            return _parse(as_lists, source=source, first_line=first_line)
        mark = error.problem_mark or error.context_mark
        line = min(mark.line, text.rstrip().count("\n")) + first_line if mark else 0
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and meets its own limit first
            raise FileError(source, line, _TOO_DEEP) from None
        if mark and (tab := _tab_among_spaces(text.split("\n")[: mark.line + 1])) is not None:
            raise FileError(source, tab + first_line, _TAB) from None
        raise FileError(
            source, line, f"not valid YAML or JSON: {error.problem} {error.context or ''}".strip()
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + first_line
        raise FileError(source, line, "not valid YAML or JSON: it holds a control character") from None


def _tab_among_spaces(lines: list[str]) -> int | None:
    """The index of the first line that a tab indents in the last top-level block, if spaces indent others there."""
    start = max((index for index, line in enumerate(lines) if re.match(r"[^\s#]", line)), default=0)
    tabbed = [index for index in range(start, len(lines)) if _INDENT.match(lines[index]) and lines[index].strip()]
    has_spaces = any(re.match(r" +\S|- ", line) for line in lines[start:])
    return tabbed[0] if tabbed and has_spaces and not lines[start].startswith(("{", "[")) else None


class _OpenCollection(NamedTuple):
    """A list or a mapping whose end the parser has not reached."""

    siblings: list[Node]
    line: int
    anchor: str | None
    values_before: int


def _build(text: str, *, source: str, first_line: int) -> list[Node]:
    """Assemble the parser's events into one tree for each document, within the limits on depth and size."""
    items: list[Node] = []
    open_collections: list[_OpenCollection] = []
    anchors: dict[str, tuple[Node, int]] = {}  # each with the number of values that it expands to
    values = 0
    events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
    for event in events:
        kind, line = type(event), event.start_mark.line + first_line
        if kind is yaml.ScalarEvent:
            null = not event.style and event.value in _NULLS
            if event.style in ("|", ">"):  # a block's text starts on the line after its marker
                line += 1
            items.append(Node(None if null else event.value, line))
            values += 1
            if event.anchor:
                anchors[event.anchor] = items[-1], 1
        elif kind is yaml.SequenceStartEvent or kind is yaml.MappingStartEvent:
            open_collections.append(_OpenCollection(items, line, event.anchor, values))
            items = []
            values += 1
            if len(open_collections) > limits.NESTING:
                raise FileError(source, line, _TOO_DEEP)
        elif kind is yaml.SequenceEndEvent or kind is yaml.MappingEndEvent:
            outer, line, anchor, values_before = open_collections.pop()
            is_list = kind is yaml.SequenceEndEvent
            outer.append(Node(items if is_list else tuple(zip(items[::2], items[1::2], strict=True)), line))
            items = outer
            if anchor:
                anchors[anchor] = items[-1], values - values_before
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise FileError(source, line, f"the alias {quoted('*' + event.anchor)} names no finished anchor")
            node, size = anchors[event.anchor]
            items.append(node)
            values += size
            if values <= limits.FILE_VALUES and len(open_collections) + _depth(node) > limits.NESTING:
                raise FileError(source, line, _TOO_DEEP)
        if values > limits.FILE_VALUES:
            raise FileError(source, line, f"more than the limit of {limits.FILE_VALUES:,} values, aliases expanded")
    return items


def _depth(node: Node) -> int:
    if isinstance(node.value, list):
        return 1 + max(map(_depth, node.value), default=0)
    if isinstance(node.value, tuple):
        return 1 + max((_depth(item) for pair in node.value for item in pair), default=0)
    return 0


def json_text(value: object) -> str:
    """Write JSON on one line, which is YAML too. Unprintable characters are escaped, since YAML refuses some."""
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def yaml_text(mapping: Mapping[str, Any], *, as_block: str = "") -> str:
    """Write a key on each line, and the items of the list under the key `as_block` on a line each."""
    events: list[yaml.Event] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    events.append(yaml.MappingStartEvent(None, None, implicit=True, flow_style=False))
    for key, value in mapping.items():
        events += (*_events(key), *_events(value, flow=key != as_block))
    events += (yaml.MappingEndEvent(), yaml.DocumentEndEvent(), yaml.StreamEndEvent())
    is_printable = all(event.value.isprintable() for event in events if isinstance(event, yaml.ScalarEvent))
    text: str = yaml.emit(events, Dumper=_DUMPER, allow_unicode=is_printable, width=limits.FILE_BYTES)
    return text.replace("\n- ", "\n  - ")  # as the docs indent moves, so that one added by hand lines up


def _events(value: object, *, flow: bool = True) -> list[yaml.Event]:
    """`yaml.dump` would quote the text "false", and take several times as long. A live game is written at each move."""
    if isinstance(value, Mapping):
        inside = [event for pair in value.items() for item in pair for event in _events(item)]
        return [yaml.MappingStartEvent(None, None, implicit=True, flow_style=flow), *inside, yaml.MappingEndEvent()]
    if isinstance(value, list | tuple):
        inside = [event for item in value for event in _events(item)]
        return [yaml.SequenceStartEvent(None, None, implicit=True, flow_style=flow), *inside, yaml.SequenceEndEvent()]
    if not isinstance(value, str):
        return [yaml.ScalarEvent(None, None, (True, True), json.dumps(value))]
    is_word = value[:1].isalpha() and value.isprintable() and value not in _NULLS
    text = value.encode(errors="backslashreplace").decode()  # libyaml cannot take a lone surrogate
    return [yaml.ScalarEvent(None, None, (True, True), text, style=None if is_word else '"')]
