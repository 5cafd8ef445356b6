"""The rule set q3t."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import Any, ClassVar

from qhw.games.bank_states import MOST_QUBITS, StateName, ghz_state
from qhw.games.compiled import Compiled, Options
from qhw.games.grid.playout import GridPlayout
from qhw.games.grid.rules import GridRules
from qhw.games.hints import Hint
from qhw.games.history import History
from qhw.games.q3t.branches import compile_branches, read_game
from qhw.games.q3t.lookahead import Sight, best_move, justify
from qhw.games.q3t.position import SIDES, Q3TKeys, Q3TPosition, opening
from qhw.games.q3t.strategies import STRATEGIES, obstacle_to_solving
from qhw.program.kets import MAYBE_Z, Observer
from qhw.program.ops import SETUP, Op
from qhw.program.parts import Game


class Q3TPlayout(GridPlayout):
    position: Q3TPosition

    def choose_move(self) -> str:
        grey = self.rng.choice(self.position.grey)
        moves = [self.spell("measure", grey)]
        if coloured := self.squares(read=True):
            moves.append(self.spell("cnot", grey, self.rng.choice(coloured)))
        if self.position.hadamard:
            moves.append(self.spell("h", self.rng.choice(range(len(self.position.marks)))))
        return self.rng.choice(moves)

    def entangling_moves(self, group: set[int]) -> list[str]:
        cnots = self.joining_cnots(group, self.position.grey, self.squares(read=True))
        return cnots or [self.spell("measure", square) for square in self.position.grey if square not in group]

    def entangled_bounds(self, moves: int) -> tuple[int, int]:
        # A square joins a group in two moves: one to give it a colour, and a CNOT.
        return 1, min(1 + moves // 2, len(self.position.marks))

    def most_moves(self) -> int | None:
        # Each measurement ends one of the n groups. After the k-th, at most k squares have a colour for CNOTs to take.
        squares = len(self.position.marks)
        return None if self.position.hadamard else squares + sum(range(squares))


class Q3T(GridRules):
    """Nagy and Nagy's quantum tic-tac-toe, with the paper's extensions."""

    name = "q3t"
    title = "Quantum tic-tac-toe"
    summary = (
        "Each square is a qubit, and stays grey until it is measured as White or Black.",
        "Measure a square, or entangle a coloured square with a grey one to give it a second chance.",
        "Three in a row wins.",
    )
    preview = ("measure 5 = white", "measure 3 = black", "measure 9 = black", "cnot 4 9")
    sides = SIDES
    marks = "WB"
    keys = Q3TKeys
    variants: ClassVar = {
        "Classic": {},
        "With Hadamards": {"hadamard": True},
        "Hidden phases": {"hadamard": True, "phases": "random"},
        "4 by 4": {"size": 4},
    }
    secrets_help = "Each square starts in |+⟩ or |\u2212⟩ at random. That phase is hidden until the game is over."
    strategies = STRATEGIES
    strengths: ClassVar = {
        "random": "Beginner",
        "classical": "Easy",
        "entangler": "Medium",
        "lookahead": "Strong",
        "optimal": "Perfect (classic only)",
    }
    playout = Q3TPlayout

    def start(self, keys: Q3TKeys) -> Q3TPosition:
        return opening(keys)

    def deal(self, settings: Mapping[str, Any], rng: Random) -> tuple[dict[str, Any], tuple[str, ...]]:
        if str(settings.get("phases")).casefold() != "random":
            return dict(settings), ()
        squares = range(self.read_keys(settings).size ** 2)
        return {**settings, "phases": "".join(rng.choice("+-") for _ in squares)}, ("phases",)

    def compile(self, game: Game, options: Options) -> Compiled:
        return compile_branches(read_game(self.read_keys(game.settings), game.moves), options)

    def move_kinds(self, game: Game) -> list[str]:
        return [move.verb for move in read_game(self.read_keys(game.settings), game.moves).moves]

    def most_decisions(self, position: Q3TPosition) -> int | None:
        return None if position.hadamard else len(position.marks)

    def bank_rates(self, position: Q3TPosition) -> tuple[dict[StateName, float], bool]:
        """Without h there are only GHZ states. Every square may fall alone, and larger groups are rarer."""
        squares = len(position.marks)
        sizes = range(1, min(squares, MOST_QUBITS) + 1)
        return {ghz_state(size, measured=size): squares / size**1.5 for size in sizes}, position.hadamard

    def circuit(self, history: History) -> tuple[Sequence[Op], Sequence[str]]:
        ops, wires = super().circuit(history)
        if not history.hidden:
            return ops, wires
        setup = [Op(gate, (square,)) for gate in ("h", MAYBE_Z) for square in range(len(wires))]
        return [*setup, *(op for op in ops if op.move != SETUP)], wires

    def disguise(self, history: History) -> Game:
        ops, wires = self.circuit(history)
        phases = "".join(
            "-" if flip else "+" for flip in Observer(ops, history.known, qubits=len(wires)).guess_z_gates()
        )
        return replace(history.game, settings=history.game.settings | {"phases": phases})

    def explain(self, history: History) -> str:
        if history.position.is_undecided():
            return f'The outcome of "{history.game.moves[-1]}" is still open.'
        return super().explain(history)

    def rules_help(self, position: Q3TPosition) -> list[str]:
        paragraphs = [
            "Each square is a qubit. White is |0⟩ and Black is |1⟩, and a square is grey while its colour is not "
            "fixed. They all start grey, with even odds.",
            "On your turn you may measure a grey square. It falls to either colour, whoever measured it, and so does "
            "every square that is entangled with it.",
            "Or you may play a CNOT from a grey square to a coloured one, which turns grey again. If it was white it "
            "will come out the same as the grey one, and if it was black, the opposite.",
        ]
        if position.hadamard:
            paragraphs.append(
                "Or you may play a Hadamard on any square. It turns a coloured square grey, and a lone grey one white "
                "if its phase is +, or black if it is -."
            )
        line = position.key.line
        ending = f"A line of {line} in your colour wins. Lines for both sides draw, as does a full board with none."
        return [*paragraphs, ending]

    def move_help(self, position: Q3TPosition) -> str:
        text = '"measure S" reads grey square S; "cnot C T" ties coloured square T to grey square C'
        return f'{text}; "h S" is a Hadamard on any square' if position.hadamard else text

    def validate_strategy(self, position: Q3TPosition, strategy: str) -> str | None:
        return obstacle_to_solving(position) if strategy == "optimal" else None

    def computer_move(self, history: History, strategy: str, rng: Random) -> str:
        if strategy == "lookahead":  # it plays Hadamards, and so could profit from hidden phases if it saw them
            return best_move(Sight.of(history), rng)
        return super().computer_move(history, strategy, rng)

    def chance_to_win(self, history: History, move: str) -> float:
        if move.startswith("cnot"):  # it colours nothing, and a large board has thousands
            return 0
        sight = Sight.of(history)
        return sight.chance_to_win(sight.position.parse(move), sight.position.side)

    def advise(self, history: History, rng: Random) -> Hint:
        sight = Sight.of(history)
        is_solved = not obstacle_to_solving(sight.position)
        move = self.computer_move(history, "optimal" if is_solved else "lookahead", rng)
        why = justify(sight, sight.position.parse(move))
        return Hint(move, f"{why} No move does better against perfect play." if is_solved else why)

    def replays_strategies(self, position: Q3TPosition) -> bool:
        return not position.hadamard
