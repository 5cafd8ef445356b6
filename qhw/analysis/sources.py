"""Where a game's shots come from: the store, the calibration's prediction, or an ideal simulation."""

from collections.abc import Iterator, Mapping
from math import ceil

import numpy as np

from qhw.analysis.reconcile import Shots
from qhw.backends.simulation import Sampling, Simulator
from qhw.compiler.device import Device
from qhw.program.bits import chunk_sizes
from qhw.runs.plan import Chunk, Plan
from qhw.runs.store import Store

_PREDICTED, _IDEAL = 1, 2
"""Streams of randomness apart from the run's own, so that a simulated run is never compared with itself."""


class RunShots:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.store = plan, store
        self.collected = store.collected(plan.run)
        self.jobs = {(s.game, s.part, job.repeat): n for n, job in enumerate(plan.jobs) for s in plan.slots_of(job)}

    def jobs_of(self, game: int) -> set[int]:
        repeats = range(self.plan.config["repeats"])
        return {self.jobs[game, slot.part, repeat] for slot in self.plan.slots_by_game[game] for repeat in repeats}

    def whole_repeats(self, game: int) -> list[int]:
        """A repeat counts once all the game's parts are in, for some parts alone would skew it."""
        slots, repeats = self.plan.slots_by_game[game], range(self.plan.config["repeats"])
        return [r for r in repeats if all(self.jobs[game, slot.part, r] in self.collected for slot in slots)]

    def observed(self, game: int) -> Iterator[Shots]:
        for repeat in self.whole_repeats(game):
            yield from self._unmeasured(game, repeat)
            for slot in self.plan.slots_by_game[game]:
                width = self.plan.programs[game].parts[slot.part].width
                # All circuits of a job take the same shots, so a part may have more stored than its share.
                for number, shots in enumerate(chunk_sizes(slot.shots[repeat])):
                    stored = self.store.shots(self.plan.run, Chunk(game, slot.part, repeat, number), width=width)
                    yield Shots(slot.part, repeat, stored[:shots])

    def predicted(self, game: int, *, calibrations: Mapping[int, Device], scale: float = 1) -> Iterator[Shots]:
        """The very circuits of the run, under the calibration in force for each job, or else that of the plan."""
        config = self.plan.config
        for repeat in range(config["repeats"]):
            yield from self._unmeasured(game, repeat)
            for slot in self.plan.slots_by_game[game]:
                device = calibrations.get(self.jobs[game, slot.part, repeat], self.plan.device)
                simulator = Simulator(device, config["seed"], idle_noise=config["idle_noise"])
                for number, shots in enumerate(chunk_sizes(ceil(scale * slot.shots[repeat]))):
                    stream = _PREDICTED, game, slot.part, repeat, number
                    yield Shots(
                        slot.part, repeat, simulator.sample(Sampling(slot.ops, shots, stream, self.plan.waits_of(slot)))
                    )

    def ideal(self, game: int, *, shots: int) -> Iterator[Shots]:
        simulator = Simulator(None, self.plan.config["seed"])
        for index, part in enumerate(self.plan.programs[game].parts):
            yield Shots(
                index, 0, simulator.sample(Sampling(part.ops, ceil(shots * part.weight), (_IDEAL, game, index)))
            )

    def _unmeasured(self, game: int, repeat: int) -> Iterator[Shots]:
        """A game with nothing to read has no slot, and every shot of it is the same."""
        if not self.plan.slots_by_game[game]:
            for shots in chunk_sizes(self.plan.config["shots"]):
                yield Shots(0, repeat, np.empty((shots, 0), dtype=np.bool_))
