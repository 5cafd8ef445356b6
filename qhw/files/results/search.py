"""Finding the shots in a parsed document, wherever its author keeps them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import PurePath
from typing import Any

import numpy as np

from qhw import limits
from qhw._util.text import counted, keyword, printable, quoted
from qhw.files.decoding import CsvRow, Malformed
from qhw.files.literals import distinct_keys
from qhw.files.results import arrays, outcomes, vendors
from qhw.files.results.outcomes import (
    EXPECTATIONS,
    PROBABILITIES,
    Reader,
    SavedCircuit,
    SavedShots,
    Selection,
    bit_numbers,
    bit_order_named,
    unreadable,
)
from qhw.files.results.tables import COUNT_NAMES, OUTCOME_NAME, ShotTable, names_circuits

Place = tuple[str | int, ...]
"""The keys and list indices that lead to a value."""

_NOT_SHOTS = re.compile(r"quasi|probabilit|(?<![a-z])probs?(?![a-z])|percent", re.IGNORECASE)
_SHOTS = re.compile(r"count|hist|memory|sample|shot|measurement|outcome|bit_?string|result", re.IGNORECASE)
_BIT_CELLS = {"0": 0, "1": 1, "[0]": 0, "[1]": 1, "False": 0, "True": 1}
_KEY_LISTS = "measurement_keys", "measurementKeys"
_CONTAINERS = dict, list, np.ndarray
_SAMPLED = 100  # so many entries are enough to tell what a list or a mapping is


def find_circuits(document: Any, *, file_name: str) -> list[SavedCircuit]:
    """List the circuits whose shots a document holds. Raises Malformed, with the likely cause, if it has none."""
    search = _Search()
    search.visit(document, ())
    if found := search.found or search.guesses:
        return sorted(found, key=lambda circuit: not circuit.preferred)
    match document:
        case {"id": job, "program": _} | {"id": job, "backend": _, "params": _}:
            name = PurePath(file_name).name
            beside = name.replace("-info", "-result") if "-info" in name else f"job-{job}-result.json"
            raise Malformed(f"it describes a job, and holds no shots; they are in {printable(beside)}, beside it")
        case {"errors": errors} if errors:
            raise Malformed("it holds an error message from IBM, and no result")
        case {"results": [{"data": {"evs": _}}, *_]}:
            raise Malformed(EXPECTATIONS)
    if search.near_misses:
        return search.near_misses[:1]
    if not document:
        raise Malformed("it holds no shots")
    raise Malformed('it is in none of the forms that qhw reads; counts are written {"01": 12, "11": 9}')


class _Search:
    """Walks a document, and collects what holds shots.

    `guesses` are rows of bits under a key that does not say what they are. They count if nothing else is found.
    `near_misses` only resemble shots. If nothing else is found, reading the first of them explains the refusal.
    """

    def __init__(self) -> None:
        self.found: list[SavedCircuit] = []
        self.guesses: list[SavedCircuit] = []
        self.near_misses: list[SavedCircuit] = []

    def visit(self, node: Any, place: Place) -> None:
        if len(place) > limits.NESTING:
            return
        if isinstance(node, dict):
            self._visit_mapping(node, place)
        elif isinstance(node, list) and node:
            self._visit_list(node, place)
        elif isinstance(node, np.ndarray) and arrays.holds_bits(node):
            self._add(partial(arrays.read_array, node), place, is_sure=_names_shots(place))
        elif isinstance(node, np.ndarray):
            self.near_misses.append(SavedCircuit("", partial(arrays.read_array, node)))
        elif isinstance(node, SavedCircuit):  # an array that could not be loaded
            self.near_misses.append(node)
        if len(self.found) + len(self.guesses) > limits.GAMES:
            raise Malformed(f"it holds more than the limit of {limits.GAMES:,} circuits")

    def _visit_mapping(self, node: dict[Any, Any], place: Place) -> None:
        if (circuits := vendors.vendor_circuits(node)) is not None:
            for circuit in circuits:
                self.found.append(replace(circuit, place=f"{_spell(place)} {circuit.place}".strip(), keys=_keys(place)))
        elif "__type__" in node and "__value__" in node:  # `RuntimeEncoder` wraps each object so
            self.visit(node["__value__"], place)
        elif "cirq_type" in node and node.keys() & {"records", "measurements"}:
            self.near_misses.append(unreadable(vendors.SAVE_FROM_CIRQ))
        elif node.keys() >= {"qubits", "bits"} and "'width':" in str([node.get("shots"), node.get("counts")]):
            self.near_misses.append(unreadable(vendors.SAVE_FROM_PYTKET))
        elif table := _table_of_outcomes(columns := _columns_in(node)):
            self._add_table(table, place)
        elif table := _table_of_bits(columns, node):
            self._add(table.read, place, is_sure=bool(bit_numbers(table.header)))
        elif "counts" not in node and _is_tally(node, place):
            self._add_tally(node, place)
        else:
            self._visit_fields(node, place)

    def _visit_fields(self, node: dict[Any, Any], place: Place) -> None:
        starts, fields = (len(self.found), len(self.guesses)), node
        match node:
            case {"counts": dict(counts), "memory": [str(shot), *_]} if _mostly_outcomes(counts):
                if outcomes.is_outcome(shot):
                    self._add(partial(_read_counts_beside_memory, counts, node["memory"]), (*place, "counts"))
                    fields = {key: value for key, value in node.items() if key not in ("counts", "memory")}
        for key, value in fields.items():
            if key not in _KEY_LISTS:
                self.visit(value, (*place, str(key)))

        # What a mapping says of itself holds for all the shots inside it.
        names = [node[key] for key in ("game", "circuit", "name") if isinstance(node.get(key), str)]
        for circuits, start in zip((self.found, self.guesses), starts, strict=True):
            for index, circuit in enumerate(circuits[start:], start):
                if node.get("success") is False:
                    circuits[index] = replace(circuit, read=unreadable(vendors.FAILED).read)
                elif circuit.plain:
                    circuits[index] = replace(circuit, read=partial(_read_with_remarks, circuit, node))
            if names and len(circuits) == start + 1:
                circuits[start] = replace(circuits[start], name=names[0])

    def _add_tally(self, tally: dict[Any, Any], place: Place) -> None:
        read = partial(outcomes.read_counts, tally)
        name = (_key(place) or "").lower()
        if outcomes.are_probabilities(tally.values()) or _NOT_SHOTS.search(name):
            self.near_misses.append(unreadable(PROBABILITIES))
            return
        # A layout or a table of error rates also has numbers for keys.
        is_whole = all(not isinstance(value, float) or value.is_integer() for value in tally.values())
        is_numbered = all(str(key).isdecimal() for key in tally) and not all(map(outcomes.is_outcome, tally))
        if "count" in name or (is_whole and not is_numbered):
            self._add(read, place)
        else:
            self.near_misses.append(SavedCircuit(_spell(place), read))

    def _visit_list(self, node: list[Any], place: Place) -> None:
        sample = node[:_SAMPLED]
        if all(_is_pair(item) for item in sample):
            self._add(lambda selection: outcomes.read_counts(distinct_keys(node), selection), place)
        elif _mostly_outcomes(sample) and (_names_shots(place) or _has_repeats(sample)):
            is_sure = _names_shots(place) or isinstance(node[0], str)
            self._add(partial(outcomes.read_memory, node), place, is_sure=is_sure)
        elif all(type(item) is int for item in sample):
            if _names_shots(place):
                self.near_misses.append(SavedCircuit(_spell(place), partial(outcomes.read_memory, node)))
        elif _are_records(sample):
            try:
                self._add_table(_table_of_records(node), place)
            except (KeyError, TypeError):  # a damaged row is reported only if this table is the one chosen
                self._add(lambda selection: _table_of_records(node).read(selection), place)
        else:
            is_batch = not place and all(isinstance(item, dict) for item in node)
            has_any = False
            for index, item in enumerate(node):
                before = len(self.found)
                self.visit(item, (*place, index))
                if len(self.found) > before:
                    has_any = True
                elif is_batch:  # a circuit without shots keeps its number
                    self._add(partial(outcomes.read_counts, item), (index,))
            if is_batch and not has_any:
                self.found.clear()

    def _add_table(self, table: ShotTable, place: Place) -> None:
        for circuit in table.circuits():
            self._add(circuit.read, (*place, circuit.place) if circuit.place else place)

    def _add(self, read: Reader, place: Place, *, is_sure: bool = True) -> None:
        circuit = SavedCircuit(_spell(place), read, keys=_keys(place), plain=True, preferred=place == ("counts",))
        (self.found if is_sure else self.guesses).append(circuit)


def _keys(place: Place) -> tuple[str, ...]:
    return tuple(step for step in place if isinstance(step, str))


def _key(place: Place) -> str | None:
    return next(reversed(_keys(place)), None)


def _spell(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")


def _mostly_outcomes(entries: Collection[Any]) -> bool:
    """Whether most entries are outcomes. Asking for all would let one damaged entry hide the list, unreported."""
    return 2 * len([entry for entry in entries if outcomes.is_outcome(entry)]) > len(entries)


def _names_shots(place: Place) -> bool:
    return _key(place) is None or bool(_SHOTS.search(_key(place) or ""))


def _has_repeats(entries: Sequence[Any]) -> bool:
    """Shots repeat, unless they are wide. A coupling map, or a list such as "expected": ["00", "11"], does not."""
    return len(set(map(str, entries))) < len(entries) or (isinstance(entries[0], list) and len(entries[0]) > 2)


def _is_tally(node: Mapping[Any, Any], place: Place) -> bool:
    """Whether a mapping looks like counts, from outcomes to numbers."""
    if not node or any(isinstance(value, _CONTAINERS) for value in node.values()):
        return False
    keys = list(node)[:_SAMPLED]
    if _key(place) in (None, "counts"):
        return any(outcomes.is_outcome(key) or str(key).isdecimal() for key in keys)
    has_numbers = any(type(value) in (int, float) or str(value).isdecimal() for value in node.values())
    return has_numbers and (_mostly_outcomes(keys) or all(str(key).isdecimal() for key in keys))


def _is_pair(item: object) -> bool:
    """An entry of `Counter.most_common()` or of `sorted(counts.items())`."""
    match item:
        case [str() | list() as outcome, int() | float()]:
            return outcomes.is_outcome(outcome)
    return False


def _table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> ShotTable:
    return ShotTable(list(map(str, header)), [CsvRow(n, list(map(str, cells))) for n, cells in enumerate(rows, 1)])


def _are_records(items: Sequence[Any]) -> bool:
    """Rows as mappings, such as {"outcome": "01", "count": 12}."""
    if not all(isinstance(item, dict) for item in items) or any(isinstance(v, _CONTAINERS) for v in items[0].values()):
        return False
    return any(
        OUTCOME_NAME.search(keyword(str(name), " ")) and isinstance(value, str) and outcomes.is_outcome(value)
        for name, value in items[0].items()
    )


def _table_of_records(records: Sequence[dict[Any, Any]]) -> ShotTable:
    return _table(records[0], ([record[name] for name in records[0]] for record in records))


def _columns_in(node: dict[Any, Any]) -> dict[str, Any]:
    """The lists in a mapping, and the columns as pandas writes them."""
    if isinstance(node.get("counts"), dict) and not all(isinstance(value, dict) for value in node.values()):
        return {}
    return {
        str(name): list(value.values()) if isinstance(value, dict) else value
        for name, value in node.items()
        if isinstance(value, _CONTAINERS)
        and len(value)
        and (not isinstance(value, dict) or list(value) == list(map(str, range(len(value)))))
    }


def _table_of_outcomes(columns: dict[str, Any]) -> ShotTable | None:
    """Lists side by side, such as {"outcomes": ["00", "11"], "counts": [5, 7]}."""
    for name, written in columns.items():
        if not isinstance(written[0], str | list | np.ndarray):
            continue
        alongside = {other: cells for other, cells in columns.items() if other != name and len(cells) == len(written)}
        beside = {other: cells for other, cells in alongside.items() if all(type(c) in (int, float) for c in cells)}
        if not isinstance(written[0], str):  # rows of bits beside their counts, as `np.unique` gives them
            beside = {other: cells for other, cells in beside.items() if COUNT_NAMES[0].search(keyword(other, " "))}
            if beside and all(outcomes.is_outcome(list(row)) for row in written):
                rows = zip(written, *beside.values(), strict=True)
                return _table([*[name] * len(written[0]), *beside], ([*map(int, row), *rest] for row, *rest in rows))
        elif all(isinstance(cell, str) and outcomes.is_outcome(cell) for cell in written):
            naming = {other: cells for other, cells in alongside.items() if names_circuits(other)}
            if naming or (beside and len(set(written)) == len(written)):
                return _table([name, *beside | naming], zip(written, *(beside | naming).values(), strict=True))
    return None


def _table_of_bits(columns: dict[str, Any], node: dict[Any, Any]) -> ShotTable | None:
    """A list for each bit, such as {"q0": [0, 1, 1], "q1": [0, 1, 0]}. IQM puts each value in a list of its own."""
    if not 1 < len(columns) == sum(isinstance(value, _CONTAINERS) for value in node.values()):
        return None
    if not all(not isinstance(c, str) and str(c) in _BIT_CELLS for cells in columns.values() for c in cells[:_SAMPLED]):
        return None
    if not bit_numbers(list(columns)) and (len(lengths := set(map(len, columns.values()))) > 1 or max(lengths) < 3):
        return None
    return _table(
        columns,
        ([_BIT_CELLS.get(str(cell), cell) for cell in row] for row in zip_longest(*columns.values(), fillvalue="")),
    )


def _read_counts_beside_memory(counts: Mapping[Any, Any], memory: list[Any], selection: Selection) -> SavedShots:
    outcomes.validate_memory(counts, memory)
    return outcomes.read_counts(counts, selection)


def _read_with_remarks(circuit: SavedCircuit, parent: Mapping[Any, Any], selection: Selection) -> SavedShots:
    if not selection.bit_order and bit_order_named(parent.get("bit_order") or parent.get("endianness")) == "left":
        selection = replace(selection, bit_order="left", order_from_file=True)
    if isinstance(keys := next((parent[name] for name in _KEY_LISTS if name in parent), None), list):
        selection = replace(selection, measurement_keys=keys)
    bits, notes = circuit.read(selection)
    stated = parent.get("shots")
    # Not a refusal: its author may have post-selected the shots, or pooled several jobs.
    if type(stated) is int and stated != len(bits):
        notes += (f"The file states {counted(stated, 'shot')}, but holds {len(bits):,}.",)
    if parent.get("errors"):
        notes += (f"The file reports errors: {quoted(parent['errors'])}.",)
    return SavedShots(bits, notes)
