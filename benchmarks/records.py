"""How many impossible shots qhw and Aer predict for circuits that ran on a device, against how many there were.

docs/reference/records.md gives the form of a record, and the method.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import product
from math import inf, log
from pathlib import Path
from typing import Any, NamedTuple

import qhw
from benchmarks import baseline
from benchmarks.lines import Line
from qhw.analysis.reconcile import Tally
from qhw.analysis.sources import RunShots
from qhw.devices.device import Device
from qhw.devices.measured import Adjustment, Measured
from qhw.program.ops import used_qubits
from qhw.store.store import Store

SHOTS, FITTING_SHOTS, AER_SHOTS = 2**20, 2**15, 20_000
_FACTOR = 1.5
_EVIDENCE = 50  # in log-likelihood, for a rogue; simulating so few shots moves that by some tens
_READOUT_STEP, _HZ_STEP = 0.02, 10e3
_STARTS = {"readout": [(5, 5)], "phase": [(0, 5), (5, 5), (-5, 5)]}


class Rogue(NamedTuple):
    """A qubit that misreads or precesses, with its two figures in steps of a grid."""

    qubit: int
    fault: str
    first: int
    second: int

    def figures(self) -> dict[str, float]:
        if self.fault == "readout":
            return {"readout_0": self.first * _READOUT_STEP, "readout_1": self.second * _READOUT_STEP}
        return {"precession": self.first * _HZ_STEP, "spread": self.second * _HZ_STEP}

    def apply(self, device: Device) -> Device:
        """Give the device these figures, as a probe would."""
        moved = (Adjustment(name, (self.qubit,), 0.0, value) for name, value in self.figures().items() if value)
        return Measured("", tuple(moved)).apply(device)

    def neighbours(self) -> Iterator["Rogue"]:
        for left, up in product((-1, 0, 1), repeat=2):
            near = self._replace(first=self.first + left, second=self.second + up)
            if self.fault == "phase" or all(0 <= error < 0.5 for error in near.figures().values()):
                yield near._replace(second=abs(near.second))

    def __str__(self) -> str:
        first, second = self.figures().values()
        if self.fault == "readout":
            return f"qubit {self.qubit} misreads {first:.0%} and {second:.0%}"
        return f"qubit {self.qubit} precesses at {first / 1e3:.0f} ± {second / 1e3:.0f} kHz"


class Circuit:
    """A circuit on one day's calibration, as a game of `rules: circuit`. Its predictions are those of `qhw compare`."""

    def __init__(self, qasm: str, measure_2_bits: tuple[int, ...], device: str, calibration: Path) -> None:
        self.qasm, self.calibration = qasm, calibration
        for bit in measure_2_bits:
            qasm = re.sub(rf"(\[{bit}\] = measure) ", r"\1_2 ", qasm)
        self.game = {"rules": "circuit", "qasm": qasm}
        figures = json.loads(calibration.read_text()) if calibration.suffix == ".json" else {}
        files = [] if "partial" in figures else [calibration]
        result = qhw.run(self.game, backend=device.replace("ibm_", "fake_"), calibration=files, shots=1, seed=1)
        with Store() as store:
            self._run = RunShots(plan := store.plan(result.run), store)
        assert plan.device
        self.device = plan.device if files else _with_figures(plan.device, figures)
        self.qubits, self.has_checks = used_qubits(plan.slots[0].ops), bool(result.games[0].checks)
        self._predict = cache(self._simulate)

    def impossible(self, counts: Mapping[str, int]) -> int:
        return int(qhw.reconcile(self.game, counts).games[0].impossible)

    def predicted(self, rogue: Rogue | None, shots: int) -> Tally:
        return self._predict(rogue if rogue and rogue.qubit in self.qubits else None, shots)

    @cached_property
    def predicted_by_aer(self) -> float:
        return self.impossible(baseline.calibrated_aer_counts(self.qasm, self.device, shots=AER_SHOTS)) / AER_SHOTS

    def _simulate(self, rogue: Rogue | None, shots: int) -> Tally:
        device = rogue.apply(self.device) if rogue else self.device
        chunks = self._run.predicted(0, calibrations={0: device}, shots=shots)
        return Tally.of(self._run.plan.programs[0], chunks, history="ignore")


class Record(NamedTuple):
    name: str
    kind: str
    circuit: Circuit
    counts: Mapping[str, int]
    impossible: int

    @property
    def shots(self) -> int:
        return sum(self.counts.values())

    def over(self, predicted_share: float) -> float:
        return self.impossible / self.shots / predicted_share if predicted_share else inf

    def ratio(self, rogue: Rogue | None = None) -> float:
        return self.over(self.circuit.predicted(rogue, SHOTS).total("impossible") / SHOTS)

    def log_likelihood(self, rogue: Rogue | None) -> float:
        """Of all its counts, up to a constant. The impossible shots alone cannot tell a qubit from its partner."""
        boards = self.circuit.predicted(rogue, FITTING_SHOTS).boards or Counter()
        return sum(count * log(boards[bits.replace(" ", "").encode()] + 0.5) for bits, count in self.counts.items())


def against_records(folder: Path, calibrations: Path | None) -> Iterator[Line]:
    """A line for each record, and then one for each kind of record."""
    records = list(_read_records(folder, calibrations or folder.parent / "calibrations"))
    if not records:
        raise SystemExit(f"{folder} has no JSON file with the keys qasm and counts")
    by_kind = defaultdict(list)
    for record in records:
        circuit = record.circuit
        if not circuit.has_checks:
            yield Line(f"{record.name}: no shot of it is impossible", "", "")
            continue
        # A record has no say in the figures that it is scored by, and nor has another run of its circuit.
        that_day = (each for each in records if each.circuit.calibration == circuit.calibration)
        rogue = find_rogue([each for each in that_day if each.circuit is not circuit])
        aer, plain, fitted = record.over(circuit.predicted_by_aer), record.ratio(), record.ratio(rogue)
        by_kind[record.kind].append((aer, plain, fitted))
        measure = f"{record.name}: {record.impossible:,} of {record.shots:,} shots impossible, over the prediction"
        ours = f"{plain:.2f}; {fitted:.2f} if {rogue}" if rogue and rogue.qubit in circuit.qubits else f"{plain:.2f}"
        yield Line(measure, f"{aer:.2f}", ours, f"within {_FACTOR} times", _is_close(fitted))
    for kind, ratios in by_kind.items():
        aers, plains, fits = (f"{min(each):.2f} to {max(each):.2f}" for each in zip(*ratios, strict=True))
        yield Line(f"All {len(ratios)}: {kind}", aers, plains if plains == fits else f"{plains}; {fits} fitted")


def find_rogue(records: Sequence[Record]) -> Rogue | None:
    """The one qubit and fault that make these records likeliest, unless the calibration alone does well enough."""
    if all(_is_close(record.ratio()) for record in records if record.circuit.has_checks):
        return None

    def fit(rogue: Rogue | None) -> float:
        return sum(record.log_likelihood(rogue) for record in records)

    qubits = sorted({qubit for record in records for qubit in record.circuit.qubits})
    best = max((Rogue(qubit, fault, *at) for qubit in qubits for fault in _STARTS for at in _STARTS[fault]), key=fit)
    if fit(best) < fit(None) + _EVIDENCE:
        return None
    while fit(better := max(best.neighbours(), key=fit)) > fit(best):
        best = better
    return best


def _read_records(folder: Path, calibrations: Path) -> Iterator[Record]:
    circuit_for = cache(Circuit)
    for path in sorted(folder.glob("*.json")):
        try:
            if "qasm" not in (fields := json.loads(path.read_text())):
                continue
            files = [each / fields["calibration"] for each in (folder, calibrations)]
            if not (found := [file for file in files if file.exists()]):
                raise SystemExit(f"{path}: its calibration is neither {files[0]} nor {files[1]}")
            circuit = circuit_for(fields["qasm"], tuple(fields.get("measure_2_bits", ())), fields["device"], found[0])
            impossible = circuit.impossible(counts := fields["counts"])
            yield Record(path.stem, fields.get("kind", "other"), circuit, counts, impossible)
        except KeyError as key:
            raise SystemExit(f"{path}: it or its calibration lacks the key {key}") from None
        except (ValueError, qhw.QhwError) as error:
            raise SystemExit(f"{path}: {error}") from None


def _is_close(ratio: float) -> bool:
    return 1 / _FACTOR <= ratio <= _FACTOR


def _with_figures(device: Device, figures: Mapping[str, Any]) -> Device:
    """A snapshot with the few figures that are known of a record's day."""
    qubits = list(device.qubits)
    errors = {("cz", frozenset(map(int, pair.split("-")))): error for pair, error in figures["cz"].items()}
    for number, known in ((int(number), known) for number, known in figures["qubits"].items()):
        errors["measure", frozenset([number])] = error = known["readout_error"]
        qubits[number] = qubits[number]._replace(
            t1_seconds=known["t1"], t2_seconds=known["t2"], readout_errors=(error, error)
        )
    gates = (
        gate._replace(
            error=errors.get((gate.name, frozenset(gate.qubits)), gate.error),
            seconds=figures["seconds"].get(gate.name, gate.seconds),
        )
        for gate in device.gates
    )
    return replace(device, qubits=tuple(qubits), gates=tuple(gates))
