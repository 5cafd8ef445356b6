"""Any circuit as a game. A game is plain data, so a `QuantumCircuit` becomes OpenQASM as soon as it is given."""

import logging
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

    def place(number: int) -> str:
        instruction = f", instruction {number} ({circuit.data[number - 1].name})" if number else ""
        return f"circuit {quoted(circuit.name)}{instruction}"

    try:
        flat = flatten(circuit)
    except CircuitFault as fault:
        raise InputError(f"{place(fault.line)}: {fault.reason}") from None
    for number, reason in dict.fromkeys(flat.warnings):  # its OpenQASM leaves out what can never run
        logging.getLogger("qhw").warning("%s: %s", place(number), reason)
    is_made_up = re.fullmatch(r"circuit-\d+(-\d+)*", circuit.name)
    return circuit_document(write_qasm(flat), name=None if is_made_up else circuit.name[: limits.TEXT_LENGTH])
