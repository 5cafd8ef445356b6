"""OpenQASM 2, through Qiskit's importer. That has no limits and keeps no lines, so both are seen to beforehand."""

import re
from collections.abc import Iterator
from dataclasses import replace

from qiskit import qasm2
from qiskit.circuit import Instruction
from qiskit.circuit.library import IGate
from qiskit.exceptions import QiskitError

from qhw import limits
from qhw._util.text import quoted
from qhw.games.circuit.flattening import LINE, TOO_LONG, TOO_WIDE, CircuitFault, FlatCircuit, flatten, mark_line

_LONGEST_STATEMENT = 20_000  # characters
_MOST_DEFINITIONS = 4_096  # the importer's time grows with the square of their number
_MOST_OPERANDS = 20 * limits.CIRCUIT_OPS
_REGISTER = re.compile(r"([qc])reg\s+(\w+)\s*\[\s*(\d+)")
_DEFINED = re.compile(r"\bgate\s+(\w+)")
_HUGE_INDEX = re.compile(r"(?:\[|OPENQASM)\s*+[\d.]{19}")  # the importer would panic
_OPAQUE = re.compile(r"opaque\s+(\w++)[\w\s(),]*;")
_BARE_GATE = re.compile(r"(?:^|[;{)])\s*+(?!(?:[qc]reg|gate|opaque|measure|reset|barrier)\b)\w++(?=\s++[A-Za-z])")
_PLACE = re.compile(r"<input>:(\d+),\d+: ")
_KNOWN = {each.name: each for each in qasm2.LEGACY_CUSTOM_INSTRUCTIONS} | {
    "u0": qasm2.CustomInstruction("u0", 1, 1, lambda _: IGate(), builtin=True)  # Qiskit's can be of any length
}
"""Qiskit has always added gates such as `sx` to qelib1.inc. A file's own definition wins over those."""


def read_qasm2(text: str) -> FlatCircuit:
    """Read a text without comments. Raises CircuitFault."""
    marked, sizes, own, declared = [], dict[str, int](), set[str](), set[str]()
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
        elif (opaque := _OPAQUE.fullmatch(words)) and opaque[1] in _KNOWN:
            # After such a declaration the importer would take each later gate for the one defined before it.
            declared.add(opaque[1])
            statement = "\n" * statement.count("\n")
        else:  # a register stands for all its bits, and a bare barrier for all the qubits
            operands += sum(sizes.get(name, 0) for name in re.findall(r"\b(\w++)\s*+(?!\[)", words))
            operands += totals["q"] if re.fullmatch(r"barrier\s*;", words) else 1
            if operands > _MOST_OPERANDS:
                raise CircuitFault(line, TOO_LONG)
        if _HUGE_INDEX.search(words):
            raise CircuitFault(line, "this number is too large")
        checked = _BARE_GATE.sub(r"\g<0>()", statement)  # the importer counts a gate's angles only in brackets
        marked.append(f"{statement} {LINE}({line});" if words.startswith("OPENQASM") else f"{LINE}({line}); {checked}")
    known = [
        replace(each, builtin=each.builtin or name in declared) for name, each in _KNOWN.items() if name not in own
    ]
    built = [0.0]  # the lines that the importer has reached

    def mark(line: float) -> Instruction:
        built.append(line)
        return mark_line(line)

    known.append(qasm2.CustomInstruction(LINE, 1, 0, mark, builtin=True))
    try:
        circuit = qasm2.loads(
            "".join(marked), include_path=(), custom_instructions=known, custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL
        )
    except QiskitError as error:
        place = _PLACE.match(error.message)
        raise CircuitFault(int(place[1] if place else built[-1]), _PLACE.sub("", error.message)) from None
    except OverflowError:
        raise CircuitFault(int(built[-1]), "this number is too large") from None
    return flatten(circuit)


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each outermost statement with its line. Joined, they are the text, but for the space at its end."""
    line = 1
    for statement in re.findall(r"[^;{]*+(?:;|\{[^}]*+\}?|\Z)", text.rstrip())[:-1]:
        yield line + statement[: len(statement) - len(statement.lstrip())].count("\n"), statement
        line += statement.count("\n")
