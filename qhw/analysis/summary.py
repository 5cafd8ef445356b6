"""The counts and intervals that sum up one game's shots."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath

from qhw._util.advice import how_to_add_rules
from qhw._util.frozen import Frozen
from qhw._util.intervals import across_repeats
from qhw._util.parallel import local_map
from qhw._util.text import quoted, suggestion
from qhw.analysis import ideal
from qhw.analysis.bias import StuckBits, beyond_prediction, describe_stuck, find_biased_bits
from qhw.analysis.ideal import Ideal
from qhw.analysis.mitigation import Mitigation, Mitigator
from qhw.analysis.reconcile import Shots, Tally
from qhw.analysis.sources import RunShots
from qhw.errors import InputError
from qhw.games import rules_named
from qhw.games.compiled import Exact
from qhw.games.position import Illegal
from qhw.planning.plan import Plan
from qhw.program.parts import Game, Program

_BIAS_PREDICTION_SHOTS = 512
_MOST_BITS_HELD = 2**25  # each takes a byte


@dataclass(frozen=True)
class GameSummary:
    """The numbers behind a `GameResult`, whose docstring explains the fields that the two share."""

    program: Program
    shots: int
    checks: int
    random_records: int  # recorded outcomes that are coin flips on a perfect device
    impossible: int
    kept: int
    boards: Mapping[str, int] | None
    verdicts: Mapping[str, int]
    filtered_boards: Mapping[str, int] | None
    filtered_verdicts: Mapping[str, int]
    intervals: Mapping[str, tuple[float, float]]
    ideal: Ideal
    ideal_is_sampled: bool
    computed: bool
    own_counts: Counter[str]  # what the rule set counts for its own tables
    stuck: StuckBits | None
    mitigation: Mitigation | None


def select_games(plan: Plan, name: str | None) -> list[int]:
    """The games to judge, by their places in the plan: the one of that name, those of that file, or else all."""
    names = [program.game.name for program in plan.programs]
    if name is None:
        chosen = list(range(len(names)))
    elif name in names:
        chosen = [names.index(name)]
    else:
        chosen = _games_from_file(plan, name)
        if not chosen:
            message, hint = f"run {plan.run} has no game {quoted(name)}", suggestion(name, names)
            if len(hint) < 200:
                message += f"; {hint}"
            raise InputError(message)
    for index in chosen:
        _validate_rules(plan, plan.programs[index].game)
    return chosen


def _games_from_file(plan: Plan, path: str) -> list[int]:
    """The games that were read from `path`, which need not exist any more."""
    if "\0" in path:
        return []
    sources = [program.game.source for program in plan.programs]
    wanted = os.path.realpath(path)
    matching = {source for source in set(sources) if os.path.realpath(source) == wanted}
    if not matching:
        # The run may have been made in another folder, and then one path is the end of the other.
        matching = {source for source in set(sources) if _ends_alike(source, path)}
        if len(matching) > 1:
            raise InputError(f"run {plan.run} has several files like {quoted(path)}: {', '.join(sorted(matching)[:5])}")
    return [index for index, source in enumerate(sources) if source in matching]


def _ends_alike(first: str, second: str) -> bool:
    shorter, longer = sorted((PurePath(first).parts, PurePath(second).parts), key=len)
    return bool(shorter) and longer[-len(shorter) :] == shorter


def _validate_rules(plan: Plan, game: Game) -> None:
    try:
        rules_named(game.rules)
    except Illegal:
        raise InputError(
            f"run {plan.run}: game {quoted(game.name)} has the unknown rules {quoted(game.rules)}, so its shots cannot "
            "be judged; install that game's package or " + how_to_add_rules()
        ) from None


def tally_games(shots: RunShots, games: Sequence[int]) -> Iterator[tuple[Tally, Exact]]:
    """Each game's tally of its stored shots, and its exact verdicts. A batch is shared among the cores.

    Only this process may read the store, so workers get their shots from memory, a slice of the games at a time.
    """
    programs, work = shots.plan.programs, partial(_tally_game, history=shots.plan.config.history)
    widest = max((part.width for game in games for part in programs[game].parts), default=0)
    at_once = _MOST_BITS_HELD // (shots.planned * max(widest, 1))
    if at_once < 2:  # then each game's shots are streamed
        yield from (work((programs[game], shots.observed(game))) for game in games)
        return
    for start in range(0, len(games), at_once):
        tasks = [(programs[game], list(shots.observed(game))) for game in games[start : start + at_once]]
        tallied = local_map(work, tasks, seconds_each=0.002 + 3e-7 * shots.planned)
        # A worker's copy of the program would double the memory that the result holds.
        for (tally, exact), (program, _) in zip(tallied, tasks, strict=True):
            yield replace(tally, program=program), exact


def _tally_game(game: tuple[Program, Iterable[Shots]], *, history: str) -> tuple[Tally, Exact]:
    program, chunks = game
    return Tally.of(program, chunks, history=history), replace(ideal.exact_of(program), boards=None)


def summarise_game(
    shots: RunShots,
    index: int,
    tally: Tally,
    exact: Exact,
    *,
    is_prediction: bool = False,
    mitigator: Mitigator | None = None,
) -> GameSummary:
    """Sum up the tally of the plan's game at `index`. A prediction is not searched for stuck qubits."""
    program = tally.program
    expected = ideal.find_ideal(shots, index, exact)
    listed = [
        name for name in rules_named(program.game.rules).verdicts if tally.total(name) or name in expected.verdicts
    ]
    intervals = {verdict: across_repeats(tally.by_repeat(verdict, among="kept")) for verdict in listed}
    intervals["impossible"] = across_repeats(tally.by_repeat("impossible", among="shots"))

    def count_verdicts(prefix: str) -> Mapping[str, int]:
        counts = {verdict: tally.total(prefix + verdict) for verdict in listed}
        return Frozen({verdict: count for verdict, count in counts.items() if count})

    return GameSummary(
        program=program,
        shots=tally.total("shots"),
        checks=max(part.checks for part in program.parts),
        random_records=max(len(part.support.free_bits([bit for bit, _ in part.recorded])) for part in program.parts),
        impossible=tally.total("impossible"),
        kept=tally.total("kept"),
        boards=None if tally.boards is None else _commonest_first(tally.boards),
        verdicts=count_verdicts(""),
        filtered_boards=None if tally.boards is None else _commonest_first(tally.filtered_boards),
        filtered_verdicts=count_verdicts("filtered "),
        intervals=Frozen(intervals),
        ideal=expected,
        ideal_is_sampled=exact.verdicts is None,
        computed=not shots.plan.slots_by_game[index],
        own_counts=tally.counts,
        stuck=None if is_prediction or shots.misordered_by else _find_stuck_bits(shots, index, tally),
        mitigation=mitigator.mitigate(index) if mitigator and tally.total("shots") else None,
    )


def _commonest_first(boards: Counter[bytes]) -> Mapping[str, int]:
    # A batch repeats the same few hundred boards, so their texts are shared.
    return Frozen({sys.intern(board.decode()): count for board, count in boards.most_common()})


def _find_stuck_bits(shots: RunShots, index: int, tally: Tally) -> StuckBits | None:
    """A bias that the calibration predicts is no fault. Predicting is slow, so it waits until a bias is seen."""
    plan, biased = shots.plan, find_biased_bits(tally)
    if biased and plan.device:
        if plan.origin == "simulated" and not plan.provider:  # its shots were drawn from the calibration
            return None
        if (
            size := shots.size_predictions([index], wanted=_BIAS_PREDICTION_SHOTS)[index].shots
            if shots.deadline.left
            else 0
        ):
            chunks = shots.predicted(index, calibrations=plan.as_measured(shots.calibrations), shots=size)
            biased = beyond_prediction(biased, Tally.of(tally.program, chunks, history=plan.config.history))
    return describe_stuck(tally, biased)
