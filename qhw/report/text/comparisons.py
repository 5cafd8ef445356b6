"""A run's games against the ideal and the calibration, as tables and remarks."""

from collections.abc import Iterator

from qhw._util.advice import Call, Placeholder, option
from qhw._util.intervals import Chance
from qhw._util.text import counted, percent
from qhw.analysis.game_comparison import ComparedShare, Fit, GameComparison
from qhw.analysis.pooling import BatchSummary
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.comparison import Comparison, RunReport
from qhw.report.results.judged import JudgedRun
from qhw.report.results.notes import (
    coherence_caveat,
    describe_cut_prediction,
    describe_sample,
    mitigation_notes,
    run_conclusion,
)
from qhw.report.results.timelines import differing_settings, spans_days
from qhw.report.text.blocks import BLANK, Block, Heading, Paragraph, TextTable, faint, plain, spaced
from qhw.report.text.certificates import certificates_blocks, summary_table
from qhw.report.text.errors import blame_tables, device_tables
from qhw.report.text.opening import verdict_notes
from qhw.report.text.phrases import (
    COMPUTED,
    NO_CHECK,
    by_short_name,
    first_few,
    ideal_text,
    p_text,
    run_title,
    share_text,
    with_labels,
)
from qhw.report.text.rankings import across_tables
from qhw.report.text.timelines import timeline_blocks

_MOST_QUBITS = 24


def comparison_blocks(comparison: Comparison, *, full: bool) -> Iterator[Block]:
    """The runs and their timeline. One of several days takes the place of a ranking, unless the settings differ too."""
    if timeline := comparison.timeline:
        is_enough = spans_days(timeline) and not full and not differing_settings(comparison.plans)
        if comparison.plans and not is_enough:
            yield from (*_runs_blocks(comparison, full=full), BLANK)
        yield from timeline_blocks(timeline)
        if comparison.plans and is_enough:
            yield Paragraph(f"For each run's tables, add {option('full')}.", "faint")
    else:
        yield from _runs_blocks(comparison, full=full)


def _runs_blocks(comparison: Comparison, *, full: bool) -> Iterator[Block]:
    """Each run's tables and conclusion, and then those that compare the runs.

    Of several runs, only the ranking and each one's conclusion are given, unless `full` is set.
    """
    runs, across = comparison.runs, comparison.across
    each_run = [*map(_run_blocks, runs), *(_certified_blocks(result) for _, result in comparison.certified)]
    if not across:
        yield from each_run[0]
        return
    if full:
        yield from (block for blocks in each_run for block in (*blocks, BLANK))
        yield from (Heading("The runs side by side"), *spaced(across_tables(across)))
    else:
        yield Heading(f"{counted(len(across.names), 'run')} side by side")
        yield from (*spaced(across_tables(across, each_game=False)), BLANK, Paragraph("Each run by itself", "strong"))
        findings = [run_conclusion(run, with_caveat=False) for run in runs]
        findings += (summary_table(result.games).remarks[0] for _, result in comparison.certified)
        yield from (Paragraph(f"{name}: {finding}") for name, finding in zip(across.names, findings, strict=True))
        yield from faint(dict.fromkeys(filter(None, map(coherence_caveat, runs))))
        yield Paragraph(f"For each run's tables and each game's figures, add {option('full')}.", "faint")
    yield from (BLANK, Paragraph(across.sentence, "strong"))


def _certified_blocks(result: JudgedRun[CertifiedGame]) -> Iterator[Block]:
    yield Heading(run_title(result))
    yield from certificates_blocks(
        result.games, for_more=f"For one in full, add {option('game', Placeholder('NAME'))}."
    )


def _run_blocks(run: RunReport) -> Iterator[Block]:
    yield Heading(run_title(run.result))
    if len(run.games) == 1:
        notes = (note for note in verdict_notes(run, 0) if note not in run.caveats)
        yield from (*plain([run.games[0].name, *notes]), *spaced(figure_tables(run.games[0])))
    else:
        yield Paragraph(
            f"{counted(len(run.games), 'game')}; for one in full, add {option('game', Placeholder('NAME'))}"
        )
        yield from spaced([games_table(run), *figure_tables(run.batch)])
    yield from spaced([*blame_tables(run), *device_tables(run, most_qubits=_MOST_QUBITS)])
    yield from (BLANK, *faint(batch_remarks(run)), BLANK, Paragraph(run.sentence, "strong"))


def _maybe_percent(share: Chance | float | None) -> str:
    if share is None:
        return ""
    return percent(share.value if isinstance(share, Chance) else share)


def figure_tables(of: GameComparison | BatchSummary, *, on_page: bool = False) -> Iterator[TextTable]:
    """The shares, distances and fits of a game or a batch. On a page, impossible shots have their own table."""
    if isinstance(of, GameComparison) and of.computed:
        rows = [[name, ideal_text(each.exact)] for name, each in _outcomes(of).items()]
        yield TextTable(COMPUTED.capitalize(), ["", "exact"], rows)
        return
    shots = _shots_table(of)
    if on_page:
        impossible, *verdicts = shots.rows
        if verdicts:
            title = "Verdicts" if of.verdicts else "The likeliest boards"
            yield shots._replace(title=f"{title}, as shares of the kept shots", rows=verdicts)
        yield TextTable("Errors, as a share of all shots", shots.headers[:4], [impossible[:4]])
    else:
        yield shots
    if of.distances:
        distances = _distances_table(of)
        yield distances._replace(remarks=()) if on_page else distances  # the page's glossary says the same
    is_sampled = isinstance(of, GameComparison) and of.exact_is_sampled
    fits = {"ideal, sampled" if is_sampled else "exact": of.fit_to_exact, "predicted": of.fit_to_prediction}
    rows = [[name, _finding(fit, of), p_text(fit.p_value)] for name, fit in fits.items() if fit]
    if rows:
        yield TextTable("Goodness of fit", ["against", "finding", "p"], rows, left=2)


def _outcomes(of: GameComparison | BatchSummary) -> dict[str, ComparedShare]:
    return by_short_name(of.boards) if isinstance(of, GameComparison) and of.boards else of.verdicts


def _shots_table(of: GameComparison | BatchSummary) -> TextTable:
    def row(name: str, each: ComparedShare) -> list[str]:
        filtered = _maybe_percent(each.filtered)
        return [name, ideal_text(each.exact), _maybe_percent(each.predicted), share_text(each.observed), filtered]

    exact, remarks = "exact", []
    if isinstance(of, GameComparison):
        has_checks = of.checks > 0
        if of.exact_is_sampled:
            exact = "ideal, sampled"
        if of.ideal_shots is not None:
            remarks.append(describe_sample(of.ideal_shots))
    else:
        has_checks = of.impossible.observed is not None
    impossible = row("impossible", of.impossible) if has_checks else ["impossible", "", "", NO_CHECK, ""]
    rows = [impossible, *(row(name, each) for name, each in _outcomes(of).items())]
    headers = ["", exact, "predicted", "observed (95% interval)", "filtered"]
    if any(each.mitigated for each in of.verdicts.values()):
        headers.append("mitigated")
        for cells, each in zip(rows, (of.impossible, *of.verdicts.values()), strict=True):
            cells.append(share_text(each.mitigated))
    return TextTable("Shots", headers, rows, remarks)


def _distances_table(of: GameComparison | BatchSummary) -> TextTable:
    title = "Distance from the exact boards"
    if isinstance(of, BatchSummary):
        title += ", mean over games"
    rows = []
    for name, each in of.distances.items():
        figures = each.total_variation, each.perfect_total_variation, each.fidelity, each.perfect_fidelity
        rows.append([name, *(f"{figure:.3f}" for figure in figures)])
    headers = ["", "total variation", "if perfect", "Hellinger fidelity", "if perfect"]
    return TextTable(title, headers, rows, ['"If perfect" is what a noiseless device would score with as many shots.'])


def _finding(fit: Fit | None, of: GameComparison | BatchSummary) -> str:
    if fit is None:
        return ""
    if not fit.rejected:
        return "fits"
    if fit.worst != "impossible":
        return f"rejected: {fit.worst}"
    observed, predicted = of.impossible.observed, of.impossible.predicted
    is_fewer = fit is of.fit_to_prediction and observed and observed.value < (predicted or 0)
    return "rejected: too few impossible" if is_fewer else "rejected: impossible shots"


def games_table(run: RunReport) -> TextTable:
    """One row for each game of a batch."""
    rows, unpredicted = [], set(run.batch.unpredicted)
    for game in run.games:
        distance = game.distances.get("observed")
        rows.append(
            [
                game.name,
                "not predicted"
                if game.name in unpredicted
                else _finding(game.fit_to_prediction or game.fit_to_exact, game),
                _impossible_text(game),
                _maybe_percent(game.impossible.predicted) if game.checks else "",
                f"{distance.total_variation:.3f}" if distance else "",
                f"{distance.perfect_total_variation:.3f}" if distance else "",
            ]
        )
    against = "fit to prediction" if run.plan.device else "fit to exact"
    headers = ["game", against, "impossible", "predicted", "distance", "if perfect"]
    return with_labels(TextTable("Games", headers, rows, left=2), run.result.games)


def _impossible_text(game: GameComparison) -> str:
    if game.checks:
        return _maybe_percent(game.impossible.observed)
    return COMPUTED if game.computed else NO_CHECK


def batch_remarks(run: RunReport) -> Iterator[str]:
    """What the intervals allow for, and which games the figures leave out or cannot judge."""
    yield f"Intervals: {run.uncertainty}."
    yield from run.caveats
    mitigations = (each.mitigation for each in run.summaries if not each.computed)
    yield from dict.fromkeys(note for each in mitigations if each for note in mitigation_notes(each))
    if run.plan.config.dynamical_decoupling:
        yield _decoupling_remark(run)
    if run.result.state != "done":
        yield f"Not all of this run's shots are in; see `{Call('status', run.plan.run)}`."
    if names := run.batch.unchecked:
        yield f"No check, so {NO_CHECK}: {first_few(names)}. Set verify: true to add checks."
    if len(run.games) > 1 and (names := [game.name for game in run.games if game.exact_is_sampled]):
        yield f"The ideal is sampled or unknown, not exact, for: {first_few(names)}."
    if names := run.batch.missing:
        yield f"Left out, for want of shots: {first_few(names)}."
    cut: dict[str, list[str]] = {}
    for name, size in run.batch.cut_predictions.items():
        cut.setdefault(describe_cut_prediction(size), []).append(name)
    for note, names in cut.items():
        yield f"{first_few(names)}: {note}"
    if cut and len(run.games) > 1:
        alone = option("game", Placeholder("NAME"))
        yield f"A game that is compared alone, with {alone}, gets more time for its prediction."


def _decoupling_remark(run: RunReport) -> str:
    """What ran, which may not be what the config asked for."""
    shown = {game.name for game in run.games if not game.computed}
    without = [
        p.game.name for n, p in enumerate(run.plan.programs) if p.game.name in shown and not run.plan.is_decoupled(n)
    ]
    if not without:
        return "These circuits ran with dynamical decoupling."
    return f"Dynamical decoupling was asked for, but these ran without it: {first_few(without)}."
