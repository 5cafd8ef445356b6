"""A room is what one server keeps in the store: the host's token, the settings, and the runs within its budget."""

import hashlib
import secrets
from dataclasses import dataclass, field
from math import isfinite
from typing import Any, NamedTuple

from qhw._util.advice import Call, option
from qhw._util.text import quoted
from qhw.backends.registry import is_hardware
from qhw.config import Config
from qhw.errors import BackendError, InputError, QhwError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.live.decisions import Decider
from qhw.live.needs import DECISION_SHOTS, Need
from qhw.store.series import Series, askers_served_by
from qhw.store.store import Store

HOST = "host"
_SHARES_IN_BUDGET = 3  # by default; a third of the default budget covers a game of Q3T that shares no job


class Budget(NamedTuple):
    """In QPU seconds."""

    seconds: float  # for the whole room
    share: float  # for one table
    most: float  # what the host agreed to in the terminal, which nothing on a page can raise


@dataclass
class GameRun:
    """A run of finished games as whole circuits. The room stores it under these names."""

    key: str  # which its links are made from
    owner: str  # the id of the table that asked for it, or HOST for a batch
    backend: str
    hardware: bool
    created: str
    games: dict[str, str]  # the history of each table, in the order of the run's games
    run: str | None = None  # None until it is stored
    skipped: dict[str, str] = field(default_factory=dict)  # why the games of these tables could not run


@dataclass(frozen=True)
class Room:
    """The facts that hold for as long as a server runs. They can be sent to a worker process."""

    name: str
    settings: dict[str, Any]  # the keys of the config that were set, and the seed
    bank: bool
    host_token: str

    @property
    def config(self) -> Config:
        return Config.model_validate(self.settings)

    @property
    def on_hardware(self) -> bool:
        return is_hardware(self.config)

    def seed_for(self, purpose: str) -> int:
        """Derive a seed that tells nothing of the others. A report prints its seed, and a table's deals the cards."""
        digest = hashlib.sha256(f"{self.settings['seed']} {purpose}".encode()).digest()
        return int.from_bytes(digest[:7])

    def series(self, store: Store) -> Series:
        """While the server runs, only its `JobSender` saves this."""
        series = Series.load(store, f"room {self.name}")
        assert series
        return series

    def decider(self, runner: Runner) -> Decider:
        series = self.series(runner.store)
        return Decider(runner, series, name=series.id, bank=self.bank)

    def table_series_id(self, table_id: str) -> str:
        return f"table {self.name} {table_id}"

    def budget(self, store: Store) -> Budget:
        state, most = self._budget_series(store).state, self.config.max_qpu_seconds
        seconds = min(state["seconds"], most)
        return Budget(seconds, seconds / _SHARES_IN_BUDGET if state["share"] is None else state["share"], most)

    def change_budget(self, store: Store, **amounts: float) -> None:
        """Set its `seconds` or its `share`. Raises InputError past what the host agreed to in the terminal."""
        most = self.config.max_qpu_seconds
        if any(seconds > most for seconds in amounts.values()):
            raise InputError(
                f"The server was started to allow {most:g} s at most. For more, start it again with a larger "
                f"{option('max_qpu_seconds')}."
            )
        with store.transaction():
            series = self._budget_series(store)
            series.state |= amounts
            series.save(store)

    def start_budget(self, store: Store, seconds: float, share: float | None) -> None:
        """What the host has changed on the page outlasts a restart, unless the server is given other figures."""
        series = self._budget_series(store)
        if series.state.get("given") != [seconds, share]:
            series.state = {"given": [seconds, share], "seconds": seconds, "share": share}
            series.save(store)

    def _budget_series(self, store: Store) -> Series:
        """It is kept apart, so that the host can change it while a job is being sent."""
        return Series.load(store, f"budget {self.name}") or Series(f"budget {self.name}", {}, {})


def new_token() -> str:
    return secrets.token_urlsafe(18)


def game_runs(series: Series) -> list[GameRun]:
    """Those of a room, the oldest first."""
    return [GameRun(**stored) for stored in series.state["game_runs"]]


def open_room(
    runner: Runner, name: str, config: Config, *, bank: bool, share: float | None, budget: float | None = None
) -> Room:
    """Make a room, or take one up with today's settings. On hardware, ask the user once for all that it may spend."""
    if not (name.replace("-", "").replace("_", "").isalnum() and len(name) <= 40):
        raise InputError(f"{quoted(name)} is no name for a room; use up to 40 letters, digits and hyphens")
    store, most = runner.store, config.max_qpu_seconds
    if budget is not None and not budget <= most:
        raise InputError(f"{option('budget')}: it may not pass {option('max_qpu_seconds')}, which is {most:g}")
    if share is not None and not isfinite(share):
        raise InputError(f"{option('share')}: it must be a number of seconds")
    state = {"host_token": new_token(), "payers": {}, "game_runs": []}
    series = Series.load(store, f"room {name}") or Series(f"room {name}", {}, state)
    seed = series.config.get("seed", secrets.randbits(62)) if config.seed is None else config.seed
    earlier_backend = series.state.get("backend")
    series.config = config.model_dump(mode="json", exclude_unset=True) | {"seed": seed}
    decider = Decider(runner, series, name=series.id, bank=bank)  # which may fill in the bank's backend
    config = decider.config
    if earlier_backend not in (None, config.backend):
        runner.watcher.warn(
            f"the room {quoted(name)} last played on {earlier_backend}, and its games now go on with {config.backend}; "
            f"to go back, start again with {option('backend', earlier_backend)}"
        )
    if decider.bank and not decider.bank.held():
        runner.watcher.warn(f"the bank holds no shots of {config.backend}; `{Call('bank')}` shows what it has")
    if not is_hardware(config):
        runner.calibrations([], config)  # an unknown backend should be refused before anybody plays
    elif decider.spending.seconds_left():
        _approve_spending(decider)
    room = Room(name, series.config, bank, series.state["host_token"])
    if "charges" in series.state:
        _upgrade(room, series, store)
    series.state |= {"finished": False, "backend": config.backend}
    with store.transaction():
        series.save(store)
        room.start_budget(store, most if budget is None else budget, share)
    return room


def _approve_spending(decider: Decider) -> None:
    """A class can play from its bank without the provider, and one that has begun can wait for it to come back."""
    spending, shots = decider.spending, min(decider.config.shots, DECISION_SHOTS)
    try:
        spending.approve(jobs=None, shots=shots, whole=False)
    except QhwError as error:
        has_bank = bool(decider.bank and decider.bank.held())
        if error.kind == "consent" or not (has_bank or (decider.series.runs and isinstance(error, BackendError))):
            raise
        meanwhile = "The class can play from the bank" if has_bank else "The room opens all the same"
        spending.approve_offline(shots=shots, warning=f"{error}. {meanwhile}, and whatever needs a job will wait")


def _upgrade(room: Room, series: Series, store: Store) -> None:
    """Earlier releases kept a sum of estimates for each table, and each report as "OWNER BACKEND HISTORY..."."""
    del series.state["charges"]
    reported = {}
    for key, run in series.state.pop("reports").items():
        if not store.is_deleted(run):
            (owner, backend, *histories), plan = key.split(), store.plan(run)
            tables = [each.game.name.rpartition("(")[2][:-1] for each in plan.programs] if owner == HOST else [owner]
            games = dict(zip(tables, histories, strict=True))
            reported[run] = GameRun(key, owner, backend, plan.origin == "hardware", plan.created, games, run)
    payers = {}
    for run in series.runs:
        served = [asker.removeprefix(room.table_series_id("")) for asker in askers_served_by(store, run)]
        if tables := list(reported[run].games) if run in reported else served:
            payers[run] = {str(job): tables for job in range(store.row(run).jobs)}
    series.state |= {"payers": payers, "game_runs": [vars(each) for each in reported.values()]}


def has_job_out(room: Room, need: Need) -> bool:
    with Store() as store:
        return room.decider(Runner(store, Watcher())).unspent_run([need]) is not None


def close_room(room: Room) -> None:
    """Note that no table needs the room's runs any more, so that they may be deleted."""
    with Store() as store, store.transaction():
        series = room.series(store)
        series.state["finished"] = True
        series.save(store)
