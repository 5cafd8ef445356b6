"""The exact value of every 3 by 3 position, by backward induction over arrays of positions.

A measurement ends one group, and a CNOT keeps the groups and uncolours a square. So play cannot cycle, and positions
can be solved in layers: by groups, and then by colours. Nine coins at most decide a game, so values are whole 512ths.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from functools import cache, lru_cache
from itertools import permutations
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile
from zlib import error as zlib_error

import numpy as np
import stim
from numpy.typing import NDArray

from qhw.errors import InputError
from qhw.files.writing import write_atomically
from qhw.games.grid.board_key import lines
from qhw.games.grid.notation import GridMove
from qhw.games.q3t.position import Q3TPosition

GREY = 2
"""A cell is 0 for White, 1 for Black, or else 2 * group + parity, with groups counted from 1."""

Cells = NDArray[np.uint8]
"""Nine rows, and a column for each position."""

_WIN = 512
_GRID = np.arange(9).reshape(3, 3)
_SYMMETRIES = [np.rot90(grid, turns).ravel() for grid in (_GRID, _GRID.T) for turns in range(4)]


@lru_cache(maxsize=2048)
def cells_of(position: Q3TPosition) -> tuple[int, ...]:
    """Describe a position without h. Grey squares are in one group if the product of their Zs is definite."""
    cells, leaders = [mark or 0 for mark in position.marks], list[int]()
    for square in position.grey:
        for group, leader in enumerate(leaders, 1):
            if sign := position.tableau.peek_observable_expectation(stim.PauliString(f"Z{leader}*Z{square}")):
                cells[square] = 2 * group + (sign < 0)
                break
        else:
            leaders.append(square)
            cells[square] = 2 * len(leaders)
    return tuple(cells)


@cache
def _completions(square: int, groups: int) -> int:
    """Count the ways to fill the squares from this one on, given the number of groups so far."""
    if square == 9:
        return 1
    # A square takes one of two colours, joins an earlier group with either parity, or starts a new group.
    return (2 + 2 * groups) * _completions(square + 1, groups) + _completions(square + 1, groups + 1)


def ranks(cells: Cells) -> NDArray[np.int32]:
    """Number positions from 0 with no gaps.

    Positions that differ only in the labels of their groups, or by flipping all the parities of a group, get one
    number.
    """
    groups = cells >> 1
    relabel = np.empty_like(cells)  # what to XOR into each cell, so that groups are labelled in order of appearance
    seen = np.zeros(cells.shape[1], dtype=np.uint8)
    rank = np.zeros(cells.shape[1], dtype=np.int32)
    for square in range(9):
        new = GREY + 2 * seen  # the digit of a square that starts a new group
        change = relabel[square]
        change[:] = (cells[square] ^ new) * _as_bytes(groups[square] != 0)
        # A square of an earlier group is relabelled as that one was. `a ^= (a ^ b) * mask` sets a to b where the mask
        # holds. Solving spends most of its time in this loop, and that form has no branches.
        for earlier in range(square):
            change ^= (change ^ relabel[earlier]) * _as_bytes(groups[earlier] == groups[square])
        digit = cells[square] ^ change
        place_values = np.array([_completions(square + 1, count) for count in range(square + 1)], dtype=np.int32)
        rank += place_values.take(seen) * digit
        seen += _as_bytes(digit == new)
    return rank


def _as_bytes(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """View a mask as zeros and ones, which spares NumPy a conversion in each operation."""
    return mask.view(np.uint8)


@cache
def _positions() -> tuple[Cells, NDArray[np.uint8]]:
    """One position of each class under the board's symmetries, and its number of groups."""
    cells, groups = np.zeros((0, 1), dtype=np.uint8), np.zeros(1, dtype=np.uint8)
    for _ in range(9):
        options = 3 + 2 * groups.astype(np.intp)
        digit = (np.arange(options.sum()) - np.repeat(options.cumsum() - options, options)).astype(np.uint8)
        cells, groups = np.vstack([np.repeat(cells, options, axis=1), digit]), np.repeat(groups, options)
        groups += digit == GREY + 2 * groups
    own = np.arange(len(groups))  # they were made in the order of their ranks
    for symmetry in _SYMMETRIES[1:]:
        least = own <= ranks(cells[symmetry])
        cells, groups, own = np.ascontiguousarray(cells[:, least]), groups[least], own[least]
    return cells, groups


def _solve(quantum: tuple[bool, bool], progress: Callable[[int, int], None]) -> NDArray[np.int16]:
    """Compute the value of every position, in 512ths: one row for each side to move, indexed by rank."""
    cells, groups = _positions()
    coloured = (cells < GREY).sum(axis=0)
    layers = 10 * groups + coloured  # sorts by groups, and then by coloured squares
    values = np.zeros((2, _completions(0, 0)), dtype=np.int16)
    for layer in np.unique(layers):
        batch = np.ascontiguousarray(cells[:, layers == layer])
        solved = _layer_values(batch, int(layer) // 10, values, quantum)
        for symmetry in _SYMMETRIES:
            values[:, ranks(batch[symmetry])] = solved
        progress(int((layers <= layer).sum()), len(layers))
    return values


def _layer_values(
    cells: Cells, groups: int, values: NDArray[np.int16], quantum: tuple[bool, bool]
) -> NDArray[np.int16]:
    """Find the best move's value for each position of a layer, from the `values` of the layers below."""
    white, black = ((cells[np.array(lines(3, 3))] == colour).all(axis=1).any(axis=0) for colour in (0, 1))
    best = np.array([[-_WIN], [_WIN]], dtype=np.int16).repeat(cells.shape[1], axis=1)
    better = np.maximum, np.minimum
    for group in range(1, groups + 1):
        outcomes = (np.where(cells >> 1 == group, (cells ^ coin) & 1, cells) for coin in (0, 1))
        mean = np.add(*(values.take(ranks(outcome), axis=1) for outcome in outcomes)) // 2
        for side in (0, 1):
            best[side] = better[side](best[side], mean[1 - side])
    quantum_sides = [side for side in (0, 1) if quantum[side]]
    for control, target in permutations(range(9), 2) if quantum_sides else ():
        legal = np.flatnonzero((cells[control] >= GREY) & (cells[target] < GREY))
        child = cells.take(legal, axis=1)
        child[target] ^= child[control]
        replies = values.take(ranks(child), axis=1)
        for side in quantum_sides:
            best[side, legal] = better[side](best[side, legal], replies[1 - side])
    return np.where(white | black | (groups == 0), _WIN * (white.astype(np.int16) - black), best)


@contextmanager
def _alone_at(path: Path) -> Iterator[None]:
    """Let one process at a time solve a table. A class that asks for hints together would each take 400 MB for it."""
    from filelock import FileLock

    with ExitStack() as held:
        with suppress(OSError):  # where nothing can be written, each process solves it for itself
            held.enter_context(FileLock(path.with_suffix(".lock")))
        yield


def _load_values(path: Path) -> NDArray[np.int16] | None:
    try:
        with np.load(path) as saved:
            values: NDArray[np.int16] = saved["values"].reshape(2, _completions(0, 0))
            return values
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib_error):
        return None


def _save_values(path: Path, values: NDArray[np.int16]) -> None:
    """Write an .npz file. `np.savez_compressed` has no fast setting, and would take nearly as long as solving."""
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive, archive.open("values.npy", "w") as member:
        np.lib.format.write_array(member, values)


class Solver:
    """Looks up values: White's probability of winning, less Black's. The table is computed once, and kept in `folder`.

    `quantum` says for White and for Black whether it may play CNOTs. A side that may not only measures.
    """

    def __init__(self, quantum: tuple[bool, bool], *, folder: Path, progress: Callable[[int, int], None]) -> None:
        self.quantum = quantum
        path = folder / f"q3t-values-1-{quantum[0]:d}{quantum[1]:d}.npz"
        values = _load_values(path)
        if values is None:
            with _alone_at(path):
                values = _load_values(path)  # another process may have solved it meanwhile
                if values is None:
                    values = _solve(quantum, progress)
                    with suppress(InputError), write_atomically(path) as scratch:  # without a cache it is only slower
                        _save_values(scratch, values)
        self._values = values

    def value(self, position: Q3TPosition) -> Fraction:
        return Fraction(self._look_up([position])[0], _WIN)

    def ranked_moves(self, position: Q3TPosition) -> list[tuple[GridMove, Fraction]]:
        """Each legal move with its value, the best for the side to move first."""
        moves = position.moves(quantum=self.quantum[position.side])
        ways = [move._replace(outcome=coin if move.verb == "measure" else None) for move in moves for coin in (0, 1)]
        values = self._look_up([position.play(way) for way in ways])
        means = [Fraction(a + b, 2 * _WIN) for a, b in zip(values[::2], values[1::2], strict=True)]
        return sorted(zip(moves, means, strict=True), key=lambda pair: pair[1] if position.side else -pair[1])

    def _look_up(self, positions: list[Q3TPosition]) -> list[int]:
        cells = np.array([cells_of(position) for position in positions], dtype=np.uint8).T
        values: list[int] = self._values[positions[0].side, ranks(cells)].tolist()
        return values
