"""Which drawings a game, a run and several runs get."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from qhw._util.text import percent
from qhw.analysis.game_comparison import GameComparison, Share
from qhw.analysis.run_comparison import RunComparison
from qhw.games import rules_named
from qhw.games.pictures import Picture
from qhw.program.parts import Program
from qhw.report.circuit_diagrams import circuit_drawing
from qhw.report.draw.bar_charts import runs_chart, verdict_chart
from qhw.report.draw.charts import moves_chart, readout_chart, rounds_chart, scatter_chart, shared_games_chart
from qhw.report.draw.diagrams import board_drawing, board_key_drawing, chip_drawing
from qhw.report.draw.drawing import Drawing
from qhw.report.results.judged import GameResult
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
    same_games = all(len(each) == len(shared) for each in shares.values())
    drawings = [runs_chart({name: run.batch.impossible for name, run in checked.items()}, same_games=same_games)]
    if len(shared) > 1:
        drawings.append(shared_games_chart({name: [each[c] for c in shared] for name, each in shares.items()}))
    return drawings


def _run_name(run: RunComparison) -> str:
    if run.plan.study:
        return f"{run.plan.arm.name} ({run.plan.run[-6:]})"
    return f"{run.plan.run} {run.plan.config.label or run.plan.backend}"


def _impossible_by_content(run: RunComparison) -> dict[str, Share]:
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
    boards = [
        board_drawing(picture, name=f"board-{rank}", title=_board_title(result, board))
        for rank, (board, picture) in enumerate(_commonest_boards(result).items(), 1)
    ]
    maps = _chip(run, [game])
    if result.boards and (overview := rules.overview(part, result.boards)):
        maps.insert(0, board_drawing(overview, name="squares", title=overview.caption))
    return GameFigures(charts, boards, maps, _circuits(program))


def board_key(result: GameResult) -> Drawing | None:
    """The key to the boards that `game_figures` draws, if they need one."""
    return board_key_drawing(list(_commonest_boards(result).values()), rules_named(result.rules).verdicts)


def _commonest_boards(result: GameResult) -> dict[str, Picture]:
    rules, part = rules_named(result.rules), result._program.parts[0]
    pictures = {board: rules.picture(part, board) for board in islice(result.boards or {}, _MOST_BOARDS)}
    return {board: picture for board, picture in pictures.items() if picture.rows}


def _board_title(result: GameResult, board: str) -> str:
    if result.computed or not result.boards:
        return COMPUTED
    title = percent(result.boards[board] / result.kept)
    if result.mitigated and result.mitigated.boards:
        title += f", mitigated {percent(result.mitigated.boards.get(board, 0))}"
    if board not in (result.filtered.boards or {}):
        title += ", impossible"
    return title


def _circuits(program: Program) -> list[Drawing]:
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
    return circuits


def _chip(run: RunComparison, games: Sequence[GameComparison]) -> list[Drawing]:
    names = {game.name for game in games}
    chosen = (
        slots for each, slots in zip(run.plan.programs, run.plan.slots_by_game, strict=True) if each.game.name in names
    )
    ops = [op for slots in chosen for slot in slots for op in slot.ops]
    return [chip_drawing(run.calibration, ops, suspects=run.blame.avoid_qubits)] if run.calibration and ops else []
