"""From programs and a config to circuits, jobs and an estimate."""
