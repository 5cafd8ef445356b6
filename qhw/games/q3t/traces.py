"""Finding which squares each move colours, with a stabilizer tableau.

Which squares have a definite colour does not depend on how earlier measurements fell, unless a guard tests them. So one
pass serves all the outcomes.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import stim

from qhw import limits
from qhw.games.grid.notation import Move
from qhw.games.q3t.history import SIDES, History
from qhw.games.rules import Illegal


class Step(NamedTuple):
    """What one move did. A move whose guard failed was not `played`."""

    played: bool
    measured: tuple[int, ...] = ()  # the squares that gain a colour, a measured one first


@dataclass
class Trace:
    """A history as it runs for one way that its guards can fall, up to its first illegal move."""

    tableau: stim.TableauSimulator
    when: dict[int, int] = field(default_factory=dict)  # open measurements, and the outcomes assumed for them
    steps: list[Step] = field(default_factory=list)
    coloured: set[int] = field(default_factory=set)
    changed_at: dict[int, int] = field(default_factory=dict)
    fault: Illegal | None = None

    def assuming(self, number: int, outcome: int) -> Trace:
        """Return a copy in which the measurement at move `number` had this outcome."""
        when = self.when | {number: outcome}
        return Trace(self.tableau.copy(), when, [*self.steps], {*self.coloured}, {**self.changed_at})


def traces(history: History) -> list[Trace]:
    """Run the history once for each way that its guards can fall."""
    tableau = stim.TableauSimulator(seed=0)
    tableau.h(*history.squares)
    pending, done = [Trace(tableau)], []
    while pending:
        trace = pending.pop()
        if trace.fault or len(trace.steps) == len(history.moves):
            done.append(trace)
            continue
        move = history.moves[len(trace.steps)]
        known = [trace.when.get(number, history.moves[number - 1].outcome) for number, _ in move.guard]
        if any(outcome not in (None, wanted) for outcome, (_, wanted) in zip(known, move.guard, strict=True)):
            trace.steps.append(Step(played=False))
        elif None in known:
            # The guard names an open measurement, so follow both of its outcomes.
            number, _ = move.guard[known.index(None)]
            pending.append(trace.assuming(number, 1))
            trace.when[number] = 0
            if len(pending) + len(done) >= limits.GUARD_BRANCHES:
                raise Illegal(f"the guards pass the limit of {limits.GUARD_BRANCHES} branches", move=move.number)
        elif reason := _why_illegal(trace, move, history):
            if trace.when:
                assumed = (f"move {number} = {SIDES[outcome]}" for number, outcome in sorted(trace.when.items()))
                reason += f", in the branch where {' and '.join(assumed)}"
            trace.fault = Illegal(reason, move=move.number)
        else:
            _play(trace, move, history)
        pending.append(trace)
    return done


def _why_illegal(trace: Trace, move: Move, history: History) -> str | None:
    def state(square: int) -> str:
        since = f"move {trace.changed_at[square]}" if square in trace.changed_at else "the start"
        verb = "had a colour" if square in trace.coloured else "been grey"
        return f"square {history.notation.label(square)} has {verb} since {since}"

    first, last = move.squares[0], move.squares[-1]
    if move.verb == "measure" and first in trace.coloured:
        return f"only a grey square can be measured, but {state(first)}"
    if move.verb == "cnot" and first in trace.coloured:
        return f"the control must be grey, but {state(first)}"
    if move.verb == "cnot" and last not in trace.coloured:
        return f"the target must have a colour, but {state(last)}"
    return None


def _play(trace: Trace, move: Move, history: History) -> None:
    """Apply a legal move, and note the squares whose Z value it has made definite."""
    target = move.squares[-1]
    getattr(trace.tableau, move.verb)(*move.squares)
    touched = [target]
    if move.verb == "measure":
        touched += [square for square in history.squares if square != target and square not in trace.coloured]
    measured = tuple(square for square in touched if trace.tableau.peek_z(square))
    if target in trace.coloured:
        trace.coloured.remove(target)
        trace.changed_at[target] = move.number
    trace.coloured.update(measured)
    trace.changed_at.update(dict.fromkeys(measured, move.number))
    trace.steps.append(Step(played=True, measured=measured))
