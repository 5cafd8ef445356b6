"""Keys: names that the user gives to runs and studies, so that a command which is repeated never pays again."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import one_of, quoted
from qhw.config import Config
from qhw.errors import InputError
from qhw.planning.plan import STUDY_PREFIX, setting_of, setting_text
from qhw.program.parts import Program
from qhw.store.store import Store

_RESERVED = re.compile(rf"latest|({STUDY_PREFIX})?[0-9]{{8}}-[0-9a-f]{{6}}", re.IGNORECASE)
_FREE_TO_CHANGE = {"max_qpu_seconds", "scheduler"}  # they have no bearing on the shots


@dataclass(frozen=True)
class Key:
    """A key, with what is asked for under it. That is as the user gave it, before a seed or a device is chosen."""

    text: str
    request: dict[str, Any]
    names: list[str]  # of the games. They follow their files' names, so they may change, but not to one another's

    @classmethod
    def of(cls, text: object, command: str, programs: Sequence[Program], configs: Sequence[Config]) -> Self:
        games = hashlib.sha256(json.dumps([program.content for program in programs]).encode()).hexdigest()
        request = {"command": command, "games": games, "settings": list(map(_settings, configs))}
        return cls(_validate(text), request, [program.game.name for program in programs])

    def find(self, store: Store) -> str | None:
        """The id of the run or the study that has this key. Raises InputError if that was for something else."""
        rows = store.database.query("SELECT target, request FROM keys WHERE key = ?", self.text)
        if not rows:
            return None
        target, request = rows[0][0], json.loads(rows[0][1])
        places = {name: place for place, name in enumerate(request.pop("names", ()))}
        if not store.database.query("SELECT 1 FROM runs WHERE ? IN (id, study) AND games", target):
            fault = "was paid for and then deleted"
        elif request != self.request:
            fault = _difference(request, self.request)
        elif moved := [name for place, name in enumerate(self.names) if places.get(name, place) != place]:
            fault = f"has another game under the name {quoted(moved[0])}"
        else:
            return str(target)
        raise InputError(
            f"{option('key')}: {quoted(self.text)} names {target}, which {fault}; for a new run, choose another key",
            kind="key_taken",
        )

    def bind(self, store: Store, target: str) -> None:
        """Call it in the transaction that stores the target, after `find`."""
        request = json.dumps(self.request | {"names": self.names})
        store.database.query("INSERT INTO keys VALUES (?, ?, ?)", self.text, target, request)


def release_key(store: Store, target: str) -> None:
    """Let the key of a deleted run or study be used again, if nothing is left of it."""
    store.database.query(
        "DELETE FROM keys WHERE target = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE ?1 IN (id, study) AND games)",
        target,
    )


def _validate(text: object) -> str:
    if not isinstance(text, str):
        fault = f"it is text, not {type(text).__name__}"
    elif not 1 <= len(text) <= limits.TEXT_LENGTH:
        fault = f"it must have 1 to {limits.TEXT_LENGTH} characters"
    elif not text.isprintable() or text != text.strip() or text.startswith("-"):
        fault = f"{quoted(text)} must be printable, with no space at either end and no dash in front"
    elif _RESERVED.fullmatch(text):
        fault = f"{quoted(text)} would be taken for a run's id; put a word in front of it"
    else:
        return text
    raise InputError(f"{option('key')}: {fault}")


def _settings(config: Config) -> dict[str, Any]:
    """Without the defaults, so that a setting which a later version adds changes nothing."""
    settings = config.model_dump(mode="json", exclude_defaults=True, exclude=_FREE_TO_CHANGE)
    if "backend" in settings:
        settings["backend"] = setting_of(config, "backend")
    if "calibration" in settings:
        settings["calibration"] = [*map(os.path.realpath, config.calibration_files), *config.calibration_runs]
    return settings


def _difference(stored: dict[str, Any], asked: dict[str, Any]) -> str:
    if stored["command"] != asked["command"]:
        return f"was made by {stored['command']}"
    if len(stored["settings"]) != len(asked["settings"]):
        return "has other arms"

    def shown(settings: dict[str, Any], name: str) -> str:
        return setting_text(settings[name]) if name in settings else "the default"

    for old, new in zip(stored["settings"], asked["settings"], strict=True):
        if changed := sorted(name for name in old | new if old.get(name) != new.get(name)):
            changes = (f"{name} ({shown(old, name)}, not {shown(new, name)})" for name in changed)
            return f"differs in {one_of(changes, 'and')}"
    return "has other games"
