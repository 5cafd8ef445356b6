"""A game's author and tags, as JSON and as the columns of a table."""

from collections.abc import Sequence
from typing import Any, Protocol


class Labelled(Protocol):
    """Any result of one game."""

    @property
    def author(self) -> str | None: ...

    @property
    def tags(self) -> Sequence[str]: ...


def labels_json(game: Labelled) -> dict[str, Any]:
    return {"author": game.author, "tags": list(game.tags)}


def with_labels(
    headers: Sequence[str], rows: Sequence[Sequence[Any]], games: Sequence[Labelled], *, left: int
) -> tuple[list[str], list[list[Any]], int]:
    """Add the columns "author" and "tags" after the first, each only if some game has one.

    The table has a row for each game, and `left` columns of text. Returns its new headers, rows and `left`.
    """
    columns = {"author": [game.author or "" for game in games], "tags": [", ".join(game.tags) for game in games]}
    used = {name: cells for name, cells in columns.items() if any(cells)}
    wider = [[row[0], *(cells[index] for cells in used.values()), *row[1:]] for index, row in enumerate(rows)]
    return [headers[0], *used, *headers[1:]], wider, left + len(used)
