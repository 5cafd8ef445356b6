"""JSON, JSON Lines and what Python prints, as dicts and lists. Nothing in a file is ever evaluated."""

import ast
import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from qhw import limits
from qhw._util.text import quoted
from qhw.files.decoding import Malformed

_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\xa0\u202f", "''\"\"  ", "\u200b")
_WORDS = {"true": True, "false": False, "null": None, "nan": float("nan"), "NaN": float("nan")}
_WRAPPERS = re.compile(r"Counter|Counts|OrderedDict|defaultdict|dict(_items)?|array|tensor|str_|(u?int|float)\d*")
_OPENING = r"(?:[\w.]{1,40}\(){0,3}[\[{]"
_ARRAY_TOKEN = re.compile(r"""\s+|'[^'\n]*'|"[^"\n]*"|[\w.]+|.""")
_LABEL = re.compile(rf"^(?:Out ?\[\d+\]:|[^\W\d][^\n{{}}\[\]'\"]{{0,200}}?[:= ]) ?(?={_OPENING})", re.MULTILINE)


def undo_pasting(text: str) -> str:
    """Drop a Markdown fence, and undo what a word processor does to quotes and spaces outside JSON's strings."""
    text = re.sub(r"^```\w*$", "", text, flags=re.MULTILINE) if "```" in text else text
    if text.isascii():
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text.translate(_PUNCTUATION)
    return text


def is_document(text: str) -> bool:
    """Whether the text is JSON or printed Python, and not a table."""
    return "{" in text or bool(re.match(r"\s*(\w+ *[:=] *|Out ?\[\d+\]:\s*)?([\w.]+\()*\[", text))


def parse_document(text: str) -> Any:
    """Parse JSON or printed Python into dicts and lists. Raises Malformed."""
    try:
        document = _parse(text)
        # `json.dump(json.dumps(result))` is a common slip.
        return _parse(document) if isinstance(document, str) else document
    except (RecursionError, MemoryError):
        raise Malformed("it is nested too deeply") from None


def distinct_keys(pairs: Iterable[Sequence[Any]]) -> dict[Any, Any]:
    """Build a dict from pairs. Raises Malformed if a key is given twice."""
    mapping = {}
    for written, value in pairs:
        key = tuple(written) if isinstance(written, list) else written
        if key in mapping:
            raise Malformed(f"the key {quoted(key)} is given twice")
        mapping[key] = value
    return mapping


def _parse(text: str) -> Any:
    try:
        return _parse_json(text if '"' in text else text.replace("'", '"'))
    except json.JSONDecodeError as error:
        fault = f"line {error.lineno}: not valid JSON: {error.msg}"
    text = re.sub(r"\n +", "\n", text)  # most of what `pprint` writes is indentation
    if len(text) > limits.PRINTED_BYTES:
        raise Malformed(f"{fault}. What Python prints is read only up to {limits.PRINTED_BYTES // 2**20} MiB")
    try:
        return _parse_printed(text)
    except SyntaxError as error:
        if "leading zeros" in error.msg:
            fault = f'line {error.lineno}: put each outcome in quotes, as in {{"01": 12}}'
        raise Malformed(fault) from None


def _parse_json(text: str) -> Any:
    """Several values, one after another, are a list."""
    decoder, space = json.JSONDecoder(object_pairs_hook=distinct_keys), re.compile(r"\s*")
    values, position = [], 0
    while (gap := space.match(text, position)) and gap.end() < len(text):
        value, position = decoder.raw_decode(text, gap.end())
        values.append(value)
    return values[0] if len(values) == 1 else values


def _parse_printed(text: str) -> Any:
    # Titles, labels such as `counts =` and the type in a defaultdict's repr are not data. Nor is any escape, and
    # Python's parser would print a warning for one that it does not know.
    titles = re.match(r"(?:[^\n{\[(]*\n)*", text)
    if titles:
        text = "\n" * titles[0].count("\n") + text[titles.end() :].lstrip()
    text = re.sub(r"<class '\w+'>, |\\.", "", _LABEL.sub("", text))
    if "," not in text:
        text = _add_commas(text)
    values = []
    for statement in ast.parse(text).body:
        if not isinstance(statement, ast.Expr):
            raise Malformed(f"line {statement.lineno}: this is code, and not a result")
        values.append(_literal(statement.value))
    return values[0] if len(values) == 1 else values


def _add_commas(text: str) -> str:
    """NumPy prints an array with no commas, as in [[0 1] [1 1]] or ['01' '11']."""
    pieces, depth, follows_item = [], 0, False
    for token in _ARRAY_TOKEN.findall(text):
        if token.isspace():
            pieces.append(token)
            continue
        starts_item = token == "[" or token[0] in "'\"." or token[0].isalnum()
        if depth and follows_item and starts_item:
            pieces.append(",")
        pieces.append(token)
        depth += {"[": 1, "]": -1}.get(token, 0)
        follows_item = token == "]" or (starts_item and token != "[")
    return "".join(pieces)


def _literal(node: ast.expr) -> Any:
    """Like `ast.literal_eval`, but it sees through `Counter(...)`, `np.int64(...)` and their like."""
    match node:
        case ast.Constant(value=str() | int() | float() | None):
            return node.value
        case ast.Constant() if node.value is Ellipsis:
            raise Malformed(f'line {node.lineno}: "..." stands for shots that were not printed; save them as JSON')
        case ast.Name(id=word) if word in _WORDS:
            return _WORDS[word]
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item) for item in items]
        case ast.Dict(keys=keys, values=values) if None not in keys:
            return distinct_keys((_key(key), _literal(value)) for key, value in zip(keys, values, strict=True) if key)
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[inner]) if _WRAPPERS.fullmatch(name):
            return _literal(inner)
        case ast.Call(func=ast.Name(id="datetime") | ast.Attribute(attr="datetime")):
            return _datetime_text(node)
    raise Malformed(f"line {node.lineno}: {quoted(ast.unparse(node))} is not plain data; save it as JSON")


def _datetime_text(call: ast.Call) -> str:
    """A printed `datetime` as ISO text. A zone that does not print its offset, such as `tzlocal()`, is left out."""
    zone = "".join(ast.unparse(keyword.value) for keyword in call.keywords if keyword.arg == "tzinfo")
    offset = re.search(r"(?:days=(-1), )?(?:seconds=|tzoffset\(.*, )(-?\d+)\)", zone)
    try:
        moment = datetime(*map(_literal, call.args))
        if offset or "utc" in zone.lower():
            days, seconds = map(int, offset.groups("0")) if offset else (0, 0)
            moment = moment.replace(tzinfo=timezone(timedelta(days, seconds)))
    except (TypeError, ValueError, OverflowError):
        raise Malformed(f"line {call.lineno}: {quoted(ast.unparse(call))} is not a date") from None
    return moment.isoformat()


def _key(node: ast.expr) -> Any:
    return node.id if isinstance(node, ast.Name) else _literal(node)
