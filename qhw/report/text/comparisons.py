"""A comparison as tables of text, which the terminal and the report both show."""

from collections.abc import Iterator, Sequence

from qhw._util.advice import Call, Placeholder, option
from qhw._util.text import counted, one_of, percent
from qhw.analysis.blame import CLOSING_READOUT, MoveBlame
from qhw.analysis.game_comparison import ComparedShare, Fit, GameComparison, Share
from qhw.analysis.pooling import BatchSummary
from qhw.report.results.comparison import Across, Comparison, RunReport
from qhw.report.results.labels import with_labels
from qhw.report.results.notes import describe_cut_prediction, describe_sample, mitigation_notes
from qhw.report.results.ranking import ranking_notes
from qhw.report.text.blocks import TextTable as TextTable
from qhw.report.text.phrases import COMPUTED, NO_CHECK, ideal_text, share_text
from qhw.report.text.rankings import ranking_tables

_MOST_RANKED = 5
_MOST_NAMED = 12
_ERRORS = '± is two standard errors. With so many qubits to suspect, "beyond chance" takes five.'


def maybe_percent(share: Share | float | None) -> str:
    if share is None:
        return ""
    return percent(share.value if isinstance(share, Share) else share)


def p_text(p_value: float | None) -> str:
    if p_value is None:
        return ""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def figure_tables(of: GameComparison | BatchSummary, *, on_page: bool = False) -> Iterator[TextTable]:
    """The shares, distances and fits of a game or a batch. On a page, impossible shots have their own table."""
    if isinstance(of, GameComparison) and of.computed:
        rows = [[name, ideal_text(each.exact)] for name, each in of.verdicts.items()]
        yield TextTable(COMPUTED.capitalize(), ["", "exact"], rows)
        return
    shots = _shots_table(of)
    if on_page:
        impossible, *verdicts = shots.rows
        yield shots._replace(title="Verdicts, as shares of the kept shots", rows=verdicts)
        yield TextTable("Errors, as a share of all shots", shots.headers[:4], [impossible[:4]])
    else:
        yield shots
    if of.distances:
        distances = _distances_table(of)
        yield distances._replace(remarks=()) if on_page else distances  # the page's glossary says the same
    is_sampled = isinstance(of, GameComparison) and of.exact_is_sampled
    fits = {"ideal, sampled" if is_sampled else "exact": of.fit_to_exact, "predicted": of.fit_to_prediction}
    rows = [[name, finding(fit), p_text(fit.p_value)] for name, fit in fits.items() if fit]
    if rows:
        yield TextTable("Goodness of fit", ["against", "finding", "p"], rows, left=2)


def _shots_table(of: GameComparison | BatchSummary) -> TextTable:
    def row(name: str, each: ComparedShare) -> list[str]:
        filtered = maybe_percent(each.filtered)
        return [name, ideal_text(each.exact), maybe_percent(each.predicted), share_text(each.observed), filtered]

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
    rows = [impossible, *(row(name, each) for name, each in of.verdicts.items())]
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


def finding(fit: Fit | None) -> str:
    if fit is None:
        return ""
    if not fit.rejected:
        return "fits"
    return "rejected: impossible shots" if fit.worst == "impossible" else f"rejected: {fit.worst}"


def games_table(run: RunReport) -> TextTable:
    """One row for each game of a batch."""
    rows, unpredicted = [], set(run.batch.unpredicted)
    for game in run.games:
        distance = game.distances.get("observed")
        rows.append(
            [
                game.name,
                "not predicted" if game.name in unpredicted else finding(game.fit_to_prediction or game.fit_to_exact),
                _impossible_text(game),
                maybe_percent(game.impossible.predicted) if game.checks else "",
                f"{distance.total_variation:.3f}" if distance else "",
                f"{distance.perfect_total_variation:.3f}" if distance else "",
            ]
        )
    against = "fit to prediction" if run.plan.device else "fit to exact"
    headers = ["game", against, "impossible", "predicted", "distance", "if perfect"]
    headers, rows, left = with_labels(headers, rows, run.result.games, left=2)
    return TextTable("Games", headers, rows, left=left)


def _impossible_text(game: GameComparison) -> str:
    if game.checks:
        return maybe_percent(game.impossible.observed)
    return COMPUTED if game.computed else NO_CHECK


def blame_tables(run: RunReport) -> Iterator[TextTable]:
    """The qubits and moves that err most, and the qubits that are most biased."""
    baseline = "ideal"
    if run.plan.device and len(run.batch.unpredicted) < len(run.games):
        baseline = "predicted"
        yield _suspects_table(run)
    if moves := [move for move in run.blame.moves[:_MOST_RANKED] if move.observed]:
        if len(run.games) > 1:
            moves += run.blame.kinds_of_move[:_MOST_RANKED]
        rows = [[_where(m), m.text, percent(m.observed), percent(m.predicted), _signed(m.excess)] for m in moves]
        headers = ["where", "move", "failed", baseline, "excess"]
        yield TextTable("Moves, by the checks that fail there", headers, rows, left=2)
    if run.blame.biases:
        yield _bias_table(run, baseline)


def _suspects_table(run: RunReport) -> TextTable:
    rows = [
        [" or ".join(map(str, each.qubits)), _significance(each.significant), _signed(each.excess, each.sigma)]
        for each in run.blame.suspects[:_MOST_RANKED]
    ]
    title = "Qubits, by readout error above the calibration"
    return TextTable(title, ["qubit", "", "excess"], rows, list(_advice(run)), left=2)


def qubit_names(run: RunReport) -> dict[int, str]:
    """A logical qubit goes by its wire's name, if all the games name their wires alike."""
    if run.plan.device:
        return {}
    wires = {program.parts[0].wires for program in run.plan.programs}
    return dict(enumerate(wires.pop())) if len(wires) == 1 else {}


def _bias_table(run: RunReport, baseline: str) -> TextTable:
    biases, names = run.blame.biases, qubit_names(run)
    rows = [
        [
            names.get(each.qubit, str(each.qubit)),
            _significance(each.significant),
            _signed(each.observed, each.sigma),
            _signed(each.predicted),
        ]
        for each in biases[:_MOST_RANKED]
    ]
    headers = ["qubit" if run.plan.device else "logical qubit", "", "bias", baseline]
    remark = f"Raw measurements of 1, above the ideal share: the {len(rows)} most surprising of {len(biases)}."
    return TextTable("Bias towards 1 (+) or 0 (-)", headers, rows, [remark, _ERRORS], left=2)


def _where(move: MoveBlame) -> str:
    if not move.move:  # a kind of move, pooled over the games
        return "all games"
    if move.text == CLOSING_READOUT:
        return move.game
    return f"{move.game}, move {move.move}"


def _significance(significant: bool) -> str:
    return "beyond chance" if significant else "within chance"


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
        yield f"No check, so {NO_CHECK}: {_some(names)}. Set verify: true to add checks."
    if len(run.games) > 1 and (names := [game.name for game in run.games if game.exact_is_sampled]):
        yield f"The ideal is sampled or unknown, not exact, for: {_some(names)}."
    if names := run.batch.missing:
        yield f"Left out, for want of shots: {_some(names)}."
    cut: dict[str, list[str]] = {}
    for name, size in run.batch.cut_predictions.items():
        cut.setdefault(describe_cut_prediction(size), []).append(name)
    for note, names in cut.items():
        yield f"{_some(names)}: {note}"
    if cut and len(run.games) > 1:
        alone = option("game", Placeholder("NAME"))
        yield f"A game that is compared alone, with {alone}, gets more time for its prediction."


def _decoupling_remark(run: RunReport) -> str:
    """What ran, which may not be what the config asked for."""
    shown = {game.name for game in run.games if not game.computed}
    plain = [
        p.game.name for n, p in enumerate(run.plan.programs) if p.game.name in shown and not run.plan.is_decoupled(n)
    ]
    if not plain:
        return "These circuits ran with dynamical decoupling."
    return f"Dynamical decoupling was asked for, but these ran without it: {_some(plain)}."


def across_tables(comparison: Comparison, across: Across, *, each_game: bool = True) -> Iterator[TextTable]:
    """The runs' ranking, what differed that their names do not say, and with `each_game` the games that they share."""
    *ranked, last = ranking_tables(across.ranking)
    yield from ranked
    yield last._replace(remarks=[*last.remarks, *ranking_notes(across.ranking)])
    named = across.ranking.standings[0].entrant.settings
    differences = {key: values for key, values in across.differences.items() if key not in named or each_game}
    if not each_game:
        differences.pop("qubits", None)  # the notes say where they differ
    rows = [
        [name, *(_setting(values[run]) for values in differences.values())] for run, name in enumerate(across.names)
    ]
    if differences:
        yield TextTable("What else differed", ["arm", *differences], rows, left=1 + len(differences))
    if across.games and each_game:
        rows = [
            [
                one_of(dict.fromkeys(game.names)),
                *(share_text(share) or NO_CHECK for share in game.impossible),
                p_text(game.p_value),
            ]
            for game in across.games
        ]
        yield TextTable("Impossible shots in the shared games", ["game", *across.names, "p"], rows)


def _advice(run: RunReport) -> Iterator[str]:
    blame = run.blame
    if any(len(suspect.qubits) > 1 for suspect in blame.suspects[:_MOST_RANKED]):
        yield f'The checks cannot tell apart qubits joined by "or". More games, or {option("verify", True)}, can.'
    if blame.unchecked_qubits:
        yield f"No check covers {counted(len(blame.unchecked_qubits), 'qubit')}: {_some(blame.unchecked_qubits)}."
    if blame.avoid_qubits:
        avoid = sorted({*blame.avoid_qubits, *run.plan.config.avoid_qubits})
        yield f"Suggested for the next run: avoid_qubits: {avoid}"


def _setting(value: object) -> str:
    if isinstance(value, list):
        return _some(value)
    return value if isinstance(value, str) else str(value).lower()


def _signed(share: float, sigma: float | None = None) -> str:
    return f"{share:+z.1%}" + ("" if sigma is None else f" ± {2 * sigma:.1%}")


def _some(items: Sequence[object]) -> str:
    """The first few items, and how many more there are."""
    if not items:
        return "none"
    named = list(items[:_MOST_NAMED])
    if len(items) > _MOST_NAMED:
        named.append(f"{len(items) - _MOST_NAMED:,} more")
    return one_of(named, "and")
