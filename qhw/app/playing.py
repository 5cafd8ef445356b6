"""Resuming a live game from its file."""

from pathlib import Path

from qhw.app.workflow import load_programs
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.live.game import LiveGame
from qhw.program.parts import Game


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
    program, *others = load_programs([path], Config(), watcher, skip_invalid=False, needs_circuit=False)
    if others:
        raise InputError(f"{path}: it holds several games, and this takes one")
    return program.game
