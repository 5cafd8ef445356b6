"""What a run found, read-only, and as the JSON that `--json` prints. `qhw.api` makes the public results of these."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from typing_extensions import TypeVar

from qhw._util.intervals import Chance
from qhw.games import rules_named
from qhw.games.compiled import ExactChance, chance_text
from qhw.games.labels import author_of, tags_of
from qhw.games.pictures import Sheet
from qhw.planning.plan import Plan
from qhw.program.parts import Program
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.copies import Copy

Interval = tuple[float, float]


class _Labels:
    """What a game's file says of it, for the results that keep their program."""

    _program: Program

    @property
    def author(self) -> str | None:
        """The game's author, if it names one."""
        return author_of(self._program.game)

    @property
    def tags(self) -> tuple[str, ...]:
        """The game's tags."""
        return tags_of(self._program.game)


@dataclass(frozen=True)
class ExactGame(_Labels):
    """A game's chances on a perfect device, worked out without running it.

    Attributes:
        name: The game's name.
        rules: The name of its rule set.
        boards: The chance of each final board, or None if there are too many to list. A chance is a `Fraction`, or a
            float where it is no simple fraction.
        verdicts: The chance of each verdict, or None if they cannot be worked out.
        reason: Why `boards` or `verdicts` is None, if either is.
    """

    name: str
    rules: str
    boards: Mapping[str, ExactChance] | None = field(repr=False)
    verdicts: Mapping[str, ExactChance] | None
    reason: str | None
    _program: Program = field(repr=False)

    @property
    def expected_squares(self) -> Mapping[str, ExactChance] | None:
        """The mean number of squares of each colour on the final board. It needs a tic-tac-toe game, and `boards`."""
        return rules_named(self.rules).expected_squares(self.boards) if self.boards else None

    def to_json(self) -> dict[str, Any]:
        """The result as `--json` prints it, in plain dicts and lists."""
        document: dict[str, Any] = {
            "name": self.name,
            "rules": self.rules,
            "boards": _texts(self.boards),
            "verdicts": _texts(self.verdicts),
            **labels_json(self),
        }
        if squares := self.expected_squares:
            document["expected_squares"] = _texts(squares)
        if self.reason:
            document["reason"] = self.reason
        return document


@dataclass(frozen=True)
class Counts:
    """How many shots gave each board (None if there are too many to list) and each verdict."""

    boards: Mapping[str, int] | None
    verdicts: Mapping[str, int]


@dataclass(frozen=True)
class Mitigated:
    """A game's outcomes with its readout errors undone.

    `source` says where those errors came from: "measured" in the same job, "published" in the calibration, or "none"
    for a simulator that has none. `boards` are chances, and are None if there are too many to list.
    """

    source: str
    boards: Mapping[str, float] | None = field(repr=False)
    verdicts: Mapping[str, Chance]

    def to_json(self) -> dict[str, Any]:
        boards = (
            None if self.boards is None else {board: float(f"{chance:.9g}") for board, chance in self.boards.items()}
        )
        verdicts = {name: {key: round(x, 6) for key, x in vars(each).items()} for name, each in self.verdicts.items()}
        return {"source": self.source, "boards": boards, "verdicts": verdicts}


@dataclass(frozen=True)
class JudgedGame(_Labels):
    """What one game's shots showed. The counts in `boards` and in `verdicts` each add up to `kept`.

    Attributes:
        name: The game's name.
        rules: The name of its rule set.
        source: Where the game was read from.
        state: "done", "predicted", or the state of a job whose shots are not in yet.
        shots: The number of shots, over all the repeats that are complete.
        checks: The number of parity checks on a shot. With none, no error can be detected.
        steered: The number of random recorded outcomes that were steered to match the record.
        impossible: The shots that fail a check, which a perfect device never gives.
        kept: The shots that match the recorded outcomes, impossible ones included.
        boards: The kept shots by final board, commonest first, or None if there are too many boards to list.
        verdicts: The kept shots by verdict.
        filtered: The `boards` and `verdicts` of the kept shots that are not impossible.
        intervals: The 95% interval of each verdict's share of `kept`, and of the share of `shots` that are
            "impossible".
        ideal: Each verdict's chance on a perfect device. It is empty if the chances are unknown.
        ideal_is_sampled: Whether `ideal` was estimated from noiseless shots, for want of an exact answer.
        computed: Whether every outcome was recorded or certain, so that nothing was measured.
        notes: Sentences on how to read the result.
        warnings: Sentences on what went wrong, such as a qubit that looks stuck.
        ideal_shots: The number of noiseless shots behind a sampled `ideal`, or None if it is exact.
        mitigated: The `boards` and `verdicts` as chances with the readout errors undone, if that was asked for.
        copies: With `copies`, each placement's qubits and counts, the best first. That one is the game's result.
        calibrated: The date of the calibration that it ran under, or None if the backend has none.
    """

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
    intervals: Mapping[str, Interval] = field(repr=False)
    ideal: Mapping[str, ExactChance] = field(repr=False)
    ideal_is_sampled: bool = field(repr=False)
    computed: bool = field(repr=False)
    notes: Sequence[str] = field(repr=False)
    warnings: Sequence[str] = field(repr=False)
    _sheets: Sequence[Sheet] = field(repr=False)
    _program: Program = field(repr=False)
    ideal_shots: int | None = field(default=None, repr=False)
    mitigated: Mitigated | None = field(default=None, repr=False)
    copies: Sequence[Copy] = field(default=(), repr=False)
    calibrated: str | None = field(default=None, repr=False)

    @property
    def impossible_share(self) -> Chance | None:
        """The share of the shots that are impossible, or None if the game has no check or no shots."""
        if not self.checks or not self.shots:
            return None
        return Chance(self.impossible / self.shots, *self.intervals["impossible"])

    @property
    def verdict_shares(self) -> dict[str, Chance]:
        """Each verdict's share of the kept shots. A computed game's intervals have no width."""
        shares = {}
        for verdict, interval in self.intervals.items():
            if verdict != "impossible" and self.kept:
                share = self.verdicts.get(verdict, 0) / self.kept
                shares[verdict] = Chance(share, share, share) if self.computed else Chance(share, *interval)
        return shares

    def ideal_chance(self, verdict: str) -> float | None:
        """The chance of `verdict` on a perfect device, or None if it is unknown."""
        return float(self.ideal.get(verdict, 0)) if self.ideal else None

    def to_json(self) -> dict[str, Any]:
        """The result as `--json` prints it, in plain dicts and lists."""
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
            "mitigated": self.mitigated.to_json() if self.mitigated else None,
            "calibrated": self.calibrated,
            "copies": [copy.to_json() for copy in self.copies],
            "tables": {sheet.name: sheet.rows for sheet in self._sheets},
            "notes": list(self.notes),
            "warnings": list(self.warnings),
            **labels_json(self),
        }


Judged = TypeVar("Judged", bound=JudgedGame | CertifiedGame, default=JudgedGame)


@dataclass(frozen=True)
class JudgedRun(Generic[Judged]):
    """A run, with the result of each of its games.

    Attributes:
        run: The run's id, which `show`, `collect` and `compare` take.
        backend: The name of the device or simulator.
        origin: "hardware", "simulated", "imported", or "predicted" for a simulation of the run's circuits.
        history: How recorded outcomes were treated: "steer", "postselect" or "ignore".
        state: "done" once all the shots are in; until then, how far the run has got.
        seed: The seed of the run's randomness.
        label: The label that the run was given, if any.
        simulator: The simulators that drew the shots, joined by " and ", or None if none did.
        repeats: How many times each game was run, in separate jobs.
        qpu_seconds: The QPU time charged so far, or None if a job has run and the provider gives no figure for it.
        notes: Sentences about the run as a whole.
        games: A `GameResult` for each game, in the order given. For a run of `certify`, a `Certificate`.
        bill: How sure `qpu_seconds` is: "exact", "pending", "approximate" or "missing".
        purpose: "play", "certify" for a run that tested its games' states, or "bank" or "probe", which have no games.
    """

    run: str
    backend: str
    origin: str
    history: str
    state: str
    seed: int
    label: str | None
    simulator: str | None
    repeats: int
    qpu_seconds: float | None
    notes: Sequence[str] = field(repr=False)
    games: Sequence[Judged]
    bill: str = field(default="exact", repr=False)
    purpose: str = field(default="play", repr=False)
    _plan: Plan | None = field(default=None, repr=False, compare=False)
    _simulators: Sequence[str] = field(default=(), repr=False, compare=False)

    @property
    def _has_shots(self) -> bool:
        return any(game.shots for game in self.games)

    def to_json(self) -> dict[str, Any]:
        """The result as `--json` prints it, in plain dicts and lists."""
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {"format": 1, **public, "notes": list(self.notes), "games": [game.to_json() for game in self.games]}


def pooled_impossible(games: Iterable[JudgedGame]) -> tuple[float, int]:
    """The share of impossible shots over the games that have shots and a check, and how many those are."""
    checked = [game for game in games if game.impossible_share]
    return sum(game.impossible for game in checked) / max(sum(game.shots for game in checked), 1), len(checked)


def shown_mitigation(game: JudgedGame) -> Mitigated:
    """The mitigated figures to show beside a game's own. They are empty if it has none, or measured nothing."""
    return game.mitigated if game.mitigated and not game.computed else Mitigated("none", None, {})


def labels_json(game: _Labels) -> dict[str, Any]:
    return {"author": game.author, "tags": list(game.tags)}


def _plain(counts: Mapping[str, int] | None) -> dict[str, int] | None:
    return None if counts is None else dict(counts)


def _texts(chances: Mapping[str, ExactChance] | None) -> dict[str, str] | None:
    return None if chances is None else {name: chance_text(chance) for name, chance in chances.items()}
