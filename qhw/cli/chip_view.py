"""A map of the chip in the terminal."""

from bisect import bisect_right
from math import ceil, sqrt

from rich.text import Text

from qhw.report.text.blocks import ChipMap

_STEPS = 0.03, 0.1
_STYLES = "cyan", "yellow", "bold red"
_KEY = "under 3%", "3 to 10%", "over 10%"


def draw_chip(chip: ChipMap) -> Text:
    """A suspect is in brackets as well as in colour, so that it shows in a pipe too."""
    cells = _grid(chip)
    width = len(str(len(chip.device.qubits) - 1))
    bad = {frozenset(pair) for pair in chip.suspect_couplers}
    columns, rows = (1 + max(along) for along in zip(*cells, strict=True))
    lines = []
    for row in range(rows):
        line, below = Text(), Text()
        for column in range(columns):
            qubit, left = cells.get((column, row)), cells.get((column - 1, row))
            if qubit in chip.suspects or left in chip.suspects:
                line.append("[" if left not in chip.suspects else "|" if qubit in chip.suspects else "]", "bold red")
            elif frozenset((left, qubit)) in bad:
                line.append("!", "bold red")
            else:
                is_probed = left in chip.errors and qubit in chip.errors
                coupler = chip.device.couplers.get((left or 0, qubit or 0)) if is_probed else None
                line.append("-" if coupler and coupler.error < 1 else " ", "dim")
            if qubit is None or qubit not in chip.errors:
                line.append(("" if qubit is None else ".").rjust(width), "dim")
            else:
                style = _STYLES[bisect_right(_STEPS, chip.errors[qubit])]
                line.append(f"{qubit:>{width}}", f"{style} reverse" if qubit in chip.suspects else style)
            below.append(("!" if frozenset((qubit, cells.get((column, row + 1)))) in bad else "").rjust(width + 1))
        line.append("]" if cells.get((columns - 1, row)) in chip.suspects else "", "bold red")
        below.stylize("bold red")
        lines += [line, below] if "!" in below.plain else [line]
    key = Text("By colour: ") + Text(", ").join(Text(words, style) for words, style in zip(_KEY, _STYLES, strict=True))
    lines += [key, Text("[suspect]  ! suspect coupler  . not probed", "dim")]
    for line in lines:
        line.rstrip()
    return Text("\n", no_wrap=True).join(lines)


def _grid(chip: ChipMap) -> dict[tuple[int, int], int]:
    """The qubit in each column and row: by IBM's own coordinates where it gives them, or else in order."""
    qubits = chip.device.qubits
    places = [qubit.position for qubit in qubits if qubit.position]
    if len(set(places)) < len(qubits):
        length = max(ceil(sqrt(len(qubits))), min(len(qubits), 16))
        places = [(number % length, number // length) for number in range(len(qubits))]
    xs, ys = (sorted(set(along)) for along in zip(*places, strict=True))
    return {(xs.index(x), ys.index(y)): number for number, (x, y) in enumerate(places)}
