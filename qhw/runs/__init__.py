"""Planning a run, storing it, and taking it from planned to collected. It knows no terminal."""
