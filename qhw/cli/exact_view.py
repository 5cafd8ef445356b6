"""Exact chances in the terminal."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import islice

from qhw._util.text import percent
from qhw.cli.pictures import board_pictures, how_many_fit
from qhw.cli.terminal import show, table
from qhw.report.results.judged import ExactResult
from qhw.report.results.labels import with_labels


def show_exact(result: ExactResult) -> None:
    """Print one game in full: its verdicts and its likeliest boards."""
    show(f"{result.name}  ({result.rules})", style="bold")
    if result.verdicts:
        chances = ((name, str(chance), percent(float(chance))) for name, chance in result.verdicts.items())
        show(table(["verdict", "chance", ""], chances))
    if not result.boards:
        show(f"No exact boards: {result.reason}. `qhw run` samples the game.", "")
        return
    if squares := result.expected_squares:
        show("Expected squares: " + ", ".join(f"{side} {_mean_text(mean)}" for side, mean in squares.items()))
    boards = dict(sorted(result.boards.items(), key=lambda item: -item[1]))
    likeliest = islice(boards.items(), how_many_fit(next(iter(boards))))
    labels = {board: f" {chance}" for board, chance in likeliest}
    show(*board_pictures(result._program, {board: float(chance) for board, chance in boards.items()}, labels))


def _mean_text(mean: Fraction) -> str:
    return str(mean) if mean.denominator == 1 else f"{mean} ({float(mean):.4g})"


def show_exact_batch(results: Iterable[ExactResult]) -> None:
    """Print a table with one row for each game."""
    results, rows = list(results), []
    for result in results:
        verdicts = ", ".join(f"{name} {chance}" for name, chance in (result.verdicts or {}).items())
        boards = f"{len(result.boards):,}" if result.boards else "too many"
        squares = ", ".join(f"{side} {mean}" for side, mean in (result.expected_squares or {}).items())
        rows.append((result.name, verdicts or "`qhw run` samples them", squares, boards))
    headers, labelled, left = with_labels(["game", "verdicts", "expected squares", "boards"], rows, results, left=3)
    show(table(headers, labelled, left=left))
