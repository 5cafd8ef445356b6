"""qhw beside what a Qiskit user would write without it. Run `python -m benchmarks`."""
