"""Collecting a run or a study by its name, or all those that are unfinished."""

from contextlib import nullcontext
from typing import Any, NamedTuple

from qhw._util.advice import option
from qhw.app.stored_runs import unfinished_runs
from qhw.app.studies import collect_study
from qhw.app.workflow import collect_run, validate_spend
from qhw.errors import InputError, QhwError
from qhw.execution.instalments import spending_ends
from qhw.execution.runner import Runner
from qhw.report.results.judged import JudgedRun
from qhw.report.results.studies import RankedStudy
from qhw.store.ledger import Ledger
from qhw.store.studies import load_arms, names_a_study

Result = JudgedRun[Any] | RankedStudy


class Terms(NamedTuple):
    """What a collection may pay for, beyond the jobs that were agreed to."""

    retry_failed: bool = False
    budget: float | None = None  # of the retry
    spend: float | None = None


def collect_named(runner: Runner, reference: str, terms: Terms) -> Result:
    store = runner.store
    if terms.spend is None or names_a_study(store, reference):
        return _collect(runner, reference, terms)
    run = store.plan(reference).run
    with spending_ends(store, run):
        return _collect(runner, run, terms)


def _collect(runner: Runner, reference: str, terms: Terms) -> Result:
    store = runner.store
    if names_a_study(store, reference):
        arms = load_arms(store, reference)
        if terms.spend is not None:
            return collect_run(runner, arms[0], spend=terms.spend)  # which says why not
        return collect_study(runner, arms, retry_failed=terms.retry_failed, budget=terms.budget)
    result = collect_run(runner, store.plan(reference), **terms._asdict())
    if terms.spend is None:  # it is done, and must not count as unfinished for a part that once timed out
        store.set_spending_since(result.run, None)
    return result


def collect_all(runner: Runner, terms: Terms) -> list[Result]:
    """Collect every unfinished run, and each study once. `spend` goes to one of them, so that it holds for all.

    One run's failure does not hold up the others. The gravest is raised at the end, with all the results in `result`.
    """
    validate_spend(terms.spend, budget=terms.budget)
    if terms.spend is not None and terms.retry_failed:
        raise InputError(f"{option('spend')} cannot hold the retries of several runs; name one")
    store = runner.store
    rows = list(unfinished_runs(store, failed=terms.retry_failed))
    begun = [row.run for row in rows if store.spending_since(row.run)]
    waiting = [row.run for row in rows if Ledger(store, row.run, jobs=row.jobs).in_state("waiting")]
    spender = next(iter(begun + waiting), None)
    terms_of = {row.study or row.run: terms if row.run == spender else terms._replace(spend=None) for row in rows}
    with spending_ends(store, spender) if spender and terms.spend is not None else nullcontext():
        return _collect_each(runner, terms_of)


def _collect_each(runner: Runner, terms_of: dict[str, Terms]) -> list[Result]:
    results, errors = [], []
    runner.one_deadline()
    for reference, terms in terms_of.items():
        try:
            results.append(_collect(runner, reference, terms))
        except QhwError as error:
            results += filter(None, [error.result])
            error.args = (f"{reference}: {error}",)
            errors.append(error)
            if error.kind == "interrupted":
                break
    if not errors:
        return results
    gravest = min(errors, key=lambda error: (error.kind != "interrupted", error.exit_code, error.kind == "waiting"))
    gravest.args, gravest.result = ("\n".join(map(str, errors)),), results
    raise gravest
