"""All the copies of a game, to be shown beside the one that counts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any

from qhw.analysis.certificates import bound_fidelities, level_for
from qhw.analysis.reconcile import Tally
from qhw.analysis.sources import RunShots
from qhw.games import rules_named
from qhw.planning.plan import Plan
from qhw.probing.choosing import rank_copies, with_copies_at
from qhw.program.ops import used_qubits
from qhw.store.store import Store


@dataclass(frozen=True)
class Copy:
    """One placement of a game.

    Attributes:
        chosen: Whether it is the game's result. Only the first of a game's copies is.
        qubits: Its physical qubits.
        fault_chance: The chance that anything errs in a shot, by what the job's tests measured. This decides.
        suspects: Those of its qubits that are much worse than published.
        shots, impossible, kept, verdicts, boards: As for the game. For `certify`, all but `shots` are None.
        least_fidelity: For `certify`, the lowest of its states' bounds.
    """

    chosen: bool
    qubits: Sequence[int]
    fault_chance: float
    suspects: Sequence[int]
    shots: int
    impossible: int | None = None
    kept: int | None = None
    verdicts: Mapping[str, int] | None = None
    boards: Mapping[str, int] | None = field(default=None, repr=False)
    least_fidelity: float | None = None

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"fault_chance": round(self.fault_chance, 6)}


def judge_copies(plan: Plan, store: Store, games: Sequence[int]) -> dict[int, tuple[Copy, ...]]:
    """The copies of those of the games that have copies and shots, the best first."""
    if not plan.has_copies:
        return {}
    ranking, judged = rank_copies(plan, store), defaultdict(list)
    for rank in range(plan.config.copies):
        shots = RunShots(with_copies_at(plan, ranking, rank), store)
        for game in games:
            ranked = [ranking[game, slot.part] for slot in plan.slots_by_game[game]]
            if ranked and min(map(len, ranked)) > 1 and shots.whole_repeats(game):
                parts = [copies[rank] for copies in ranked]
                weights = [sum(part.slot.shots) for part in parts]
                copy = Copy(
                    chosen=rank == 0,
                    qubits=used_qubits(op for part in parts for op in part.slot.ops),
                    fault_chance=fmean([part.fault_chance for part in parts], weights),
                    suspects=sorted({qubit for part in parts for qubit in part.suspects}),
                    shots=0,
                )
                judged[game].append(_with_counts(copy, shots, game))
    return {game: tuple(copies) for game, copies in judged.items()}


def _with_counts(copy: Copy, shots: RunShots, game: int) -> Copy:
    plan, program = shots.plan, shots.plan.programs[game]
    if plan.purpose == "certify":
        tests = bound_fidelities(program, shots.observed(game), level=level_for(plan))
        least = min(test.fidelity.value for test in tests)
        return replace(copy, shots=min(test.shots for test in tests), least_fidelity=least)
    tally = Tally.of(program, shots.observed(game), history=plan.config.history)
    return replace(
        copy,
        shots=tally.total("shots"),
        impossible=tally.total("impossible"),
        kept=tally.total("kept"),
        verdicts={name: tally.total(name) for name in rules_named(program.game.rules).verdicts if tally.total(name)},
        boards=None if tally.boards is None else {board.decode(): n for board, n in tally.boards.most_common()},
    )
