"""What a live game, a match or a room keeps in the store: its state, its runs, and the decisions drawn for it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

from qhw.config import Config
from qhw.planning.plan import Plan
from qhw.store.store import Store

_MOST_VARIABLES = 999  # in one statement, before SQLite 3.32

NeedId = tuple[str, str]
"""What a decision is stored under: its asker's series, and its need's key."""


@dataclass
class Series:
    """A sequence of runs with one config. `state` belongs to the game or the match, and is plain JSON."""

    id: str
    config: dict[str, Any]  # only the keys that the user has set, and the seed
    state: dict[str, Any]
    runs: list[str] = field(default_factory=list)
    spent: list[str] = field(default_factory=list)  # those of the runs that can decide nothing more

    @classmethod
    def new(cls, id_: str, config: Config, state: dict[str, Any]) -> "Series":
        return cls(id_, config.model_dump(mode="json", exclude_unset=True) | {"seed": config.seed_or_drawn()}, state)

    @classmethod
    def load(cls, store: Store, id_: str) -> "Series | None":
        rows = store.database.query("SELECT state FROM live_games WHERE id = ?", id_)
        if not rows:
            return None
        stored = json.loads(rows[0][0])
        # In format 1 a live game counted its spent runs, and a match drew from all of its runs again on resuming.
        spent = stored.get("spent", stored["runs"][: stored["state"].get("used_runs", 0)])
        return cls(stored["id"], stored["config"], stored["state"], stored["runs"], spent)

    @classmethod
    def using(cls, store: Store, run: str) -> list["Series"]:
        """The series that a run belongs to."""
        rows = store.database.query("SELECT id FROM live_games WHERE instr(state, ?)", run)
        found = (cls.load(store, id_) for (id_,) in rows)
        return [series for series in found if series and run in series.runs]

    @classmethod
    def starting_with(cls, store: Store, prefix: str) -> list["Series"]:
        """The series whose ids start with `prefix`."""
        rows = store.database.query("SELECT id FROM live_games WHERE instr(id, ?) = 1", prefix)
        return [series for (id_,) in rows if (series := cls.load(store, id_))]

    def plans(self, store: Store, *, spent: bool) -> list[Plan]:
        """Load the runs that are spent, or those that are not. Any that the user has deleted is left out."""
        known = set(self.spent)
        return [store.plan(run) for run in self.runs if (run in known) == spent and not store.is_deleted(run)]

    def add_run(self, store: Store, run: str, *, spent: bool = False) -> None:
        """Count a run against the series' budget. Call it in the transaction that stores the run."""
        self.runs.append(run)
        if spent:
            self.spent.append(run)
        self.save(store)

    def save(self, store: Store) -> None:
        stored = {"id": self.id, "config": self.config, "state": self.state, "runs": self.runs, "spent": self.spent}
        store.database.query("INSERT OR REPLACE INTO live_games (id, state) VALUES (?, ?)", self.id, json.dumps(stored))

    def reconfigure(self, config: Config) -> None:
        """Let the settings given on resuming override the stored ones, except for the seed."""
        self.config |= config.model_dump(mode="json", exclude_unset=True, exclude={"seed"})


def load_decision(store: Store, asker: str, key: str) -> dict[str, Any] | None:
    return load_decisions(store, [(asker, key)]).get((asker, key))


def load_decisions(store: Store, wanted: Sequence[NeedId]) -> dict[NeedId, dict[str, Any]]:
    """Read those of the decisions that exist."""
    return {(asker, key): json.loads(text) for asker, key, text in _select(store, "series, need, decision", wanted)}


def find_decided(store: Store, wanted: Sequence[NeedId]) -> set[NeedId]:
    return set(_select(store, "series, need", wanted))


def _select(store: Store, columns: str, wanted: Sequence[NeedId]) -> Iterator[Any]:
    """A few statements serve a whole round of a match."""
    for asker, needs in groupby(wanted, key=itemgetter(0)):
        while keys := [key for _, key in islice(needs, _MOST_VARIABLES - 1)]:
            where = f"series = ? AND need IN ({', '.join('?' * len(keys))})"
            yield from store.database.query(f"SELECT {columns} FROM decisions WHERE {where}", asker, *keys)


def askers_served_by(store: Store, run: str) -> list[str]:
    """The series that have had an outcome decided by a run's shots."""
    query = "SELECT DISTINCT series FROM decisions WHERE instr(decision, ?)"
    return [asker for (asker,) in store.database.query(query, run)]


def save_decision(store: Store, asker: str, key: str, decision: dict[str, Any]) -> None:
    text = json.dumps(decision, separators=(",", ":"))
    store.database.query("INSERT INTO decisions (series, need, decision) VALUES (?, ?, ?)", asker, key, text)


def forget_decisions(store: Store, asker: str) -> None:
    """Drop the decisions of a series that will never ask for them again."""
    store.database.query("DELETE FROM decisions WHERE series = ?", asker)
