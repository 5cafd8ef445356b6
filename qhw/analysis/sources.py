"""Where a game's shots come from: the store, the calibration's prediction, or an ideal simulation."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from qhw._util.advice import Call
from qhw._util.timeouts import Deadline
from qhw.analysis.reconcile import Shots
from qhw.backends.simulation import Sampling, Simulator, seconds_for
from qhw.devices.device import Device
from qhw.errors import InputError
from qhw.planning.plan import Plan
from qhw.planning.simulating import sampling_of, simulator_for
from qhw.probing.choosing import with_best_copies
from qhw.probing.recall import wrong_bit_order
from qhw.program.bits import chunk_sizes
from qhw.store.store import Store, read_slot

_GAME_SECONDS = 30.0
_BATCH_SECONDS = 120.0
_FREE_SECONDS = 0.05  # for each game, on top of the batch's: about what the rest of its comparison takes
_FEWEST_SHOTS = 256

_PREDICTED, _IDEAL = 1, 2
"""Streams of randomness apart from the run's own, so that a simulated run is never compared with itself."""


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


class OutOfTime(Exception):
    """The user's timeout passed before a simulation was complete."""


def validate_not_banked(plan: Plan) -> None:
    """Whoever saw the bank's shots would know the outcomes of games to come."""
    if plan.purpose == "bank":
        raise InputError(f"run {plan.run} filled the bank, so its shots are not shown; see `{Call('bank')}`")


class RunShots:
    """The shots of a run's games, in chunks. A game is given by its index in the plan."""

    def __init__(self, plan: Plan, store: Store, deadline: Deadline | None = None) -> None:
        """Past the deadline, the simulations that only add to a result stop early."""
        plan = with_best_copies(plan, store)
        self.plan, self.store, self.deadline = plan, store, deadline or Deadline()
        self.planned: int = plan.config.shots * plan.config.repeats  # for each game
        self.collected = store.collected(plan.run, among=plan.released)
        self.jobs = {
            (s.game, s.part, job.repeat): n
            for n, job in enumerate(plan.jobs)
            for s in plan.slots_of(job)
            if plan.is_chosen(s)
        }

    def __getstate__(self) -> dict[str, object]:
        """A spawned worker only simulates, so it needs no store; and an open database cannot be sent."""
        return {name: value for name, value in vars(self).items() if name != "store"}

    @cached_property
    def misordered_by(self) -> str | None:
        """The run which showed that these bits come in a wrong order, if any."""
        return wrong_bit_order(self.plan, self.store)

    def jobs_of(self, game: int) -> set[int]:
        """The jobs that hold any of the game's shots."""
        repeats = range(self.plan.config.repeats)
        return {self.jobs[game, slot.part, repeat] for slot in self.plan.slots_by_game[game] for repeat in repeats}

    def calibrated(self, game: int) -> str | None:
        """The date of the calibration that the game first ran under or, until that is known, was placed with."""
        device = self.calibrations.get(min(self.jobs_of(game), default=-1)) or self.plan.device_of(game)
        return device.calibrated if device else None

    @cached_property
    def calibrations(self) -> dict[int, Device]:
        return self.store.calibrations(self.plan.run)

    def whole_repeats(self, game: int) -> list[int]:
        """A repeat counts once all the game's parts are in, for some parts alone would skew it."""
        slots, repeats = self.plan.slots_by_game[game], range(self.plan.config.repeats)
        return [r for r in repeats if all(self.jobs[game, slot.part, r] in self.collected for slot in slots)]

    def observed(self, game: int) -> Iterator[Shots]:
        """The stored shots of the game's complete repeats."""
        for repeat in self.whole_repeats(game):
            yield from self._unmeasured(game, repeat)
            for slot in self.plan.slots_by_game[game]:
                job = self.plan.jobs[self.jobs[game, slot.part, repeat]]
                yield from (Shots(slot.part, repeat, bits) for bits in read_slot(self.store, self.plan, job, slot))

    def size_predictions(self, games: Iterable[int], *, wanted: int) -> dict[int, PredictionSize]:
        return size_predictions({game: self._prediction_timer(game) for game in games}, wanted=wanted)

    def predicted(self, game: int, *, calibrations: Mapping[int, Device], shots: int) -> Iterator[Shots]:
        """Simulate the run's own circuits, under the calibration in force for each job, or else that of the plan.

        `shots` are shared among the repeats and the parts as the run's were.
        """
        config = self.plan.config
        for repeat in range(config.repeats):
            yield from self._unmeasured(game, repeat)
            for slot in self.plan.slots_by_game[game]:
                device = calibrations.get(self.jobs[game, slot.part, repeat], self.plan.device_of(game))
                simulator = simulator_for(self.plan, device=device)
                for number, count in enumerate(chunk_sizes(self._scaled(slot.shots[repeat], shots))):
                    stream = _PREDICTED, game, slot.part, repeat, number
                    task = sampling_of(self.plan, slot, simulator, shots=count, stream=stream)
                    yield Shots(slot.part, repeat, simulator.sample(task))

    def ideal(self, game: int, *, shots: int) -> Iterator[Shots]:
        """Noiseless shots that are to be steered, shared among the parts by each one's chance given the record."""
        seed, parts = self.plan.seed, self.plan.programs[game].parts
        chances = [part.weight for part in parts]
        if self.plan.config.history == "postselect":  # these weights leave out the chance of the record itself
            coins = [len(part.support.free_bits([bit for bit, _ in part.recorded])) for part in parts]
            chances = [chance / 2**count for chance, count in zip(chances, coins, strict=True)]
        total = sum(chances)
        shares = np.random.default_rng([seed, _IDEAL, game]).multinomial(shots, [float(c / total) for c in chances])
        simulator = Simulator(None, seed)
        for index, (part, share) in enumerate(zip(parts, shares.tolist(), strict=True)):
            for piece in simulator.split(Sampling(part.ops, share, (_IDEAL, game, index))):
                if not self.deadline.left:
                    raise OutOfTime
                yield Shots(index, 0, simulator.sample(piece.task))

    def _prediction_timer(self, game: int) -> Callable[[int], float]:
        """A function from the shots of a game's prediction to the seconds that it takes."""
        simulator = simulator_for(self.plan)
        slots = self.plan.slots_by_game[game]
        costs = [(slot, simulator.cost(sampling_of(self.plan, slot, simulator, shots=0, stream=()))) for slot in slots]
        return lambda shots: sum(
            seconds_for(cost, self._scaled(planned, shots)) for slot, cost in costs for planned in slot.shots
        )

    def _scaled(self, planned: int, total: int) -> int:
        """What `planned` of a game's shots become, if the game has `total` in all."""
        return ceil(planned * total / self.planned)

    def _unmeasured(self, game: int, repeat: int) -> Iterator[Shots]:
        """A game with nothing to measure has no slot, and every shot of it is the same."""
        if not self.plan.slots_by_game[game]:
            for shots in chunk_sizes(self.plan.config.shots):
                yield Shots(0, repeat, np.empty((shots, 0), dtype=np.bool_))
