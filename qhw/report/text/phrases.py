"""Figures, origins and labels in words."""

from collections.abc import Container, Mapping, Sequence
from typing import Any, TypeVar

from qhw._util.intervals import Chance
from qhw._util.text import counted, one_of, percent
from qhw.planning.simulating import CLASSICAL, IDEAL
from qhw.report.results.certificates import CertifiedGame
from qhw.report.results.judged import ExactGame, JudgedGame, JudgedRun
from qhw.report.text.blocks import Breakable, TextTable

NO_CHECK = "cannot show an error"
Item = TypeVar("Item")

LONGEST_BOARD = 24
COMPUTED = "computed, not measured"
ORIGINS = {"simulated": "simulated", "hardware": "hardware", "imported": "from a file"}
_MOST_NAMED = 12
_MODELS = {IDEAL: "no noise", CLASSICAL: "all coherence lost after every gate"}
_SIMULATORS = {"stim": "Stim", "aer": "Aer", "sparse": "sparse state vectors"}


def share_text(share: Chance | None) -> str:
    """A share with its interval, or nothing if there is none."""
    return Breakable([percent(share.value), f"({span(share.low, share.high)})"]) if share else ""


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


def run_title(result: JudgedRun[Any]) -> str:
    return f"Run {result.run}: {origin_phrase(result)}"


def origin_phrase(result: JudgedRun[Any]) -> str:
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
    simulators = " and ".join(_SIMULATORS.get(name, name) for name in result._simulators)
    return f"simulated on {simulators} with {model}, seed {result.seed}"


def origins_phrase(results: Sequence[JudgedRun[Any]]) -> str:
    """Which of several runs were simulated, and which were not."""
    words = {"hardware": "on hardware", "imported": "imported from a file"}
    runs: dict[str, list[str]] = {}
    for result in results:
        runs.setdefault(words.get(result.origin, result.origin), []).append(result.run)
    return "; ".join(f"{origin}: {', '.join(ids)}" for origin, ids in runs.items())


def decided_on(jobs_by_backend: Mapping[str, int], *, hardware: Container[str]) -> str:
    """Where a live game's outcomes came from. A simulated share is never hidden behind a device's name."""
    phrases = []
    for name, jobs in jobs_by_backend.items():
        phrase = f"on {name}" if name in hardware else f"simulated on {name}"
        if len(jobs_by_backend) > 1:
            phrase += f" ({counted(jobs, 'job')})"
        phrases.append(phrase)
    return " and ".join(phrases)


def p_text(p_value: float | None) -> str:
    if p_value is None:
        return ""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def first_few(items: Sequence[object]) -> str:
    """The first few items, and how many more there are."""
    if not items:
        return "none"
    named = list(items[:_MOST_NAMED])
    if len(items) > _MOST_NAMED:
        named.append(f"{len(items) - _MOST_NAMED:,} more")
    return one_of(named, "and")


def byline(game: JudgedGame | CertifiedGame | ExactGame, *facts: str) -> str:
    author, tags = [f"by {game.author}"] if game.author else [], [f"tags: {', '.join(game.tags)}"] if game.tags else []
    return "; ".join([*facts, *author, *tags])


def with_labels(table: TextTable, games: Sequence[JudgedGame | CertifiedGame | ExactGame]) -> TextTable:
    """Add the columns "author" and "tags" to a table with a row for each game, each only if some game has one."""
    for header, cells in (
        ("tags", [", ".join(game.tags) for game in games]),
        ("author", [g.author or "" for g in games]),
    ):
        if any(cells):
            table = table.with_column(header, cells)
    return table


def by_short_name(boards: Mapping[str, Item]) -> dict[str, Item]:
    """Boards that are too long for a table or a chart go by their rank."""
    return {
        board if len(board) <= LONGEST_BOARD else f"board {rank}": item
        for rank, (board, item) in enumerate(boards.items(), 1)
    }
