"""A game's ideal verdicts: exact where they can be worked out, and otherwise from noiseless shots."""

from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

from qhw.analysis.reconcile import Tally
from qhw.analysis.sources import OutOfTime, RunShots
from qhw.games import rules_named
from qhw.games.compiled import Exact, ExactChance
from qhw.program.parts import Program

SAMPLE_SHOTS = 50_000
LEAST_KEPT_SHOTS = 400  # which puts each chance within five points, at 95%


class Ideal(NamedTuple):
    verdicts: Mapping[str, ExactChance]  # empty if the sample is too small to tell
    shots: int | None  # the kept shots of the sample, or None if the chances are exact
    timed_out: bool = False

    def chance(self, verdict: str) -> float | None:
        """None if the ideal is unknown."""
        return float(self.verdicts.get(verdict, 0)) if self.verdicts else None


def exact_of(program: Program) -> Exact:
    """The game's exact boards and verdicts, as far as its rules can work them out."""
    return rules_named(program.game.rules).exact(program.parts)


def find_ideal(source: RunShots, game: int, exact: Exact) -> Ideal:
    """The exact chances of the verdicts if there are any, and otherwise an estimate from noiseless shots."""
    if exact.verdicts:
        return Ideal(exact.verdicts, None)
    program = source.plan.programs[game]
    # Without noise, steering gives the same chances as post-selection, and keeps far more shots.
    try:
        tally = Tally.of(program, source.ideal(game, shots=SAMPLE_SHOTS), history="steer", lists_boards=False)
    except OutOfTime:  # the branches that were reached would be a skewed sample
        return Ideal({}, 0, timed_out=True)
    if (kept := tally.total("kept")) < LEAST_KEPT_SHOTS:
        return Ideal({}, kept)
    counts = {verdict: tally.total(verdict) for verdict in rules_named(program.game.rules).verdicts}
    return Ideal({verdict: Fraction(count, kept) for verdict, count in counts.items() if count}, kept)
