"""What a game remembers of each decision, and the comments that say so in its file."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from qhw.errors import InputError
from qhw.games import host_named
from qhw.games.rules import as_input_error
from qhw.live.needs import Provenance, describe_sources
from qhw.program.parts import Game


class Outcome(NamedTuple):
    """One decision of a game."""

    move: int  # how many moves the game had then
    sources: tuple[Provenance, ...]
    passed_over: int

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Outcome":
        return cls(stored["move"], tuple(map(Provenance.from_json, stored["sources"])), stored["passed_over"])

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"sources": [source.to_json() for source in self.sources]}

    @property
    def is_banked(self) -> bool:
        return any(source.kind == "banked" for source in self.sources)


def refuse_recorded_keys(game: Game) -> None:
    """Raise InputError if a game that is about to begin has a key that says how it went."""
    with as_input_error():
        recorded = (*host_named(game.rules).ending_keys, "undone", "resigned")
    if not game.moves and (key := next((key for key in recorded if key in game.settings), None)):
        raise InputError(f"{key}: this key records how a game went, so a new game cannot have it")


def bank_comments(outcomes: Iterable[Outcome], *, discreet: bool) -> str:
    """YAML comments that say where each banked outcome came from."""
    return "".join(
        f"# move {outcome.move} was {describe_sources(outcome.sources, discreet=discreet)}\n"
        for outcome in outcomes
        if outcome.is_banked
    )


def count_by_backend(outcomes: Iterable[Outcome]) -> dict[tuple[str, bool], int]:
    """Count the outcomes by their backend and whether that is hardware, in the order of first use."""
    return Counter(
        place for each in outcomes for place in dict.fromkeys((shot.backend, shot.hardware) for shot in each.sources)
    )


def count_banked(outcomes: Iterable[Outcome]) -> dict[str, int]:
    """Count the banked outcomes by where they were taken: "on ibm_kingston", or "simulated on ideal"."""
    return dict(Counter(outcome.sources[0].place for outcome in outcomes if outcome.is_banked))
