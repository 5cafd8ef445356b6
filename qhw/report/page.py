"""The page: one file with no outside links. In a large batch each game is compressed, and opens when it is chosen."""

import base64
import gzip
import json
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from qhw._util.parallel import local_map
from qhw._util.text import file_stems, printable
from qhw.analysis.readout import has_readout_circuits
from qhw.files.game_files import game_text
from qhw.files.writing import write_atomically, write_text
from qhw.report import tables
from qhw.report.comparison import Comparison, RunReport
from qhw.report.device_tables import device_tables
from qhw.report.figures import game_figures, run_figures
from qhw.report.phrases import history_phrases, origin_phrase, sheet_cell

_MOST_UNCOMPRESSED_GAMES = 20


def write_page(comparison: Comparison, path: Path) -> None:
    """Write the comparison as one HTML file."""
    compress = sum(len(run.games) for run in comparison.runs) > _MOST_UNCOMPRESSED_GAMES
    runs = [_run_context(run, compress=compress and len(run.games) > 1) for run in comparison.runs]
    across = None
    if comparison.across:
        across = {
            "sentence": comparison.across.sentence,
            "tables": list(tables.across_tables(comparison, comparison.across)),
        }
    write_text(path, templates().get_template("page.html").render(runs=runs, across=across))


def save_plots(comparison: Comparison, folder: Path, form: str) -> int:
    """Save every plot in `folder`, as "svg" or "png", and return how many there are."""
    count = 0
    for run in comparison.runs:
        origin = f"run {run.plan.run}, {origin_phrase(run.result)}"
        of_batch = run_figures(run) if len(run.games) > 1 else []
        named = [(f"batch.{each.name}", each.captioned(origin)) for each in of_batch]
        stems = file_stems(game.name for game in run.games)
        for stem, game, result in zip(stems, run.games, run.result.games, strict=True):
            drawings = chain(*game_figures(run, game, result))
            named += [(f"{stem}-{each.name}", each.captioned(f"{game.name}: {origin}")) for each in drawings]
        run_folder = folder / run.plan.run if len(comparison.runs) > 1 else folder
        for name, drawing in named:
            path = run_folder / f"{name}.{form}"
            if form == "svg":
                write_text(path, drawing.svg())
            else:
                with write_atomically(path) as scratch:
                    drawing.save_png(scratch)
        count += len(named)
    return count


@cache
def templates() -> Environment:
    def visible(value: object) -> object:
        return "\n".join(map(printable, value.split("\n"))) if type(value) is str else value

    loader = PackageLoader("qhw.report")
    return Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _run_context(run: RunReport, *, compress: bool) -> dict[str, Any]:
    plan, is_batch = run.plan, len(run.games) > 1
    settings = plan.config.model_dump(mode="json") | {
        "backend": plan.backend,
        "layout_from": None,
        "scheduler": None,
        "account": None,
        "instance": None,
        "mitigate": has_readout_circuits(plan),
    }
    return {
        "id": plan.run,
        "label": plan.config.label,
        "origin": origin_phrase(run.result),
        "is_hardware": plan.origin == "hardware",
        "created": plan.created,
        "calibrated": run.calibration.calibrated if run.calibration else None,
        "sentence": run.sentence,
        "remarks": [*tables.batch_remarks(run), *plan.notes],
        "summary": tables.games_table(run) if is_batch else None,
        "figures": run_figures(run) if is_batch else [],
        "tables": [
            *(tables.figure_tables(run.batch) if is_batch else ()),
            *tables.blame_tables(run),
            *device_tables(run),
        ],
        "games": list(local_map(partial(_game_html, run, compress), range(len(run.games)), seconds_each=0.004)),
        "compressed": compress,
        "can_repeat": plan.origin != "imported",
        "is_placed": plan.device is not None,
        "config": "".join(
            f"{key}: {json.dumps(value)}\n" for key, value in settings.items() if value not in (None, [])
        ),
        "versions": ", ".join(f"{name} {version}" for name, version in plan.versions.items()),
    }


def _game_html(run: RunReport, compress: bool, index: int) -> Markup:
    game, result = run.games[index], run.result.games[index]
    sheets = [
        tables.TextTable(
            s.name.capitalize(), list(s.rows[0]), [list(map(sheet_cell, row.values())) for row in s.rows], [s.remark]
        )
        for s in result._sheets
    ]
    game_tables = [*sheets, *tables.figure_tables(game)]
    notes = [note for note in result.notes if not any(note in table.remarks for table in game_tables)]
    html = (
        templates()
        .get_template("game.html")
        .render(
            game=game,
            warnings=result.warnings,
            computed=result.computed,
            figures=game_figures(run, game, result),
            tables=game_tables,
            notes=[*history_phrases(result, run.result.history), *notes],
            source=game_text(result._program.game),
        )
    )
    if compress:
        html = base64.b64encode(gzip.compress(html.encode(errors="replace"), 6, mtime=0)).decode()
    return Markup(html)
