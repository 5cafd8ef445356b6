"""Devices as plain data: calibrations, and the timing of a circuit on one."""
