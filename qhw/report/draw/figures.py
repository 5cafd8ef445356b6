"""Which drawings a game, a run and several runs get."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from qhw._util.intervals import Chance
from qhw.analysis.game_comparison import GameComparison
from qhw.analysis.run_comparison import RunComparison
from qhw.games import rules_named
from qhw.program.parts import Program
from qhw.report.draw.bar_charts import draw_bars, impossible_chart, verdict_chart
from qhw.report.draw.charts import moves_chart, readout_chart, rounds_chart, scatter_chart, shared_games_chart
from qhw.report.draw.circuits import circuit_drawing
from qhw.report.draw.diagrams import board_drawing, chip_drawing
from qhw.report.draw.drawing import Drawing
from qhw.report.results.judged import JudgedGame
from qhw.report.text.blocks import ShownBoard
from qhw.report.text.games import commonest_boards
from qhw.report.text.phrases import COMPUTED

_MOST_BOARDS = 8
_MOST_CIRCUITS = 4


class GameFigures(NamedTuple):
    charts: list[Drawing]
    boards: list[Drawing]
    maps: list[Drawing]
    circuits: list[Drawing]


def across_figures(runs: Sequence[RunComparison]) -> list[Drawing]:
    """The drawings that compare runs. There are none unless two of them have a check."""
    checked = {_run_name(run): run for run in runs if run.batch.impossible.observed}
    if len(checked) < 2:
        return []
    shares = {name: _impossible_by_content(run) for name, run in checked.items()}
    first, *others = shares.values()
    shared = [content for content in first if all(content in other for other in others)]
    title = "Impossible shots in each run"
    if any(len(each) != len(shared) for each in shares.values()):
        title += ", each over its own games"
    drawings = [draw_bars(impossible_chart({name: run.batch.impossible for name, run in checked.items()}, title))]
    if len(shared) > 1:
        drawings.append(shared_games_chart({name: [each[c] for c in shared] for name, each in shares.items()}))
    return drawings


def _run_name(run: RunComparison) -> str:
    if run.plan.study:
        return f"{run.plan.arm.name} ({run.plan.run[-6:]})"
    return f"{run.plan.run} {run.plan.config.label or run.plan.backend}"


def _impossible_by_content(run: RunComparison) -> dict[str, Chance]:
    return {game.content: game.impossible.observed for game in run.games if game.checks and game.impossible.observed}


def device_figures(run: RunComparison) -> list[Drawing]:
    """The drawings of what a run found out about its device."""
    drawings = []
    if run.readout:
        drawings.append(readout_chart(run.readout))
    if run.rounds:
        drawings.append(rounds_chart(run.rounds))
    return drawings


def run_figures(run: RunComparison) -> list[Drawing]:
    """The drawings of a batch as a whole."""
    impossible = run.batch.impossible if run.batch.impossible.observed else None
    drawings = []
    if run.batch.verdicts:
        drawings.append(draw_bars(verdict_chart(run.batch.verdicts, impossible)))
    if scatter := scatter_chart(run.games):
        drawings.append(scatter)
    return drawings + _chip(run, run.games)


def game_figures(run: RunComparison, game: GameComparison, result: JudgedGame) -> GameFigures:
    """One game's charts, its commonest boards, its maps of squares and qubits, and its circuits."""
    program = result._program
    rules, part = rules_named(game.rules), program.parts[0]
    impossible = game.impossible if game.checks else None
    charts = []
    if not game.computed and (game.verdicts or impossible):
        charts.append(draw_bars(verdict_chart(game.verdicts, impossible, sampled=game.exact_is_sampled)))
    if game.along_moves:
        charts.append(moves_chart(game.along_moves, moves=len(program.game.moves)))
    boards = [
        replace(board_drawing(each.picture, name="board", title=", ".join(each.all_captions)), number=rank)
        for rank, each in enumerate(shown_boards(result), 1)
    ]
    maps = _chip(run, [game])
    if result.boards and (overview := rules.overview(part, result.boards)):
        maps.insert(0, board_drawing(overview, name="squares", title=overview.caption))
    return GameFigures(charts, boards, maps, _circuits(program))


def shown_boards(result: JudgedGame) -> list[ShownBoard]:
    """The boards that `game_figures` draws."""
    boards = commonest_boards(result, _MOST_BOARDS)
    return [each._replace(captions=[COMPUTED]) for each in boards] if result.computed else boards


def _circuits(program: Program) -> list[Drawing]:
    circuits = []
    for number, each in enumerate(program.parts[:_MOST_CIRCUITS], 1):
        if not each.ops:
            continue
        title = "The logical circuit"
        if len(program.parts) > 1:
            title += f" of branch {number} of {len(program.parts)}"
        circuits.append(replace(circuit_drawing(each.ops, each.wires, name="circuit", title=title), number=number))
    return circuits


def _chip(run: RunComparison, games: Sequence[GameComparison]) -> list[Drawing]:
    names = {game.name for game in games}
    chosen = (
        slots for each, slots in zip(run.plan.programs, run.plan.slots_by_game, strict=True) if each.game.name in names
    )
    ops = [op for slots in chosen for slot in slots for op in slot.ops]
    return [chip_drawing(run.calibration, ops, suspects=run.blame.avoid_qubits)] if run.calibration and ops else []
