"""Saving plots as files of their own."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from qhw._util.advice import option
from qhw._util.text import file_stems, one_of, quoted, suggestion
from qhw.errors import InputError
from qhw.files.writing import write_atomically
from qhw.planning.plan import Plan
from qhw.report.draw.bar_charts import states_drawing
from qhw.report.draw.drawing import Drawing
from qhw.report.draw.figures import across_figures, device_figures, game_figures, run_figures
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.comparison import Comparison
from qhw.report.results.judged import JudgedRun
from qhw.report.text.phrases import origin_phrase, origins_phrase

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".pdf", ".png", ".svg")
_GAME_KINDS = ("verdicts", "moves", "board", "squares", "chip", "circuit")
PLOT_KINDS = ("runs", "batch", "rounds", "readout", *_GAME_KINDS, "fidelity")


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


def _all_plots(comparison: Comparison, *, with_games: bool) -> Iterator[Plot]:
    for drawing in across_figures(comparison.runs):
        yield Plot("runs", f"runs.{drawing.name}", drawing, origins_phrase([run.result for run in comparison.runs]))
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
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=150)
