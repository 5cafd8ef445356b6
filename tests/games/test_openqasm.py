"""Reading a stranger's OpenQASM: what it may hold, and the line and the cause of each refusal."""

import random
import re
from math import sin

import pytest

import qhw

TWO = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\ncreg c[2];\n'
THREE = 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[2] q;\nbit[2] c;\n'


def doubling(body):
    """A gate `g40` that stands for 2**40 copies of the body, on one line."""
    return f"gate g0 a {{ {body} }} " + "".join(f"gate g{n + 1} a {{ g{n} a; g{n} a; }} " for n in range(40))


@pytest.mark.parametrize(
    ("qasm", "one"),
    [
        (TWO + "sx q[0]; // a ; comment\n sx q[0];", 1),
        (TWO + "gate swap a, b { x a; }\nswap q[0], q[1];", 1),
        (TWO + "opaque ecr a, b; ecr q[0], q[1];", 1),
        (TWO + "opaque delay(t) a; delay(100) q[0]; u3(2 * asin(0.6), 0, 0) q[0];", 0.36),
        (TWO + "opaque delay(t) a; opaque sx a; gate f a { h a; } gate g a { x a; } g q[0]; delay(8) q;", 1),
        (TWO.partition("\n")[2] + "x q;", 1),
        (THREE + "gate iswap a, b { x a; } iswap q[0], q[1];", 1),
        (THREE + "const float a = 2 ** 2 / 4; gate g(b) r { ry(sqrt(b) + a) r; } g(0.25) q[0];", sin(0.75) ** 2),
        (THREE + "gate g a { x a; } negctrl @ g q[1], q[0]; pow(0.5) @ inv @ x q[0];", 0.5),
        (THREE + "#pragma anything\nlet r = q[0:0]; /* ; */ box { gphase(1); U(π, 0, 0) r; }", 1),
    ],
)
def test_what_files_hold(write, qasm, one):
    (game,) = qhw.exact(write(qasm + "\nmeasure q[0] -> c[0];\n", "mine.qasm"))
    assert game.boards["01"] == pytest.approx(one)


@pytest.mark.parametrize(
    ("qasm", "line", "cause"),
    [
        (THREE + "for int i in [0:1] { h q[i]; }", 5, "no loops"),
        (THREE + "h q;\nwhile (c[0]) { h q; }", 6, "no loops"),
        (THREE + "if (c[0]) {\n h q;\n if (c[1]) x q;\n}", 7, "cannot nest"),
        (THREE + "if (c[0]) x q;\nelse if (c[1]) x q;", 6, "cannot nest"),
        (THREE + "if (c[0]) {\n c = measure q;\n}", 6, "cannot measure a qubit under a condition"),
        (TWO + "h q;\n\nif (c == 1) reset q;", 7, "cannot reset a qubit under a condition"),
        (THREE + "input float theta;\nrx(theta / 2) q;", 6, 'unbound parameter "theta"'),
        (THREE + "input float theta;\ngate g(a) b { rx(sin(a)) b; }\ng(theta) q;", 7, 'unbound parameter "theta"'),
        (THREE + 'include "mine.inc";', 5, "includes no file but"),
        (TWO + 'include "mine.inc";', 5, "includes no file but"),
        (TWO + "opaque magic a;\nmagic q[0];", 6, '"magic" is no standard gate'),
        (TWO + "h q[0];\nh q[2];", 6, "out-of-range"),
        (THREE + "h q[2];", 5, "out of range"),
        (THREE + "h q[0]\nh q[1];", 5, "is a ; missing"),
        (THREE + "h q[0]; `", 5, "no part of OpenQASM"),
        (THREE + "cx q[0];", 5, "qubit"),
        (THREE + "gate g a, b { }\ng q[0];", 6, "qubit"),
        (THREE + "rx q[0];", 5, "takes 1 angle"),
        (TWO + "rx q[0];", 5, "takes 1 parameter"),
        (TWO + "if (c == 0) u3 q;", 5, "takes 3 parameters"),
        (TWO + "gate g(a) b { rx(a) b; }\ngate f b { h b; g b; }", 6, "takes 1 parameter"),
        (TWO + "opaque delay(t) a;\ndelay(-1) q;", 6, "must be positive"),
        (THREE + "h q[0:q];", 5, "wrong kind"),
        (THREE + "pi q;", 5, "wrong kind"),
        (TWO + f"h q[{'9' * 30}];", 5, "too large"),
        (f"OPENQASM 2.{'9' * 30};", 1, "too large"),
        (TWO + f"opaque delay(t) a;\ndelay({'9' * 30}) q;", 6, "too large"),
        (TWO.replace('"qelib1.inc"', "“qelib1.inc”"), 2, "curly quote"),
        (THREE + "rx(1.0 / 0) q[0];", 5, "division by zero"),
        (TWO + "rx(1e999) q[0];", 5, "finite"),
        (THREE + "x $0;", 5, "Mixing"),
        (THREE + "delay[2s] q;", 5, "a delay must be from 0 to 1 s"),
        (THREE + "c[0] = 1;", 5, "only a measurement may write"),
        (THREE + "gate g a { g a; }\ng q;", 5, "defined by itself"),
        (THREE + "{" * 1000, 5, "nested too deeply"),
        (TWO + "rx(" + "1 + " * 6000 + "1) q;", 5, "20,000 characters"),
        (THREE + "qubit[1000000000] r;", 5, "limit of 1,024 qubits"),
        (TWO + "qreg r[1000000000];", 5, "limit of 1,024 qubits"),
        ("OPENQASM 3;\nx $1000000000;", 2, "limit of 1,024 qubits"),
        (THREE + "ctrl(1000) @ x q;", 5, "20 qubits at most"),
        (TWO + "qreg r[1000];\n" + "h r; " * 21, 6, "limit of 20,000 operations"),
        (TWO + "creg d[4000];\n" + "if (d == 0) x q; " * 200, 6, "limit of 20,000 operations"),
        ("// mine\nOPENQASM 4;", 2, "OpenQASM 2 and 3"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_refusal_names_the_line(write, qasm, line, cause):
    write("gate mine a { }", "mine.inc")
    with pytest.raises(qhw.InputError, match=f"mine.qasm:{line}: .*{cause}"):
        qhw.exact(write(qasm, "mine.qasm"))


@pytest.mark.parametrize("head", [TWO, THREE], ids=["2", "3"])
@pytest.mark.parametrize("body", ["x a;", ""])
def test_definitions_cannot_multiply_without_end(monkeypatch, write, head, body):
    monkeypatch.setattr("qhw.limits.CIRCUIT_OPS", 100)
    for call in ["g40 q[0];", "ctrl @ g40 q[0], q[1];", "pow(2) @ g40 q[0];"][: 1 if head == TWO else 3]:
        with pytest.raises(qhw.InputError, match=r"mine.qasm:[56]: with its gates written out"):
            qhw.exact(write(f"{head}{doubling(body)}\n{call}", "mine.qasm"))


def test_faults_of_the_whole_circuit_and_of_one_in_a_game_file(cli, write):
    wide = (
        TWO
        + "qreg r[21]; h r; t r; "
        + "".join(f"cx r[{n}], r[{n + 1}]; " for n in range(20))
        + "measure r[20] -> c[0];"
    )
    coins = "qubit[30] r; bit[30] d; h r; d = measure r; " + "".join(f"if (d[{n}]) h q[0]; " for n in range(30))
    for text, cause in [
        ("// nothing", "is empty"),
        ("qubit q; h q;", "has no bits, so it has no board; add measurements, as Qiskit's measure_all() does"),
        (wide, "entangles 21 qubits, and the limit is 20"),
        (THREE + coins + "c = measure q;", "conditions can fall in more than the limit of 256 ways"),
        (THREE + " " * 2**20, "limit of 1 MiB"),
    ]:
        assert cause in cli("check", write(text, "mine.qasm"), code=2).err
    assert "game.yaml (qasm):5: " in cli("check", write({"rules": "circuit", "qasm": THREE + "h r;"}), code=2).err
    assert 'no "qasm" key' in cli("check", write({"rules": "circuit"}), code=2).err


def test_the_limit_on_outcomes_counts_overwritten_bits(monkeypatch, write):
    monkeypatch.setattr("qhw.limits.OUTCOMES", 16)
    with pytest.raises(qhw.InputError, match=r"5 measurements of 1 qubit have .* 16 outcomes.*overwritten"):
        qhw.exact(write(THREE + "ry(0.77) q[0]; c[0] = measure q[0];" * 5, "mine.qasm"))


@pytest.mark.parametrize(
    ("qasm", "warned"),
    [
        (THREE + "ry(1/2*pi) q;\nc = measure q;", ["line 5: 1/2 is 0"]),
        (THREE + "gate g a { ry((4 + 3) / 2) a; }\ng q; g q; c = measure q;", ["line 5: 7/2 is 3"]),
        (THREE + "c = measure q[0];\nbit[3] d = measure q[1];", ["line 5: one qubit is", "line 6: one qubit is"]),
        (TWO + "measure q -> c;\nif (c == 7) x q;", ["line 6: this condition can never hold"]),
        (THREE + "if (!c[0]) x q; else h q;\nc = measure q;", ["line 5: this condition always holds"]),
        (TWO + "h q;", ["measures nothing"]),
        (THREE + "ry(4/2 + 1.0/2 + pi/2) q; c = measure q; c[1] = measure q[1]; if (c == 3) x q;", []),
    ],
)
def test_a_likely_mistake_is_warned_of(cli, write, qasm, warned):
    lines = cli("check", write(qasm, "mine.qasm")).err.splitlines()
    assert len(lines) == len(warned)
    assert all(words in line for words, line in zip(warned, lines, strict=True))


@pytest.mark.parametrize("head", [TWO, THREE], ids=["2", "3"])
def test_no_mutation_of_a_file_crashes_its_reader(head):
    body = "gate g(a) b { rx(a / 2) b; } g(1) q[0]; u2(pi, 1) q; measure q[0] -> c[0]; if (c == 1) rz(2) q[1];"
    rng, refused = random.Random(22), 0
    for _ in range(150):
        tokens = re.findall(r"\w+|->|==|\S", body)
        start = rng.randrange(len(tokens))
        tokens[start : start + rng.choice([1, 1, 3])] = rng.sample([*tokens, "-1", "9" * 30, ":"], rng.randrange(2))
        try:
            qhw.check({"rules": "circuit", "qasm": head + " ".join(tokens)})
        except qhw.InputError:
            refused += 1
    assert 75 < refused < 150
