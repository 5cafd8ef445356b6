"""How much of the distance to the exact boards mitigation removes, beside IBM's mthree on the same shots."""

from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path

import numpy as np
from mthree import M3Mitigation

import qhw
from benchmarks.lines import Line
from qhw.analysis.readout import measured_confusions
from qhw.analysis.reconcile import Shots, judge_shots
from qhw.analysis.sources import RunShots
from qhw.planning.scheduling import Readout
from qhw.store.store import Store

SHOTS = 400_000  # so that shot noise is a small part of the distance
DEVICES = ("fake_kingston", "fake_torino")
EXAMPLES = Path(__file__).parents[1] / "circuits"
CHESS = ["chess-collapse", "chess-entangled-queen", "chess-half-king"]
TIC_TAC_TOE = ["all-nine-entangled", "authors-sample", "second-chance"]


def distance_removed() -> Iterator[Line]:
    for device in DEVICES:
        for kind, names in ("chess", CHESS), ("tic-tac-toe", TIC_TAC_TOE):
            files = [EXAMPLES / f"{name}.yaml" for name in names]
            result = qhw.run(files, backend=device, mitigate=True, shots=SHOTS, seed=1)
            exact = [game.boards or {} for game in qhw.exact(files)]
            raw = ours = 0.0
            for game, boards in zip(result.games, exact, strict=True):
                assert game.mitigated
                raw += _distance(game.boards or {}, boards)
                ours += _distance(game.mitigated.boards or {}, boards)
            theirs = ""
            if kind == "chess":  # mthree takes only measurements at the end of a circuit
                left = sum(_distance(_mthree_boards(result.run, game), boards) for game, boards in enumerate(exact))
                theirs = f"{1 - left / raw:.1%} by mthree"
            measure = f"Distance that mitigation removes: {kind} on `{device}`"
            yield Line(measure, theirs, f"{1 - ours / raw:.1%} of {raw / len(files):.3f}")


def _distance(weights: Mapping[str, float], exact: Mapping[str, Fraction | float]) -> float:
    """The total variation distance."""
    total = sum(weights.values())
    return sum(abs(weights.get(board, 0) / total - float(exact.get(board, 0))) for board in {*weights, *exact}) / 2


def _mthree_boards(run: str, game: int) -> Counter[str]:
    """mthree mends the run's raw bits with the run's measured errors, and qhw's rules then read the boards."""
    with Store() as store:
        plan = store.plan(run)
        confusions = measured_confusions(plan, store, range(len(plan.jobs)))
        raw = np.concatenate([chunk.raw for chunk in RunShots(plan, store).observed(game)])
    (slot,), program = plan.slots_by_game[game], plan.programs[game]
    measurements = sorted((op for op in slot.ops if op.bit is not None), key=lambda op: op.bit or 0)
    errors = [confusions[Readout(op.qubits[0], op.gate)].errors for op in measurements]
    mitigator = M3Mitigation()
    mitigator.cals_from_matrices([np.array([[1 - zero, one], [zero, 1 - one]], np.float32) for zero, one in errors])

    rows, counts = np.unique(raw.astype(int), axis=0, return_counts=True)
    by_string = {"".join(map(str, row[::-1])): int(count) for row, count in zip(rows, counts, strict=True)}
    chances = mitigator.apply_correction(by_string, list(range(len(errors)))).nearest_probability_distribution()

    bits = np.array([[digit == "1" for digit in string[::-1]] for string in chances])
    judged = judge_shots(program, Shots(0, 0, bits), history=plan.config.history)
    boards: Counter[str] = Counter()
    for board, kept, chance in zip(judged.judgement.boards.tolist(), judged.kept, chances.values(), strict=True):
        if kept:
            boards[board.decode()] += chance
    return boards
