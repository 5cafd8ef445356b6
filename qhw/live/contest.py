"""Many games between strategies. They advance together, with one run a round or with the bank."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from random import Random
from typing import Any

from qhw._util.advice import option
from qhw._util.text import counted, path_text, printable
from qhw.config import Config
from qhw.errors import BackendError, InputError, NotFinished
from qhw.execution.runner import Runner
from qhw.execution.watcher import resume_line
from qhw.files.game_files import game_text
from qhw.files.writing import write_text
from qhw.live.contest_games import ContestGame, Forfeit, Player, new_contest_game
from qhw.live.decisions import Decider
from qhw.live.needs import DecidedMove, Need, bank_comments, count_banked
from qhw.live.own_strategy import OwnStrategy
from qhw.live.terms import Terms
from qhw.program.parts import Game
from qhw.store.series import Series, forget_decisions, load_decision, save_decision

_SPARE_SHOTS = 24
_MOST_FRUITLESS_ROUNDS = 3


@dataclass(frozen=True)
class ContestResult:
    """What a match and a tournament both report."""

    terms: dict[str, Any]  # the strategies, first and games, and rules, keys and max_moves unless they are the usual
    rules: str
    sides: dict[str, str]  # what the rules call white and black
    jobs_by_backend: dict[str, int]
    seed: int
    passed_over: int
    decisions: int
    runs: list[str]
    qpu_seconds: float
    folder: Path
    hardware_backends: set[str]
    banked: dict[str, int]  # the outcomes that came from the bank, by where they were taken
    backends: set[str]  # all that decided anything, by a job or from the bank
    forfeits: list[Forfeit]
    stopped: int  # the games that reached the limit on moves, and count as draws

    @property
    def backend(self) -> str | None:
        """The backend that decided the outcomes: "mixed" for several, and None if no game needed one."""
        return "mixed" if len(self.backends) > 1 else next(iter(self.backends), None)

    @property
    def jobs(self) -> int:
        return sum(self.jobs_by_backend.values())

    def to_json(self) -> dict[str, Any]:
        facts = {k: v for k, v in vars(self).items() if k not in ("terms", "hardware_backends", "backends")}
        facts |= {"backend": self.backend, "jobs": self.jobs, "folder": str(self.folder)}
        return {"format": 1, **self.terms, **facts, "forfeits": [each._asdict() for each in self.forfeits]}


class Contest:
    """The games of a match or a tournament, which is its `kind`. `entry` holds the options that name its strategies.

    It resumes by playing again from the start, with the stored decisions. A strategy may not repeat its moves, so they
    are stored too, before their outcomes are asked for. No outcome is then drawn twice, whatever a strategy does.
    """

    def __init__(
        self,
        runner: Runner,
        config: Config,
        folder: Path,
        terms: Terms,
        *,
        kind: str,
        entry: Mapping[str, Any],
        bank: bool,
    ) -> None:
        self.runner, self.folder, self.kind = runner, folder, kind
        self.options = {**entry, **terms.as_options()}
        self.series = self._find_series(config)
        self.terms, self.setting = terms.settle(folder, seed=self.series.config["seed"])
        self.decider = Decider(runner, self.series, name=f"{kind} {folder.resolve().name}", bank=bank)
        self.games: list[ContestGame] = []
        self._most_rounds = self.setting.sample.rules.most_decisions(self.setting.sample.position)
        self._digests: dict[str, str] = {}

    def play(self, pairings: Sequence[tuple[Player, Player]], *, retry_failed: bool) -> ContestResult:
        """Play every game to its end, and write each to the folder. Raises NotFinished on a timeout or Ctrl-C."""
        for players in pairings:
            self._digests |= {p.name: p.digest for p in players if isinstance(p, OwnStrategy) and p.digest}
            for number in range(len(self.games) + 1, len(self.games) + self.terms.games + 1):
                dealt = self.terms.deal(self.folder, Random(f"{self.setting.seed} deal {number}"))
                self.games.append(new_contest_game(self.setting, number, dealt, *players))
        self._warn_of_edits()
        if not self.decider.bank:
            jobs = max(self._most_rounds - len(self.series.runs), 1) if self._most_rounds else None
            self.decider.spending.approve(jobs=jobs, shots=2 * len(self.games) + _SPARE_SHOTS, whole=True)
        write_text(self.folder / ".qhw-match", "")  # find out now, not at the end, if the folder cannot be written
        (self.folder / ".qhw-match").unlink()
        try:
            return self._finish(self._play_rounds(retry_failed=retry_failed))
        except KeyboardInterrupt:
            if not Series.load(self.runner.store, self.series.id):
                raise
            raise self._stopped("interrupted") from None

    def _find_series(self, config: Config) -> Series:
        folder = self.folder
        series_id = f"match {path_text(folder.resolve())}"
        stored = Series.load(self.runner.store, series_id)
        if stored and stored.state == self.options:
            stored.reconfigure(config)
            return stored
        if stored and not stored.state.get("finished"):
            named = stored.state.get("strategies")
            whose = f"tournament of {', '.join(named)}" if named else "match"
            flags = " ".join(option(key, value) for key, value in stored.state.items() if key != "strategies")
            raise InputError(
                f"{option('out')}: {folder} belongs to an unfinished {whose}; resume it with {flags}, or name another"
            )
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{option('out')}: {folder} is in use; name a new folder")
        return Series.new(series_id, config, dict(self.options))

    def _warn_of_edits(self) -> None:
        first_round = load_decision(self.runner.store, self.series.id, "moves of round 1") or {}
        for name, digest in first_round.get("files", {}).items():
            if self._digests.get(name) != digest:
                self.runner.watcher.warn(
                    f"{name} has changed since the {self.kind} began. The moves so far stand, so the result mixes "
                    "the old strategy with the new."
                )

    def _stopped(self, why: str) -> NotFinished:
        assert self.runner.resume_command
        return NotFinished(f"{why}\n{resume_line(self.runner.resume_command, stored=self.kind)}")

    def _play_rounds(self, *, retry_failed: bool) -> Counter[str]:
        rng, tally = Random(self.setting.seed), Counter[str]()
        fruitless = rounds = 0
        deadline = self.runner.one_deadline()
        while waiting := self._play_to_outcomes(rng, rounds + 1):
            made_before = self.decider.decisions_made
            if made_before and not deadline.left:  # one new round first, so that resuming always gets further
                raise self._stopped(f"the timeout passed after {counted(rounds, 'round')}")
            rounds += 1
            needs = self._needs(waiting, rounds)
            # Ask for spare shots to replace impossible ones, at the rate seen in the rounds so far.
            margin = 1.25 + 3 * tally["passed over"] / max(tally["decisions"], 1)
            most_alike = max(Counter(need.game.name for need in needs).values())
            shots = ceil(min(margin, 8) * most_alike) + _SPARE_SHOTS * 4**fruitless
            decisions = self.decider.decide(needs, retry_failed=retry_failed, shots=shots)
            for played, (game, sources, passed_over) in zip(waiting, decisions, strict=True):
                tally["passed over"] += passed_over
                if game:
                    played.record(game)
                    tally["decisions"] += 1
                    if (outcome := DecidedMove(len(game.moves), sources, passed_over)).is_banked:
                        played.banked.append(outcome)
            self.runner.watcher.progress("playing round", rounds, max(self._most_rounds or 0, rounds) + 1)
            fruitless = 0 if any(decision.game for decision in decisions) else fruitless + 1
            if fruitless >= _MOST_FRUITLESS_ROUNDS and self.decider.decisions_made > made_before:
                raise BackendError(f"every shot of {fruitless} rounds was impossible; try another backend")
        return tally

    def _play_to_outcomes(self, rng: Random, round_: int) -> list[ContestGame]:
        """Play each game up to its next open outcome, and return those that are waiting."""
        store, key = self.runner.store, f"moves of round {round_}"
        stored = load_decision(store, self.series.id, key)
        notes = stored["games"] if stored else {}
        playing = [played for played in self.games if not played.winner]
        for done, played in enumerate(playing, 1):
            played.play_on(rng, notes)
            if notes and not stored:
                self.runner.watcher.progress(f"choosing the moves of round {round_}", done, len(playing))
        if notes and not stored:
            with store.transaction():
                self.series.save(store)
                save_decision(store, self.series.id, key, {"games": notes, "files": self._digests})
        return [played for played in playing if played.is_waiting]

    def _needs(self, waiting: list[ContestGame], round_: int) -> list[Need]:
        """Games with one history share a name, as they will share a circuit."""
        games: dict[tuple[str, tuple[str, ...]], Game] = {}
        needs = []
        for played in waiting:
            history = json.dumps(played.game.settings), played.game.moves
            if history not in games:
                games[history] = replace(played.game, name=f"round-{round_}-{len(games) + 1}")
            needs.append(Need(self.series.id, f"round {round_} game {played.number}", games[history]))
        return needs

    def _write_games(self) -> None:
        for played in self.games:
            name = f"game-{played.number:0{len(str(len(self.games)))}}"
            remarks = [f"{side}: {played.strategy(colour)}" for side, colour in self.setting.colour_of.items()]
            if lost := played.forfeit:
                remarks.append(f"forfeited at move {lost.move}: {lost.strategy} {lost.reason}")
            if played.was_stopped:
                remarks.append(f"stopped after {counted(self.terms.max_moves, 'move')}, and counted as a draw")
            text = game_text(replace(played.game, name=name)) + "".join(f"# {printable(line)}\n" for line in remarks)
            write_text(self.folder / f"{name}.yaml", text + bank_comments(played.banked, discreet=False))

    def _finish(self, tally: Counter[str]) -> ContestResult:
        """Write the games' files, and mark the series as finished."""
        self._write_games()
        spending, banked = self.decider.spending, [outcome for played in self.games for outcome in played.banked]
        result = ContestResult(
            terms=self.options | {"first": self.terms.first},
            rules=self.terms.rules,
            sides={colour: side for side, colour in self.setting.colour_of.items()},
            jobs_by_backend=spending.jobs_by_backend(),
            seed=self.setting.seed,
            passed_over=tally["passed over"],
            decisions=tally["decisions"],
            runs=self.series.runs,
            qpu_seconds=round(spending.seconds_spent(), 3),
            folder=self.folder,
            hardware_backends=spending.hardware_backends(),
            banked=count_banked(banked),
            backends={*spending.jobs_by_backend(), *(outcome.sources[0].backend for outcome in banked)},
            forfeits=[played.forfeit for played in self.games if played.forfeit],
            stopped=sum(played.was_stopped for played in self.games),
        )
        self.series.state["finished"] = True
        with self.runner.store.transaction():
            self.series.save(self.runner.store)
            forget_decisions(self.runner.store, self.series.id)
        return result
