"""Wording that the terminal and the report share."""

from collections.abc import Container, Mapping

from qhw._util.text import counted, percent
from qhw.report.results import GameResult, RunResult

NO_CHECK = "cannot show an error"
COMPUTED = "computed, not measured"
# What the text and the JSON call each test that `Fit.worst` can name.
TEST_NAMES = {"impossible": "impossible shots", "boards": "boards", "verdicts": "verdicts", "bias": "lean"}
_SIMULATORS = {"stim": "Stim", "aer": "Aer", "sparse": "sparse state vectors"}


def span(low: float, high: float) -> str:
    return f"{percent(low).removesuffix('%')} to {percent(high)}"


def ideal_text(chance: float | None) -> str:
    return "unknown" if chance is None else percent(chance)


def charge_phrase(seconds: float | None, bill: str) -> str:
    if seconds is None:
        return "QPU time charged unknown"
    if bill == "pending":
        return f"{seconds:g} s of QPU time charged so far" if seconds else "no bill yet"
    if bill == "approximate":
        return f"about {seconds:g} s of QPU time charged (approximate: converted from resource units)"
    return f"{seconds:g} s of QPU time charged"


def origin_phrase(result: RunResult) -> str:
    """Where the shots came from, in words that cannot pass a simulation off as hardware."""
    if result.games and all(game.computed for game in result.games):
        return COMPUTED
    if result.origin == "hardware":
        if result.qpu_seconds == 0:
            return f"on {result.backend}"
        return f"on {result.backend}, {charge_phrase(result.qpu_seconds, result.bill)}"
    if result.origin == "imported":
        return "shots imported from a file"
    model = "no noise" if result.backend == "ideal" else f"the noise of {result.backend}"
    if result.origin == "predicted":
        return f"PREDICTED, not measured: its circuits simulated with {model}"
    simulators = " and ".join(_SIMULATORS.get(name, name) for name in (result.simulator or "").split(" and "))
    return f"simulated on {simulators} with {model}, seed {result.seed}"


def history_phrases(game: GameResult, history: str) -> list[str]:
    if history == "steer":
        lost = game.shots - game.kept
        why = "the game ended before the last recorded move, or a reading went against the record"
        steered = f"Steered: {counted(game.steered, 'recorded outcome')}, matching the record by construction."
        return [steered] * bool(game.steered) + [f"Not kept: {counted(lost, 'shot')}, in which {why}."] * bool(lost)
    if history == "postselect" and any(part.recorded for part in game._program.parts):
        return [f"Post-selected: {percent(game.kept / game.shots)} of the shots match the record."]
    return ["Any recorded outcomes were ignored."] * (history == "ignore")


def sheet_cell(value: str | int | float) -> str:
    return percent(value) if isinstance(value, float) else str(value)


def decided_on(jobs_by_backend: Mapping[str, int], *, hardware: Container[str]) -> str:
    """Where a live game's outcomes came from. A simulated share is never hidden behind a device's name."""
    return " and ".join(
        f"{'on' if name in hardware else 'simulated on'} {name}"
        + f" ({counted(jobs, 'job')})" * (len(jobs_by_backend) > 1)
        for name, jobs in jobs_by_backend.items()
    )
