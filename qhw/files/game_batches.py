"""Writing many games to one file, which must then be small enough for qhw to read."""

from collections.abc import Sequence
from pathlib import Path

from qhw import limits
from qhw._util.text import one_of
from qhw.errors import InputError
from qhw.files.game_files import SUFFIXES, game_document, game_text, json_text
from qhw.files.writing import write_text
from qhw.program.parts import Game

_JSON_LINES = (".jsonl", ".ndjson")


def write_games(path: Path, games: Sequence[Game]) -> None:
    """Write games as YAML, JSON or JSON Lines, by the path's suffix. Raises InputError, and then writes nothing."""
    text = _batch_text(path, games)
    _validate_size(path, values=sum(_count_values(game_document(game)) for game in games), size=len(text.encode()))
    write_text(path, text)


def validate_room(path: Path, sample: Game, *, copies: int) -> None:
    """Raise InputError if `write_games` would refuse so many games like this one, before time is spent making them."""
    size = len(_batch_text(path, [sample, sample]).encode()) - len(_batch_text(path, [sample]).encode())
    _validate_size(path, values=copies * _count_values(game_document(sample)), size=copies * size)


def _batch_text(path: Path, games: Sequence[Game]) -> str:
    suffix = path.suffix.lower()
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
