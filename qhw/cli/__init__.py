"""Thin commands and their rendering. Heavy imports wait inside the commands."""
