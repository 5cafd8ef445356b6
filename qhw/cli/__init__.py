"""The commands, and how their results are shown. Each imports what it needs as it runs, so `--help` is quick."""
