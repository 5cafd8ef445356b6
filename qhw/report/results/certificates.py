"""The result of `certify`: what each game's states were shown to be, in figures and in a sentence each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import floor
from typing import Any

from qhw._util.text import one_of
from qhw.analysis.certificates import Bound, StateTest, bound_fidelities
from qhw.analysis.reconcile import Shots
from qhw.games import rules_named
from qhw.games.labels import author_of, tags_of
from qhw.program.ops import CLOSING
from qhw.program.parts import Game, Program
from qhw.report.results.copies import Copy

_NUMBERS = "no one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


@dataclass(frozen=True)
class CertifiedState:
    """One group of squares or cards in superposition, tested just before a move would measure it.

    Attributes:
        move: That move's number. The closing readout counts as one more move.
        closing: Whether it is the closing readout.
        branch: Which of the game's circuits it belongs to, from 1, if guards make several.
        squares: The squares or cards, numbered as in the game's file, or named if they have no numbers.
        fidelity: `value` estimates a lower bound on its fidelity, and `low` is that bound's confidence limit.
        certified: Whether `fidelity.low` is above 1/2, which shows entanglement or, for a lone square, coherence.
        chsh: For a pair, the CHSH `value` that its correlations imply, and its confidence limit `low`.
        shots: The shots in each basis.
        failures: For each basis, such as "XX", the shots that failed a stabilizer.
        sentence: The finding in words.
    """

    move: int
    closing: bool
    branch: int | None
    squares: Sequence[int | str]
    fidelity: Bound
    certified: bool
    chsh: Bound | None
    shots: int
    failures: dict[str, int] = field(repr=False)
    sentence: str = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """The state as `--json` prints it, in plain dicts and lists."""
        bounds = {"fidelity": _bound_json(self.fidelity), "chsh": _bound_json(self.chsh) if self.chsh else None}
        return vars(self) | bounds | {"squares": list(self.squares), "failures": dict(self.failures)}


@dataclass(frozen=True)
class CertifiedGame:
    """What `certify` found for one game.

    Attributes:
        name, rules, source, author, tags, calibrated: As in a `GameResult`.
        state: "done", "predicted", or the state of a job whose shots are not in yet.
        certified: Whether all its states are. None if there is nothing to test or there are no shots yet.
        reason: Why `certified` is None.
        shots: The shots of each of its circuits.
        states: A `CertifiedState` for each group that it measures in superposition, in the order of play.
        notes: Sentences on how it was tested.
        warnings: Sentences on what went wrong.
        copies: As in a `GameResult`.
    """

    name: str
    rules: str
    source: str
    state: str
    certified: bool | None
    reason: str | None
    shots: int
    states: Sequence[CertifiedState] = field(repr=False)
    notes: Sequence[str] = field(repr=False)
    warnings: Sequence[str] = field(default=(), repr=False)
    author: str | None = field(default=None, repr=False)
    tags: Sequence[str] = field(default=(), repr=False)
    calibrated: str | None = field(default=None, repr=False)
    copies: Sequence[Copy] = field(default=(), repr=False)

    def to_json(self) -> dict[str, Any]:
        """The certificate as `--json` prints it, in plain dicts and lists."""
        lists = {"states": [each.to_json() for each in self.states], "notes": list(self.notes)}
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        lists["copies"] = [copy.to_json() for copy in self.copies]
        return public | lists | {"warnings": list(self.warnings), "tags": list(self.tags)}


def certify_game(program: Program, chunks: Iterable[Shots], *, level: float, state: str) -> CertifiedGame:
    """`level` is the chance that one state may be certified falsely."""
    game = program.game
    tests = bound_fidelities(program, chunks, level=level) if program.parts else []
    states = sorted((_describe_state(test, game) for test in tests), key=lambda each: each.move)
    reason, notes = None, program.notes
    if not program.parts:
        reason, notes = f"there is nothing to test: {notes[0]}", ()
    elif not states:
        reason = "its shots are not in yet"
    return CertifiedGame(
        name=game.name,
        rules=game.rules,
        source=game.source,
        state=state,
        certified=None if reason else all(each.certified for each in states),
        reason=reason,
        shots=min((each.shots for each in states), default=0),
        states=tuple(states),
        notes=notes,
        author=author_of(game),
        tags=tags_of(game),
    )


def when(state: CertifiedState, *, article: str = "the ") -> str:
    moment = f"{article}closing readout" if state.closing else f"move {state.move}"
    return f"{moment} of branch {state.branch}" if state.branch else moment


def round_down(limit: float) -> str:
    """A lower limit must not be rounded up."""
    return f"{floor(limit * 100 + 1e-9) / 100:.2f}"


def _describe_state(test: StateTest, game: Game) -> CertifiedState:
    about, noun = test.witnesses[0], rules_named(game.rules).qubit_noun
    numbers = [wire.removeprefix(f"{noun} ") for wire in about.wires]
    state = CertifiedState(
        move=len(game.moves) + 1 if about.move == CLOSING else about.move,
        closing=about.move == CLOSING,
        branch=about.branch,
        squares=tuple(map(int, numbers) if all(map(str.isdecimal, numbers)) else about.wires),
        fidelity=test.fidelity,
        certified=test.certified,
        chsh=test.chsh,
        shots=test.shots,
        failures={witness.basis: failed for witness, failed in zip(test.witnesses, test.failures, strict=True)},
        sentence="",
    )
    return replace(state, sentence=_sentence(state, noun))


def _sentence(state: CertifiedState, noun: str) -> str:
    count, least = len(state.squares), round_down(state.fidelity.low)
    names = one_of(state.squares, "and")
    if count > 4:
        names = f"{_NUMBERS[count] if count < len(_NUMBERS) else count} {noun}s"
    elif isinstance(state.squares[0], int):
        names = f"{noun}{'s' if count > 1 else ''} {names}"
    subject, finding, cause = f"{names} were", "entangled", "entanglement"
    if count == 1:
        subject, finding, cause = f"{names} was", "in a coherent superposition", "coherence"
    if state.certified:
        sentence = f"{subject} {finding}: fidelity at least {least}. Without {cause} it could not pass 0.5."
    else:
        sentence = (
            f"{subject} not shown to be {finding}: fidelity at least {least}, "
            f"and a device without {cause} can reach 0.5."
        )
    if state.chsh:
        sentence += f" CHSH value {state.chsh.value:.2f} (at least {round_down(state.chsh.low)}), against 2."
    return f"Before {when(state)}, {sentence}"


def _bound_json(bound: Bound) -> dict[str, float]:
    return {"value": round(bound.value, 6), "low": round(bound.low, 6)}
