"""Finding game files, and reading and writing the games in them. What the moves mean is left to the rules."""

import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qhw import limits
from qhw._util.advice import option, way_out
from qhw._util.text import keyword, nearest, one_of, quoted, suggestion
from qhw.errors import InputError
from qhw.files.decoding import STDIN, read_text
from qhw.files.documents import FileError, Node, documents, fields, from_python, json_text, yaml_text
from qhw.files.move_lists import MoveSyntax, read_moves
from qhw.files.writing import write_text
from qhw.program.parts import Game

Source = str | os.PathLike[str] | Mapping[str, Any]
Syntaxes = Mapping[str, Callable[[], MoveSyntax]]
"""By the name of each rule set, how to load the way that its moves are written."""
_JSON_LINES = (".jsonl", ".ndjson")
STANDARD_OUTPUT = Path("-")
SUFFIXES = (".yaml", ".yml", ".json", *_JSON_LINES)
QASM_SUFFIXES = (".qasm", ".qasm2", ".qasm3")
"""Such a file is a game only if it is named, since a folder may hold the circuits that `compile` made of its games."""
_CIRCUIT_RULES, _CIRCUIT_KEY = "circuit", "qasm"
_OPENQASM = re.compile(r"(?:\s|//.*|/\*(?s:.*?)\*/)*+OPENQASM\s")
BITS_SUFFIX = ".bits.json"
"""The ending of the file that `compile` writes beside a circuit. A folder's games do not include it."""


@dataclass(frozen=True)
class GameInFile:
    """A game and where its parts stand in its file."""

    game: Game
    line: int
    key_lines: dict[str, int]
    move_lines: tuple[int, ...]


def read_games(sources: Iterable[Source], syntaxes: Syntaxes) -> list[GameInFile | InputError]:
    """Read files, folders and dicts into games, in order. A game that cannot be read leaves a fault in its place."""
    found: list[GameInFile | InputError] = []
    seen: set[str] = set()
    for index, source in enumerate(sources, 1):
        if isinstance(source, Mapping):
            name = f"<game {index}>"
            node = from_python(source, source=name)
            found.append(_game_or_fault(node, syntaxes, source=name, name=f"game-{index}"))
            continue
        paths = _paths(os.fspath(source))
        if not paths:
            reason = f"the folder holds no game file ({', '.join(SUFFIXES)}); a .qasm file must be named itself"
            found.append(InputError(f"{source}: {reason}"))
        for path in paths:
            if (identity := os.path.abspath(path)) not in seen:  # noqa: PTH100 - links may name one file twice
                seen.add(identity)
                found += _read_file(path, syntaxes)
            if len(found) > limits.GAMES:
                raise InputError(f"{path}: with this file the batch passes the limit of {limits.GAMES:,} games")
    return _make_names_distinct(found)


def _paths(argument: str) -> list[str]:
    if argument == STDIN or not os.path.isdir(argument):  # noqa: PTH112 - Path.is_dir raises on a name too long
        return [argument]
    paths = []
    for folder, folders, names in os.walk(argument):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [Path(folder, name) for name in names if _is_game_file(name.lower())]
    return [str(path) for path in sorted(paths) if path.is_file() or not path.exists()]


def _is_game_file(name: str) -> bool:
    return name.endswith(SUFFIXES) and not name.startswith(".") and not name.endswith(BITS_SUFFIX)


def _read_file(path: str, syntaxes: Syntaxes) -> list[GameInFile | InputError]:
    source = "<stdin>" if path == STDIN else os.fsencode(path).decode(errors="replace")
    stem = "stdin" if path == STDIN else Path(source).stem
    try:
        text = read_text(path, max_bytes=limits.FILE_BYTES)
        if source.lower().endswith(QASM_SUFFIXES) or _OPENQASM.match(text):
            return [GameInFile(Game(_CIRCUIT_RULES, stem, source, {_CIRCUIT_KEY: text}, ()), 0, {}, ())]
        nodes = _exported_games(text, syntaxes, source=source) or _games_in_documents(text, source=source)
    except InputError as fault:
        return [fault]
    if path == STDIN and not nodes:
        return [InputError("standard input is closed, or holds 0 games; give the path of a file instead of -")]
    if not 0 < len(nodes) <= limits.GAMES:
        return [FileError(source, 0, f"it holds {len(nodes):,} games, and must hold from 1 to {limits.GAMES:,}")]
    found: list[GameInFile | InputError] = []
    for index, node in enumerate(nodes, 1):
        name = f"{stem}-{index}" if len(nodes) > 1 else stem
        found.append(_game_or_fault(node, syntaxes, source=source, name=name) if isinstance(node, Node) else node)
    return found


def circuit_document(qasm: str, *, name: str | None) -> dict[str, Any]:
    """The game of a circuit, as the dict that a file would hold."""
    return {"rules": _CIRCUIT_RULES, "name": name, _CIRCUIT_KEY: qasm}


def qasm_of(game: Game) -> str | None:
    """The OpenQASM of a game that is a circuit."""
    return game.settings.get(_CIRCUIT_KEY) if game.rules == _CIRCUIT_RULES else None


def qasm_source(game: Game) -> str:
    """What the lines of a game's circuit are counted in, for a message."""
    return game.source if game.source.lower().endswith(QASM_SUFFIXES) else f"{game.source} ({_CIRCUIT_KEY})"


def _games_in_documents(text: str, *, source: str) -> list[Node | InputError]:
    nodes: list[Node | InputError] = []
    for root in documents(text, source=source):
        if isinstance(root, Node) and isinstance(root.value, list):
            nodes += [item for item in root.value if item.value is not None]
        else:
            nodes.append(root)
    return nodes


def _exported_games(text: str, syntaxes: Syntaxes, *, source: str) -> list[Node | InputError]:
    """The games of a file in some rules' own notation, as if they had been written in YAML."""
    suffix, nodes = Path(source).suffix.lower(), list[Node | InputError]()
    # The usual file is spared the loading of all the rules.
    if not text.strip() or (suffix in SUFFIXES and not text.lstrip().startswith("[")):
        return nodes
    for rules, load_syntax in syntaxes.items():
        for line, moves, tags, fault in load_syntax().exported_games(text, suffix):
            keys = {"rules": rules, "moves": moves} | ({"tags": tags} if tags else {})
            nodes.append(FileError(source, line, fault) if fault else from_python(keys, source=source, line=line))
        if nodes:
            break
    return nodes


def _game_or_fault(node: Node, syntaxes: Syntaxes, *, source: str, name: str) -> GameInFile | InputError:
    try:
        return _game(node, syntaxes, source=source, name=name)
    except InputError as fault:
        return fault


def _game(node: Node, syntaxes: Syntaxes, *, source: str, name: str) -> GameInFile:
    if not isinstance(node.value, tuple):
        raise FileError(source, node.line, 'expected a game, with the keys "rules" and "moves"')
    keys = fields(node, source=source)
    is_circuit = "rules" in keys and keyword(str(keys["rules"].plain())) == _CIRCUIT_RULES
    for needed in ("rules", _CIRCUIT_KEY if is_circuit else "moves"):
        if needed not in keys:
            near = next((key for key in keys if nearest(key, [needed])), None)
            if near and near != "name":
                raise FileError(source, keys[near].line, f"unknown key {quoted(near)}; {suggestion(near, [needed])}")
            reason = f'the game has no "{needed}" key'
            if "backend" in keys or "shots" in keys:
                reason += way_out(f"if this is a config, give it with {option('config')}")
            raise FileError(source, node.line, reason)
    texts = {"name": name}
    for key in ("rules", "name"):
        if key in keys and (value := keys[key].plain()):
            if not isinstance(value, str) or len(value) > limits.TEXT_LENGTH:
                raise FileError(
                    source, keys[key].line, f"{key} must be text of {limits.TEXT_LENGTH} characters at most"
                )
            texts[key] = value
    rules = keyword(texts.get("rules", ""), "-")
    moves = read_moves(keys["moves"], syntaxes.get(rules, MoveSyntax)(), source=source) if "moves" in keys else []
    if "tags" in keys:
        _validate_tag_keys(keys["tags"], source=source)
    settings = {key: item.plain() for key, item in keys.items() if key not in ("rules", "name", "moves")}
    game = Game(rules, texts["name"], source, settings, tuple(text for text, _ in moves))
    return GameInFile(game, node.line, {key: item.line for key, item in keys.items()}, tuple(line for _, line in moves))


def _validate_tag_keys(tags: Node, *, source: str) -> None:
    """Refuse a mapping of tags that gives a key twice, because one of the two values would be lost."""
    seen = set()
    for key, _ in tags.value if isinstance(tags.value, tuple) else ():
        name = str(key.plain())
        if name in seen:
            raise FileError(source, key.line, f"tags: the key {quoted(name)} is given twice")
        seen.add(name)


def _make_names_distinct(found: list[GameInFile | InputError]) -> list[GameInFile | InputError]:
    """Add the source to each name that several games share, and a number if that is not enough."""
    uses = Counter(item.game.name for item in found if isinstance(item, GameInFile))
    taken = set(uses)
    copies: Counter[str] = Counter()
    for index, item in enumerate(found):
        if isinstance(item, GameInFile) and uses[item.game.name] > 1:
            name = base = f"{item.game.name} ({item.game.source})"
            while name in taken:
                copies[base] += 1
                name = f"{base} #{copies[base] + 1}"
            taken.add(name)
            found[index] = replace(item, game=replace(item.game, name=name))
    return found


def game_document(game: Game) -> dict[str, Any]:
    """Return a game as the dict that a file of JSON would hold."""
    return {"rules": game.rules, "name": game.name, **deepcopy(game.settings), "moves": list(game.moves)}


def game_text(game: Game) -> str:
    """Write a game as YAML that reads back as the same game."""
    return yaml_text(game_document(game), as_block="moves")


def write_games(path: Path, games: Sequence[Game]) -> None:
    """Write games as YAML, JSON or JSON Lines, by the path's suffix. Raises InputError, and then writes nothing."""
    text = _batch_text(path, games)
    _validate_size(path, values=sum(_count_values(game_document(game)) for game in games), size=len(text.encode()))
    if path == STANDARD_OUTPUT:
        sys.stdout.write(text)
    else:
        write_text(path, text)


def validate_room(path: Path, sample: Game, *, copies: int) -> None:
    """Raise InputError if `write_games` would refuse so many games like this one, before time is spent making them."""
    size = len(_batch_text(path, [sample, sample]).encode()) - len(_batch_text(path, [sample]).encode())
    _validate_size(path, values=copies * _count_values(game_document(sample)), size=copies * size)


def _batch_text(path: Path, games: Sequence[Game]) -> str:
    suffix = ".jsonl" if path == STANDARD_OUTPUT else path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: the name must end in {one_of(SUFFIXES)}, which chooses the file's format")
    if suffix in (".yaml", ".yml"):
        return "---\n".join(map(game_text, games))
    lines = [json_text(game_document(game)) for game in games]
    if suffix in _JSON_LINES:
        return "\n".join(lines) + "\n"
    return "[\n" + ",\n".join(lines) + "\n]\n"


def _validate_size(path: Path, *, values: int, size: int) -> None:
    if size > limits.FILE_BYTES:
        raise InputError(
            f"{path}: the games would pass the limit of {limits.FILE_BYTES // 2**20} MiB for a file; ask for fewer"
        )
    if values >= limits.FILE_VALUES and path.suffix.lower() not in _JSON_LINES:
        raise InputError(
            f"{path}: the games would pass the limit of {limits.FILE_VALUES:,} values in a YAML or JSON file; "
            "name a .jsonl file, or ask for fewer"
        )


def _count_values(value: object) -> int:
    """Count as the reader does: every key, scalar, list and mapping."""
    if isinstance(value, dict):
        return 1 + len(value) + sum(map(_count_values, value.values()))
    if isinstance(value, list):
        return 1 + sum(map(_count_values, value))
    return 1
