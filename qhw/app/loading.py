"""From game files to programs, with every fault of the batch named by its file, line and move."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from qhw._util.advice import option, way_out
from qhw._util.parallel import local_map
from qhw._util.text import counted, printable, quoted
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.files.documents import FileError
from qhw.files.game_files import GameInFile, Source, read_games
from qhw.files.validation import KeyFaults
from qhw.games import SYNTAXES, compile_game
from qhw.games.compiled import Options
from qhw.games.position import Illegal
from qhw.program.parts import Program


@dataclass(frozen=True)
class LoadedGames:
    """The programs of a batch's valid games, and a message for each fault in the others."""

    programs: list[Program]
    faults: list[str]

    @property
    def warnings(self) -> list[str]:
        """The games' warnings. One that applies to several games in a file is given once."""
        found = (f"{program.game.source}: {warning}" for program in self.programs for warning in program.warnings)
        return [printable(warning) for warning in dict.fromkeys(found)]

    def accepted(self, *, skip_invalid: bool) -> list[Program]:
        """Return the programs. Raise InputError if there are none, or on any fault without `skip_invalid`."""
        if self.faults and not (skip_invalid and self.programs):
            lines = list(self.faults)
            if self.programs:
                skip = way_out(f"{option('skip_invalid', True)} goes on with the other games")
                lines.append(counted(len(self.faults), "fault") + skip)
            raise InputError("\n".join(lines))
        if not self.programs:
            raise InputError("no game was given")
        return self.programs


def load(sources: Iterable[Source], options: Options) -> LoadedGames:
    """Read and compile games. Faults are collected, not raised, so that the user sees them all at once."""
    batch = LoadedGames([], [])
    for outcome in local_map(
        partial(_compile_or_list_faults, options), read_games(sources, SYNTAXES), seconds_each=0.002
    ):
        if isinstance(outcome, Program):
            batch.programs.append(outcome)
        else:
            batch.faults.extend(map(printable, outcome))
    return batch


def load_programs(
    sources: Iterable[Source], config: Config, watcher: Watcher, *, skip_invalid: bool, needs_circuit: bool = True
) -> list[Program]:
    """Read and compile games, and pass their warnings to the watcher. Raise InputError for invalid ones."""
    batch = load(sources, Options(config.history, config.feed_forward, needs_circuit))
    programs = batch.accepted(skip_invalid=skip_invalid)
    for fault in batch.faults:
        watcher.warn(f"skipped {fault}")
    for warning in batch.warnings:
        watcher.warn(warning)
    return programs


def _compile_or_list_faults(options: Options, written: GameInFile | InputError) -> Program | list[str]:
    if isinstance(written, InputError):
        return [str(written)]
    game = written.game
    try:
        return compile_game(game, options)
    except FileError as fault:  # at a line of a circuit
        return [str(fault)]
    except KeyFaults as faults:
        found = [(written.key_lines.get(key, written.line), reason) for key, reason in faults.reasons.items()]
    except Illegal as fault:
        found = [_locate_fault(each, written) for each in (fault, *fault.further)]
    return [str(FileError(game.source, line, reason)) for line, reason in found]


def _locate_fault(fault: Illegal, written: GameInFile) -> tuple[int, str]:
    """Return the line at fault, and a reason that names the move if there is one."""
    if not fault.move:
        return written.key_lines.get(fault.key, written.line), fault.reason
    move = f"move {fault.move}, {quoted(written.game.moves[fault.move - 1])}"
    return written.move_lines[fault.move - 1], f"{move}: {fault.reason}"
