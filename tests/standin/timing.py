"""When a device runs each instruction, and how it reports that."""

from itertools import groupby

NANOSECONDS = {"cz": 68, "sx": 32, "x": 32, "measure_2": 1760, "measure": 2280, "reset": 2312, "reset_2": 1800}
UNITS = {"dt": 4e-9, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}
STAGE_SECONDS = 600e-9


def duration(inst):
    """Seconds, as on Kingston."""
    if inst.name == "delay":
        return inst.operation.duration * UNITS[inst.operation.unit]
    if inst.name == "if_else":
        return max(schedule(block)[1] for block in inst.operation.blocks)
    return NANOSECONDS.get(inst.name, 0) * 1e-9


def schedule(circuit, stage_seconds=STAGE_SECONDS):
    """Each instruction's start, as late as possible, and the circuit's length.

    Adjacent `if` blocks are one stage. The whole chip waits for it, and its blocks overlap where their qubits differ.
    """
    taken, floor, starts = {}, 0.0, []  # all counted back from the circuit's end
    for is_stage, group in groupby(reversed(circuit.data), key=lambda inst: inst.name == "if_else"):
        if is_stage:
            floor = max([floor, *taken.values()])
        for inst in group:
            starts.append(max([floor, *(taken.get(qubit, 0) for qubit in inst.qubits)]) + duration(inst))
            taken |= dict.fromkeys(inst.qubits, starts[-1])
        if is_stage:
            floor = max(taken.values()) + stage_seconds
    length = max([floor, *taken.values()])
    return [length - start for start in reversed(starts)], length


def with_waits(circuit, starts):
    """Each instruction but delays and barriers, with how long each of its qubits has waited for it."""
    busy_until = {}
    for inst, start in zip(circuit.data, starts, strict=True):
        if inst.name not in ("barrier", "delay"):
            yield inst, [start - busy_until.get(qubit, start) for qubit in inst.qubits]
            busy_until |= dict.fromkeys(inst.qubits, start + duration(inst))


def timing_table(circuit, starts, length, dt):
    """The `scheduler_timing` of a circuit, in the form of IBM's guide. Resets come before it and after it."""
    reset = round(2e-9 * NANOSECONDS["reset"] / dt)
    rows, end = [], reset + round(length / dt)
    for inst, start in zip(circuit.data, starts, strict=True):
        for qubit in (circuit.find_bit(each).index for each in inst.qubits):
            steps = reset + round(start / dt), round(duration(inst) / dt)
            if inst.name.startswith("measure"):  # its pulse is shorter than the time that it takes
                steps = steps[0], steps[1] // 2
            rows += [(inst.name, qubit, *steps)] if inst.name not in ("delay", "barrier") else []
    used = {qubit for _, qubit, *_ in rows}
    rows = [*(("INIT", q, 0, reset) for q in used), *rows, *(("FINI", q, end, reset) for q in used)]
    timing = "".join(f"main,{name}_{qubit},Qubit {qubit},{start},{steps},play\n" for name, qubit, start, steps in rows)
    return {"timing": timing, "circuit_duration": end + reset}
