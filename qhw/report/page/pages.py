"""The page: one file with no outside links. In a large batch each game is compressed, and opens when it is chosen."""

import base64
import gzip
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from qhw._util.markup import with_code
from qhw._util.parallel import local_map
from qhw._util.text import file_stems, printable
from qhw.files.writing import write_text
from qhw.games import author_of, tags_of
from qhw.planning.plan import Plan
from qhw.report.draw.figures import across_figures, board_key, device_figures, game_figures, run_figures
from qhw.report.page.glossary import Glossary
from qhw.report.page.repeating import Recipe, recipe_for
from qhw.report.results.comparison import Comparison, RunReport
from qhw.report.results.judged import RunResult
from qhw.report.text import comparisons as tables
from qhw.report.text.errors import device_tables
from qhw.report.text.opening import game_opening, is_own_prediction, likeliest_verdict, run_opening
from qhw.report.text.phrases import history_phrases, origin_phrase, origins_phrase, sheet_cell

_MOST_UNCOMPRESSED_GAMES = 20
_MOST_COPIED_CHARACTERS = 20_000_000  # of the games' file, over all the pages of a run's games


def write_page(comparison: Comparison, path: Path) -> None:
    """Write the comparison as one HTML file."""
    compress = sum(len(run.games) for run in comparison.runs) > _MOST_UNCOMPRESSED_GAMES
    runs = [_run_context(run, compress=compress) for run in comparison.runs]
    title = ", ".join(run.plan.run for run in comparison.runs)
    write_text(path, render("page.html", title=title, runs=runs, across=_across_context(comparison)))


def write_game_pages(run: RunReport, folder: Path) -> None:
    """Write a page for each of the run's games."""
    heading, recipe = run_heading(run.plan, run.result), recipe_for(run.plan)
    games_beside = write_games_if_large(recipe, folder, pages=len(run.games))
    stems = file_stems(game.name for game in run.games)

    def render_game(index: int) -> str:
        game = _game_context(run, stems, index)
        title = f"{game['name']}, {run.plan.run}"
        return render("game_page.html", title=title, run=heading, game=game, recipe=recipe, games_beside=games_beside)

    for stem, html in zip(stems, local_map(render_game, range(len(stems)), seconds_each=0.004), strict=True):
        write_text(folder / f"{stem}.html", html)


def write_games_if_large(recipe: Recipe | None, folder: Path, *, pages: int) -> bool:
    """Write the run's games beside its pages, if a copy in each page would take too much room. Say whether it did."""
    if recipe is None or pages * len(recipe.games) <= _MOST_COPIED_CHARACTERS:
        return False
    write_text(folder / recipe.games_file, recipe.games)
    return True


def render(template: str, **context: object) -> str:
    return templates().get_template(template).render(context)


@cache
def templates() -> Environment:
    def visible(value: object) -> object:
        return "\n".join(map(printable, value.split("\n"))) if type(value) is str else value

    environment = Environment(
        loader=PackageLoader("qhw.report.page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["Glossary"] = Glossary
    environment.filters["with_code"] = with_code
    return environment


def run_heading(plan: Plan, result: RunResult[Any]) -> dict[str, Any]:
    """What every view of a run says of it."""
    return {
        "id": plan.run,
        "label": plan.arm.name if plan.study else plan.config.label,
        "origin": origin_phrase(result),
        "is_hardware": plan.origin == "hardware",
        "created": plan.created,
    }


def _across_context(comparison: Comparison) -> dict[str, Any] | None:
    if not comparison.across:
        return None
    return {
        "sentence": comparison.across.sentence,
        "origin": origins_phrase([run.result for run in comparison.runs]),
        "figures": across_figures(comparison.runs),
        "tables": list(tables.across_tables(comparison, comparison.across)),
    }


def _run_context(run: RunReport, *, compress: bool) -> dict[str, Any]:
    remarks = [*tables.batch_remarks(run), *run.plan.notes]
    if is_own_prediction(run.plan):
        remarks.insert(0, f"These shots were simulated from the calibration that also predicts them. {run.sentence}")
    if run.calibration:
        remarks.append(f"The calibration is of {run.calibration.calibrated}.")
    context = run_heading(run.plan, run.result) | {
        "opening": run_opening(run),
        "remarks": remarks,
        "device_figures": device_figures(run),
        "device_tables": [*tables.blame_tables(run), *device_tables(run)],
        "recipe": recipe_for(run.plan),
    }
    stems = file_stems(game.name for game in run.games)
    if len(run.games) == 1:
        game = _game_context(run, stems, 0)
        return context | {"only_game": game, "remarks": [each for each in remarks if each not in game["notes"]]}
    games = local_map(partial(_game_html, run, stems, compress), range(len(stems)), seconds_each=0.004)
    return context | {
        "only_game": None,
        "summary": _games_table(run),
        "moves": [result._program.game.moves for result in run.result.games],
        "figures": run_figures(run),
        "tables": list(tables.figure_tables(run.batch, on_page=True)),
        "games": list(games),
        "compressed": compress,
    }


def _games_table(run: RunReport) -> tables.TextTable:
    """The terminal's table of games, with each one's likeliest verdict after its name."""
    table = tables.games_table(run)
    rows = [[row[0], likeliest_verdict(game), *row[1:]] for row, game in zip(table.rows, run.games, strict=True)]
    headers = [table.headers[0], "likeliest verdict", *table.headers[1:]]
    return table._replace(headers=headers, rows=rows, left=table.left + 1)


def _game_context(run: RunReport, stems: Sequence[str], index: int) -> dict[str, Any]:
    game, result = run.games[index], run.result.games[index]
    written = result._program.game
    sheets = [
        tables.TextTable(
            sheet.name.capitalize(),
            list(sheet.rows[0]),
            [[sheet_cell(value) for value in row.values()] for row in sheet.rows],
            [sheet.remark],
        )
        for sheet in result._sheets
    ]
    game_tables = [*sheets, *tables.figure_tables(game, on_page=True)]
    notes = [note for note in result.notes if not any(note in table.remarks for table in game_tables)]
    shots = "computed, not measured" if game.computed else f"{game.shots:,} shots, {game.kept:,} kept"
    return {
        "name": game.name,
        "stem": stems[index],
        "about": f"{game.rules}, {shots}",
        "author": author_of(written),
        "tags": tags_of(written),
        "moves": written.moves,
        "opening": game_opening(run, game),
        "warnings": result.warnings,
        "notes": [*history_phrases(result, run.result.history), *notes],
        "figures": game_figures(run, game, result),
        "board_key": board_key(result),
        "tables": game_tables,
    }


def _game_html(run: RunReport, stems: Sequence[str], compress: bool, index: int) -> Markup:
    html = render("batch_game.html", run_id=run.plan.run, game=_game_context(run, stems, index))
    if compress:
        html = base64.b64encode(gzip.compress(html.encode(errors="replace"), 6, mtime=0)).decode()
    return Markup(html)
