"""Whether the device as a whole does what qhw assumes. A few bad qubits fail no check; they are suspects."""

from collections.abc import Iterable, Iterator, Mapping
from statistics import median
from typing import Literal, NamedTuple

from qhw._util.intervals import Chance
from qhw.devices.device import Device
from qhw.planning.plan import Plan
from qhw.planning.probes import SKIPPABLE
from qhw.planning.refusals import named_in
from qhw.probing.counts import BACKWARDS, Counts, estimate, pool
from qhw.probing.figures import flip_chance, readout_of
from qhw.program.ops import Op
from qhw.store.ledger import Ledger

CHECKS = ("bit_order", "measure_2", "reset", "if_else", "rounds", "bill")

_TOLERANCE = 0.05  # how much more often than expected most qubits must err, to fail a check
_BILL_TOLERANCE = 0.2  # and a second at least, for bills are rounded


class Check(NamedTuple):
    """`passed` is None if there is no telling. `cause` says why, or how it failed."""

    passed: bool | None
    cause: Literal["", "untested", "unclear", "backwards", "refused", "bit_order", "reset"] = ""
    observed: float = 0.0  # the share of wrong answers on the typical qubit, or the seconds billed
    expected: float = 0.0


UNTESTED = Check(None, "untested")


def check_answers(counts: Counts, device: Device) -> dict[str, Check]:
    """All but `bill`. One that rests on a check which failed is left open, so that each fault has one name."""
    order = _check_bit_order(counts)
    if order.passed is False:
        return {"bit_order": order} | dict.fromkeys(CHECKS[1:-1], Check(None, "bit_order"))
    checks = {"bit_order": order, "measure_2": _majority(_measure_2(counts, device))}
    checks |= {name: _majority(_back_to_zero(name, counts, device)) for name in ("reset", "if_else")}
    checks["rounds"] = Check(None, "reset") if checks["reset"].passed is False else _majority(_rounds(counts, device))
    return checks


def check_bill(plan: Plan, ledger: Ledger) -> Check:
    """Each job that has run, against its estimate."""
    bills = [
        (remote.seconds, job.seconds, remote.ran_too_long)
        for job, record in zip(plan.jobs, ledger.jobs, strict=True)
        if (remote := record.current) and remote.seconds and (remote.status == "done" or remote.ran_too_long)
    ]
    if plan.origin != "hardware" or not bills:
        return UNTESTED
    is_off = any(cut or abs(billed - due) > max(1, _BILL_TOLERANCE * due) for billed, due, cut in bills)
    return Check(not is_off, "", sum(bill[0] for bill in bills), sum(bill[1] for bill in bills))


def refusals(ledger: Ledger) -> Mapping[int, str]:
    """The jobs that failed for a reason which names an instruction, and that instruction."""
    named = ((job.number, name) for job in ledger.in_state("failed") for name in reversed(named_in(job.objection)))
    return {number: name for number, name in named if name in SKIPPABLE}


def _check_bit_order(counts: Counts) -> Check:
    """No noise makes a qubit give the opposite of both 0 and 1. Another qubit's bit does."""
    both = [pool(count, counts["readout_1", qubits]) for (name, qubits), count in counts.items() if name == "readout_0"]
    if not both:
        return UNTESTED
    errors = [estimate(float, [count]) for count in both]
    opposite, wrong = sum(error.low > 0.5 for error in errors), pool(*both).share
    if opposite >= max(len(both) / 4, 2):
        return Check(False, "backwards" if counts[BACKWARDS].share < min(wrong, 0.25) else "", wrong)
    would_show = counts[BACKWARDS].share > 0.2  # the circuits of `mitigate` may read the same from both ends
    if would_show and sum(error.high < 0.5 for error in errors) > len(both) / 2:
        return Check(True, "", wrong)
    return Check(None, "unclear")


def _majority(tests: Iterable[tuple[Chance, float]]) -> Check:
    """From each qubit's error, and what is expected of it."""
    if not (found := list(tests)):
        return UNTESTED
    typical = median(error.value for error, _ in found), median(expected for _, expected in found)
    if sum(error.low > expected + _TOLERANCE for error, expected in found) > len(found) / 2:
        return Check(False, "", *typical)
    if sum(error.high < expected + _TOLERANCE for error, expected in found) > len(found) / 2:
        return Check(True, "", *typical)
    return Check(None, "unclear", *typical)


def _measure_2(counts: Counts, device: Device) -> Iterator[tuple[Chance, float]]:
    for name, qubits in counts:
        if name == "measure_2_0" and (readout := readout_of(counts, *qubits)):
            expected = max(pool(*readout).share, device.gate(Op("measure_2", qubits)).error)
            yield estimate(float, [pool(counts[name, qubits], counts["measure_2_1", qubits])]), expected


def _back_to_zero(test: str, counts: Counts, device: Device) -> Iterator[tuple[Chance, float]]:
    """Both a reset and the test of `if` act on a measurement, and so err as often as it does."""
    for (name, qubits), count in counts.items():
        if name == test and (readout := readout_of(counts, *qubits)):
            published = device.gate(Op("reset" if test == "reset" else "measure", qubits)).error
            yield estimate(flip_chance, [count, *readout]), max(pool(*readout).share, published)


def _rounds(counts: Counts, device: Device) -> Iterator[tuple[Chance, float]]:
    for (name, pair), count in counts.items():
        if name == "later_rounds" and (readout := readout_of(counts, *pair)):
            resets = max(2 * pool(*readout).share, sum(device.gate(Op("reset", (qubit,))).error for qubit in pair))
            yield estimate(float, [count]), counts["first_round", pair].share + resets
