"""Runs side by side, in a comparison or a study, as tables."""

from collections.abc import Iterator

from qhw._util.intervals import Chance
from qhw._util.text import counted, one_of
from qhw.analysis.contrasts import Contrast
from qhw.analysis.ranking import Ranking
from qhw.planning.plan import name_arm
from qhw.report.results.comparison import Across
from qhw.report.results.ranking import change_text, ranking_notes, score_text, shown_contrast, shown_score
from qhw.report.results.studies import RankedStudy
from qhw.report.text.blocks import BLANK, Block, Breakable, Heading, Paragraph, TextTable, faint, spaced
from qhw.report.text.phrases import NO_CHECK, ORIGINS, charge_phrase, first_few, p_text, share_text


def study_blocks(study: RankedStudy) -> Iterator[Block]:
    yield from (Heading(study_heading(study)), *spaced(ranking_tables(study._ranking)))
    if study.notes:
        yield from (BLANK, *faint(study.notes))
    yield from (BLANK, Paragraph(study.sentence, "strong"))


def study_heading(study: RankedStudy) -> str:
    facts = [counted(len(study.runs), "arm")]
    if study.jobs:
        facts += [counted(study.jobs, "job"), charge_phrase(study.qpu_seconds, study._bill)]
    if study.state != "done":
        facts.append(f"not finished ({study.state})")
    return f"{study.study}: {', '.join(facts)}"


def across_tables(across: Across, *, each_game: bool = True) -> Iterator[TextTable]:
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


def ranking_tables(ranking: Ranking) -> Iterator[TextTable]:
    """The order, each setting's effect, and the fitted errors. Each table fits a terminal of 100 columns."""
    rows = [
        [
            str(each.rank or ""),
            each.entrant.name,
            score_with_interval(ranking, shown_score(ranking, each)),
            ORIGINS[each.entrant.plan.origin],
            each.entrant.plan.run,
        ]
        for each in ranking.standings
    ]
    remark = "Intervals are 95%, and allow for shot noise only."
    if any(each.entrant.plan.config.repeats > 1 for each in ranking.standings):
        remark = "Intervals are 95%, and allow for the spread between repeats, or shot noise if larger."
    yield TextTable("Ranking", ["", "arm", ranking.rank_by, "origin", "run"], rows, [remark], left=2)

    if ranking.effects:
        yield _effects_table(ranking)

    if fitted := [each for each in ranking.standings if any(each.rates)]:
        rows = [[each.entrant.name, *(share_with_interval(rate, digits=2) for rate in each.rates)] for each in fitted]
        remark = "The chance that one of them makes its shot impossible, fitted over the games."
        yield TextTable("Error of each operation", ["arm", "measurement", "two-qubit gate"], rows, [remark])


def _effects_table(ranking: Ranking) -> TextTable:
    def row(name: str, contrast: Contrast) -> list[str]:
        before, after, difference, ratio = shown_contrast(ranking, contrast)
        scores = Breakable([f"{score_text(ranking, before)} to", score_text(ranking, after)])
        gap = score_with_interval(ranking, difference, sign="+")
        return [name, scores, gap, _ratio_text(ratio), "yes" if contrast.is_beyond_chance else "no"]

    rows = []
    for effect in ranking.effects:
        rows.append(row(change_text(effect), effect.contrast))
        rows += (row(f"  on {name}", each) for name, each in effect.by_device.items())
        if effect.devices_disagree:
            rows.append(["  the devices disagree", "", "", "", "yes"])
        for key, contrasts in effect.depends_on.items():
            rows += (row(f"  with {name_arm({key: value})}", each) for value, each in contrasts.items())
    remark = "Each game is held against itself, and the 95% intervals allow for the spread between games."
    if ranking.games == 1:
        remark = "With one game, the 95% intervals say nothing of other games."
    figures = ["impossible", "in points", "times the faults"]
    if ranking.rank_by == "fidelity":
        figures = ["fidelity", "difference", "times the infidelity"]
    return TextTable("Effect of each setting", ["change", *figures, "beyond chance"], rows, [remark])


def score_with_interval(ranking: Ranking, score: Chance | None, *, sign: str = "") -> str:
    """Impossible shots are given in percent, and a fidelity as a number."""
    if score is None or ranking.rank_by == "impossible":
        return share_with_interval(score, digits=2, sign=sign)
    value, low, high = (f"{each:{sign or 'z'}.4f}" for each in (score.value, score.low, score.high))
    return Breakable([value, f"({low} to {high})"])


def share_with_interval(share: Chance | None, *, digits: int = 1, sign: str = "") -> str:
    """Such as "12.3% (12.1 to 12.5)"."""
    if share is None:
        return ""
    value, low, high = (f"{100 * each:{sign or 'z'}.{digits}f}" for each in (share.value, share.low, share.high))
    return Breakable([f"{value}%", f"({low} to {high})"])


def _setting(value: object) -> str:
    if isinstance(value, list):
        return first_few(value)
    return value if isinstance(value, str) else str(value).lower()


def _ratio_text(ratio: Chance | None) -> str:
    if ratio is None:
        return ""
    high = f"{ratio.high:.2f}" if ratio.high < 1000 else "over 1,000"
    return Breakable([f"{ratio.value:.2f}", f"({ratio.low:.2f} to {high})"])
