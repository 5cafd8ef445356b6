"""A room is what one server keeps in the store: the host's token, the settings, and the runs within its budget."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Any

from qhw._util.advice import Call, option
from qhw._util.text import quoted
from qhw.backends.registry import is_hardware
from qhw.config import Config
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.live.decisions import Decider
from qhw.live.needs import DECISION_SHOTS, Need
from qhw.store.ledger import LIVE
from qhw.store.series import Series
from qhw.store.store import Store

_SHARES_IN_BUDGET = 3  # by default; a third of the default budget covers a game of Q3T that shares no job


@dataclass(frozen=True)
class Room:
    """The facts that hold for as long as a server runs. They can be sent to a worker process."""

    name: str
    settings: dict[str, Any]  # the keys of the config that were set, and the seed
    bank: bool
    share: float  # the QPU seconds that one table may take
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
        series = Series.load(store, series_id(self.name))
        assert series
        return series

    def decider(self, runner: Runner) -> Decider:
        return Decider(runner, self.series(runner.store), name=series_id(self.name), bank=self.bank)


def series_id(room_name: str) -> str:
    return f"room {room_name}"


def new_token() -> str:
    return secrets.token_urlsafe(18)


def open_room(runner: Runner, name: str, config: Config, *, bank: bool, share: float | None) -> Room:
    """Make a room, or take one up with today's settings. On hardware, ask the user once for the whole budget."""
    if not (name.replace("-", "").replace("_", "").isalnum() and len(name) <= 40):
        raise InputError(f"{quoted(name)} is no name for a room; use up to 40 letters, digits and hyphens")
    state = {"host_token": new_token(), "charges": {}, "reports": {}}
    series = Series.load(runner.store, series_id(name)) or Series(series_id(name), {}, state)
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
        for plan in series.plans(runner.store, spent=True):
            if runner.ledger(plan).state in LIVE:  # the bank's or a report's; a table collects its own
                runner.watcher.warn(
                    f"run {plan.run} is still out on {plan.backend}; `{Call('collect', plan.run)}` fetches it"
                )
    if decider.bank and not decider.bank.held():
        runner.watcher.warn(f"the bank holds no shots of {config.backend}; `{Call('bank')}` shows what it has")
    if not is_hardware(config):
        runner.calibrations([], config)  # an unknown backend should be refused before anybody plays
    elif decider.spending.seconds_left():
        decider.spending.approve(jobs=None, shots=min(config.shots, DECISION_SHOTS), whole=False)
    reports = {key: run for key, run in series.state["reports"].items() if not runner.store.is_deleted(run)}
    series.state |= {"finished": False, "backend": config.backend, "reports": reports}
    series.save(runner.store)
    if share is None:
        share = config.max_qpu_seconds / _SHARES_IN_BUDGET
    return Room(name, series.config, bank, share, series.state["host_token"])


def has_job_out(room: Room, need: Need) -> bool:
    with Store() as store:
        return room.decider(Runner(store, Watcher())).unspent_run([need]) is not None


def close_room(room: Room) -> None:
    """Note that no table needs the room's runs any more, so that they may be deleted."""
    with Store() as store, store.transaction():
        series = room.series(store)
        series.state["finished"] = True
        series.save(store)
