"""Finding a rule set by its name: among qhw's own, those of installed packages, and those that the user registered.

Only an installed package, a call or a flag can bring code here. A file, a stored run or a request gives just a name.
"""

import hashlib
import inspect
import re
import sys
import traceback
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TypeVar

from qhw._util.advice import how_to_add_rules, way_out
from qhw._util.parallel import run_in_every_worker
from qhw._util.text import quoted, suggestion
from qhw.errors import InputError
from qhw.games.compiled import UNFINISHED
from qhw.games.labels import LABEL_KEYS
from qhw.games.position import Illegal
from qhw.games.rules import Rules

GROUP = "qhw.games"
BUILT_IN = {
    "q3t": "qhw.games.q3t.rules:Q3T",
    "qic-qac-qoe": "qhw.games.qic_qac_qoe.rules:QicQacQoe",
    "epr": "qhw.games.epr.rules:Epr",
    "chess": "qhw.games.chess.rules:Chess",
    "circuit": "qhw.games.circuit.rules:Circuit",
}
"""qhw's own entry points. Knowing them spares most commands a search of every package, and none can be displaced."""

AnyRules = TypeVar("AnyRules", bound=Rules | type[Rules])
_loaded: dict[str, Rules] = {}


def register(rules: AnyRules) -> AnyRules:
    """Let games name these rules, for as long as this process lasts. It also serves as a class decorator.

    Registering a name again replaces its rules, as when a notebook's cell is run again.

    Args:
        rules: A subclass of `qhw.Rules`, or an instance of one.

    Returns:
        The same rules.

    Raises:
        InputError: The rules lack something, or have the name of one of qhw's own games.
    """
    _add(rules)
    if not getattr(rules, "__module__", "").startswith(_PLUGIN_PREFIX):  # a worker loads such a file for itself
        run_in_every_worker(partial(_add, rules))
    return rules


def rules_named(name: str) -> Rules:
    """Return the rule set that a game's `rules` key names. Raises Illegal if there is none."""
    if name not in _loaded:
        entry = EntryPoint(name, BUILT_IN[name], GROUP) if name in BUILT_IN else _installed().get(name)
        if entry is None:
            known = rules_names()
            hint = "the tic-tac-toe rules are q3t and qic-qac-qoe" if "tac" in name else suggestion(name, known)
            advice = way_out(f"for a game that is not qhw's own, install its package or {how_to_add_rules()}")
            raise Illegal(f"unknown rules {quoted(name)}; {hint}{advice}", key="rules")
        _loaded[name] = entry.load()() if name in BUILT_IN else _load_installed(entry)
    return _loaded[name]


def rules_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *sorted(_installed()), *_loaded]))


@cache
def _installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def _load_installed(entry: EntryPoint) -> Rules:
    try:
        rules = _validate(entry.load())
    except Exception as error:  # one broken package must not stop the other games
        reason = (
            f"the rules {quoted(entry.name)} are installed, but {entry.value} fails: {type(error).__name__}: {error}"
        )
        raise Illegal(reason, key="rules") from error
    if rules.name != entry.name:
        raise Illegal(f"the entry point {quoted(entry.name)} gives rules called {quoted(rules.name)}", key="rules")
    return rules


def _add(rules: object) -> None:
    checked = _validate(rules)
    if checked.name in BUILT_IN:
        raise InputError(f"{type(checked).__name__}.name: {quoted(checked.name)} is one of qhw's games; choose another")
    _loaded[checked.name] = checked


def _validate(given: object) -> Rules:
    """Return an instance of the rules, if they state their facts as they must."""
    kind = given if isinstance(given, type) else type(given)
    if not issubclass(kind, Rules):
        raise InputError(f"{kind.__name__} is not a subclass of qhw.Rules")
    if inspect.isabstract(kind):
        raise InputError(f"{kind.__name__} has no method start(self, keys), which returns the first position")
    rules = given if isinstance(given, Rules) else kind()
    name, sides = getattr(rules, "name", None), getattr(rules, "sides", None)
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name)):
        raise InputError(f'{kind.__name__}.name must be a word in lower case, with hyphens if need be, as in "my-game"')
    words = isinstance(sides, list | tuple) and all(isinstance(s, str) and re.fullmatch(r"\w[\w ]*", s) for s in sides)
    if not (sides and words and len({*sides, "draw", UNFINISHED}) == len(sides) + 2 and all(map(str.islower, sides))):
        raise InputError(f'{kind.__name__}.sides must list different names in lower case, as in ("red", "blue")')
    if not (isinstance(rules.marks, str) and len(set(rules.marks)) == len(rules.marks) == 2):
        raise InputError(f'{kind.__name__}.marks must be two different letters, for 0 and 1, as in "OX"')
    for key in rules.keys if isinstance(rules.keys, dict) else ():
        if key in ("rules", "name", "moves", *LABEL_KEYS) or not re.fullmatch(r"[a-z][a-z0-9_]*", str(key)):
            raise InputError(f"{kind.__name__}.keys: {quoted(key)} is taken, or is not a word in lower case")
    if rules.secret_keys and isinstance(rules.keys, dict):
        if isinstance(rules.secret_keys, str) or not set(rules.secret_keys) <= set(rules.keys):
            raise InputError(f'{kind.__name__}.secret_keys must list some of its keys, as in ["card"]')
        if kind.draw_secrets is Rules.draw_secrets:
            raise InputError(f"{kind.__name__} has secret_keys, so it needs a method draw_secrets(self, keys, rng)")
    return rules


_PLUGIN_PREFIX = "qhw_plugin_"


def load_plugin(path: Path) -> None:
    """Run a Python file that the user has just named, and register the rules that it defines. Raises InputError."""
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"{path}: a plugin is a Python file, whose name ends in .py, and there is none by this name")
    try:
        _run_plugin(path.resolve())
    except InputError as fault:
        raise InputError(f"{path}: {fault}") from None
    except Exception as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == str(path.resolve())]
        line = error.lineno if isinstance(error, SyntaxError) else frames[-1].lineno if frames else 1
        cause = error.msg if isinstance(error, SyntaxError) else error
        raise InputError(f"{path}, line {line}: {type(error).__name__}: {cause}") from None
    run_in_every_worker(partial(_run_plugin, path.resolve()))


def _run_plugin(path: Path) -> None:
    spec = spec_from_file_location(_PLUGIN_PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12], path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    classes = [each for _, each in inspect.getmembers(module, inspect.isclass) if each.__module__ == spec.name]
    defined = [each for each in classes if issubclass(each, Rules)]
    if not defined:
        raise InputError("it defines no subclass of qhw.Rules")
    for rules in defined:
        if hasattr(rules, "name") or not rules.__subclasses__():  # a base for several variants needs no name
            _add(rules)
