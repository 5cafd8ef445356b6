"""Finding the shots in a parsed document, wherever its author keeps them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

from qhw import limits
from qhw._util.text import counted, printable, quoted
from qhw.files.literals import distinct_keys
from qhw.files.results import outcomes, records
from qhw.files.results.model import (
    EXPECTATIONS,
    PROBABILITIES,
    Malformed,
    Reader,
    Request,
    SavedCircuit,
    SavedShots,
    unreadable,
)
from qhw.files.results.tables import Table
from qhw.files.results.vendors import FAILED, vendor_circuits

Place = tuple[str | int, ...]
"""The keys and list indices that lead to a value."""

_NOT_SHOTS = re.compile(r"quasi|probabilit|(?<![a-z])probs?(?![a-z])|percent", re.IGNORECASE)
_SHOTS = re.compile(r"count|hist|memory|sample|shot|measurement|outcome|bit_?string|result", re.IGNORECASE)
_SAMPLED = 100  # so many entries are enough to tell what a list or a mapping is


def find_circuits(document: Any, *, file_name: str) -> list[SavedCircuit]:
    """List the circuits whose shots a document holds. Raises Malformed, with the likely cause, if it has none."""
    search = _Search()
    search.visit(document, ())
    if search.found:
        return sorted(search.found, key=lambda circuit: not circuit.preferred)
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

    `near_misses` only resemble shots. If nothing else is found, reading the first of them explains the refusal.
    """

    def __init__(self) -> None:
        self.found: list[SavedCircuit] = []
        self.near_misses: list[SavedCircuit] = []

    def visit(self, node: Any, place: Place) -> None:
        if len(place) > limits.NESTING:
            return
        if isinstance(node, dict):
            self._visit_mapping(node, place)
        elif isinstance(node, list) and node:
            self._visit_list(node, place)
        if len(self.found) > limits.GAMES:
            raise Malformed(f"it holds more than the limit of {limits.GAMES:,} circuits")

    def _visit_mapping(self, node: dict[Any, Any], place: Place) -> None:
        if (circuits := vendor_circuits(node)) is not None:
            for circuit in circuits:
                self.found.append(replace(circuit, place=f"{_spell(place)} {circuit.place}".strip(), key=_key(place)))
        elif "__type__" in node and "__value__" in node:  # `RuntimeEncoder` wraps each object so
            self.visit(node["__value__"], place)
        elif table := records.table_of_columns(node):
            self._add_table(table, place)
        elif "counts" not in node and _is_tally(node, place):
            self._add_tally(node, place)
        else:
            self._visit_fields(node, place)

    def _visit_fields(self, node: dict[Any, Any], place: Place) -> None:
        start = len(self.found)
        match node:
            case {"counts": dict(counts), "memory": [str(first), *_]} if _both_hold_outcomes(counts, first):
                self._add(partial(_read_counts_beside_memory, counts, node["memory"]), (*place, "counts"))
                fields = {key: value for key, value in node.items() if key not in ("counts", "memory")}
            case _:
                fields = node
        for key, value in fields.items():
            self.visit(value, (*place, str(key)))

        # What a mapping says of itself holds for all the shots inside it.
        for index, circuit in enumerate(self.found[start:], start):
            if node.get("success") is False:
                self.found[index] = replace(circuit, read=unreadable(FAILED).read)
            elif circuit.plain:
                self.found[index] = replace(circuit, read=partial(_read_with_remarks, circuit, node))
        names = [node[key] for key in ("game", "circuit", "name") if isinstance(node.get(key), str)]
        if names and len(self.found) == start + 1:
            self.found[start] = replace(self.found[start], name=names[0])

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
        is_named = _key(place) is None or bool(_SHOTS.search(_key(place) or ""))
        if all(_is_pair(item) for item in sample):
            self._add(lambda request: outcomes.read_counts(distinct_keys(node), request), place)
        elif _mostly_outcomes(sample) and (is_named or _has_repeated_strings(sample)):
            self._add(partial(outcomes.read_memory, node), place)
        elif all(type(item) is int for item in sample):
            if is_named:
                self.near_misses.append(SavedCircuit(_spell(place), partial(outcomes.read_memory, node)))
        elif records.are_records(sample):
            self._add_records(node, place)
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

    def _add_records(self, rows: list[Any], place: Place) -> None:
        try:
            self._add_table(records.table_of_records(rows), place)
        except (KeyError, TypeError):  # a damaged row is reported only if this table is the one chosen
            self._add(lambda request: records.table_of_records(rows).read(request), place)

    def _add_table(self, table: Table, place: Place) -> None:
        for circuit in table.circuits():
            self._add(circuit.read, (*place, circuit.place) if circuit.place else place)

    def _add(self, read: Reader, place: Place) -> None:
        self.found.append(
            SavedCircuit(_spell(place), read, key=_key(place), plain=True, preferred=place == ("counts",))
        )


def _key(place: Place) -> str | None:
    return next((step for step in reversed(place) if isinstance(step, str)), None)


def _spell(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")


def _mostly_outcomes(entries: Collection[Any]) -> bool:
    """Whether most entries are outcomes. Asking for all would let one damaged entry hide the list, unreported."""
    return 2 * len([entry for entry in entries if outcomes.is_outcome(entry)]) > len(entries)


def _has_repeated_strings(entries: Collection[Any]) -> bool:
    """Shots repeat, and a list such as "expected": ["00", "11"] does not."""
    return all(isinstance(entry, str) for entry in entries) and len(set(entries)) < len(entries)


def _is_tally(node: Mapping[Any, Any], place: Place) -> bool:
    """Whether a mapping looks like counts, from outcomes to numbers."""
    if not node or any(isinstance(value, dict | list) for value in node.values()):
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


def _both_hold_outcomes(counts: Mapping[Any, Any], shot: str) -> bool:
    return outcomes.is_outcome(shot) and _mostly_outcomes(counts)


def _read_counts_beside_memory(counts: Mapping[Any, Any], memory: list[Any], request: Request) -> SavedShots:
    outcomes.validate_memory(counts, memory)
    return outcomes.read_counts(counts, request)


def _read_with_remarks(circuit: SavedCircuit, parent: Mapping[Any, Any], request: Request) -> SavedShots:
    bits, notes = circuit.read(request)
    stated = parent.get("shots")
    # Not a refusal: its author may have post-selected the shots, or pooled several jobs.
    if type(stated) is int and stated != len(bits):
        notes += (f"The file states {counted(stated, 'shot')}, but holds {len(bits):,}.",)
    if parent.get("errors"):
        notes += (f"The file reports errors: {quoted(parent['errors'])}.",)
    return SavedShots(bits, notes)
