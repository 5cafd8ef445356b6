"""Dynamical decoupling: where its pulses go, and what they undo."""

from dataclasses import replace
from itertools import groupby
from random import Random

import pytest
from qiskit.providers.fake_provider import GenericBackendV2

import qhw
from qhw.backends.simulation import Sampling, Simulator
from qhw.devices.device import Device, Gate, Qubit
from qhw.devices.echo import add_echoes
from qhw.devices.precession import precession_fault_chance
from qhw.devices.snapshots import snapshot
from qhw.devices.timing import schedule
from qhw.program.clifford import support_of
from qhw.program.ops import Op
from qhw.store.codec import decode_plan, encode_plan
from qhw.store.store import Store
from tests.support import IN_MEMORY, KINGSTON, SECOND_CHANCE, qqq

TELEPORTS = qqq("zh 1", "h 1", "teleport 1 2", "teleport 2 3", "h 3", "measure 3", finish=False)
NANOSECONDS = {"rz": 0, "sx": 32, "x": 32, "measure": 2000, "reset": 2032}
QUBITS = range(4)
CHIP = Device(
    "test",
    "",
    ("x",),
    0.0,
    (Qubit(None, None, (0.0, 0.0), None, precession_hz=6e4),) * 4,
    (
        *(Gate(name, (q,), 0.0, length * 1e-9) for name, length in NANOSECONDS.items() for q in QUBITS),
        *(Gate("cz", (a, b), 0.0, 68e-9) for a in QUBITS for b in QUBITS if a != b),
    ),
)
TURN, READ = Op("sx", (0,)), Op("measure", (0,), bit=0)


def wait(nanoseconds):
    return Op("delay", (0,), angles=(nanoseconds * 1e-9,))


def precession(ops):
    return precession_fault_chance(ops, schedule(ops, CHIP).waits, CHIP)


def test_pulses_come_at_a_quarter_and_three_quarters_of_a_wait():
    ops = [TURN, wait(4000), TURN, READ]
    echoed = add_echoes(ops, QUBITS, CHIP)
    assert [op.gate for op in echoed] == ["sx", "delay", "x", "delay", "x", "delay", "sx", "measure"]
    assert [round(op.angles[0] * 1e9) for op in echoed if op.angles] == [984, 1968, 984]
    flipped = 1 - Simulator(CHIP, 1).sample(Sampling(tuple(ops), 4000, ())).mean()
    assert flipped == pytest.approx(precession(ops), abs=0.03)
    assert precession(ops) == pytest.approx(0.4686, abs=1e-4)  # sin² (π 60 kHz 4 µs)
    assert Simulator(CHIP, 1).sample(Sampling(tuple(echoed), 4000, ())).all()
    assert add_echoes(ops, {1}, CHIP) == add_echoes(ops, QUBITS, replace(CHIP, delay_step_seconds=None)) == ops


@pytest.mark.parametrize(
    "ops",
    [
        [TURN, wait(200), TURN, READ],
        [Op("x", (0,)), wait(4000), TURN, READ],
        [TURN, Op("reset", (0,)), wait(4000), TURN, READ],
        [TURN, wait(4000), Op("cz", (0, 1)), Op("x", (0,)), READ],
    ],
)
def test_a_wait_gets_no_pulse_if_it_is_short_or_its_phase_cannot_matter(ops):
    assert add_echoes(ops, QUBITS, CHIP) == ops
    assert precession(ops) < 0.002


def test_a_stage_is_echoed_in_the_wait_before_it():
    ops = [Op("measure", (1,), bit=0), TURN, Op("x", (0,), when=((0, 1),)), TURN, READ._replace(bit=1)]
    assert precession(ops) > 0.01
    assert precession(add_echoes(ops, QUBITS, CHIP)) < 1e-6


def random_circuit(rng):
    ops, bits = [], 0
    for _ in range(40):
        gate, qubits = rng.choice(["sx", "sx", "x", "cz", "cz", "measure", "reset", "if"]), rng.sample(QUBITS, 2)
        if gate == "if":
            ops += [Op(rng.choice(["x", "sx"]), (qubits[0],), when=((rng.randrange(bits), 1),))] if bits else []
        else:
            ops.append(Op(gate, tuple(qubits[: 1 + (gate == "cz")]), bit=bits if gate == "measure" else None))
            bits += gate == "measure"
    return ops + [Op("measure", (qubit,), bit=bits + qubit) for qubit in QUBITS]


def test_echoes_keep_the_answer_the_length_and_the_stages_of_random_circuits():
    def stages(ops):
        return [list(run) for is_stage, run in groupby(ops, key=lambda op: bool(op.when)) if is_stage]

    before = after = 0
    for ops in (random_circuit(Random(seed)) for seed in range(40)):
        echoed = add_echoes(ops, QUBITS, CHIP)
        assert support_of(echoed) == support_of(ops)
        assert stages(echoed) == stages(ops)
        late = schedule(echoed, CHIP)
        assert late.seconds == pytest.approx(schedule(ops, CHIP).seconds)
        assert all(round(op.angles[0] / 4e-9, 6) % 1 == 0 for op in echoed if op.gate == "delay")
        if echoed != ops:  # a backend that runs every op as early as it can must come to the same times
            for is_stage, run in groupby(echoed, key=lambda op: bool(op.when)):
                assert is_stage or len(set(busy_nanoseconds(run).values())) == 1
        before, after = before + precession(ops), after + precession(echoed)
    assert after < before / 10


def busy_nanoseconds(ops):
    busy = {}
    for op in ops:
        for qubit in op.qubits:
            busy[qubit] = busy.get(qubit, 0) + round(CHIP.gate(op).seconds * 1e9)
    return busy


def test_decoupling_removes_most_impossible_shots_on_a_chip_that_precesses(cli, ibm, write):
    ibm.detunings = dict.fromkeys(range(156), 60e3)

    def impossible(*flags):
        games = cli("run", *flags, *KINGSTON, "--feed-forward", "--shots", 1000, "--json").json["games"]
        return [game["impossible"] / game["shots"] for game in games]

    (plain,) = impossible(write(TELEPORTS))
    assert plain > 0.15
    assert impossible("game.yaml", "--dynamical-decoupling") == [0]
    (compiled,) = qhw.compile(TELEPORTS, backend="ibm_kingston", feed_forward=True, dynamical_decoupling=True).values()
    assert ibm.circuits(list(ibm.jobs.values())[-1]) == [compiled]
    longer = qqq("h 1", "cnot 5 1", "teleport 1 9", "h 5", "h 9", "measure 5", "measure 9", finish=False)
    packed = write([TELEPORTS, longer, TELEPORTS]), SECOND_CHANCE, "--pack", 4, "--rounds", 4, "--twirl"
    assert max(impossible(*packed, "--dynamical-decoupling")) < plain / 3

    circuit = ibm.circuits(list(ibm.jobs.values())[-1])[0]
    with Store() as store:
        in_use = {qubit for slot in store.plan("latest").slots for op in slot.ops for qubit in op.qubits}
    assert {circuit.find_bit(qubit).index for inst in circuit.data for qubit in inst.qubits} == in_use
    assert {inst.operation.unit for inst in circuit.data if inst.name == "delay"} == {"dt"}
    assert sum(is_stage for is_stage, _ in groupby(circuit.data, key=lambda inst: inst.name == "if_else")) == 2 * 4


def precessing(acme, hertz):
    device = replace(snapshot("fake_kingston"), name="acme_one")
    acme.device = lambda _: replace(device, qubits=tuple(each._replace(precession_hz=hertz) for each in device.qubits))


def test_a_simulation_shows_the_gain_and_the_estimate_foresees_it(cli, acme, write):
    flags = write(TELEPORTS), "--backend", "acme_one", "--feed-forward"
    assert cli("estimate", *flags, "--json").json["decoupling"] is None
    precessing(acme, 60e3)
    plain, echoed = (
        cli("run", *flags, "--simulate", flag, "--shots", 2000, "--json").json["games"][0]["impossible"] / 2000
        for flag in ("--no-dynamical-decoupling", "--dynamical-decoupling")
    )
    assert echoed < plain / 3
    off, on = (cli("estimate", *flags, *more, "--json").json for more in ((), ("--dynamical-decoupling",)))
    expected = {"helps": True, "error_without": off["expected_error"], "error_with": on["expected_error"]}
    assert off["decoupling"] == on["decoupling"] == expected
    assert "--dynamical-decoupling would help" in cli("estimate", *flags).out


def test_after_a_probe_that_finds_no_precession_the_estimate_says_that_decoupling_would_not_help(cli, acme, write):
    cli("probe", *IN_MEMORY)
    assert "would not help" in cli("estimate", write(TELEPORTS), "--backend", "acme_one", "--feed-forward").out


def test_another_vendors_backend_gets_echoes_on_its_own_grid(monkeypatch):
    backend, sent = GenericBackendV2(5, seed=1, control_flow=True), []
    backend.target.pulse_alignment, run = 16, backend.run
    monkeypatch.setattr(backend, "run", lambda circuits, **rest: sent.extend(circuits) or run(circuits, **rest))
    settings = {"feed_forward": True, "dynamical_decoupling": True, "shots": 20, "seed": 1}
    result = qhw.run(TELEPORTS, backend=backend, yes=True, **settings)
    assert result.games[0].impossible < 8
    delays = [inst.operation for inst in sent[0].data if inst.name == "delay"]
    assert {(delay.unit, delay.duration % 16) for delay in delays} == {("dt", 0)}


def test_a_job_that_an_earlier_version_stored_is_decoupled_only_where_it_said(cli, acme, write):
    cli("run", write(TELEPORTS), "--backend", "fake_hanoi", "--dynamical-decoupling", "--mitigate", "--shots", 10)
    with Store() as store:
        stored = encode_plan(store.plan("latest"))
    del stored["device"]["delay_step_seconds"]
    assert [slot.pop("decoupled") for (slot,) in stored["circuits"]] == [True, False, False]
    assert not decode_plan(stored).is_decoupled(0)  # it was not simulated then
    stored["origin"] = "hardware"
    assert [slot.decoupled for (slot,) in decode_plan(stored).circuits] == [True, False, False]
    stored["jobs"][0]["decoupled"] = False
    assert not decode_plan(stored).is_decoupled(0)
