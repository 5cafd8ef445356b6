"""Many games of Q3T between two strategies. They advance together, one run for each round of measurements."""

from collections import Counter, defaultdict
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
from qhw.program.parts import Game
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

    @property
    def backend(self) -> str:
        return next(iter(self.jobs_by_backend)) if len(self.jobs_by_backend) == 1 else "mixed"

    @property
    def jobs(self) -> int:
        return sum(self.jobs_by_backend.values())

    def interval(self, verdict: str) -> tuple[float, float]:
        return wilson(self.verdicts[verdict], self.terms["games"])

    def to_json(self) -> dict[str, Any]:
        facts = {key: value for key, value in vars(self).items() if key not in ("terms", "hardware_backends")}
        facts |= {"backend": self.backend, "jobs": self.jobs, "folder": str(self.folder)}
        return {"format": 1, **self.terms, **facts, "intervals": {name: self.interval(name) for name in self.verdicts}}


class Match:
    """A match between two strategies.

    Its seed and its runs' shots determine it. So it resumes by playing again from the start, with the stored shots.
    """

    def __init__(
        self, runner: Runner, config: Config, folder: Path, *, white: str, black: str, first: str, games: int
    ) -> None:
        self.terms: dict[str, Any] = {"white": white, "black": black, "first": first, "games": games}
        series_id = f"match {path_text(folder.resolve())}"
        stored = Series.load(runner.store, series_id)
        if stored and stored.state == self.terms:
            stored.reconfigure(config)
        elif stored and stored.runs and not stored.state.get("finished"):
            flags = " ".join(option(key, value) for key, value in stored.state.items())
            raise InputError(
                f"{option('out')}: {folder} belongs to an unfinished match; resume it with {flags}, or name another"
            )
        elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{option('out')}: {folder} is in use; name a new folder")
        else:
            stored = Series.new(series_id, config, dict(self.terms))
        self.runner, self.series, self.folder = runner, stored, folder
        self.decider = Decider(runner, stored, name=f"match {folder.resolve().name}")
        self.boards = [_Board(Position.start(first=SIDES.index(first))) for _ in range(games)]

    def play(self, *, retry_failed: bool) -> MatchResult:
        """Play every game to its end, and write each to the folder. Raises NotFinished on a timeout or Ctrl-C."""
        jobs = max(ROUNDS - len(self.series.runs), 1)
        self.decider.approve(jobs=jobs, shots=2 * len(self.boards) + _SPARE_SHOTS, whole=True)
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
        deadline, replayed = self.runner.one_deadline(), len(self.series.runs)
        while groups := self._groups_to_decide(rng):
            if rounds > replayed and not deadline.left:  # one new round first, so that resuming always gets further
                raise self._stopped(f"the timeout passed after {counted(rounds, 'round')}")
            # Ask for spare shots to replace impossible ones, at the rate seen in the rounds so far.
            margin = 1.25 + 3 * tally["passed over"] / max(tally["decisions"], 1)
            shots = ceil(min(margin, 8) * max(map(len, groups.values()))) + _SPARE_SHOTS * 4**fruitless
            games = [self._game(f"round-{rounds + 1}-{n}", moves) for n, moves in enumerate(groups, 1)]
            plan = self.decider.run(rounds, games.copy, shots=shots, retry_failed=retry_failed)
            drawn = self.decider.draw_shots(plan, [len(boards) for boards in groups.values()])
            for program, boards, (found, passed_over) in zip(plan.programs, groups.values(), drawn, strict=True):
                bit = [measurement.move for measurement in program.parts[0].measurements].index(len(program.game.moves))
                for board, shot in zip(boards, found, strict=False):
                    assert board.measuring
                    board.play(board.measuring._replace(outcome=shot >> bit & 1))
                tally.update({"passed over": passed_over, "decisions": len(found)})
            rounds += 1
            self.runner.watcher.progress("playing round", rounds, ROUNDS + 1)
            fruitless = 0 if any(found for found, _ in drawn) else fruitless + 1
            if fruitless >= _MOST_FRUITLESS_ROUNDS and rounds >= len(self.series.runs):
                raise BackendError(f"every shot of {fruitless} rounds was impossible; try another backend")
        return tally

    def _groups_to_decide(self, rng: Random) -> dict[tuple[str, ...], list[_Board]]:
        """Play each game up to its next measurement. Games with one history share a circuit, and take a shot each."""
        groups = defaultdict(list)
        for board in self.boards:
            if board.measuring or board.position.verdict == PLAYING:
                while not board.measuring:
                    move = STRATEGIES[self.terms[SIDES[board.position.side]]](board.position, rng)
                    if move.is_open:
                        board.measuring = move
                    else:
                        board.play(move)
                groups[*board.moves, _NOTATION.text(board.measuring)].append(board)
        return groups

    def _game(self, name: str, moves: tuple[str, ...]) -> Game:
        return Game(RULES.name, name, path_text(self.folder), {"first": self.terms["first"], "finish": False}, moves)

    def _write_games(self) -> None:
        for number, board in enumerate(self.boards, 1):
            name = f"game-{number:0{len(str(len(self.boards)))}}"
            write_text(self.folder / f"{name}.yaml", game_text(self._game(name, tuple(board.moves))))

    def _finish(self, tally: Counter[str]) -> MatchResult:
        """Write the games' files, and mark the match as finished."""
        self._write_games()
        verdicts = Counter(RULES.verdicts[board.position.verdict] for board in self.boards)
        result = MatchResult(
            terms=self.terms,
            jobs_by_backend=self.decider.jobs_by_backend(),
            seed=self.series.config["seed"],
            verdicts={verdict: verdicts[verdict] for verdict in RULES.verdicts[:PLAYING]},
            passed_over=tally["passed over"],
            decisions=tally["decisions"],
            runs=self.series.runs,
            qpu_seconds=round(self.decider.seconds_spent(), 3),
            folder=self.folder,
            hardware_backends=self.decider.hardware_backends(),
        )
        self.series.state["finished"] = True
        self.series.save(self.runner.store)
        return result
