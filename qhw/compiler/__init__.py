"""Fitting programs onto a device: routing, placement, packing and native gates. It knows no game."""
