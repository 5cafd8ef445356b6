"""Wording that the terminal and the report share."""

from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from qhw._util.text import counted, percent
from qhw.planning.simulating import CLASSICAL, IDEAL
from qhw.report.results.judged import Chance, GameResult, RunResult

if TYPE_CHECKING:  # that module imports SciPy, which a plain run should not wait for
    from qhw.analysis.game_comparison import Share

NO_CHECK = "cannot show an error"
COMPUTED = "computed, not measured"
# What the JSON calls each test that `Fit.worst` can name.
TEST_NAMES = {"impossible": "impossible shots", "boards": "boards", "verdicts": "verdicts", "bias": "lean"}
_MODELS = {IDEAL: "no noise", CLASSICAL: "all coherence lost after every gate"}
_SIMULATORS = {"stim": "Stim", "aer": "Aer", "sparse": "sparse state vectors"}


def share_text(share: "Share | Chance | None") -> str:
    """A share with its interval, or nothing if there is none."""
    return f"{percent(share.value)} ({span(share.low, share.high)})" if share else ""


def span(low: float, high: float) -> str:
    return f"{percent(low).removesuffix('%')} to {percent(high)}"


def ideal_text(chance: float | None) -> str:
    return "unknown" if chance is None else percent(chance)


def charge_phrase(seconds: float | None, bill: str) -> str:
    """The QPU time charged, with how sure that figure is."""
    if seconds is None:
        return "QPU time charged unknown"
    if bill == "pending":
        return f"{seconds:g} s of QPU time charged so far" if seconds else "no bill yet"
    if bill == "approximate":
        return f"about {seconds:g} s of QPU time charged (approximate: converted from resource units)"
    return f"{seconds:g} s of QPU time charged"


def origin_phrase(result: RunResult[Any]) -> str:
    """Where the shots came from, in words that cannot pass a simulation off as hardware."""
    if result.purpose == "certify":
        if all(game.reason and game.state == "done" for game in result.games):
            return "nothing was run"
    elif result.games and all(game.computed for game in result.games):
        return COMPUTED
    if result.origin == "hardware":
        if result.qpu_seconds == 0:
            return f"on {result.backend}"
        return f"on {result.backend}, {charge_phrase(result.qpu_seconds, result.bill)}"
    if result.origin == "imported":
        return "shots imported from a file"
    model = _MODELS.get(result.backend, f"the noise of {result.backend}")
    if result.origin == "predicted":
        return f"PREDICTED, not measured: its circuits simulated with {model}"
    if result.simulator == result.backend:  # a simulator of the user's own
        return f"simulated on {result.backend}, seed {result.seed}"
    simulators = " and ".join(_SIMULATORS.get(name, name) for name in (result.simulator or "").split(" and "))
    return f"simulated on {simulators} with {model}, seed {result.seed}"


def origins_phrase(results: Sequence[RunResult[Any]]) -> str:
    """Which of several runs were simulated, and which were not."""
    words = {"hardware": "on hardware", "imported": "imported from a file"}
    runs: dict[str, list[str]] = {}
    for result in results:
        runs.setdefault(words.get(result.origin, result.origin), []).append(result.run)
    return "; ".join(f"{origin}: {', '.join(ids)}" for origin, ids in runs.items())


def history_phrases(game: GameResult, history: str) -> list[str]:
    """What the treatment of recorded outcomes did to this game's shots."""
    if history == "steer":
        phrases = []
        if game.steered:
            outcomes = counted(game.steered, "recorded outcome")
            phrases.append(f"Steered: {outcomes}, matching the record by construction.")
        if game.kept < game.shots:
            why = "the game ended before the last recorded move, or a measurement went against the record"
            phrases.append(f"Not kept: {counted(game.shots - game.kept, 'shot')}, in which {why}.")
        return phrases
    if history == "postselect" and any(part.recorded for part in game._program.parts):
        return [f"Post-selected: {percent(game.kept / game.shots)} of the shots match the record."]
    if history == "ignore":
        return ["Any recorded outcomes were ignored."]
    return []


def sheet_cell(value: str | int | float) -> str:
    return percent(value) if isinstance(value, float) else str(value)


def decided_on(jobs_by_backend: Mapping[str, int], *, hardware: Container[str]) -> str:
    """Where a live game's outcomes came from. A simulated share is never hidden behind a device's name."""
    phrases = []
    for name, jobs in jobs_by_backend.items():
        phrase = f"on {name}" if name in hardware else f"simulated on {name}"
        if len(jobs_by_backend) > 1:
            phrase += f" ({counted(jobs, 'job')})"
        phrases.append(phrase)
    return " and ".join(phrases)
