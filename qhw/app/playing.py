"""Resuming a live game from its file."""

from pathlib import Path

from qhw.app.workflow import load_programs
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.live.game import LiveGame


def resume_game(runner: Runner, path: Path, config: Config, *, blind: bool) -> LiveGame:
    """Resume the live game in a file.

    If qhw wrote the file and it is unchanged, the game goes on from the store. Any other file is left as it is, and
    the game goes on in a copy.
    """
    if live := LiveGame.from_store(runner, path, config):
        return live
    program, *others = load_programs([path], Config(), runner.watcher, skip_invalid=False)
    if others:
        raise InputError(f"{path}: play takes a file with one game")
    if (copy := path.with_name(f"{path.stem}-played.yaml")).exists():
        raise InputError(f"{path} is played on in a copy, and {copy} exists; resume that one, or move it away")
    return LiveGame.new(runner, copy, program.game, config, blind=blind)
