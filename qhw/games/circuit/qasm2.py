"""OpenQASM 2, through Qiskit's importer. That has no limits and keeps no lines, so both are seen to beforehand."""

import re
from collections.abc import Iterator

from qiskit import QuantumCircuit, qasm2
from qiskit.circuit.library import IGate

from qhw import limits
from qhw._util.text import quoted
from qhw.games.circuit.flattening import LINE, TOO_LONG, TOO_WIDE, CircuitFault, mark_line

_LONGEST_STATEMENT = 20_000  # characters
_MOST_DEFINITIONS = 4_096  # the importer's time grows with the square of their number
_MOST_OPERANDS = 20 * limits.CIRCUIT_OPS
_REGISTER = re.compile(r"([qc])reg\s+(\w+)\s*\[\s*(\d+)")
_DEFINED = re.compile(r"\bgate\s+(\w+)")
_PLACE = re.compile(r"<input>:(\d+),\d+: ")


def read_qasm2(text: str) -> QuantumCircuit:
    """The circuit of a text without comments, with its lines marked. Raises CircuitFault."""
    marked, sizes, own = [], dict[str, int](), set[str]()
    totals, operands = {"q": 0, "c": 0}, 0
    for line, statement in _statements(text):
        words = statement.strip()
        if words.startswith("include") and (name := words.removeprefix("include").strip("\"'; \t\n")) != "qelib1.inc":
            raise CircuitFault(line, f'qhw includes no file but "qelib1.inc"; paste in what {quoted(name)} defines')
        if max(map(len, statement.split(";"))) > _LONGEST_STATEMENT:
            raise CircuitFault(line, f"a statement may have {_LONGEST_STATEMENT:,} characters at most")
        if register := _REGISTER.match(words):
            sizes[register[2]] = int(register[3][:20])
            totals[register[1]] += sizes[register[2]]
            if totals["q"] > limits.CIRCUIT_QUBITS or totals["c"] > limits.READINGS:
                raise CircuitFault(line, TOO_WIDE)
        elif defined := _DEFINED.match(words):
            own.add(defined[1])
            if len(own) > _MOST_DEFINITIONS:
                raise CircuitFault(line, f"a circuit may define {_MOST_DEFINITIONS:,} gates at most")
        else:  # a register stands for all its bits, and a bare barrier for all the qubits
            operands += sum(sizes.get(name, 0) for name in re.findall(r"\b(\w++)\s*+(?!\[)", words))
            operands += totals["q"] if re.fullmatch(r"barrier\s*;", words) else 1
            if operands > _MOST_OPERANDS:
                raise CircuitFault(line, TOO_LONG)
        marked.append(
            f"{statement} {LINE}({line});" if words.startswith("OPENQASM") else f"{LINE}({line}); {statement}"
        )
    # Qiskit has always added gates such as `sx` to qelib1.inc, and a file's own definition must win over those.
    known = [each for each in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if each.name not in own and each.name != "u0"]
    if "u0" not in own:  # Qiskit would write out as many identities as its parameter says
        known.append(qasm2.CustomInstruction("u0", 1, 1, lambda _: IGate(), builtin=True))
    known.append(qasm2.CustomInstruction(LINE, 1, 0, mark_line, builtin=True))
    try:
        return qasm2.loads(
            "".join(marked), include_path=(), custom_instructions=known, custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL
        )
    except qasm2.QASM2Error as error:
        place = _PLACE.match(error.message)
        raise CircuitFault(int(place[1]) if place else 0, _PLACE.sub("", error.message)) from None


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each outermost statement with its line. Joined, they are the text, but for the space at its end."""
    line = 1
    for statement in re.findall(r"[^;{]*+(?:;|\{[^}]*+\}?|\Z)", text.rstrip())[:-1]:
        yield line + statement[: len(statement) - len(statement.lstrip())].count("\n"), statement
        line += statement.count("\n")
