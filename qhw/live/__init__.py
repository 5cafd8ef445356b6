"""Games whose outcomes a backend decides as they are played."""
