"""The bank's shots. `docs/reference/store.md` describes the table."""

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from qhw.store.store import Store

ANY_DEVICE = "hardware *"
"""The pool that takes in those of all real devices."""

_IN_POOL = f"(pool = ?1 OR (?1 = '{ANY_DEVICE}' AND pool LIKE 'hardware %'))"


@dataclass
class Supply:
    """The shots of one circuit in the bank. They are drawn in order, so a count says which have been used."""

    run: str
    part: int
    source: dict[str, Any]  # the provenance of its shots
    used: int  # possible or not
    remaining: int  # possible shots
    blob: bytes

    @cached_property
    def shots(self) -> list[int | None]:
        """An impossible shot is None."""
        shots: list[int | None] = json.loads(zlib.decompress(self.blob))
        return shots


class Holding(NamedTuple):
    """What one run has put into the bank."""

    run: str
    pool: str
    rules: str
    source: dict[str, Any] | None  # None until its shots are in
    states: int
    states_dry: int
    shots: int
    remaining: int


class BankedShots:
    """The bank's table. A pool is the shots that may stand in for one another: a device's, or one simulator's."""

    def __init__(self, store: Store) -> None:
        self._database, self._query = store.database, store.database.query

    def expect(self, run: str, states: Sequence[str], *, pool: str, rules: str) -> None:
        """Note which state each part of a new run measures."""
        for part, state in enumerate(states):
            self._query(
                "INSERT INTO bank (run, part, pool, rules, state) VALUES (?, ?, ?, ?, ?)", run, part, pool, rules, state
            )

    def awaited(self, pool: str | None = None) -> dict[str, set[str]]:
        """The runs whose shots are not in yet, oldest first, with the states that they will bring."""
        runs: dict[str, set[str]] = {}
        query = f"SELECT run, state FROM bank WHERE shots IS NULL AND (?1 IS NULL OR {_IN_POOL}) ORDER BY rowid"
        for run, state in self._query(query, pool):
            runs.setdefault(run, set()).add(state)
        return runs

    def deposit(self, run: str, part: int, shots: Sequence[int | None], source: dict[str, Any]) -> None:
        """Put a part's shots in. If another process has done so, nothing changes, for some may be used by now."""
        blob = zlib.compress(json.dumps(shots, separators=(",", ":")).encode(), 1)
        possible = len([shot for shot in shots if shot is not None])
        self._query(
            "UPDATE bank SET shots = ?, source = ?, size = ?, remaining = ? "
            "WHERE run = ? AND part = ? AND shots IS NULL",
            *(blob, json.dumps(source), len(shots), possible, run, part),
        )

    def supplies(self, pool: str, state: str) -> list[Supply]:
        """Those with a possible shot left. Read them and `save` them within one transaction."""
        rows = self._query(
            f"SELECT run, part, source, used, remaining, shots FROM bank "
            f"WHERE state = ?2 AND remaining > 0 AND {_IN_POOL} ORDER BY rowid",
            *(pool, state),
        )
        return [Supply(run, part, json.loads(source), *rest) for run, part, source, *rest in rows]

    def take(self, supply: Supply) -> tuple[int, int]:
        """Move past a supply's next possible shot. Return it, and how many impossible shots came before it."""
        try:
            place, shot = next(
                (n, s) for n in range(supply.used, len(supply.shots)) if (s := supply.shots[n]) is not None
            )
        except (zlib.error, ValueError, TypeError, StopIteration):
            raise self._database.damaged(f"the banked shots of run {supply.run} are unreadable") from None
        passed_over = place - supply.used
        supply.used, supply.remaining = place + 1, supply.remaining - 1
        return shot, passed_over

    def save(self, supplies: Iterable[Supply]) -> None:
        for supply in supplies:
            self._query(
                "UPDATE bank SET used = ?, remaining = ? WHERE run = ? AND part = ?",
                *(supply.used, supply.remaining, supply.run, supply.part),
            )

    def remaining(self, pool: str) -> dict[str, int]:
        """Count the possible shots that are left of each state."""
        return dict(self._query(f"SELECT state, sum(remaining) FROM bank WHERE {_IN_POOL} GROUP BY state", pool))

    def count_fills(self) -> int:
        """Count the runs that have ever been entered. The rows of a deleted one stay, with no shots."""
        return int(self._query("SELECT count(DISTINCT run) FROM bank")[0][0])

    def fills_like(self, run: str) -> set[str]:
        """The runs that bring some state of this one to its pool. A run that is no fill has none."""
        query = "SELECT DISTINCT other.run FROM bank own JOIN bank other USING (state, pool) WHERE own.run = ?"
        return {other for (other,) in self._query(query, run)}

    def holdings(self) -> list[Holding]:
        """List the runs in the bank, oldest first."""
        rows = self._query(
            "SELECT run, pool, rules, min(source), count(*), sum(remaining = 0), sum(size), sum(remaining) FROM ("
            "SELECT run, pool, rules, min(source) AS source, sum(size) AS size, sum(remaining) AS remaining, "
            "min(rowid) AS first "
            "FROM bank WHERE shots IS NOT x'' GROUP BY run, state) GROUP BY run ORDER BY min(first)"
        )
        return [Holding(*row[:3], json.loads(row[3]) if row[3] else None, *row[4:]) for row in rows]  # type: ignore[call-arg]
