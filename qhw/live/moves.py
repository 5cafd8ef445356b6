"""Adding a player's move to a history, and taking moves back. Nothing here needs a store or a backend."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from qhw import limits
from qhw.files.move_lists import split_entry
from qhw.games import compile_game, host_named
from qhw.games.hosts import Host
from qhw.games.labels import resigned_of, undone_of
from qhw.games.rules import Illegal, Options
from qhw.program.parts import Game

_QUOTE = re.compile(r'"([^"]+)"')
_EXAMPLE = re.compile(r'(?<=as in )"(\w+)[^"]*"')


class NeedsConsent(Illegal):
    """The move is an `offer`, such as a draw, to which the other side has not agreed."""

    def __init__(self, offer: str) -> None:
        super().__init__(f"a {offer} needs the other side's consent")
        self.offer = offer


def add_move(game: Game, move: str, *, agreed: bool = False) -> Game:
    """Return the game with one more move, whose outcome is still open.

    Raises Illegal, whose reason recommends no illegal move, or NeedsConsent for an offer that is not `agreed`.
    """
    host = host_named(game.rules)
    if len(move) > limits.TEXT_LENGTH or len(game.moves) == limits.MOVES:
        raise Illegal(f"a game has {limits.MOVES:,} moves at most, each of {limits.TEXT_LENGTH} characters at most")
    if host.last_side_left(game):
        raise Illegal("the game is over")
    try:
        moves = split_entry(move, host.rules.syntax)
        if len(moves) != 1:
            raise Illegal("enter one move at a time")
        longer = replace(game, moves=(*game.moves, *moves))
        spelt = host.spell_last_move(longer)  # first, so that a guessed outcome cannot probe what is hidden
        compile_game(longer, Options(needs_circuit=False))
    except Illegal as fault:
        raise Illegal(_mend_advice(fault.reason, move, host, game), move=fault.move, key=fault.key) from None
    if spelt in host.offers and not agreed:
        raise NeedsConsent(spelt)
    return replace(game, moves=(*game.moves, spelt))


def resign(game: Game, side: str) -> Game:
    """Return the game with this side's resignation in its keys. Raises Illegal if the game has ended."""
    host = host_named(game.rules)
    if host.to_move(game) is None and not host.is_undecided(game):
        raise Illegal("the game is over")
    if side in resigned_of(game):
        raise Illegal(f"{side} has resigned already")
    return replace(game, settings=game.settings | {"resigned": [*resigned_of(game), side]})


def take_back(game: Game, *, hidden: Sequence[str]) -> Game:
    """Return the game without its last move. Raises Illegal if that cannot be undone.

    A player who takes back bad luck bends the odds. So if the move showed anything, or was to, the key `undone`
    records it.
    """
    host = host_named(game.rules)
    if host.last_side_left(game):
        raise Illegal("a resignation cannot be undone")
    if not game.moves:
        raise Illegal("there is no move to undo")
    undecided = host.is_undecided(game)
    if hidden and host.to_move(game) is None and not undecided:
        raise Illegal("the game is over and what was hidden has been shown, so it cannot be undone")
    earlier = host.before_last_move(game)
    if not (host.last_move_tells(game, hidden=hidden) or (undecided and not host.is_undecided(earlier))):
        return earlier
    mark = f"move {len(game.moves)}, {host.public(game, hidden=hidden).moves[-1]}"
    for key in host.ending_keys:
        if key in game.settings:
            mark += f", {key} {game.settings[key]}"
    return replace(earlier, settings=earlier.settings | {"undone": [*undone_of(game), mark]})


def _mend_advice(reason: str, typed: str, host: Host, game: Game) -> str:
    """The rules word their errors for files, with fixed examples. A player must be pointed only to legal moves."""
    legal = host.rules.legal_moves(game)
    if not legal:
        return "the game is over"

    def legal_like(start: str) -> str | None:
        return next((move for move in legal if f"{move} ".startswith(f"{start} ")), None)

    def misleads(clause: str) -> bool:
        if clause.startswith("expected") and reason.startswith("unknown move"):
            return True  # a list of every kind of move
        for quote in _QUOTE.findall(clause):
            is_form = " A B" in quote
            is_echo = quote in typed.casefold() and clause.startswith("unknown")
            if re.match(host.move_pattern, quote) and not (is_form or is_echo or legal_like(quote)):
                return True
        return False

    reason = _EXAMPLE.sub(lambda found: f'"{like}"' if (like := legal_like(found[1])) else found[0], reason)
    clauses = re.split(r'(; |: (?=["w])|, (?=as in ))', reason)  # with the separators at the odd places
    kept = ""
    for separator, clause in zip(["", *clauses[1::2]], clauses[::2], strict=True):
        if misleads(clause):
            example = host.idle_move(game, Random(0))
            return f'{kept or "that cannot be played now"}; one legal move is "{example}"'
        kept += separator + clause
    return kept
