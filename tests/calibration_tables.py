"""A device written out in the shape of IBM's calibration download."""

import csv
import io

from qhw.program.ops import Op

_COUPLER_COLUMNS = {"cz": "CZ error", "ecr": "ECR error", "cx": "CNOT error"}


def calibration_rows(device):
    """A dict for each qubit, from heading to cell."""
    couplers = [gate for gate in device.gates if len(gate.qubits) == 2]
    rows = []
    for number, qubit in enumerate(device.qubits):
        sx, x, measure, measure_2 = (device.gate(Op(name, (number,))) for name in ("sx", "x", "measure", "measure_2"))
        own = [gate for gate in couplers if gate.qubits[0] == number]
        listed = [gate for gate in own if gate.error < 1 or gate.name != "cz"]  # older files give a dead one as 1
        row = {
            "Qubit": number,
            "T1 (us)": qubit.t1_seconds * 1e6 if qubit.t1_seconds else "",
            "T2 (us)": qubit.t2_seconds * 1e6 if qubit.t2_seconds else "",
            "Readout assignment error": measure.error,
            "Prob meas0 prep1": qubit.readout_errors[1],
            "Prob meas1 prep0": qubit.readout_errors[0],
            "Readout length (ns)": round(measure.seconds * 1e9, 6),
            "Single-qubit gate length (ns)": sx.seconds * 1e9,
            "Z-axis rotation (rz) error": 0,
            "√x (sx) error": sx.error if sx.error < 1 else "",
            "Pauli-X error": x.error if x.error < 1 else "",
            _COUPLER_COLUMNS[couplers[0].name]: ";".join(f"{g.qubits[1]}:{g.error}" for g in listed),
            "Gate length (ns)": ";".join(f"{g.qubits[1]}:{g.seconds * 1e9}" for g in own),
        }
        if "measure_2" in device.operations:
            row["MEASURE_2 error"] = measure_2.error
        rows.append(row | {"Operational": "Yes"})
    return rows


def csv_text(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
