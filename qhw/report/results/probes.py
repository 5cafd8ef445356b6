"""A probe's result: its checks in words, its suspects, and its figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from qhw._util.advice import Call, Placeholder, option
from qhw._util.frozen import Frozen
from qhw._util.text import percent
from qhw.devices.device import Device
from qhw.planning.plan import Plan
from qhw.planning.probe_circuits import wait_seconds
from qhw.planning.warnings import way_round
from qhw.probing.checks import Check, refusals
from qhw.probing.figures import Figure, Precession
from qhw.probing.findings import findings_of
from qhw.probing.recall import times_measured
from qhw.report.results.columns import TidyRow
from qhw.report.results.judged import JudgedRun
from qhw.store.ledger import Ledger
from qhw.store.store import Store

_PASSED = {
    "bit_order": "Each bit came from the qubit that qhw takes it for.",
    "measure_2": "The short measurement gives a qubit's value.",
    "reset": "A reset leaves a qubit in 0.",
    "if_else": "An `if` block runs when its bit says so.",
    "rounds": "Later rounds give the same answers as the first.",
}
_FAILED = {
    "measure_2": "the short measurement gave the wrong value",
    "reset": "a reset left a qubit in 1",
    "if_else": "an `if` block did not do as its bit said",
    "rounds": "later rounds gave the wrong answer",
}


@dataclass(frozen=True, kw_only=True)
class JudgedProbe(JudgedRun[Any]):
    """What a probe found. It has the fields of a `RunResult` too, and no games.

    Attributes:
        checks: For "bit_order", "measure_2", "reset", "if_else", "rounds" and "bill", whether the device does what qhw
            assumes, or None if that was not tested or cannot be told.
        explanations: Each check's outcome in words, with whose fault a failure is and what gets round it.
        suspects: The qubits that are much worse than published.
        suspect_couplers: The couplers that are, each as its two qubits.
        figures: Every error rate that was measured. Each has its `name`, `qubits`, `value`, the `low` and `high` ends
            of its 95% interval, the `published` value, the raw `errors` and `shots`, and whether it is `suspect`.
        precessions: For each qubit, the frequency `hz` at which it precesses while it waits, and its `spread_hz` from
            shot to shot. Each is 0 unless it is beyond chance.
        waits_seconds: The short and the long wait, over which the loss of phase was measured.
        trusted: Whether later runs may use the figures.
        time: When the device was probed, as an ISO date and time.
    """

    checks: Mapping[str, bool | None]
    explanations: Mapping[str, str] = field(repr=False)
    suspects: Sequence[int]
    suspect_couplers: Sequence[tuple[int, ...]]
    figures: Sequence[Figure] = field(repr=False)
    precessions: Mapping[int, Precession] = field(repr=False)
    waits_seconds: tuple[float, float] = field(repr=False)
    trusted: bool
    time: str
    _device: Device = field(repr=False, compare=False)
    _is_received: bool = field(repr=False, compare=False)

    @property
    def _has_shots(self) -> bool:
        return any(passed is not None for passed in self.checks.values())

    def to_json(self) -> dict[str, Any]:
        """The result as `--json` prints it, in plain dicts and lists."""
        own: dict[tuple[int, ...], dict[str, Any]] = defaultdict(dict)
        for figure in self.figures:
            own[figure.qubits][figure.name] = _numbers(figure)
        for qubit, precession in self.precessions.items():
            own[qubit,] |= {"precession_hz": round(precession.hz), "precession_spread_hz": round(precession.spread_hz)}
        run = {key: value for key, value in super().to_json().items() if key not in ("figures", "precessions")}
        return run | {
            "checks": dict(self.checks),
            "explanations": dict(self.explanations),
            "suspects": list(self.suspects),
            "suspect_couplers": [list(pair) for pair in self.suspect_couplers],
            "waits_seconds": list(self.waits_seconds),
            "qubits": [{"qubit": qubits[0], **figures} for qubits, figures in own.items() if len(qubits) == 1],
            "couplers": [{"qubits": list(pair), **each["coupler"]} for pair, each in own.items() if len(pair) == 2],
        }


def judge_probe(plan: Plan, store: Store, run: JudgedRun[Any]) -> JudgedProbe:
    assert plan.device
    found, ledger = findings_of(plan, store), Ledger.of(store, plan)
    advice = [
        f"For the tests that were lost with that job: {Call('probe', backend=plan.backend, skip=name)}"
        for name in dict.fromkeys(refusals(ledger).values())
    ]
    return JudgedProbe(
        **vars(replace(run, notes=(*run.notes, *advice))),
        checks=Frozen({name: check.passed for name, check in found.checks.items()}),
        explanations=Frozen({name: _explain(name, check, plan, ledger) for name, check in found.checks.items()}),
        suspects=found.suspects,
        suspect_couplers=[each.qubits for each in found.figures if each.suspect and each.name == "coupler"],
        figures=tuple(found.figures),
        precessions=dict(found.precessions),
        waits_seconds=wait_seconds(plan.device),
        trusted=bool(found.figures),
        time=times_measured(plan, store)[0].isoformat(timespec="seconds"),
        _device=found.published,
        _is_received=ledger.is_received,
    )


def figure_rows(probe: JudgedProbe) -> Iterator[TidyRow]:
    """A row for each figure. A coupler's second qubit is its `partner`."""
    for figure in probe.figures:
        qubit, partner = (*figure.qubits, None)[:2]
        precession = None if partner is not None else probe.precessions.get(figure.qubits[0])
        row = {"run": probe.run, "backend": probe.backend, "origin": probe.origin, "qubit": qubit, "partner": partner}
        row |= {"figure": figure.name, **_numbers(figure), "precession_hz": precession and round(precession.hz)}
        yield row | {"time": probe.time, "calibrated": probe._device.calibrated, "label": probe.label}


def _numbers(figure: Figure) -> dict[str, Any]:
    fields = {key: value for key, value in asdict(figure).items() if key not in ("name", "qubits")}
    return {key: round(value, 6) if isinstance(value, float) else value for key, value in fields.items()}


def _explain(name: str, check: Check, plan: Plan, ledger: Ledger) -> str:
    if check.passed is None:
        return f"{_why_open(name, check, plan, ledger)}."
    if name == "bill":
        sentence = f"{check.observed:g} s were billed, for an estimate of {check.expected:g} s."
        if check.passed:
            return sentence
        advice = f"Judge other estimates by that, and set {option('max_qpu_seconds')} to what you can afford."
        return f"{sentence} The fault is qhw's, whose model of the bill is wrong, and not the chip's. {advice}"
    if check.passed:
        return _PASSED[name]
    if name == "bit_order":
        how = "back to front" if check.cause == "backwards" else "in a wrong order"
        report = Call("export", plan.run, out="probe.qhw")
        sentence = (
            f"The bits came {how}. The fault is qhw's or its client library's, and not the chip's. No setting gets "
            f"round it, and every result from {plan.backend} would be wrong, so run nothing more, and send qhw's "
            f"maintainers the file from `{report}`."
        )
        rescue = Call("reconcile", Placeholder("GAME"), Placeholder("RESULT"), bit_order="left")
        return f"{sentence} `{rescue}` reads a result from its other end." if check.cause == "backwards" else sentence
    fault = f"{plan.backend} lists {name}, and refused the job for it"
    if check.cause != "refused":
        shares = f"{percent(check.observed)} of the shots, where {percent(check.expected)} was expected"
        fault = f"On the typical qubit, {_FAILED[name]} in {shares}"
    return f"{fault}. The fault is the chip's, and not qhw's. To get round it, use {way_round(name)}."


def _why_open(name: str, check: Check, plan: Plan, ledger: Ledger) -> str:
    assert plan.device
    if check.cause in ("bit_order", "reset"):
        return f"It cannot be told, because {check.cause} failed"
    if check.cause == "unclear":
        return "The shots are too few or too noisy to tell"
    if name == "bill":
        if plan.origin != "hardware":
            return "A simulation is not billed"
        return f"There is no bill yet; to ask: `{Call('status', plan.run)}`" if ledger.unbilled else "There is no bill"
    test = "readout" if name == "bit_order" else name
    for job, record in zip(plan.jobs, ledger.jobs, strict=True):
        if any(slot.test == test for slot in plan.slots_of(job)):
            stop = "failed" if record.state == "failed" else f"is {record.state}"
            return "No qubit could be read" if record.collected else f"Not tested, for its job {stop}"
    if (needed := "reset" if name == "rounds" else name) not in plan.device.operations:
        return f"Not tested, for {plan.backend} has no {needed}"
    return "Not tested, for it was left out"
