"""The `verdict` key: how the draw fell between boards with different results, at the end of a chess game."""

from collections import defaultdict
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import BeforeValidator

from qhw._util.text import one_of, percent
from qhw.games.chess.superposition import Branch, normalise, weights_of
from qhw.games.compiled import UNFINISHED
from qhw.games.labels import GameKeys
from qhw.games.position import Illegal


class ChessKeys(GameKeys):
    verdict: Annotated[Literal["white", "black", "draw"], BeforeValidator(lambda v: str(v).casefold())] | None = None


def results_of(branches: list[Branch]) -> set[str]:
    return {result for branch in branches for _, result in branch.boards}


def chances_of(branches: list[Branch]) -> dict[str, Fraction]:
    """Return the probability of each result."""
    chances: dict[str, Fraction] = defaultdict(Fraction)
    for (_, result), weight in weights_of(branches).items():
        chances[result] += weight
    return dict(chances)


def keep_verdict(branches: list[Branch], verdict: str | None) -> list[Branch]:
    """Keep the boards that ended with the recorded verdict, if there is one. Raises Illegal if it cannot be so."""
    if verdict is None:
        return branches
    results = results_of(branches)
    if UNFINISHED in results:
        raise Illegal("verdict: it is drawn once every board has ended, and some are still playing", key="verdict")
    if verdict not in results:
        raise Illegal(
            f"verdict: that cannot have happened, for it can only be {one_of(sorted(results))}", key="verdict"
        )
    kept = []
    for branch in branches:
        if boards := {
            (board, result): weight for (board, result), weight in branch.boards.items() if result == verdict
        }:
            share = Fraction(sum(boards.values()), sum(branch.boards.values()))
            kept.append(branch._replace(boards=boards, chance=branch.chance * share))
    return normalise(kept)


def describe_lot(branches: list[Branch], verdict: str) -> list[str]:
    """Say what the chances were before the lot fell to `verdict`, if the boards had ended in different ways."""
    chances = chances_of(branches)
    listed = one_of((f"{name} {odds} ({percent(float(odds))})" for name, odds in sorted(chances.items())[::-1]), "and")
    outcome = "a draw" if verdict == "draw" else verdict
    sentence = (
        f"The boards ended in different ways, so a lot was drawn with the chances {listed}. It fell to {outcome}."
    )
    return [sentence] if len(chances) > 1 else []
