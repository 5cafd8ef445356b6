"""What a run found, read-only, and as the JSON that `--json` prints."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NoReturn, TypeVar

from qhw.games.pictures import Sheet
from qhw.program.parts import Program

Interval = tuple[float, float]
Value = TypeVar("Value")


class Frozen(dict[str, Value]):
    """A dict that cannot be changed. Unlike a mapping proxy, it goes through `json`, `pickle` and pandas."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("results are read-only; dict() makes a copy that is not")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[type, tuple[dict[str, Value]]]:
        return type(self), (dict(self),)


@dataclass(frozen=True)
class ExactResult:
    """A game's ideal chances. What is too long to list is None, and `reason` says so."""

    name: str
    rules: str
    boards: Mapping[str, Fraction] | None = field(repr=False)
    verdicts: Mapping[str, Fraction] | None
    reason: str | None
    _program: Program = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        document = {
            "name": self.name,
            "rules": self.rules,
            "boards": _texts(self.boards),
            "verdicts": _texts(self.verdicts),
        }
        return document | ({"reason": self.reason} if self.reason else {})


@dataclass(frozen=True)
class Counts:
    boards: Mapping[str, int] | None
    verdicts: Mapping[str, int]


@dataclass(frozen=True)
class GameResult:
    """`boards` and `verdicts` each add up to `kept`. `filtered` has those of them that are not impossible."""

    name: str
    rules: str
    source: str
    state: str
    shots: int
    checks: int
    steered: int
    impossible: int
    kept: int
    boards: Mapping[str, int] | None = field(repr=False)
    verdicts: Mapping[str, int]
    filtered: Counts = field(repr=False)
    intervals: Mapping[str, Interval] = field(repr=False)  # 95%, for each verdict and for "impossible"
    ideal: Mapping[str, Fraction] = field(repr=False)  # each verdict's chance; empty if it is unknown
    ideal_is_sampled: bool = field(repr=False)
    computed: bool = field(repr=False)  # nothing was uncertain, so nothing was measured
    notes: Sequence[str] = field(repr=False)
    warnings: Sequence[str] = field(repr=False)
    _sheets: Sequence[Sheet] = field(repr=False)
    _program: Program = field(repr=False)
    ideal_shots: int | None = field(default=None, repr=False)  # the size of the sample, if the ideal is sampled

    def ideal_chance(self, verdict: str) -> float | None:
        """None if the ideal is unknown."""
        return float(self.ideal.get(verdict, 0)) if self.ideal else None

    def to_json(self) -> dict[str, Any]:
        ideal: dict[str, Any] = {"verdicts": _texts(self.ideal), "sampled": self.ideal_is_sampled}
        if self.ideal_is_sampled:
            ideal |= {"shots": self.ideal_shots, "known": bool(self.ideal)}
        plain = "name", "rules", "source", "state", "shots", "checks", "steered", "impossible", "kept", "computed"
        return {key: getattr(self, key) for key in plain} | {
            "boards": _plain(self.boards),
            "verdicts": _plain(self.verdicts),
            "filtered": {"boards": _plain(self.filtered.boards), "verdicts": _plain(self.filtered.verdicts)},
            "intervals": {name: [round(end, 6) for end in ends] for name, ends in self.intervals.items()},
            "ideal": ideal,
            "tables": {sheet.name: sheet.rows for sheet in self._sheets},
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }


@dataclass(frozen=True)
class RunResult:
    """`origin` is "hardware", "simulated", "imported", or "predicted" for the simulation of a run's circuits."""

    run: str
    backend: str
    origin: str
    history: str
    state: str
    seed: int
    label: str | None
    simulator: str | None
    repeats: int
    qpu_seconds: float | None  # charged so far; None if a job has run and IBM gives no figure for it
    notes: Sequence[str] = field(repr=False)
    games: Sequence[GameResult]
    bill: str = field(default="exact", repr=False)  # or pending, approximate, missing

    def to_json(self) -> dict[str, Any]:
        return {"format": 1, **vars(self), "notes": list(self.notes), "games": [game.to_json() for game in self.games]}


def _plain(counts: Mapping[str, int] | None) -> dict[str, int] | None:
    return None if counts is None else dict(counts)


def _texts(chances: Mapping[str, Fraction] | None) -> dict[str, str] | None:
    return None if chances is None else {name: str(chance) for name, chance in chances.items()}
