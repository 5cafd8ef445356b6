"""When a device refuses a job and names what it objects to, the settings under which qhw does without that."""

import re
from collections.abc import Iterable, Iterator, Sequence

from qhw._util.advice import option, way_out
from qhw._util.text import one_of
from qhw.errors import InputError
from qhw.games import compile_game
from qhw.games.compiled import Options
from qhw.planning.plan import READOUT, Job, Plan, Slot
from qhw.program.deferring import is_static
from qhw.program.ops import Op, has_conditions, used_qubits

Settings = dict[str, object]

_WORDS = {
    "measure_2": r"measure[_ ]?2|MidCircuitMeasure",
    "reset": r"(?<!connection )reset(s|_2)?",
    "if_else": r"if[-_ /]?else(Op)?|if_test|control[-_ ]?flow|conditionals?|dynamic[- ]circuits?|broadcasts?",
    "mid-circuit measurement": r"mid[-_ ]?circuit|measure(ment)?s? (must|may only|can only)|instruction\W+measure",
    "delay": r"(?<!repetition )delays?",
    "rep_delay": r"rep_delay|repetition delay",
    "scheduler_timing": r"scheduler_timing|5302",  # the schedule adds to a result that was too large
}
"""No list of IBM's wordings is published, so each pattern also has the usual words for its instruction."""

_GATE_ON_QUBITS = re.compile(r"\b(?:qubits?|(?:cz|cx|ecr|sx|x|measure) on)\W{1,3}(\d+(?:, ?\d+)?)")


def advice_on(plan: Plan, job: Job, reason: str) -> str:
    """The end of a message that quotes the provider's `reason`. It is empty if no setting would help."""
    if re.search(r"\bQPY\b", reason, re.IGNORECASE):
        return "; the service does not read the format that this Qiskit writes, so upgrade qhw and then send it again"
    avoided, settings = settings_that_avoid(plan, job, reason)
    if not settings:
        return ""
    flags = " ".join(option(name, value) for name, value in settings.items())
    return way_out(f"to do without {one_of(avoided, 'and')}, start a new run with {flags}")


def named_in(reason: str) -> list[str]:
    """The instructions and options that a provider's reason mentions."""
    return [name for name, words in _WORDS.items() if re.search(rf"\b({words})\b", reason, re.IGNORECASE)]


def settings_that_avoid(plan: Plan, job: Job, reason: str) -> tuple[list[str], Settings]:
    """What the reason names that a setting can keep out of the job's circuits, and those settings."""
    slots = [slot for slot in plan.slots_of(job) if slot.game != READOUT]
    found = {name: settings for name in named_in(reason) if (settings := dict(_without(name, plan, slots)))}
    if not found and (match := _GATE_ON_QUBITS.search(reason)):
        free = used_qubits(op for slot in slots if not plan.part_of(slot).pinned for op in slot.ops)
        if qubits := set(map(int, match[1].split(","))).intersection(free):
            listed = ",".join(map(str, sorted(qubits.union(plan.config.avoid_qubits))))
            found["those qubits" if len(qubits) > 1 else "that qubit"] = {"avoid_qubits": listed}
    merged = {name: value for settings in found.values() for name, value in settings.items()}
    return list(found), merged


def _without(name: str, plan: Plan, slots: Sequence[Slot]) -> Iterator[tuple[str, object]]:
    def uses(gate: str, ops: Sequence[Op] = ()) -> bool:
        return any(op.gate == gate for op in ops or (op for slot in slots for op in slot.ops))

    match name:
        case "measure_2" if uses(name):
            is_written = any(uses(name, slot.ops) and plan.part_of(slot).pinned for slot in slots)
            yield ("deferred", True) if is_written else ("measure_2", False)
        case "reset":
            if uses(name):
                yield "deferred", True
            # Even a game that has no reset between its rounds now may have one once it is deferred.
            if plan.rounds > 1 and (uses(name) or any(op.gate == name for s in slots for op in s.between_rounds)):
                yield "rounds", 1
        case "if_else" if games := {slot.game for slot in slots if has_conditions(slot.ops)}:
            yield ("feed_forward", False) if _ifs_are_optional(plan, games) else ("deferred", True)
        case "mid-circuit measurement":
            if not all(is_static(slot.ops) for slot in slots):
                yield "deferred", True
            if plan.rounds > 1:
                yield "rounds", 1
        case "delay" if any(slot.decoupled for slot in slots):
            yield "dynamical_decoupling", False
        case "rep_delay" if (
            plan.config.rep_delay_us is not None and plan.device and plan.device.usual_rep_delay_seconds
        ):
            yield "rep_delay_us", round(plan.device.usual_rep_delay_seconds * 1e6)
        case "scheduler_timing" if plan.config.scheduler_timing and plan.provider == "ibm":
            yield "scheduler_timing", False


def _ifs_are_optional(plan: Plan, games: Iterable[int]) -> bool:
    options = Options(plan.config.history, feed_forward=False)
    try:
        parts = [part for game in games for part in compile_game(plan.programs[game].game, options).parts]
    except InputError:  # its rules are a plugin that this command was not given
        return False
    return not any(has_conditions(part.ops) for part in parts)
