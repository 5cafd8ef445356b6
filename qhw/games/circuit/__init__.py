"""Any circuit as a game. A game is plain data, so a `QuantumCircuit` becomes OpenQASM as soon as it is given."""

import re
import sys
from typing import Any

from qhw import limits
from qhw._util.text import quoted
from qhw.errors import InputError
from qhw.files.game_files import circuit_document


def is_circuit(value: object) -> bool:
    """Nobody can hold a circuit without having imported Qiskit, so this need not."""
    return isinstance(value, getattr(sys.modules.get("qiskit"), "QuantumCircuit", ()))


def circuit_game(circuit: Any) -> dict[str, Any]:
    """The circuit as a game, under its own name unless Qiskit made that up. Raises InputError."""
    from qhw.games.circuit.flattening import CircuitFault, flatten, write_qasm

    try:
        qasm = write_qasm(flatten(circuit))
    except CircuitFault as fault:
        place = f", instruction {fault.line} ({circuit.data[fault.line - 1].name})" if fault.line else ""
        raise InputError(f"circuit {quoted(circuit.name)}{place}: {fault.reason}") from None
    is_made_up = re.fullmatch(r"circuit-\d+(-\d+)*", circuit.name)
    return circuit_document(qasm, name=None if is_made_up else circuit.name[: limits.TEXT_LENGTH])
