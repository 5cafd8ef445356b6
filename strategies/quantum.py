"""Two strategies for Q3T, for a board of any size, with or without Hadamards and hidden phases.

    qhw tournament strategies/quantum.py:entangle strategies/quantum.py:sharp classical --set hadamard=true

A strategy gets the position as its seat may see it and a source of random numbers, and returns a move.
"""


def entangle(game, rng):
    """Tie the other side's most useful square to a grey one, so that it must be drawn again. It never plays h."""
    board = Board(game)
    grey = board.best(board.squares("."), rng)
    if board.squares(board.theirs):
        return f"cnot {grey} {board.best(board.squares(board.theirs), rng)}"
    return f"measure {grey}"


def sharp(game, rng):
    """As `entangle`, but first take any square that a Hadamard is sure to give to this side."""
    board = Board(game)
    if "h 1" in game.legal_moves():
        sure = [int(group.members[0]) for group in game.state.groups if turns_into(group) == board.mine]
        if sure and not board.is_threatened():
            return f"h {board.best(sure, rng)}"
    return entangle(game, rng)


def turns_into(group):
    """The colour that h gives a lone square: White from the state +, and Black from -. A hidden sign reads as "±"."""
    return {("+X",): "W", ("-X",): "B"}.get(group.stabilizers)


class Board:
    """The colours on the board, and the lines that could win. Squares count from 1."""

    def __init__(self, game):
        rows = game.board.split("/")
        self.marks = dict(enumerate("".join(rows), 1))
        self.mine, self.theirs = ("W", "B") if game.seat == "white" else ("B", "W")
        size = len(rows)
        length = game.keys.get("line") or min(size, 5)
        self.lines = [
            [(row + n * down) * size + column + n * across + 1 for n in range(length)]
            for row in range(size)
            for column in range(size)
            for down, across in ((0, 1), (1, 0), (1, 1), (1, -1))
            if row + (length - 1) * down < size and 0 <= column + (length - 1) * across < size
        ]

    def squares(self, mark):
        return [square for square, each in self.marks.items() if each == mark]

    def count(self, line, mark):
        return sum(self.marks[square] == mark for square in line)

    def is_threatened(self):
        """Whether the other side needs only one more square for a line."""
        return any(self.count(line, self.theirs) == len(line) - 1 and self.count(line, ".") for line in self.lines)

    def best(self, squares, rng):
        """The square with the most lines through it, where a line counts for more the fuller it is of one colour."""

        def worth(square):
            lines = (line for line in self.lines if square in line)
            return sum(3 ** max(self.count(line, "W"), self.count(line, "B")) for line in lines), rng.random()

        return max(squares, key=worth)
