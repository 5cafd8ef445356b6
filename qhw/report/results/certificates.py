"""The result of `certify`: what each game's states were shown to be, in figures and in words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import floor
from typing import TYPE_CHECKING, Any

from qhw._util.text import counted, one_of
from qhw.analysis.certificates import Bound, StateTest, bound_fidelities
from qhw.analysis.reconcile import Shots
from qhw.games.labels import author_of, tags_of
from qhw.program.ops import CLOSING
from qhw.program.parts import Program

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

ASSUMPTIONS = (
    "The test trusts the device's one-qubit gates and measurements, and counts every shot, unfiltered and unmitigated. "
    "It closes no loophole: the qubits sit side by side, and the bases are chosen beforehand.",
    'Each "at least" is a confidence limit. The chance that this run certifies any state falsely is at most 5%.',
)
CHSH_ASSUMPTION = (
    "A CHSH value is worked out from the pair's two measured correlations, for the best angles. "
    "It was not measured at those angles, so it is no Bell test."
)

_NUMBERS = "no one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


@dataclass(frozen=True)
class CertifiedState:
    """One group of squares or cards in superposition, tested just before a move would measure it.

    Attributes:
        move: That move's number. The closing readout counts as one more move.
        closing: Whether it is the closing readout.
        branch: Which of the game's circuits it belongs to, from 1, if guards make several.
        squares: The squares or cards, numbered as in the game's file.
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
    squares: Sequence[int]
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
class Certificate:
    """What `certify` found for one game.

    Attributes:
        name, rules, source, author, tags: As in a `GameResult`.
        state: "done", "predicted", or the state of a job whose shots are not in yet.
        certified: Whether all its states are. None if there is nothing to test or there are no shots yet.
        reason: Why `certified` is None.
        shots: The shots of each of its circuits.
        states: A `CertifiedState` for each group that it measures in superposition, in the order of play.
        notes: Sentences on how it was tested.
        warnings: Sentences on what went wrong.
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
    _origin: str = field(default="", repr=False, compare=False)  # where its shots came from, for a picture of it alone

    def to_pandas(self) -> DataFrame:
        """A table with a row for each state."""
        from qhw.report.results.tidy import game_frame
        from qhw.report.text.certificates import state_rows

        return game_frame(self, state_rows(self))

    def plot(self) -> Figure:
        """Each state's fidelity bound with its confidence limit, as a Matplotlib figure."""
        from qhw.report.draw.plots import plot_certificate

        return plot_certificate(self, self._origin)

    def _repr_html_(self) -> str:
        from qhw.report.page.notebook import certificate_html

        return certificate_html(self)

    def to_json(self) -> dict[str, Any]:
        """The certificate as `--json` prints it, in plain dicts and lists."""
        lists = {"states": [each.to_json() for each in self.states], "notes": list(self.notes)}
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return public | lists | {"warnings": list(self.warnings), "tags": list(self.tags)}


def certify_game(program: Program, chunks: Iterable[Shots], *, level: float, state: str) -> Certificate:
    """`level` is the chance that one state may be certified falsely."""
    game = program.game
    tests = bound_fidelities(program, chunks, level=level) if program.parts else []
    states = sorted((_describe_state(test, moves=len(game.moves)) for test in tests), key=lambda each: each.move)
    reason, notes = None, program.notes
    if not program.parts:
        reason, notes = f"there is nothing to test: {notes[0]}", ()
    elif not states:
        reason = "its shots are not in yet"
    return Certificate(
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


def headline(certificate: Certificate) -> str:
    if certificate.reason:
        return f"Not tested: {certificate.reason}."
    states = certificate.states
    passed = sum(state.certified for state in states)
    if not certificate.certified:
        return f"Not certified: {passed} of {counted(len(states), 'state')} passed."
    if all(len(state.squares) == 1 for state in states):
        return f"Certified as coherent: {passed} of {counted(passed, 'state')} passed. The game entangles nothing."
    return f"Certified: {passed} of {counted(passed, 'state')} passed."


def entangled_sentences(certificate: Certificate) -> list[str]:
    return [state.sentence for state in certificate.states if len(state.squares) > 1]


def lone_sentences(certificate: Certificate) -> Iterator[str]:
    """Lone squares are many and alike, so those that passed share a sentence."""
    lone = [state for state in certificate.states if len(state.squares) == 1]
    passed = [state for state in lone if state.certified]
    if len(passed) > 1:
        least = round_down(min(state.fidelity.low for state in passed))
        yield (
            f"{len(passed)} lone superpositions were coherent: fidelity at least {least}. "
            "Without coherence it could not pass 0.5."
        )
    yield from (state.sentence for state in lone if not state.certified or len(passed) == 1)


def assumptions(certificates: Iterable[Certificate]) -> list[str]:
    states = [state for certificate in certificates for state in certificate.states]
    if not states:
        return []
    return [*ASSUMPTIONS, CHSH_ASSUMPTION] if any(state.chsh for state in states) else list(ASSUMPTIONS)


def when(state: CertifiedState) -> str:
    moment = "the closing readout" if state.closing else f"move {state.move}"
    return f"{moment} of branch {state.branch}" if state.branch else moment


def round_down(limit: float) -> str:
    """A lower limit must not be rounded up."""
    return f"{floor(limit * 100 + 1e-9) / 100:.2f}"


def _describe_state(test: StateTest, *, moves: int) -> CertifiedState:
    about = test.witnesses[0]
    kind = about.wires[0].split()[0]
    state = CertifiedState(
        move=moves + 1 if about.move == CLOSING else about.move,
        closing=about.move == CLOSING,
        branch=about.branch,
        squares=tuple(int(wire.split()[-1]) for wire in about.wires),
        fidelity=test.fidelity,
        certified=test.certified,
        chsh=test.chsh,
        shots=test.shots,
        failures={witness.basis: failed for witness, failed in zip(test.witnesses, test.failures, strict=True)},
        sentence="",
    )
    return replace(state, sentence=_sentence(state, kind))


def _sentence(state: CertifiedState, kind: str) -> str:
    count, least = len(state.squares), round_down(state.fidelity.low)
    if count == 1:
        subject, finding, cause = f"{kind} {state.squares[0]} was", "in a coherent superposition", "coherence"
    elif count <= 4:
        subject, finding, cause = f"{kind}s {one_of(state.squares, 'and')} were", "entangled", "entanglement"
    else:
        number = _NUMBERS[count] if count < len(_NUMBERS) else count
        subject, finding, cause = f"{number} {kind}s were", "entangled", "entanglement"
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
