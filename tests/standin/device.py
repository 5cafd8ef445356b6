"""What a device is, and what it refuses."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from tests.standin.timing import duration


@cache
def snapshot(device, kind):
    if device == "ibm_phoenix":  # the client has no snapshot of it, so it gets a small chip with its short rest
        return snapshot("ibm_hanoi", kind) | {"backend_name": device, "default_rep_delay": 1}
    short = device.removeprefix("ibm_")
    folder = Path(find_spec("qiskit_ibm_runtime").origin).parent / "fake_provider/backends" / short
    return json.loads((folder / f"{kind}_{short}.json").read_text()) | {"backend_name": device}


def check(circuit, device, wires=None):
    """Raise ValueError for what the device would refuse; the client checks none of it."""
    conf = snapshot(device, "conf")
    native = set(conf["supported_instructions"]) - {"for_loop", "switch_case", "store"} | {"barrier"}
    for inst in circuit.data:
        at = [circuit.find_bit(qubit).index for qubit in inst.qubits]
        at = [wires[index] for index in at] if wires else at
        if inst.name not in native or max(at, default=0) >= conf["n_qubits"]:
            raise ValueError(f"{device} has no {inst.name} on {at}")
        if wires and inst.name.startswith(("measure", "reset", "if_else")):
            raise ValueError(f"{inst.name} inside a conditional")
        if inst.name in ("cz", "cx", "ecr") and at not in conf["coupling_map"]:
            raise ValueError(f"qubits {at} are not coupled")
        if inst.name == "delay" and inst.operation.unit != "dt" and round(duration(inst) / (conf["dt"] * 1e-9), 6) % 1:
            raise ValueError(f"the delay on {at} is not a whole number of dt")
        for block in getattr(inst.operation, "blocks", ()):
            check(block, device, at)


def read_qubits(circuit):
    """The qubit that each bit was read from."""
    reads = (inst for inst in circuit.data if inst.name.startswith("measure"))
    by_bit = {circuit.find_bit(inst.clbits[0]).index: circuit.find_bit(inst.qubits[0]).index for inst in reads}
    return [by_bit[bit] for bit in range(circuit.num_clbits)]
