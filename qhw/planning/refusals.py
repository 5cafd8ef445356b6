"""Refusing a plan, with every game that is at fault named by its file."""

from collections.abc import Iterable

from qhw._util.text import quoted
from qhw.errors import InputError
from qhw.planning.plan import Plan, Slot


def refuse(plan: Plan, reasons: Iterable[tuple[Slot, str | None]]) -> None:
    """Raise InputError if any of the slots has a reason against it."""
    if faults := dict.fromkeys(describe_fault(plan, slot, reason) for slot, reason in reasons if reason):
        raise InputError("\n".join(faults))


def describe_fault(plan: Plan, slot: Slot, reason: str) -> str:
    game = plan.programs[slot.game].game
    return f"{game.source}: game {quoted(game.name)}: {reason}"
