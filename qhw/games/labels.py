"""A game's `author`, `tags`, `undone` and `resigned`. They change neither its circuit nor its hash.

They stay in `Game.settings` as they were written, and are brought into one form when they are asked for.
"""

from collections.abc import Mapping, Sequence
from types import GenericAlias
from typing import Annotated, Any

from pydantic import BeforeValidator, create_model

from qhw import limits
from qhw.files.validation import Keys
from qhw.program.parts import Game

LABEL_KEYS = ("author", "tags", "undone", "resigned")
HIDDEN = "hidden"
"""What a file has for the value of a secret key, while its game is being played."""


def author_of(game: Game) -> str | None:
    """Return the author of a valid game, or None if it names none. It is a user's text: escape it to show it."""
    return _parse_author(game.settings.get("author"))


def tags_of(game: Game) -> tuple[str, ...]:
    """Return the tags of a valid game, each once and in the order written. A mapping's entries become "key=value"."""
    return _parse_tags(game.settings.get("tags"))


def undone_of(game: Game) -> tuple[str, ...]:
    """Return the moves of a valid game that were taken back after they had shown an outcome or a secret."""
    return _parse_texts(game.settings.get("undone"))


def resigned_of(game: Game) -> tuple[str, ...]:
    """Return the sides that have resigned from a valid game."""
    return _parse_texts(game.settings.get("resigned"))


def winner_by_resignation(sides: Sequence[str], game: Game) -> str | None:
    """Return the side that has won because all the others resigned, if there is one."""
    left = [side for side in sides if side not in resigned_of(game)]
    return left[0] if len(left) == 1 < len(sides) else None


def player_of(side: str, game: Game) -> str:
    """Name whoever plays in a side's seat, which is a stand-in once the side has resigned."""
    return f"{side}'s stand-in" if side in resigned_of(game) else side


def _parse_texts(written: object) -> tuple[str, ...]:
    entries = written if isinstance(written, list | tuple) else [written]
    if any(isinstance(entry, Mapping | list | tuple) for entry in entries):
        raise ValueError("must be a list of texts; put each in quotes")
    return tuple(text for text in map(_text, entries) if text)


def _parse_author(written: object) -> str | None:
    if isinstance(written, Mapping | list | tuple):
        raise ValueError("must be one text; put it in quotes")
    author = _text(written)
    if len(author) > limits.TEXT_LENGTH:
        raise ValueError(f"must be text of {limits.TEXT_LENGTH} characters at most")
    return author or None


def _parse_tags(written: object) -> tuple[str, ...]:
    tags: list[str] = []
    for entry in written if isinstance(written, list | tuple) else [written]:
        if isinstance(entry, Mapping):  # which is also how YAML parses a list's entry "week: 3"
            tags += [_join(key, value) for key, value in entry.items()]
        else:
            tags.append(_text(entry))
    distinct = tuple(tag for tag in dict.fromkeys(tags) if tag)
    if len(distinct) > limits.TAGS:
        raise ValueError(f"holds {len(distinct):,} tags, and a game may have {limits.TAGS} at most")
    if any(len(tag) > limits.TEXT_LENGTH for tag in distinct):
        raise ValueError(f"holds a tag of more than {limits.TEXT_LENGTH} characters")
    return distinct


def _join(key: object, value: object) -> str:
    return f"{_text(key)}={_text(value)}" if _text(value) else _text(key)


def _text(value: object) -> str:
    if isinstance(value, Mapping | list | tuple):
        raise ValueError("must be one text, a list of texts, or a mapping of key: value, with nothing nested in them")
    text = "" if value is None else str(value).strip()
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("holds bytes that are not text") from None
    return text


class GameKeys(Keys):
    """The keys that every game may have. Each rule set adds its own in a subclass."""

    author: Annotated[str | None, BeforeValidator(_parse_author)] = None
    tags: Annotated[tuple[str, ...], BeforeValidator(_parse_tags)] = ()
    undone: Annotated[tuple[str, ...], BeforeValidator(_parse_texts)] = ()
    resigned: Annotated[tuple[str, ...], BeforeValidator(_parse_texts)] = ()


def keys_model(defaults: Mapping[str, Any]) -> type[GameKeys]:
    """Make the model of a rule set's keys, in which each has the type of its default."""

    def type_of(default: object) -> Any:
        if isinstance(default, list | tuple):
            return GenericAlias(tuple, (type_of(default[0]) if default else str, ...))
        return str | None if default is None else type(default)

    fields: dict[str, Any] = {key: (type_of(default), default) for key, default in defaults.items()}
    return create_model("Keys", __base__=GameKeys, **fields)
