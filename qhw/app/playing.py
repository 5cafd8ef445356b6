"""Resuming a live game from its file, and seating the computer at it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from qhw._util.advice import Placeholder, fault_in, option
from qhw._util.text import keyword
from qhw.app.loading import load
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.games.compiled import Options
from qhw.live.contest_games import play_turn
from qhw.live.game import LiveGame
from qhw.live.own_strategy import OwnStrategy, StrategyFailed, names_a_file, validate_think
from qhw.program.parts import Game


def validate_game_path(path: Path) -> None:
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: a live game is saved as YAML, so the name must end in .yaml")


def resume_game(runner: Runner, path: Path, config: Config, *, blind: bool) -> LiveGame:
    """Resume the live game in a file.

    If qhw wrote the file and it is unchanged, the game goes on from the store. Any other file is left as it is, and
    the game goes on in a copy.
    """
    if live := LiveGame.from_store(runner, path, config):
        return live
    game = read_one_game(path, runner.watcher)
    if (copy := path.with_name(f"{path.stem}-played.yaml")).exists():
        raise InputError(f"{path} is played on in a copy, and {copy} exists; resume that one, or move it away")
    return LiveGame.new(runner, copy, game, config, blind=blind)


def copy_game(runner: Runner, path: Path, config: Config) -> LiveGame:
    """Take up the game in a file as `resume_game` does, but as a copy that has no file."""
    if live := LiveGame.from_store(runner, path, config):
        return live.fork(None)
    return LiveGame.new(runner, None, read_one_game(path, runner.watcher), config, blind=False)


def read_one_game(path: Path, watcher: Watcher) -> Game:
    loaded = load([path], Options(needs_circuit=False))
    if loaded.programs and len(loaded.programs) + len(loaded.faults) > 1:
        raise InputError(fault_in(str(path), "it holds several games, and this takes one"))
    (program,) = loaded.accepted(skip_invalid=False)
    for warning in loaded.warnings:
        watcher.warn(warning)
    return program.game


@contextmanager
def seat_computer(
    live: LiveGame, *, computers: Sequence[str] | None, strategy: str | None, think_seconds: float
) -> Iterator[Callable[[], None]]:
    """Seat the computer as `LiveGame.seat` does, but load FILE.py:NAME too. Yield a function that makes its move."""
    think_seconds = validate_think(think_seconds)
    if not (strategy and names_a_file(strategy)):
        live.seat(computers=computers, strategy=keyword(strategy) if strategy else None)
        if strategy:
            live.state.own_strategy = None
        elif live.state.own_strategy and live.state.computers and live.history.to_move:
            raise InputError(
                f"the computer played {live.state.own_strategy}, and qhw runs such a file only if you name it; "
                f"pass {option('strategy', Placeholder(live.state.own_strategy))}, or another strategy"
            )
        yield lambda: live.play(live.computer_move())
        return
    live.seat(computers=computers, strategy=live.state.strategy)
    assert live.runner.resume_command
    resume = live.runner.resume_command = live.runner.resume_command.with_options(strategy=strategy)

    def move() -> None:
        seed = f"{live.series.config['seed']} move {len(live.game.moves) + 1}"
        try:
            live.save(play_turn(live.history, own, seed=seed))
        except StrategyFailed as failure:
            raise InputError(f"{own.name} {failure}\nThe game is saved. To resume: {resume}") from None

    with OwnStrategy(strategy, rules=live.game.rules, think_seconds=think_seconds) as own:
        live.state.own_strategy = own.name
        yield move
