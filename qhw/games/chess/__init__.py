"""Truly Quantum Chess, as the engine of its author (solenodonus.com) plays it."""
