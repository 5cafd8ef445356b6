"""The results of a match and of a tournament."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from qhw._util.intervals import wilson
from qhw.live.contest import ContestResult
from qhw.live.contest_games import COLOURS, ContestGame


@dataclass(frozen=True)
class MatchResult(ContestResult):
    """How the games of a match ended, and what they cost. `verdicts` counts "white", "black" and "draw"."""

    verdicts: dict[str, int]

    def interval(self, verdict: str) -> tuple[float, float]:
        return wilson(self.verdicts[verdict], self.terms["games"])

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"intervals": {name: self.interval(name) for name in self.verdicts}}


class Score(NamedTuple):
    """How a strategy did in some games. Its `forfeits` are among its `losses`."""

    wins: int
    draws: int
    losses: int
    forfeits: int

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def share(self) -> float:
        """Its share of the points, with 1 for a win and a half for a draw."""
        return (self.wins + self.draws / 2) / self.games

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the share. Draws make the true spread smaller, so it errs on the wide side."""
        return wilson(self.wins + self.draws / 2, self.games)

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"games": self.games, "share": self.share, "interval": self.interval}


@dataclass(frozen=True)
class TournamentResult(ContestResult):
    """How the strategies of a tournament did, and what it cost.

    Attributes:
        standings: Each strategy's score in all its games, the best first.
        head_to_head: For (strategy, opponent), the strategy's score from both sides.
        pairings: For (white, black), the counts of "white", "black" and "draw", in the order of the games' files.
    """

    standings: dict[str, Score]
    head_to_head: dict[tuple[str, str], Score]
    pairings: dict[tuple[str, str], dict[str, int]]

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "standings": [{"strategy": name, **score.to_json()} for name, score in self.standings.items()],
            "head_to_head": [
                {"strategy": name, "opponent": opponent, **score.to_json()}
                for (name, opponent), score in self.head_to_head.items()
            ],
            "pairings": [
                {"white": white, "black": black, "verdicts": verdicts}
                for (white, black), verdicts in self.pairings.items()
            ],
        }


def match_result(common: ContestResult, games: Sequence[ContestGame]) -> MatchResult:
    return MatchResult(**vars(common), verdicts=_count_verdicts(games))


def tournament_result(common: ContestResult, games: Sequence[ContestGame]) -> TournamentResult:
    by_pairing, by_strategy, by_opponent = defaultdict(list), defaultdict(list), defaultdict(list)
    for played in games:
        white, black = map(played.strategy, COLOURS)
        by_pairing[white, black].append(played)
        for colour, name, opponent in (("white", white, black), ("black", black, white)):
            by_strategy[name].append((played, colour))
            by_opponent[name, opponent].append((played, colour))
    scores = {name: _score(seats) for name, seats in by_strategy.items()}
    return TournamentResult(
        **vars(common),
        standings=dict(sorted(scores.items(), key=lambda entry: -entry[1].share)),
        head_to_head={pair: _score(seats) for pair, seats in by_opponent.items()},
        pairings={pair: _count_verdicts(played) for pair, played in by_pairing.items()},
    )


def _count_verdicts(games: Iterable[ContestGame]) -> dict[str, int]:
    counts = Counter(played.winner for played in games)
    return {verdict: counts[verdict] for verdict in (*COLOURS, "draw")}


def _score(seats: Sequence[tuple[ContestGame, str]]) -> Score:
    wins = sum(played.winner == colour for played, colour in seats)
    draws = sum(played.winner == "draw" for played, _ in seats)
    forfeits = sum(played.forfeit.colour == colour for played, colour in seats if played.forfeit)
    return Score(wins, draws, len(seats) - wins - draws, forfeits)
