"""Circuits in, arrays of bits out, with bit i in column i. It knows no game."""
