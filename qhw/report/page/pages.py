"""The page: one file with no outside links. In a large batch each game is compressed, and opens when it is chosen."""

import base64
import gzip
import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup

from qhw._util.parallel import local_map
from qhw._util.text import file_stems
from qhw.analysis.readout import has_readout_circuits
from qhw.analysis.timelines import Timeline
from qhw.backends.registry import QISKIT
from qhw.files.game_files import game_text, qasm_of
from qhw.files.writing import write_text
from qhw.games import author_of, rules_named, tags_of
from qhw.games.registry import BUILT_IN
from qhw.planning.plan import Plan
from qhw.program.parts import Game
from qhw.report.draw.bar_charts import states_drawing
from qhw.report.draw.charts import timeline_charts
from qhw.report.draw.diagrams import board_key_drawing, probe_drawing
from qhw.report.draw.figures import across_figures, device_figures, game_figures, run_figures, shown_boards
from qhw.report.page.rendering import render
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.comparison import Comparison, RunReport
from qhw.report.results.judged import JudgedRun
from qhw.report.results.probes import JudgedProbe
from qhw.report.results.timelines import timeline_json, timeline_notes, timeline_sentences
from qhw.report.text import probes as probe_text
from qhw.report.text.certificates import assumptions, findings, headline, states_table, summary_table
from qhw.report.text.comparisons import batch_remarks, figure_tables, games_table
from qhw.report.text.copies import copies_tables
from qhw.report.text.errors import blame_tables, device_tables
from qhw.report.text.games import history_phrases, sheet_tables
from qhw.report.text.opening import Opening, game_opening, is_own_prediction, likeliest_verdict, run_opening
from qhw.report.text.phrases import COMPUTED, origin_phrase, origins_phrase
from qhw.report.text.rankings import across_tables
from qhw.report.text.timelines import timeline_origin, timeline_tables, timeline_title

_NOT_REPEATED = ("scheduler", "account", "instance")  # they are private, and change no count
_MOST_UNCOMPRESSED_GAMES = 20
_MOST_COPIED_CHARACTERS = 20_000_000  # of the games' file, over all the pages of a run's games


@dataclass(frozen=True)
class Repetition:
    """`games` has all of the run's games in order, because a game's place decides its qubits and its random numbers."""

    games_file: str
    games: str
    game_count: int
    config_file: str
    config: str
    command: str
    remarks: list[str]


def repetition_of(plan: Plan, only: Collection[str] | None = None) -> Repetition | None:
    """Return how to repeat the run, or `only` the games of these names, or None if its shots came from a file."""
    if plan.origin == "imported":
        return None
    whole = len(plan.programs)
    if only is not None and len(only) < whole:
        programs = tuple(program for program in plan.programs if program.game.name in only)
        plan = replace(plan, programs=programs, config=plan.config.model_copy(update={"layout_from": None}))
    settings = plan.config.model_dump(mode="json", exclude=set(_NOT_REPEATED))
    settings["backend"] = plan.backend
    settings["mitigate"] = has_readout_circuits(plan)  # a report may mitigate a run that measured no readout errors
    if plan.config.layout_from:
        settings["layout_from"] = plan.run  # the original may say "latest", which has moved on
    settings["probe"] = plan.origin == "hardware" and plan.config.probe  # a later probe would change a seed's counts
    if plan.measured and plan.origin != "hardware":
        settings["calibration"] = [*plan.config.calibration_files, plan.measured.run]
    games_file, config_file = f"games-{plan.run}.yaml", f"config-{plan.run}.yaml"
    verb = "certify" if plan.purpose == "certify" else "run"
    return Repetition(
        games_file=games_file,
        games="---\n".join(game_text(program.game) for program in plan.programs),
        game_count=len(plan.programs),
        config_file=config_file,
        config="".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items() if value not in (None, [])),
        command=f"qhw {verb} {games_file} --config {config_file}",
        remarks=list(_remarks(plan, is_part=len(plan.programs) < whole)),
    )


def _remarks(plan: Plan, *, is_part: bool) -> Iterator[str]:
    for rules in sorted({program.game.rules for program in plan.programs}.difference(BUILT_IN)):
        yield f"The rules {rules} are not qhw's own. Install their package, or add --plugin with their file."
    if plan.provider == QISKIT.name:
        yield "This ran on a Qiskit backend, which no command can name. Give it to qhw.run in Python, with these files."
    elif plan.origin == "hardware":
        yield "This spends QPU time, and a real device never gives the same counts twice."
        if not (plan.config.layout_from or is_part):
            yield f"For the same qubits on another day, add --layout-from {plan.run}."
    elif is_part:
        yield "The run's other games are left out, so the qubits and the counts will differ."
    elif plan.config.simulate:
        yield "This simulates the device's live calibration, so the counts change when that does."
    else:
        yield "The seed gives the same counts, with the same versions on the same kind of machine."
    if plan.config.layout_from:
        yield f"The qubits are those of run {plan.run}, so that run must be in your store."
    if plan.measured and (plan.origin != "hardware" or plan.config.calibration_runs):
        yield f"It went by what run {plan.measured.run} measured, so that run must be in your store."
    if plan.config.calibration_files:
        yield "You also need the calibration files that the config names."
    yield f"Versions: {', '.join(f'{name} {version}' for name, version in plan.versions.items())}."


def write_page(comparison: Comparison, path: Path, *, alone: bool) -> None:
    """Write the comparison as one HTML file. With `alone`, a page holds no game that it does not show."""
    compress = sum(len(run.games) for run in comparison.runs) > _MOST_UNCOMPRESSED_GAMES
    runs = [_run_context(run, compress=compress, alone=alone) for run in comparison.runs]
    heading = _heading([run.plan for run in comparison.runs], comparison.timeline)
    write_text(path, render("page.html", **heading, runs=runs, across=_across_context(comparison)))


def write_game_pages(run: RunReport, folder: Path, *, alone: bool) -> None:
    """Write a page for each of the run's games."""
    heading, whole = _run_heading(run.plan, run.result), None if alone else repetition_of(run.plan)
    games_beside = _write_games_if_large(whole, folder, pages=len(run.games))
    stems = file_stems(game.name for game in run.games)

    def render_game(index: int) -> str:
        game = _game_context(run, stems, index)
        title, repetition = f"{game['name']}, {run.plan.run}", whole or repetition_of(run.plan, [game["name"]])
        return render(
            "game_page.html", title=title, run=heading, game=game, repetition=repetition, games_beside=games_beside
        )

    for stem, html in zip(stems, local_map(render_game, range(len(stems)), seconds_each=0.004), strict=True):
        write_text(folder / f"{stem}.html", html)


def write_certificate_page(comparison: Comparison, path: Path, *, alone: bool) -> None:
    """Write the runs' certificates as one HTML file."""
    contexts = [
        _certify_context(plan, result, repetition_of(plan, {game.name for game in result.games} if alone else None))
        for plan, result in comparison.certified
    ]
    heading = _heading(comparison.plans, comparison.timeline) | {"across": _across_context(comparison)}
    write_text(path, render("certificates.html", **heading, runs=contexts, games_beside=False))


def write_certificate_pages(plan: Plan, result: JudgedRun[CertifiedGame], folder: Path, *, alone: bool) -> None:
    """Write a page for each of the run's games."""
    whole = None if alone else repetition_of(plan)
    games_beside = _write_games_if_large(whole, folder, pages=len(result.games))
    for stem, game in zip(file_stems(game.name for game in result.games), result.games, strict=True):
        context = _certify_context(plan, replace(result, games=[game]), whole or repetition_of(plan, [game.name]))
        html = render("certificates.html", title=f"{game.name}, {plan.run}", runs=[context], games_beside=games_beside)
        write_text(folder / f"{stem}.html", html)


def write_probe_page(probes: Sequence[tuple[Plan, JudgedProbe]], timeline: Timeline | None, path: Path) -> None:
    """Write the probes as one HTML file."""
    contexts = [_run_heading(plan, probe) | _probe_context(probe) for plan, probe in probes]
    write_text(path, render("probes.html", **_heading([plan for plan, _ in probes], timeline), runs=contexts))


def _heading(plans: Sequence[Plan], timeline: Timeline | None) -> dict[str, Any]:
    """A page's title, and the timeline that comes before its runs."""
    if not timeline:
        return {"title": ", ".join(plan.run for plan in plans)}
    latest, *earlier = timeline_sentences(timeline)
    context = {
        "origin": timeline_origin(timeline),
        "is_hardware": timeline.points[0].plan.origin == "hardware",
        "opening": Opening(latest, [*earlier, *timeline_notes(timeline)]),
        "figures": list(timeline_charts(timeline_json(timeline))),
        "tables": list(timeline_tables(timeline)),
    }
    return {"title": timeline_title(timeline), "timeline": context}


def _probe_context(probe: JudgedProbe) -> dict[str, Any]:
    tables = probe_text.suspects_table(probe), probe_text.checks_table(probe), probe_text.typical_table(probe)
    suspects = [probe_text.suspects_sentence(probe)] if probe.figures else []
    return {
        "headline": " ".join([probe_text.checks_sentence(probe), *suspects]),
        "failures": probe_text.failures(probe),
        "chip": probe_drawing(probe_text.chip_map(probe)) if probe.figures else None,
        "tables": [table for table in tables if table.rows],
        "remarks": [*probe_text.use_sentences(probe), *probe.notes],
    }


def _write_games_if_large(repetition: Repetition | None, folder: Path, *, pages: int) -> bool:
    """Write the run's games beside its pages, if a copy in each page would take too much room. Say whether it did."""
    if repetition is None or pages * len(repetition.games) <= _MOST_COPIED_CHARACTERS:
        return False
    write_text(folder / repetition.games_file, repetition.games)
    return True


def _run_heading(plan: Plan, result: JudgedRun[Any]) -> dict[str, Any]:
    """What every view of a run says of it. A page may show one game of many, which did not cost all that."""
    is_shared = plan.origin == "hardware" and len(plan.programs) > 1 and result.qpu_seconds
    origin = origin_phrase(result)
    return {
        "id": plan.run,
        "label": plan.arm.name if plan.study else plan.config.label,
        "origin": f"{origin} for the whole run" if is_shared and origin != COMPUTED else origin,
        "is_hardware": plan.origin == "hardware",
        "created": f"{datetime.fromisoformat(plan.created):%Y-%m-%d %H:%M} UTC",
    }


def _game_heading(game: Game, stem: str, *facts: str) -> dict[str, Any]:
    labels = {"author": author_of(game), "tags": tags_of(game)}
    written = {"moves": game.moves, "qasm": qasm_of(game)}
    return {"name": game.name, "stem": stem, "about": ", ".join([game.rules, *facts]), **written, **labels}


def _across_context(comparison: Comparison) -> dict[str, Any] | None:
    if not comparison.across:
        return None
    return {
        "sentence": comparison.across.sentence,
        "origin": origins_phrase(comparison.results),
        "figures": across_figures(comparison),
        "tables": list(across_tables(comparison.across)),
    }


def _run_context(run: RunReport, *, compress: bool, alone: bool) -> dict[str, Any]:
    remarks = [*batch_remarks(run), *run.plan.notes]
    if is_own_prediction(run.plan):
        remarks.insert(0, f"These shots were simulated from the calibration that also predicts them. {run.sentence}")
    if run.calibration:
        remarks.append(f"The calibration is of {run.calibration.calibrated}.")
    context = _run_heading(run.plan, run.result) | {
        "opening": run_opening(run),
        "remarks": remarks,
        "device_figures": device_figures(run),
        "device_tables": [*blame_tables(run), *device_tables(run)],
        "repetition": repetition_of(run.plan, {game.name for game in run.games} if alone else None),
    }
    stems = file_stems(game.name for game in run.games)
    if len(run.games) == 1:
        game = _game_context(run, stems, 0)
        return context | {"only_game": game, "remarks": [each for each in remarks if each not in game["notes"]]}
    games = local_map(partial(_game_html, run, stems, compress), range(len(stems)), seconds_each=0.004)
    return context | {
        "only_game": None,
        "summary": games_table(run).with_column("likeliest verdict", map(likeliest_verdict, run.games)),
        "moves": [result._program.game.moves for result in run.result.games],
        "figures": run_figures(run),
        "tables": list(figure_tables(run.batch, on_page=True)),
        "games": list(games),
        "compressed": compress,
    }


def _game_context(run: RunReport, stems: Sequence[str], index: int) -> dict[str, Any]:
    game, result = run.games[index], run.result.games[index]
    boards = shown_boards(result)
    game_tables = [*copies_tables(result), *sheet_tables(result), *figure_tables(game, on_page=True)]
    opening = game_opening(run, index)
    said = {*opening.sentences, *(remark for table in game_tables for remark in table.remarks)}
    notes = [note for note in result.notes if note not in said]
    shots = COMPUTED if game.computed else f"{game.shots:,} shots, {game.kept:,} kept"
    return _game_heading(result._program.game, stems[index], shots) | {
        "opening": opening,
        "warnings": result.warnings,
        "notes": [*history_phrases(result, run.result.history), *notes],
        "figures": game_figures(run, game, result),
        "boards": boards,
        "board_key": board_key_drawing([each.picture for each in boards], rules_named(game.rules)),
        "tables": game_tables,
    }


def _game_html(run: RunReport, stems: Sequence[str], compress: bool, index: int) -> Markup:
    html = render("batch_game.html", run_id=run.plan.run, game=_game_context(run, stems, index))
    if compress:
        html = base64.b64encode(gzip.compress(html.encode(errors="replace"), 6, mtime=0)).decode()
    return Markup(html)


def _certify_context(plan: Plan, result: JudgedRun[CertifiedGame], repetition: Repetition | None) -> dict[str, Any]:
    written = {program.game.name: program.game for program in plan.programs}
    stems = file_stems(game.name for game in result.games)
    games = [
        _certificate_context(each, written[each.name], stem) for each, stem in zip(result.games, stems, strict=True)
    ]
    return _run_heading(plan, result) | {
        "summary": summary_table(result.games) if len(games) > 1 else None,
        "games": games,
        "remarks": [*assumptions(result.games), *result.notes],
        "repetition": repetition,
    }


def _certificate_context(certificate: CertifiedGame, game: Game, stem: str) -> dict[str, Any]:
    return _game_heading(game, stem) | {
        "opening": Opening(headline(certificate), list(findings(certificate))),
        "warnings": certificate.warnings,
        "notes": certificate.notes,
        "chart": states_drawing(certificate.states) if certificate.states else None,
        "table": states_table(certificate),
        "copies": copies_tables(certificate),
    }
