"""Which drawings a run and a game get."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from qhw._util.text import percent
from qhw.analysis.game_comparison import GameComparison
from qhw.analysis.run_comparison import RunComparison
from qhw.games import rules_named
from qhw.report.charts import moves_chart, scatter_chart, verdict_chart
from qhw.report.diagrams import board_drawing, chip_drawing, circuit_drawing
from qhw.report.drawing import Drawing
from qhw.report.phrases import COMPUTED
from qhw.report.results import GameResult

_MOST_BOARDS = 8
_MOST_CIRCUITS = 4


class GameFigures(NamedTuple):
    charts: list[Drawing]
    boards: list[Drawing]
    maps: list[Drawing]
    circuits: list[Drawing]


def run_figures(run: RunComparison) -> list[Drawing]:
    """The drawings of a batch as a whole."""
    impossible = run.batch.impossible if run.batch.impossible.observed else None
    drawings = []
    if run.batch.verdicts:
        drawings.append(verdict_chart(run.batch.verdicts, impossible, exact_name="exact"))
    if scatter := scatter_chart(run.games):
        drawings.append(scatter)
    return drawings + _chip(run, run.games)


def game_figures(run: RunComparison, game: GameComparison, result: GameResult) -> GameFigures:
    """One game's charts, its commonest boards, its maps of squares and qubits, and its circuits."""
    program = result._program
    rules, part = rules_named(game.rules), program.parts[0]
    impossible = game.impossible if game.checks else None
    exact_name = "sampled ideal" if game.exact_is_sampled else "exact"
    if any(row.exact is None for row in game.verdicts.values()):
        exact_name = "an unknown ideal"
    charts = []
    if not game.computed and (game.verdicts or impossible):
        charts.append(verdict_chart(game.verdicts, impossible, exact_name=exact_name))
    if game.along_moves:
        charts.append(moves_chart(game.along_moves, moves=len(program.game.moves)))
    boards, maps = [], _chip(run, [game])
    for rank, (board, count) in enumerate(islice((result.boards or {}).items(), _MOST_BOARDS), 1):
        if (picture := rules.picture(part, board)).rows:
            title = COMPUTED if game.computed else percent(count / result.kept)
            if board not in (result.filtered.boards or {}):
                title += ", impossible"
            boards.append(board_drawing(picture, name=f"board-{rank}", title=title))
    if result.boards and (overview := rules.overview(part, result.boards)):
        maps.insert(0, board_drawing(overview, name="squares", title=overview.caption))
    circuits = []
    for number, each in enumerate(program.parts[:_MOST_CIRCUITS], 1):
        if not each.ops:
            continue
        title = "The logical circuit"
        if len(program.parts) > 1:
            title += f" of branch {number} of {len(program.parts)}"
        if any(op.when for op in each.ops):
            title += " (orange: in an if block)"
        circuits.append(circuit_drawing(each.ops, each.wires, name=f"circuit-{number}", title=title))
    return GameFigures(charts, boards, maps, circuits)


def _chip(run: RunComparison, games: Sequence[GameComparison]) -> list[Drawing]:
    names = {game.name for game in games}
    chosen = (
        slots for each, slots in zip(run.plan.programs, run.plan.slots_by_game, strict=True) if each.game.name in names
    )
    ops = [op for slots in chosen for slot in slots for op in slot.ops]
    return [chip_drawing(run.calibration, ops, suspects=run.blame.avoid_qubits)] if run.calibration and ops else []
