"""How many shots a prediction takes, so that it ends in a few minutes whatever the run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

_GAME_SECONDS = 30.0
_BATCH_SECONDS = 120.0
_FREE_SECONDS = 0.05  # for each game, on top of the batch's: about what the rest of its comparison takes
_FEWEST_SHOTS = 256


@dataclass(frozen=True)
class PredictionSize:
    """The shots of a game's prediction, over all its repeats. If `shots` is 0, the game is not predicted."""

    shots: int
    wanted: int

    @property
    def is_cut(self) -> bool:
        return self.shots < self.wanted


def size_predictions(seconds: Mapping[int, Callable[[int], float]], *, wanted: int) -> dict[int, PredictionSize]:
    """`seconds` gives each game's time for a number of shots.

    The cheapest games go first, and each may take an equal share of the time that is left. A game whose fewest shots
    take more than its share still gets them while the time lasts, for some predictions are better than none.
    """
    sizes: dict[int, PredictionSize] = {}
    left, fewest = _BATCH_SECONDS, min(wanted, _FEWEST_SHOTS)
    for game in sorted(seconds, key=lambda game: seconds[game](wanted)):
        share = min(_GAME_SECONDS, left / (len(seconds) - len(sizes))) + _FREE_SECONDS
        shots = wanted
        while shots > fewest and seconds[game](shots) > share:
            shots = max(fewest, shots // 2)
        if (cost := seconds[game](shots)) > min(_GAME_SECONDS, left) + _FREE_SECONDS:
            shots, cost = 0, 0.0
        left -= max(cost - _FREE_SECONDS, 0.0)
        sizes[game] = PredictionSize(shots, wanted)
    return sizes
