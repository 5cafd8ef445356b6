"""What the benchmark's sections share."""

from typing import Any, NamedTuple

SHOTS = 4096
DEVICE = "fake_kingston"
Games = list[dict[str, Any]]


class Line(NamedTuple):
    """One row of the printed table."""

    measure: str
    baseline: str
    ours: str
    target: str = ""
    met: bool = True
