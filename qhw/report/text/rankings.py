"""A ranking as tables of text, for the terminal, the page and a notebook."""

from collections.abc import Iterator

from qhw.analysis.game_comparison import Share
from qhw.analysis.ranking import Ranking
from qhw.report.results.ranking import change_text, origin_text, share_with_interval
from qhw.report.text.blocks import TextTable


def ranking_tables(ranking: Ranking) -> Iterator[TextTable]:
    """The order, each setting's effect, and the fitted errors. Each table fits a terminal of 100 columns."""
    rows = [
        [
            str(each.rank or ""),
            each.entrant.name,
            share_with_interval(each.impossible, digits=2),
            origin_text(each.entrant.plan),
            each.entrant.plan.run,
        ]
        for each in ranking.standings
    ]
    remark = "Intervals are 95%, and allow for shot noise only."
    if any(each.entrant.plan.config.repeats > 1 for each in ranking.standings):
        remark = "Intervals are 95%, and allow for the spread between repeats, or shot noise if larger."
    yield TextTable("Ranking", ["", "arm", "impossible", "origin", "run"], rows, [remark], left=2)

    if ranking.effects:
        rows = [
            [
                change_text(effect.setting, effect.baseline, effect.value),
                share_with_interval(effect.contrast.difference, digits=2, sign="+"),
                _ratio_text(effect.contrast.ratio),
                "yes" if effect.contrast.is_beyond_chance else "no",
            ]
            for effect in ranking.effects
        ]
        remark = "Each game is held against itself, and the 95% intervals allow for the spread between games."
        if ranking.games == 1:
            remark = "With one game, the 95% intervals say nothing of other games."
        headers = ["change", "impossible, in points", "times the faults", "beyond chance"]
        yield TextTable("Effect of each setting", headers, rows, [remark])

    if fitted := [each for each in ranking.standings if any(each.rates)]:
        rows = [[each.entrant.name, *(share_with_interval(rate, digits=2) for rate in each.rates)] for each in fitted]
        remark = "The chance that one of them makes its shot impossible, fitted over the games."
        yield TextTable("Error of each operation", ["arm", "measurement", "two-qubit gate"], rows, [remark])


def _ratio_text(ratio: Share | None) -> str:
    if ratio is None:
        return ""
    high = f"{ratio.high:.2f}" if ratio.high < 1000 else "over 1,000"
    return f"{ratio.value:.2f} ({ratio.low:.2f} to {high})"
