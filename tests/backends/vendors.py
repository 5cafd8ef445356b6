"""Backends that behave as other vendors' clients do."""

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import CXGate, IGate, Measure, Reset, RGate, RXXGate, RZGate, SXGate, XGate
from qiskit.providers import BackendV2, JobError, JobStatus, Options
from qiskit.transpiler import InstructionProperties, Target
from qiskit_aer import AerSimulator

from qhw.backends.qiskit_backend import handles, service

THETA, PHI = Parameter("theta"), Parameter("phi")
IONS = [RGate(THETA, PHI), RZGate(THETA)], RXXGate(THETA)
CLIFFORD = [RZGate(THETA), SXGate(), XGate()], CXGate()


class VendorJob:
    def __init__(self, backend, job):
        self.backend, self.job = backend, job

    def job_id(self):
        return str(self.backend.sent.index(self) + 1)

    def status(self):
        return self.backend.state

    def result(self):
        return self.job.result()


class Vendor(BackendV2):
    """A remote device, as far as qhw can tell. It has qubits in a line, gives only counts, and has no noise."""

    def __init__(self, gates=IONS, *, qubits=12, max_circuits=None, name="Vendor Q-1", resets=True):
        super().__init__(name=name)
        self.sent, self.state, self.fault, self._max_circuits = [], JobStatus.DONE, None, max_circuits
        one_qubit, coupler = gates
        self._target = Target(num_qubits=qubits)
        for gate in *one_qubit, Measure(), *[Reset()] * resets:
            self._target.add_instruction(gate, {(qubit,): None for qubit in range(qubits)})
        self._target.add_instruction(
            coupler, {(q, q + 1): InstructionProperties(error=0.01) for q in range(qubits - 1)}
        )

    target = property(lambda self: self._target)
    max_circuits = property(lambda self: self._max_circuits)

    @classmethod
    def _default_options(cls):
        return Options(shots=100)

    def run(self, circuits, *, shots):
        for circuit in circuits:
            for each in circuit.data:
                qubits = tuple(circuit.find_bit(qubit).index for qubit in each.qubits)
                assert self.target.instruction_supported(each.name, qubits), (each.name, qubits)
        runnable = [circuit.decompose("iswap") for circuit in circuits]
        self.sent.append(VendorJob(self, AerSimulator().run(runnable, shots=shots, seed_simulator=len(self.sent))))
        if self.fault:
            raise self.fault
        return self.sent[-1]


def as_in_a_new_process():
    service._sent.clear()
    handles._backends.clear()


def goes_on_after_measuring(circuit):
    measured = set()
    for each in circuit.data:
        if each.name == "measure":
            measured.update(each.qubits)
        elif each.name == "reset" or measured.intersection(each.qubits):
            return True
    return False


class LikeBraket(Vendor):
    """It has no reset, and takes no gate or second measurement on a measured qubit."""

    def __init__(self, qubits=26):
        super().__init__(CLIFFORD, qubits=qubits, resets=False)

    def run(self, circuits, *, shots):
        for circuit in circuits:
            measured = [each.qubits for each in circuit.data if each.name == "measure"]
            if goes_on_after_measuring(circuit) or len(set(measured)) < len(measured):
                raise ValueError("a measured qubit is used again")
        return super().run(circuits, shots=shots)


class WrappedIonQ(Vendor):
    """It takes a circuit with a mid-circuit measurement only alone, and its counts are off by these in turn."""

    def __init__(self, off_by=(0,), **keywords):
        super().__init__(([*CLIFFORD[0], IGate()], CXGate()), **keywords)
        self.off_by, self.inputs = off_by, []

    def run(self, run_input, *, shots):
        self.inputs.append(run_input)
        is_alone = isinstance(run_input, QuantumCircuit)
        if not is_alone and any(map(goes_on_after_measuring, run_input)):
            raise JobError("Mid-circuit measurements must be sent alone")
        job = super().run([run_input] if is_alone else run_input, shots=shots)
        for number, experiment in enumerate(job.result().results, len(self.sent) - 1):
            counts = experiment.data.counts
            counts[max(counts, key=counts.get)] += self.off_by[number % len(self.off_by)]
        return job

    def retrieve_job(self, job_id):
        return self.sent[int(job_id) - 1]


class LikeIonQ(WrappedIonQ):
    __module__ = "qiskit_ionq.ionq_backend"
