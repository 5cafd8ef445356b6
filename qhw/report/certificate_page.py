"""The report of `certify` runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qhw.files.writing import write_text
from qhw.planning.plan import Plan
from qhw.report.certificate_tables import states_table, summary_table
from qhw.report.certificates import Certificate, assumptions, entangled_sentences, headline, lone_sentences
from qhw.report.page import templates
from qhw.report.phrases import origin_phrase
from qhw.report.results import RunResult


def write_certificate_page(runs: Sequence[tuple[Plan, RunResult[Certificate]]], path: Path) -> None:
    page = templates().get_template("certificates.html")
    write_text(path, page.render(runs=[_run_context(plan, result) for plan, result in runs]))


def _run_context(plan: Plan, result: RunResult[Certificate]) -> dict[str, Any]:
    games = [
        {
            "name": each.name,
            "rules": each.rules,
            "headline": headline(each),
            "sentences": [*entangled_sentences(each), *lone_sentences(each)],
            "notes": each.notes,
            "table": states_table(each),
        }
        for each in result.games
    ]
    return {
        "id": plan.run,
        "label": plan.config.label,
        "origin": origin_phrase(result),
        "is_hardware": plan.origin == "hardware",
        "created": plan.created,
        "summary": summary_table(result.games) if len(games) > 1 else None,
        "games": games,
        "remarks": [*assumptions(result.games), *result.notes],
    }
