"""What matters in an EPR pair game: each look's outcomes, and whether a true pair shows entanglement."""

from collections import Counter
from collections.abc import Mapping
from itertools import product

import numpy as np

from qhw._util.intervals import wilson
from qhw.games.epr.position import SIGNS
from qhw.games.pictures import Sheet
from qhw.program.bits import Bits
from qhw.program.parts import Part

UNENTANGLED_BOUND = 1.5
"""Unentangled cards have <ZZ> + <XX> <= 1. They agree in Z with probability (1 + <ZZ>) / 2, and likewise in X."""


def look_counts(part: Part, bits: Bits) -> dict[str, int]:
    """Count the four outcomes of each look, under keys of the form "look:outcome"."""
    counts: dict[str, int] = {}
    for index in range(len(part.key["looks"])):
        outcomes = np.bincount(2 * bits[:, 2 * index] + bits[:, 2 * index + 1], minlength=4)
        counts |= {f"{index}:{outcome}": int(count) for outcome, count in enumerate(outcomes)}
    return counts


def look_sheets(part: Part, counts: Mapping[str, int]) -> list[Sheet]:
    """Tabulate each look's outcomes, and the entanglement witness of each true pair that was looked at."""
    looks = Sheet("looks", [], "Over all shots, impossible ones too.")
    seen: Counter[tuple[str, str]] = Counter()
    disagreed: Counter[tuple[str, str]] = Counter()
    for index, look in enumerate(part.key["looks"]):
        outcomes = [counts[f"{index}:{outcome}"] for outcome in range(4)]
        row: dict[str, str | int | float] = {
            "move": part.measurements[2 * index].move,
            "cards": " and ".join(str(card + 1) for card in look["cards"]),
            "basis": look["basis"],
        }
        for number, mark, count in zip(*(product(signs, repeat=2) for signs in SIGNS.values()), outcomes, strict=True):
            row[f"{''.join(number)} {''.join(mark)}"] = count / sum(outcomes)
        looks.rows.append(row)
        if look["pair"]:
            pair = " and ".join(str(card + 1) for card in sorted(look["cards"]))
            seen[pair, look["basis"]] += sum(outcomes)
            disagreed[pair, look["basis"]] += outcomes[1] + outcomes[2]
    remark = f"No unentangled cards reach an agreement above {UNENTANGLED_BOUND}, added over the two bases."
    pairs = Sheet("pairs", [_pair_row(pair, seen, disagreed) for pair in sorted({pair for pair, _ in seen})], remark)
    return [sheet for sheet in (pairs, looks) if sheet.rows]


def _pair_row(
    pair: str, seen: Counter[tuple[str, str]], disagreed: Counter[tuple[str, str]]
) -> dict[str, str | int | float]:
    rates = {basis: disagreed[pair, basis] / seen[pair, basis] for basis in SIGNS if seen[pair, basis]}
    row: dict[str, str | int | float] = {"cards": pair}
    row |= {f"{basis} disagreed": rates.get(basis, "not looked at") for basis in SIGNS}
    if len(rates) < len(SIGNS):
        return row | {"agreement": "needs both bases", "entangled": "not tested"}
    agreement = sum(1 - rate for rate in rates.values())
    at_least = sum(1 - wilson(disagreed[pair, basis], seen[pair, basis])[1] for basis in SIGNS)
    if at_least > UNENTANGLED_BOUND:
        finding = "yes"
    elif agreement > UNENTANGLED_BOUND:
        finding = "too few shots"
    else:
        finding = "not shown"
    return row | {"agreement": f"{agreement:.3f}", "entangled": finding}
