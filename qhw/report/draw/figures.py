"""Which drawings a game, a run and several runs get, and saving them as files of their own."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from qhw._util.advice import option
from qhw._util.intervals import Chance
from qhw._util.text import file_stems, one_of, quoted, suggestion
from qhw.analysis.game_comparison import GameComparison
from qhw.analysis.run_comparison import RunComparison
from qhw.analysis.timelines import Timeline
from qhw.errors import InputError
from qhw.files.writing import write_atomically
from qhw.games import rules_named
from qhw.planning.plan import Plan
from qhw.program.parts import Program
from qhw.report.draw.bar_charts import draw_bars, impossible_chart, states_drawing, verdict_chart
from qhw.report.draw.charts import (
    moves_chart,
    readout_chart,
    rounds_chart,
    scatter_chart,
    shared_games_chart,
    timeline_charts,
)
from qhw.report.draw.circuits import circuit_drawing
from qhw.report.draw.diagrams import board_drawing, chip_drawing, probe_drawing
from qhw.report.draw.drawing import Drawing
from qhw.report.draw.ranking_charts import ranking_bars
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.comparison import Comparison
from qhw.report.results.judged import JudgedGame, JudgedRun
from qhw.report.results.probes import JudgedProbe
from qhw.report.results.ranking import ranking_json
from qhw.report.results.timelines import timeline_json
from qhw.report.text.blocks import ShownBoard
from qhw.report.text.games import commonest_boards
from qhw.report.text.phrases import COMPUTED, by_short_name, origin_phrase, origins_phrase
from qhw.report.text.probes import chip_map
from qhw.report.text.timelines import timeline_origin

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BOARDS = 8
_MOST_CIRCUITS = 4
_SUFFIXES = (".pdf", ".png", ".svg")
_GAME_KINDS = ("verdicts", "moves", "board", "squares", "chip", "circuit")
PLOT_KINDS = ("timeline", "runs", "batch", "rounds", "readout", *_GAME_KINDS, "fidelity")


class GameFigures(NamedTuple):
    charts: list[Drawing]
    boards: list[Drawing]
    maps: list[Drawing]
    circuits: list[Drawing]


def across_figures(comparison: Comparison) -> list[Drawing]:
    """The drawings that compare runs. There are none unless two of them have something to test."""
    runs, across = comparison.runs, comparison.across
    ranked = [draw_bars(ranking_bars(ranking_json(across.ranking)))] if across and across.ranking.games else []
    if comparison.certified:
        return ranked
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
    if ranked and all(run.plan.study for run in runs):
        drawings = ranked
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
    shares, noun = (game.verdicts, "verdict") if rules.sides else (by_short_name(game.boards), "board")
    if not game.computed and (shares or impossible):
        charts.append(draw_bars(verdict_chart(shares, impossible, sampled=game.exact_is_sampled, noun=noun)))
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
        if each.corrections:
            title += ", without the corrections that are made in software"
        circuits.append(replace(circuit_drawing(each.ops, each.wires, name="circuit", title=title), number=number))
    return circuits


def _chip(run: RunComparison, games: Sequence[GameComparison]) -> list[Drawing]:
    names = {game.name for game in games}
    chosen = (
        slots for each, slots in zip(run.plan.programs, run.plan.slots_by_game, strict=True) if each.game.name in names
    )
    ops = [op for slots in chosen for slot in slots for op in slot.ops]
    return [chip_drawing(run.calibration, ops, suspects=run.blame.avoid_qubits)] if run.calibration and ops else []


class Plot(NamedTuple):
    kind: str
    stem: str  # its path within the folder, without the suffix
    drawing: Drawing
    source: str  # where its shots came from


def parse_kinds(written: Iterable[str]) -> set[str]:
    """Read kinds of plot, which commas may separate. To name none is to ask for all."""
    kinds = [kind for text in written for kind in text.lower().replace(",", " ").split()]
    for kind in kinds:
        if kind not in PLOT_KINDS:
            raise InputError(f"{option('plot')}: there is no plot {quoted(kind)}; {suggestion(kind, PLOT_KINDS)}")
    return set(kinds or PLOT_KINDS)


def save_plots(plots: Iterable[Plot], folder: Path, form: str) -> int:
    """Save the plots as "png", "svg" or "pdf", and return how many there are."""
    count = 0
    for plot in plots:
        plot.drawing.captioned(plot.source).save(folder / f"{plot.stem}.{form}", form)
        count += 1
    return count


def comparison_plots(comparison: Comparison, kinds: Collection[str]) -> Iterator[Plot]:
    """The plots of these kinds. Of several runs, each has a folder, and the plots that compare them lie above."""
    plots = _all_plots(comparison, with_games=any(kind in kinds for kind in _GAME_KINDS))
    return (plot for plot in plots if plot.kind in kinds)


def certificate_plots(runs: Sequence[tuple[Plan, JudgedRun[CertifiedGame]]], kinds: Collection[str]) -> Iterator[Plot]:
    if "fidelity" not in kinds:
        return
    for plan, result in runs:
        folder = f"{plan.run}/" if len(runs) > 1 else ""
        for stem, game in zip(file_stems(game.name for game in result.games), result.games, strict=True):
            if game.states:
                source = f"{game.name}: run {plan.run}, {origin_phrase(result)}"
                yield Plot("fidelity", f"{folder}{stem}-fidelity", states_drawing(game.states), source)


def probe_plots(probes: Sequence[JudgedProbe], kinds: Collection[str]) -> Iterator[Plot]:
    for probe in probes:
        if "chip" in kinds and probe.figures:
            source = f"probe {probe.run}, {origin_phrase(probe)}"
            yield Plot("chip", f"{probe.run}-chip", probe_drawing(chip_map(probe)), source)


def timeline_plots(timeline: Timeline | None, kinds: Collection[str]) -> Iterator[Plot]:
    if timeline and "timeline" in kinds:
        source = f"{timeline.points[0].plan.backend}: {timeline_origin(timeline)}"
        for each in timeline_charts(timeline_json(timeline)):
            yield Plot("timeline", f"timeline.{each.name}", each, source)


def _all_plots(comparison: Comparison, *, with_games: bool) -> Iterator[Plot]:
    for drawing in across_figures(comparison):
        yield Plot("runs", f"runs.{drawing.name}", drawing, origins_phrase(comparison.results))
    for run in comparison.runs:
        folder = f"{run.plan.run}/" if len(comparison.runs) > 1 else ""
        source = f"run {run.plan.run}, {origin_phrase(run.result)}"
        if len(run.games) > 1:
            for drawing in run_figures(run):
                yield Plot("batch", f"{folder}batch.{drawing.name}", drawing, source)
        for drawing in device_figures(run):
            yield Plot(drawing.name, f"{folder}batch.{drawing.name}", drawing, source)
        if not with_games:
            continue
        stems = file_stems(game.name for game in run.games)
        for stem, game, result in zip(stems, run.games, run.result.games, strict=True):
            for drawing in chain(*game_figures(run, game, result)):
                yield Plot(drawing.name, f"{folder}{stem}-{drawing.stem}", drawing, f"{game.name}: {source}")


def validate_plot_path(path: Path) -> None:
    """Call this before anything is spent."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: a figure's name must end in {one_of(_SUFFIXES)}")


def save_figure(figure: "Figure", path: Path) -> None:
    with write_atomically(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=300)
