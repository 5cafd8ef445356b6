"""Circuit passes, which turn a game's parts into the parts that are run. They come before placement."""

from collections.abc import Sequence
from dataclasses import replace

from qhw.backends.registry import needs_deferring
from qhw.config import Config
from qhw.games import compile_game
from qhw.games.compiled import Options
from qhw.program.deferring import defer_measurements, is_static
from qhw.program.parts import Program, add_repeat_measurements
from qhw.program.support import AffineSupport
from qhw.program.witnesses import make_witnesses

DEFERRED_NOTE = (
    "Measurements were deferred to the end of the circuit, with fresh qubits for those that are used again. "
    "The ideal outcomes are the same, but nothing was measured or reset in mid-circuit, and conditions were controls."
)


def apply_passes(programs: Sequence[Program], config: Config) -> Sequence[Program]:
    if config.verify:
        programs = [replace(each, parts=tuple(map(add_repeat_measurements, each.parts))) for each in programs]
    if config.deferred or needs_deferring(config):
        programs = [_defer(each) for each in programs]
    return programs


def _defer(program: Program) -> Program:
    notes = () if all(is_static(part.ops) for part in program.parts) else (DEFERRED_NOTE,)
    return replace(program, parts=tuple(map(defer_measurements, program.parts)), notes=(*program.notes, *notes))


def narrow(program: Program, config: Config) -> Program | None:
    """The game on as few qubits as its rules can manage, or None if that is no fewer."""
    if program.purpose != "play":
        return None
    options = Options(config.history, config.feed_forward)
    usual, narrowed = (compile_game(program.game, options._replace(narrow=each)) for each in (False, True))
    # A program that was made otherwise, as for one outcome of a live game, means something else.
    if [part.ops for part in usual.parts] != [part.ops for part in program.parts]:
        return None
    before, after = (max(len(part.wires) for part in each.parts) for each in (usual, narrowed))
    return narrowed if after < before else None


def certify(program: Program, config: Config) -> Program:
    """Guards in `if` blocks lead to different states in one circuit, so each branch is tested in its own."""
    if not any(isinstance(part.support, AffineSupport) and len(part.support.cases) > 1 for part in program.parts):
        return make_witnesses(program)
    branches = make_witnesses(compile_game(program.game, Options(config.history, feed_forward=False)))
    if not config.feed_forward:  # these rules keep their `if` blocks
        return branches
    note = "Each branch of its guards was tested in circuits of its own, without `if` blocks."
    return replace(branches, notes=(*branches.notes, note))
