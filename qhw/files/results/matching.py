"""Which saved circuit belongs to which game of a batch."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from qhw._util.advice import option
from qhw._util.text import counted, file_stems, keyword, one_of, path_text, quoted
from qhw.errors import InputError
from qhw.files.decoding import STDIN
from qhw.files.results import SUFFIXES, SavedResult, may_hold_shots, open_result
from qhw.files.results.outcomes import SavedShots, Selection, is_outcome

_SUFFIXES = (*SUFFIXES, ".zip", ".npz")


class GameShots(NamedTuple):
    """Where one game's shots are, and how to read them."""

    source: str
    read: Callable[[Selection], SavedShots]


class Matching(NamedTuple):
    """The match of each game that has one, by the game's place in the batch, and every mismatch."""

    matches: dict[int, GameShots]
    faults: list[str]
    notes: list[str]


def match_results(names: Sequence[str], result: object, *, circuit: int | None) -> Matching:
    """Find each named game's shots in a file, a folder, a list of files, or a Python object."""
    if (paths := _several_files(result)) is not None:
        return _match_files(names, paths)
    if isinstance(result, list | tuple) and len(result) == 1 and _is_path(result[0]):
        result = result[0]
    saved = open_result(result)
    origin = f"The shots come from {saved.description}; qhw cannot tell what measured them."
    if len(names) == 1:
        return Matching({0: GameShots(saved.source, saved.read)}, [], [origin])
    if circuit is not None:
        raise InputError(f"{option('circuit')} chooses the circuit of one game, and {len(names):,} games were given")
    matching = _match_circuits(names, saved)
    return matching._replace(notes=[origin, *matching.notes])


def _is_path(value: object) -> bool:
    return isinstance(value, os.PathLike) or (
        isinstance(value, str) and (not is_outcome(value) or Path(value).exists())
    )


def _several_files(result: object) -> list[Path] | None:
    """The files of a folder or of a list, or None if the result is one file or no file."""
    given: list[Any] = list(result) if isinstance(result, list | tuple) else [result]
    if not given or not all(map(_is_path, given)):
        return None
    paths = [Path(each) for each in given]
    if len(paths) == 1 and (given[0] in ("", STDIN) or not os.path.isdir(paths[0])):  # noqa: PTH112, it never raises
        return None
    return [file for path in paths for file in (_results_in(path) if os.path.isdir(path) else [path])]  # noqa: PTH112


def _results_in(folder: Path) -> list[Path]:
    try:
        files = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{path_text(folder)}: {error.strerror}") from None
    return [file for file in files if file.suffix.lower() in _SUFFIXES and may_hold_shots(file.name.lower())]


def _match_files(names: Sequence[str], paths: Sequence[Path]) -> Matching:
    games = _GameFinder(names)
    found: dict[int, list[Path]] = defaultdict(list)
    faults = []
    for path in dict.fromkeys(paths):
        game = games.find(path.stem, path.stem.removesuffix("-result"))
        if game is None:
            faults.append(f"{path_text(path)}: no game has this name")
        else:
            found[game].append(path)
    matches = {}
    for game, name in enumerate(names):
        if len(found[game]) == 1:
            matches[game] = GameShots(path_text(found[game][0]), partial(_read_file, found[game][0]))
        elif found[game]:
            faults.append(f"{quoted(name)} has several result files: {one_of(map(path_text, found[game]), 'and')}")
        else:
            faults.append(f"{quoted(name)} has no result file, such as {games.stems[game]}.json")
    files = counted(len(matches), "file")
    note = f"The shots come from {files}, matched to the games by name; qhw cannot tell what measured them."
    return Matching(matches, faults, [note])


def _read_file(path: Path, selection: Selection) -> SavedShots:
    return open_result(path).read(selection)


def _match_circuits(names: Sequence[str], saved: SavedResult) -> Matching:
    """Circuits go with the games in order, unless the file calls any of them by a game's name."""
    games, circuits = _GameFinder(names), saved.circuits
    named = [games.find(each.name or "", each.place, *reversed(each.keys)) for each in circuits]

    def match(number: int) -> GameShots:
        return GameShots(f"{saved.source}, circuit {number + 1}", partial(saved.read_circuit, number))

    # One name for all, such as the key "counts" when a game is called so, tells none apart.
    if len(set(named)) == 1:
        if len(circuits) != len(names):
            raise InputError(
                f"{saved.source}: it holds {counted(len(circuits), 'circuit')}, and there are {len(names):,} games. "
                "Give one circuit for each game, in order, or a folder with a file named after each game"
            )
        matches = {number: match(number) for number in range(len(names))}
        return Matching(matches, [], [f"Its {len(names):,} circuits were matched to the games in order."])
    matches, faults = {}, []
    for number, game in enumerate(named):
        where = f"{saved.source}, circuit {number + 1}"
        if game is None:
            faults.append(f"{where}: no game has the name {quoted(circuits[number].name or circuits[number].place)}")
        elif game in matches:
            faults.append(f"{where}: it is a second circuit for {quoted(names[game])}")
        else:
            matches[game] = match(number)
    faults += (f"{saved.source}: it has no circuit for {quoted(n)}" for g, n in enumerate(names) if g not in matches)
    return Matching(matches, faults, ["Its circuits were matched to the games by name."])


class _GameFinder:
    """Finds a game by its name, or by the name that `compile` gave its file."""

    def __init__(self, names: Sequence[str]) -> None:
        self.stems = file_stems(names)
        self._exact = {name: game for spellings in (self.stems, names) for game, name in enumerate(spellings)}
        self._loose: dict[str, set[int]] = defaultdict(set)
        for name, game in self._exact.items():
            self._loose[keyword(name)].add(game)

    def find(self, *labels: str) -> int | None:
        """The game that the first fitting label names. Case and separators count only where they tell games apart."""
        for label in labels:
            if label in self._exact:
                return self._exact[label]
            if len(games := self._loose.get(keyword(label), set())) == 1:
                return next(iter(games))
        return None
