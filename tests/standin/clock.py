import time


class SkippingClock:
    """The time of day, plus every wait that was asked for. A wait takes no real time."""

    def __init__(self):
        self.waits, self._skipped = [], 0.0

    def now(self):
        return time.time() + self._skipped

    def sleep(self, seconds):
        self.waits.append(seconds)
        self._skipped += seconds
