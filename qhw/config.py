"""The settings of a run: from a YAML file, overridden by flags or keyword arguments."""

import os
import re
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import keyword
from qhw.errors import InputError
from qhw.files.decoding import read_text
from qhw.files.documents import FileError, Node, documents, fields
from qhw.files.validation import KeyFaults, Keys, validate_keys

_SECRET_KEY = re.compile(r"token|api_?key|secret|password|^key$")
_SECRET_VALUE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w-]{44}")  # the shape of an IBM Cloud API key
_NO_SECRETS = (
    "a config must not hold an API key, because configs get shared and stored. Remove it, "
    "then run `qhw login` or set QISKIT_IBM_TOKEN"
)


def _word(value: object) -> object:
    return keyword(value) if isinstance(value, str) else value


def _whole(value: object) -> object:
    """A count as people write it: 4096, 4,096, 4_096 or 1e6."""
    if isinstance(value, bool):
        raise ValueError("must be a whole number")
    if isinstance(value, str) and re.fullmatch(r"\d{1,3}(,\d{3})+|\d+(\.\d+)?[eE]\+?\d{1,2}", value.strip()):
        return float(value.replace(",", ""))
    if isinstance(value, str) and re.fullmatch(r"\d{1,3}\.000", value.strip()):
        raise ValueError("is ambiguous; write it without the point")
    return value


def _auto_or_count(what: str, most: int) -> BeforeValidator:
    def read(value: object) -> object:
        if _word(value) == "auto":
            return "auto"
        if not re.fullmatch(r"[1-9]\d{0,3}", str(value).strip()) or int(str(value)) > most:
            raise ValueError(f'must be "auto" or a number of {what} from 1 to {most:,}')
        return int(str(value))

    return BeforeValidator(read)


def _numbers(value: object) -> object:
    """Such as 3, 17, 20-23."""
    items = re.findall(r"[^\s,\[\]]+", str(value)) if isinstance(value, str | int) else value
    if not isinstance(items, Iterable) or isinstance(items, Mapping):
        return items
    numbers: list[int] = []
    for item in items:
        found = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", str(item))
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise ValueError("must be qubits' numbers, such as 3,17,20-23")
        numbers += span
    return sorted(set(numbers))


def _paths(value: object) -> object:
    items = value if isinstance(value, list | tuple) else [value]
    paths = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    return [path for index, path in enumerate(paths) if path not in paths[:index]]


def _names_a_run(text: str) -> bool:
    """Whether a value of `calibration` is a run's id or the start of one. A file of that name comes first."""
    return bool(re.fullmatch(r"latest|\d{4,8}(-[0-9a-f]{0,6})?", text, re.IGNORECASE)) and not os.path.lexists(text)


Word = BeforeValidator(_word)
Whole = BeforeValidator(_whole)
Text = Annotated[str, Field(max_length=limits.TEXT_LENGTH)]


class Config(Keys):
    """Each field is a key of the config file and a flag, and its description is that flag's help."""

    backend: Annotated[Text, Word] = Field(
        default="ideal",
        description="ideal, classical, a snapshot such as fake_kingston, a device such as ibm_kingston, or least_busy",
    )
    shots: Annotated[int, Whole] = Field(default=4096, ge=1, le=limits.SHOTS, description="Shots for each game")
    seed: Annotated[int, Whole] | None = Field(
        default=None, ge=0, le=2**63 - 1, description="Makes a simulated run repeat exactly"
    )
    simulator: Annotated[Literal["auto", "stim", "aer"], Word] = Field(default="auto", description="auto, stim or aer")
    history: Annotated[Literal["steer", "postselect", "ignore"], Word] = Field(
        default="steer", description="What to do with recorded outcomes: steer, postselect or ignore"
    )
    feed_forward: bool = Field(
        default=False, description="Teleport corrections and guards as `if` blocks on the device"
    )
    deferred: bool = Field(default=False, description="Move every measurement to the end, on more qubits")
    pack: Annotated[int | Literal["auto"], _auto_or_count("games", 9999)] = Field(
        default="auto", description="Games side by side in one device circuit: a number or auto"
    )
    copies: Annotated[int, Whole] = Field(
        default=1,
        ge=1,
        le=limits.COPIES,
        description="Place each game this often, and keep the copy whose qubits probe best",
    )
    verify: bool = Field(default=False, description="Take twice each measurement that no check covers")
    label: Text | None = Field(default=None, description="A few words to find the run by")
    max_qpu_seconds: float = Field(default=60, ge=0, description="Refuse a run whose estimate is higher")
    account: Text | None = Field(default=None, description="The name of a saved Qiskit account")
    instance: Text | None = Field(default=None, description="An IBM instance, by name or CRN")
    repeats: Annotated[int, Whole] = Field(
        default=1, ge=1, le=limits.REPEATS, description="Run it all this many times, in separate jobs, to see drift"
    )
    avoid_qubits: Annotated[tuple[int, ...], BeforeValidator(_numbers)] = Field(
        default=(), description="Physical qubits to leave out, such as 3,17,20-23"
    )
    layout_from: Text | None = Field(default=None, description="Repeat the placement of this earlier run")
    measure_2: bool = Field(
        default=True, description="Use the device's short measurement for a move, where it errs less"
    )
    idle_noise: bool = Field(default=True, description="Simulate the decay of qubits that wait")
    dynamical_decoupling: bool = Field(default=False, description="Undo the precession of waiting qubits with X pulses")
    scheduler: Text | None = Field(default=None, description="The address of a Dask scheduler to simulate on")
    mitigate: bool = Field(default=False, description="Measure the readout errors in the same job, and undo them")
    twirl: bool = Field(default=False, description="Make every measurement's errors even between 0 and 1")
    rounds: Annotated[int | Literal["auto"], _auto_or_count("rounds", limits.ROUNDS)] = Field(
        default=1, description="How often one execution plays its games: a number or auto"
    )
    rep_delay_us: float | None = Field(
        default=None, ge=0, le=10**6, description="The device's rest between executions, in microseconds"
    )
    scheduler_timing: bool = Field(default=True, description="Ask IBM for its own schedule of the circuits")
    calibration: Annotated[tuple[str, ...], BeforeValidator(_paths)] = Field(
        default=(),
        description="A saved calibration (CSV or JSON), or a probe's id, to simulate or to place by; may be repeated",
    )
    probe: bool = Field(default=True, description="Go by what the last day's probe of the device measured")
    simulate: bool = Field(default=False, description="Simulate the device from its live calibration; spend nothing")
    noise_scale: float = Field(default=1, ge=0, le=1000, description="Multiply the simulated errors by this")
    origin: Annotated[Literal["simulated", "hardware"], Word] | None = Field(
        default=None, description="What a Qiskit backend is, where qhw would have to guess"
    )

    @property
    def calibration_runs(self) -> tuple[str, ...]:
        return tuple(filter(_names_a_run, self.calibration))

    @property
    def calibration_files(self) -> tuple[str, ...]:
        return tuple(each for each in self.calibration if not _names_a_run(each))

    def seed_or_drawn(self) -> int:
        return secrets.randbelow(2**32) if self.seed is None else self.seed


FLAG_KEYS = tuple(key for key in Config.model_fields if key != "origin")  # no command can name a Qiskit backend
CIRCUIT_KEYS = ("history", "feed_forward", "deferred", "verify")  # those that change a game's logical circuit
RECONCILE_KEYS = (*CIRCUIT_KEYS, "label")
PROBE_KEYS = (
    *("backend", "shots", "seed", "label", "max_qpu_seconds", "account", "instance", "avoid_qubits", "measure_2"),
    *("calibration", "simulate", "noise_scale", "idle_noise", "scheduler_timing", "rep_delay_us"),
)
DEFAULT_RULES = "q3t"  # of the commands that start a game without a file
NOT_FOR_LIVE_GAMES = ("history", "mitigate", "repeats", "layout_from")


def load_config(path: str | os.PathLike[str] | None, overrides: Mapping[str, Any], *, as_flags: bool = False) -> Config:
    if not isinstance(path, str | os.PathLike | None):
        raise InputError(f"config is the path of a file, not {type(path).__name__}; give settings as keywords")
    source = os.fspath(path) if path is not None else ""
    nodes = _read(source) if path is not None else {}
    given = {key: value for key, value in overrides.items() if value is not None}
    values = _beside(source, {key: node.plain() for key, node in nodes.items()}) | given

    def place(key: str) -> str:
        if key not in given:
            return f"{source}:{nodes[key].line}: "
        return f"{option(key)}: " if as_flags else ""

    for key, value in [*((key, node.plain()) for key, node in nodes.items()), *given.items()]:
        if _holds_secret({key: value}):
            raise InputError(place(key) + _NO_SECRETS)
    try:
        return validate_keys(Config, values)
    except KeyFaults as faults:
        flagged = {
            key: why.removeprefix(f"{key}: ") for key, why in faults.reasons.items() if as_flags and key in given
        }
        raise InputError("\n".join(place(key) + why for key, why in (faults.reasons | flagged).items())) from None


def _beside(source: str, values: dict[str, Any]) -> dict[str, Any]:
    """A file's relative paths start from its own folder."""
    paths = values.get("calibration")
    if not paths:
        return values
    folder, listed = Path(source).parent, paths if isinstance(paths, list) else [paths]

    def is_file(path: Any) -> bool:
        return isinstance(path, str) and (not _names_a_run(path) or os.path.lexists(folder / path))

    return values | {"calibration": [folder / path if is_file(path) else path for path in listed]}


def _read(source: str) -> dict[str, Node]:
    roots = list(documents(read_text(source, max_bytes=limits.FILE_BYTES), source=source))
    if not roots:
        return {}
    if len(roots) > 1 or not isinstance(roots[0], Node) or not isinstance(roots[0].value, tuple):
        raise FileError(source, 0, 'a config is one mapping of keys, such as "backend: fake_kingston"')
    return fields(roots[0], source=source)


def _holds_secret(value: object) -> bool:
    if isinstance(value, dict):
        return any(_SECRET_KEY.search(keyword(key)) or _holds_secret(item) for key, item in value.items())
    if isinstance(value, list):
        return any(map(_holds_secret, value))
    return isinstance(value, str) and bool(_SECRET_VALUE.fullmatch(value))
