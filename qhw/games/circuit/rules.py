"""The rules `circuit`: the key `qasm` holds a circuit, and a shot's board is its bits, with bit 0 on the right."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from math import isclose
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from pydantic import Field

from qhw import limits
from qhw._util.text import counted, one_of
from qhw.files.documents import FileError
from qhw.files.game_files import qasm_source
from qhw.games.compiled import (
    TOO_MANY_BOARDS,
    Compiled,
    Exact,
    Judgement,
    Options,
    OwnBits,
    Statement,
    exact_chances,
)
from qhw.games.labels import GameKeys
from qhw.games.pictures import Cell, Picture
from qhw.games.position import Illegal
from qhw.games.rules import Rules
from qhw.program.bits import Bits, from_words
from qhw.program.clifford import support_of
from qhw.program.ops import CLOSING, TIMING_OPS, Op, has_conditions, used_qubits
from qhw.program.parts import Game, Measurement, Part
from qhw.program.state_vectors import TooLarge
from qhw.program.support import AffineSupport

if TYPE_CHECKING:
    from qhw.games.circuit.flattening import FlatCircuit

_COMMENT_OR_STRING = re.compile(r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|("[^"\n]*"|'[^'\n]*')""")
_MOST_NAMED_BITS = _MOST_WARNINGS = 8
_MEASURE = "add measurements, as Qiskit's measure_all() does"
_UNTIED = "a barrier makes one qubit wait for another's delay only on physical qubits, such as $5; delay each qubit"
_NO_VERDICT = "no verdict"


class CircuitKeys(GameKeys):
    qasm: str = Field(description="The circuit, in OpenQASM 2 or 3")


class Circuit(Rules):
    """A part's bits are first those that the board shows, in its order, and then those that were overwritten."""

    name = "circuit"
    sides = ()
    keys = CircuitKeys
    verdicts = (_NO_VERDICT,)

    def start(self, *_: Any, **__: Any) -> NoReturn:
        raise Illegal("a circuit has no moves, so it can be run, but not played or generated", key="rules")

    start_with = deal = start

    def compile(self, game: Game, options: Options) -> Compiled:
        if game.moves:
            raise Illegal("a circuit has no moves; write its gates under the key qasm", move=1)
        flat = self._read(game)
        if not flat.registers:
            raise FileError(qasm_source(game), 0, f"the circuit has no bits, so it has no board; {_MEASURE}")
        ops, wires = _acting_ops(flat)
        names = [f"{name}[{index}]" for name, size in flat.registers for index in range(size)]
        last = {target: bit for bit, target in enumerate(flat.targets)}
        order = dict.fromkeys([*(last[target] for target in sorted(last)), *range(len(flat.targets))])
        number = {old: new for new, old in enumerate(order)}
        ops = [
            op._replace(
                bit=None if op.bit is None else number[op.bit],
                when=tuple((number[bit], value) for bit, value in op.when),
            )
            for op in ops
        ]
        try:
            support = support_of(ops)
        except TooLarge as fault:
            raise FileError(qasm_source(game), 0, str(fault)) from None
        measuring = {op.bit: op for op in ops}
        measurements = (
            Measurement(op.move, wires[op.qubits[0]]) for op in map(measuring.__getitem__, range(len(order)))
        )
        key = {"registers": [list(register) for register in flat.registers], "written": sorted(last)}
        part = Part(tuple(wires), tuple(ops), tuple(measurements), support, key, pinned=flat.is_physical)
        notes = []
        if unwritten := [name for index, name in enumerate(names) if index not in last]:
            which = one_of(unwritten, "and") if len(unwritten) <= _MOST_NAMED_BITS else counted(len(unwritten), "bit")
            notes.append(f"Nothing is measured into {which}, so every board has 0 there.")
        if overwritten := len(order) - len(last):
            notes.append(f"The checks also use {counted(overwritten, 'measurement')} that a later one overwrites.")
        timing = [step.in_dt for step in flat.statements if step.op.gate == "delay"]
        content = [[list(op) for op in ops], len(names), key["written"], flat.is_physical, timing]
        return Compiled((part,), content, tuple(notes), tuple(_warnings(flat)))

    def statements(self, game: Game) -> Sequence[Statement]:
        flat = self._read(game)
        counting = _qubits_that_count(flat)
        return [
            step._replace(op=step.op._replace(qubits=on))
            for step in flat.statements
            if (on := tuple(qubit for qubit in step.op.qubits if qubit in counting))
        ]

    def _read(self, game: Game) -> "FlatCircuit":
        from qhw.games.circuit.flattening import CircuitFault

        try:
            return _read_qasm(self.read_keys(game.settings).qasm)
        except CircuitFault as fault:
            raise FileError(qasm_source(game), fault.line, fault.reason) from None

    def own_bits(self, part: Part) -> OwnBits:
        return OwnBits(tuple(map(tuple, part.key["registers"])), tuple(part.key["written"]))

    def judge(self, part: Part, bits: Bits) -> Judgement:
        own = self.own_bits(part)
        digits = np.full((len(bits), own.width), ord("0"), dtype=np.uint8)
        digits[:, [own.width - 1 - place for place in own.written]] += bits[:, : len(own.written)]
        return Judgement(digits.view(f"S{own.width}")[:, 0], np.zeros(len(bits), np.intp), np.ones(len(bits), np.bool_))

    def judged_bits(self, part: Part) -> set[int]:
        return set(range(len(part.key["written"])))

    def exact(self, parts: Sequence[Part]) -> Exact:
        (part,) = parts
        shown, verdicts = range(len(part.key["written"])), {_NO_VERDICT: Fraction(1)}
        chances: list[Any]
        if isinstance(part.support, AffineSupport):
            by_word = Counter[int]()
            for case in part.support.cases:
                space = case.space.select(shown)
                if 2 ** len(space.directions) > limits.EXACT_BOARDS or len(by_word) > limits.EXACT_BOARDS:
                    return Exact(None, verdicts, TOO_MANY_BOARDS)
                by_word.update(dict.fromkeys(space.words(), Fraction(1, 2 ** (len(case.when) + len(space.directions)))))
            rows, chances = from_words(by_word, width=len(shown)), list(by_word.values())
        elif listed := part.support.select(shown).outcomes(most=limits.EXACT_BOARDS):
            rows, chances = listed[0], exact_chances(listed[1].tolist())
        else:
            return Exact(None, verdicts, TOO_MANY_BOARDS)
        boards = (board.decode() for board in self.judge(part, rows).boards)
        return Exact(dict(sorted(zip(boards, chances, strict=True))), verdicts)

    def picture(self, part: Part, board: str) -> Picture:
        return Picture([[Cell(board)]])


@lru_cache(maxsize=64)
def _read_qasm(text: str) -> "FlatCircuit":
    from qhw.games.circuit.flattening import CircuitFault

    if len(text) > limits.QASM_BYTES:
        raise CircuitFault(0, f"the circuit passes the limit of {limits.QASM_BYTES // 2**20} MiB")
    text = _COMMENT_OR_STRING.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)
    if not text.strip():
        raise CircuitFault(0, "the circuit is empty")
    if curly := re.search("[\u2018\u2019\u201c\u201d]", text):
        raise CircuitFault(text.count("\n", 0, curly.start()) + 1, f'{curly[0]} is a curly quote; write a plain "')
    version = re.match(r"\s*OPENQASM\s+(\d+)", text)
    if version and version[1] not in ("2", "3"):
        raise CircuitFault(text.count("\n", 0, text.find("OPENQASM")) + 1, "qhw reads OpenQASM 2 and 3")
    if version[1] == "2" if version else "qelib1.inc" in text:
        from qhw.games.circuit.qasm2 import read_qasm2

        return read_qasm2(text)
    from qhw.games.circuit.qasm3 import read_qasm3

    return read_qasm3(text)


def _warnings(flat: "FlatCircuit") -> Iterator[str]:
    if not flat.targets:
        yield f"the circuit measures nothing; {_MEASURE}"
    found = sorted({*flat.warnings, *_untied_barriers(flat)})
    yield from (f"line {line}: {reason}" for line, reason in found[:_MOST_WARNINGS])
    if more := len(found[_MOST_WARNINGS:]):
        yield f"and {counted(more, 'more warning')}"


def _untied_barriers(flat: "FlatCircuit") -> Iterator[tuple[int, str]]:
    """The barriers at which a virtual qubit is meant to wait for another's delay."""
    acting, waited = _qubits_that_count(flat), defaultdict[int, float](float)
    for op, line, _ in () if flat.is_physical else flat.statements:
        if op.gate == "delay":
            waited[op.qubits[0]] += op.angles[0]
        elif op.gate == "barrier":
            longest = max((waited[qubit] for qubit in op.qubits), default=0)
            if not all(isclose(waited[qubit], longest) for qubit in acting.intersection(op.qubits)):
                yield line, _UNTIED
            waited.update(dict.fromkeys(op.qubits, longest))


def _qubits_that_count(flat: "FlatCircuit") -> set[int]:
    """Those that act, and the physical ones that only wait but can hold up others."""
    ops = [statement.op for statement in flat.statements]
    counting = set(used_qubits(op for op in ops if op.gate not in TIMING_OPS))
    if flat.is_physical:
        barriers = [op for op in ops if op.gate == "barrier"]
        tied = used_qubits(ops if has_conditions(ops) else barriers)  # the whole chip waits for an `if`
        counting |= set(used_qubits(op for op in ops if op.gate == "delay")).intersection(tied)
        latest: dict[int, int] = {}  # by qubit, its last barrier so far
        for number, barrier in enumerate(barriers):
            links = {
                latest[qubit]: qubit for qubit in sorted(barrier.qubits, key=counting.__contains__) if qubit in latest
            }
            counting.update(links.values())  # one qubit from each earlier barrier keeps their order
            latest.update(dict.fromkeys(barrier.qubits, number))
    return counting


def _acting_ops(flat: "FlatCircuit") -> tuple[list[Op], list[str]]:
    """The ops and their wires, on the qubits that count. Virtual qubits are counted afresh."""
    ops, acting = [statement.op for statement in flat.statements], sorted(_qubits_that_count(flat))
    if flat.is_physical:
        wire, wires = {qubit: qubit for qubit in acting}, flat.qubits[: max(acting, default=-1) + 1]
    else:
        wire, wires = {qubit: index for index, qubit in enumerate(acting)}, [flat.qubits[qubit] for qubit in acting]
        ops = [op._replace(gate="measure") if op.gate == "measure_2" else op for op in ops]
    ops = [op._replace(qubits=on) for op in ops if (on := tuple(wire[each] for each in op.qubits if each in wire))]
    gates = [index for index, op in enumerate(ops) if op.bit is None and op.gate not in TIMING_OPS]
    closing = next((index for index in range(max(gates, default=0), len(ops)) if ops[index].bit is not None), len(ops))
    return [*ops[:closing], *(op._replace(move=CLOSING) for op in ops[closing:])], wires
