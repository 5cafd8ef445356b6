"""The report of `certify` runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qhw._util.text import file_stems
from qhw.files.writing import write_text
from qhw.games import author_of, tags_of
from qhw.planning.plan import Plan
from qhw.program.parts import Game
from qhw.report.draw.bar_charts import fidelity_chart
from qhw.report.page.pages import render, run_heading, write_games_if_large
from qhw.report.page.repeating import Recipe, recipe_for
from qhw.report.results.certificates import Certificate, assumptions, entangled_sentences, headline, lone_sentences
from qhw.report.results.judged import RunResult
from qhw.report.text.certificates import states_table, summary_table
from qhw.report.text.opening import Opening


def write_certificate_page(runs: Sequence[tuple[Plan, RunResult[Certificate]]], path: Path) -> None:
    """Write the runs' certificates as one HTML file."""
    contexts = [_run_context(plan, result, recipe_for(plan)) for plan, result in runs]
    title = ", ".join(plan.run for plan, _ in runs)
    write_text(path, render("certificates.html", title=title, runs=contexts, games_beside=False))


def write_certificate_pages(plan: Plan, result: RunResult[Certificate], folder: Path) -> None:
    """Write a page for each of the run's games."""
    recipe = recipe_for(plan)
    games_beside = write_games_if_large(recipe, folder, pages=len(result.games))
    for stem, game in zip(file_stems(game.name for game in result.games), result.games, strict=True):
        context = _run_context(plan, replace(result, games=[game]), recipe)
        html = render("certificates.html", title=f"{game.name}, {plan.run}", runs=[context], games_beside=games_beside)
        write_text(folder / f"{stem}.html", html)


def _run_context(plan: Plan, result: RunResult[Certificate], recipe: Recipe | None) -> dict[str, Any]:
    written = {program.game.name: program.game for program in plan.programs}
    stems = file_stems(game.name for game in result.games)
    games = [_game_context(each, written[each.name], stem) for each, stem in zip(result.games, stems, strict=True)]
    return run_heading(plan, result) | {
        "summary": summary_table(result.games) if len(games) > 1 else None,
        "games": games,
        "remarks": [*assumptions(result.games), *result.notes],
        "recipe": recipe,
    }


def _game_context(certificate: Certificate, game: Game, stem: str) -> dict[str, Any]:
    return {
        "name": game.name,
        "stem": stem,
        "about": game.rules,
        "author": author_of(game),
        "tags": tags_of(game),
        "moves": game.moves,
        "opening": Opening(headline(certificate), [*entangled_sentences(certificate), *lone_sentences(certificate)]),
        "warnings": certificate.warnings,
        "notes": certificate.notes,
        "chart": fidelity_chart(certificate.states) if certificate.states else None,
        "table": states_table(certificate),
    }
