"""Many games of Q3T between two strategies. They advance together, with one run a round or with the bank."""

from collections import Counter
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from random import Random
from typing import Any

from qhw._util.advice import option
from qhw._util.intervals import wilson
from qhw._util.text import counted, path_text
from qhw.config import Config
from qhw.errors import BackendError, InputError, NotFinished
from qhw.execution.endings import resume_line
from qhw.execution.runner import Runner
from qhw.files.game_files import game_text
from qhw.files.writing import write_text
from qhw.games.grid.board_key import PLAYING
from qhw.games.grid.notation import Move
from qhw.games.q3t.history import SIDES, read_history
from qhw.games.q3t.positions import Position
from qhw.games.q3t.rules import RULES
from qhw.games.q3t.strategies import STRATEGIES
from qhw.live.decisions import Decider
from qhw.live.needs import Need
from qhw.live.outcomes import Outcome, bank_comments, count_banked
from qhw.program.parts import Game
from qhw.store.bank import forget_decisions
from qhw.store.series import Series

ROUNDS = 9
"""Each measurement ends a group, and there are nine at the start."""

_SPARE_SHOTS = 24
_MOST_FRUITLESS_ROUNDS = 3
_NOTATION = read_history(Game(RULES.name, "", "", {}, ())).notation


@dataclass
class _Board:
    """One game of a match. `measuring` is the move whose outcome it is waiting for."""

    position: Position
    moves: list[str] = field(default_factory=list)
    measuring: Move | None = None
    banked: list[Outcome] = field(default_factory=list)

    def play(self, move: Move) -> None:
        self.position, self.measuring = self.position.after([move]), None
        self.moves.append(_NOTATION.text(move))


@dataclass(frozen=True)
class MatchResult:
    """How the games of a match ended, and what they cost."""

    terms: dict[str, Any]  # white, black, first and games
    jobs_by_backend: dict[str, int]
    seed: int
    verdicts: dict[str, int]
    passed_over: int
    decisions: int
    runs: list[str]
    qpu_seconds: float
    folder: Path
    hardware_backends: set[str]
    banked: dict[str, int]  # the outcomes that came from the bank, by where they were taken
    backends: set[str]  # all that decided anything, by a job or from the bank

    @property
    def backend(self) -> str:
        return next(iter(self.backends)) if len(self.backends) == 1 else "mixed"

    @property
    def jobs(self) -> int:
        return sum(self.jobs_by_backend.values())

    def interval(self, verdict: str) -> tuple[float, float]:
        return wilson(self.verdicts[verdict], self.terms["games"])

    def to_json(self) -> dict[str, Any]:
        facts = {
            key: value for key, value in vars(self).items() if key not in ("terms", "hardware_backends", "backends")
        }
        facts |= {"backend": self.backend, "jobs": self.jobs, "folder": str(self.folder)}
        return {"format": 1, **self.terms, **facts, "intervals": {name: self.interval(name) for name in self.verdicts}}


class Match:
    """A match between two strategies.

    Its seed and its decisions determine it. So it resumes by playing again from the start, with the stored decisions.
    """

    def __init__(
        self,
        runner: Runner,
        config: Config,
        folder: Path,
        *,
        white: str,
        black: str,
        first: str,
        games: int,
        bank: bool = False,
    ) -> None:
        self.terms: dict[str, Any] = {"white": white, "black": black, "first": first, "games": games}
        series_id = f"match {path_text(folder.resolve())}"
        stored = Series.load(runner.store, series_id)
        if stored and stored.state == self.terms:
            stored.reconfigure(config)
        elif stored and not stored.state.get("finished"):
            flags = " ".join(option(key, value) for key, value in stored.state.items())
            raise InputError(
                f"{option('out')}: {folder} belongs to an unfinished match; resume it with {flags}, or name another"
            )
        elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{option('out')}: {folder} is in use; name a new folder")
        else:
            stored = Series.new(series_id, config, dict(self.terms))
        self.runner, self.series, self.folder = runner, stored, folder
        self.decider = Decider(runner, stored, name=f"match {folder.resolve().name}", bank=bank)
        self.boards = [_Board(Position.start(first=SIDES.index(first))) for _ in range(games)]

    def play(self, *, retry_failed: bool) -> MatchResult:
        """Play every game to its end, and write each to the folder. Raises NotFinished on a timeout or Ctrl-C."""
        if not self.decider.bank:
            jobs = max(ROUNDS - len(self.series.runs), 1)
            self.decider.spending.approve(jobs=jobs, shots=2 * len(self.boards) + _SPARE_SHOTS, whole=True)
        write_text(self.folder / ".qhw-match", "")  # find out now, not at the end, if the folder cannot be written
        (self.folder / ".qhw-match").unlink()
        try:
            return self._finish(self._play_rounds(retry_failed=retry_failed))
        except KeyboardInterrupt:
            if not Series.load(self.runner.store, self.series.id):
                raise
            raise self._stopped("interrupted") from None

    def _stopped(self, why: str) -> NotFinished:
        assert self.runner.resume_command
        return NotFinished(f"{why}\n{resume_line(self.runner.resume_command, stored='match')}")

    def _play_rounds(self, *, retry_failed: bool) -> Counter[str]:
        rng, tally = Random(self.series.config["seed"]), Counter[str]()
        fruitless = rounds = 0
        deadline = self.runner.one_deadline()
        while waiting := self._play_to_measurements(rng):
            made_before = self.decider.decisions_made
            if made_before and not deadline.left:  # one new round first, so that resuming always gets further
                raise self._stopped(f"the timeout passed after {counted(rounds, 'round')}")
            rounds += 1
            needs = self._needs(waiting, rounds)
            # Ask for spare shots to replace impossible ones, at the rate seen in the rounds so far.
            margin = 1.25 + 3 * tally["passed over"] / max(tally["decisions"], 1)
            most_alike = max(Counter(need.game.moves for need in needs).values())
            shots = ceil(min(margin, 8) * most_alike) + _SPARE_SHOTS * 4**fruitless
            decisions = self.decider.decide(needs, retry_failed=retry_failed, shots=shots)
            for board, (game, sources, passed_over) in zip(waiting.values(), decisions, strict=True):
                tally["passed over"] += passed_over
                if game:
                    board.play(_NOTATION.moves(game.moves[-1:])[0])
                    tally["decisions"] += 1
                    if (outcome := Outcome(len(board.moves), sources, passed_over)).is_banked:
                        board.banked.append(outcome)
            self.runner.watcher.progress("playing round", rounds, ROUNDS + 1)
            fruitless = 0 if any(decision.game for decision in decisions) else fruitless + 1
            if fruitless >= _MOST_FRUITLESS_ROUNDS and self.decider.decisions_made > made_before:
                raise BackendError(f"every shot of {fruitless} rounds was impossible; try another backend")
        return tally

    def _play_to_measurements(self, rng: Random) -> dict[int, _Board]:
        """Play each game up to its next measurement, and return those that are waiting, by their numbers."""
        waiting = {}
        for number, board in enumerate(self.boards, 1):
            if board.measuring or board.position.verdict == PLAYING:
                while not board.measuring:
                    move = STRATEGIES[self.terms[SIDES[board.position.side]]](board.position, rng)
                    if move.is_open:
                        board.measuring = move
                    else:
                        board.play(move)
                waiting[number] = board
        return waiting

    def _needs(self, waiting: dict[int, _Board], round_: int) -> list[Need]:
        """Games with one history share a name, as they will share a circuit."""
        games: dict[tuple[str, ...], Game] = {}
        needs = []
        for number, board in waiting.items():
            assert board.measuring
            moves = (*board.moves, _NOTATION.text(board.measuring))
            game = games.setdefault(moves, self._game(f"round-{round_}-{len(games) + 1}", moves))
            needs.append(Need(self.series.id, f"round {round_} game {number}", game))
        return needs

    def _game(self, name: str, moves: tuple[str, ...]) -> Game:
        return Game(RULES.name, name, path_text(self.folder), {"first": self.terms["first"], "finish": False}, moves)

    def _write_games(self) -> None:
        for number, board in enumerate(self.boards, 1):
            name = f"game-{number:0{len(str(len(self.boards)))}}"
            text = game_text(self._game(name, tuple(board.moves))) + bank_comments(board.banked, discreet=False)
            write_text(self.folder / f"{name}.yaml", text)

    def _finish(self, tally: Counter[str]) -> MatchResult:
        """Write the games' files, and mark the match as finished."""
        self._write_games()
        spending, banked = self.decider.spending, [outcome for board in self.boards for outcome in board.banked]
        verdicts = Counter(RULES.verdicts[board.position.verdict] for board in self.boards)
        result = MatchResult(
            terms=self.terms,
            jobs_by_backend=spending.jobs_by_backend(),
            seed=self.series.config["seed"],
            verdicts={verdict: verdicts[verdict] for verdict in RULES.verdicts[:PLAYING]},
            passed_over=tally["passed over"],
            decisions=tally["decisions"],
            runs=self.series.runs,
            qpu_seconds=round(spending.seconds_spent(), 3),
            folder=self.folder,
            hardware_backends=spending.hardware_backends(),
            banked=count_banked(banked),
            backends={*spending.jobs_by_backend(), *(outcome.sources[0].backend for outcome in banked)},
        )
        self.series.state["finished"] = True
        with self.runner.store.transaction():
            self.series.save(self.runner.store)
            forget_decisions(self.runner.store, self.series.id)
        return result
