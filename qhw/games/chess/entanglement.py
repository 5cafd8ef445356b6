"""Which squares of a superposition are entangled with one another.

The circuit's amplitudes are all positive, so its state is a product exactly where its probabilities are independent.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import lcm
from operator import itemgetter

from qhw.games.chess.board import Placement
from qhw.games.chess.superposition import Branch


def board_weights(branches: Sequence[Branch]) -> Counter[Placement]:
    """Give each board a whole weight, in proportion to its probability over all the branches."""
    units = [branch.chance / sum(branch.boards.values()) for branch in branches]
    scale = lcm(*(unit.denominator for unit in units))
    weights: Counter[Placement] = Counter()
    for branch, unit in zip(branches, units, strict=True):
        factor = int(unit * scale)
        for (board, _), weight in branch.boards.items():
            weights[board] += weight * factor
    return weights


def uncertain_squares(branches: Sequence[Branch]) -> list[int]:
    boards = [board for branch in branches for board, _ in branch.boards]
    return [square for square, pieces in enumerate(zip(*boards, strict=True)) if pieces.count(pieces[0]) < len(pieces)]


def entangled_groups(branches: Sequence[Branch]) -> list[list[int]]:
    """Split the uncertain squares into the smallest groups that are independent of one another.

    Squares are added one at a time. Each joins up the groups that are no longer independent of the rest.
    """
    weights, squares = board_weights(branches), uncertain_squares(branches)
    groups: list[list[int]] = []
    for count, square in enumerate(squares, 1):
        apart, joined = [], [square]
        for group in groups:
            if _are_independent(weights, group, [other for other in squares[:count] if other not in group]):
                apart.append(group)
            else:
                joined += group
        groups = [*apart, joined]
    return groups


def _are_independent(weights: Mapping[Placement, int], first: list[int], second: list[int]) -> bool:
    pieces_on_first, pieces_on_second = itemgetter(*first), itemgetter(*second)
    joint: Counter[tuple[object, object]] = Counter()
    of_first: Counter[object] = Counter()
    of_second: Counter[object] = Counter()
    for board, weight in weights.items():
        a, b = pieces_on_first(board), pieces_on_second(board)
        joint[a, b] += weight
        of_first[a] += weight
        of_second[b] += weight
    total = joint.total()
    return all(weight * total == of_first[a] * of_second[b] for (a, b), weight in joint.items())
