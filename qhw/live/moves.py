"""Adding a player's move to a history, and taking moves back. Nothing here needs a store or a backend."""

from random import Random

from qhw import limits
from qhw._util.text import nearest
from qhw.files.move_lists import split_entry
from qhw.games.history import History
from qhw.games.labels import resigned_of, undone_of
from qhw.games.position import Illegal
from qhw.program.ops import bit_count


class NeedsConsent(Illegal):
    """The move is an `offer`, such as a draw, to which the other side has not agreed."""

    def __init__(self, offer: str) -> None:
        super().__init__(f"a {offer} needs the other side's consent")
        self.offer = offer


def add_move(history: History, move: str, *, agreed: bool = False) -> History:
    """Return the history with one more move, whose outcome is still open.

    Raises Illegal, whose reason recommends no illegal move, or NeedsConsent for an offer that is not `agreed`.
    """
    rules, moves = history.rules, history.game.moves
    if len(move) > limits.TEXT_LENGTH or len(moves) == limits.MOVES:
        raise Illegal(f"a game has {limits.MOVES:,} moves at most, each of {limits.TEXT_LENGTH} characters at most")
    if history.to_move is None:
        raise Illegal("the game is over")
    try:
        texts = split_entry(move, rules.syntax)
        if len(texts) != 1:
            raise Illegal("enter one move at a time")
        entry = history.read(texts[0])
    except Illegal as fault:
        if not fault.advice:
            raise
        legal = history.legal_moves()  # the rules' own advice suits a file, and may not be playable now
        example = nearest(move.casefold(), legal) or Random(0).choice(legal)
        raise Illegal(f'{fault.cause}; one legal move is "{example}"') from None
    if entry.only_in_files:
        raise Illegal(entry.only_in_files)
    if entry.outcome:  # before it is tried, so that a guess cannot probe what is hidden
        raise Illegal("the backend decides how a move falls, so leave the outcome out")
    longer = history.rewritten(moves=(*moves, entry.move))
    if bit_count(longer.ops) > limits.READINGS:
        raise Illegal(f"the game would take more than the limit of {limits.READINGS:,} readings")
    if entry.move in rules.offers and not agreed:
        raise NeedsConsent(entry.move)
    return longer


def resign(history: History, side: str) -> History:
    """Return the history with this side's resignation in its keys. Raises Illegal if the game has ended."""
    game = history.game
    if history.is_over:
        raise Illegal("the game is over")
    if side in resigned_of(game):
        raise Illegal(f"{side} has resigned already")
    return history.rewritten(settings=game.settings | {"resigned": [*resigned_of(game), side]})


def take_back(history: History) -> History:
    """Return the history without its last move. Raises Illegal if that cannot be undone.

    A player who takes back bad luck bends the odds. So if the move showed anything, or was to, the key `undone`
    records it.
    """
    game = history.game
    if history.last_side_left:
        raise Illegal("a resignation cannot be undone")
    if not game.moves:
        raise Illegal("there is no move to undo")
    if history.hidden and history.is_over:
        raise Illegal("the game is over and what was hidden has been shown, so it cannot be undone")
    earlier = history.earlier()
    if not (history.rules.last_move_tells(history) or (history.is_undecided and not earlier.is_undecided)):
        return earlier
    endings = (f", {key} {game.settings[key]}" for key in history.rules.ending_keys if key in game.settings)
    mark = f"move {len(game.moves)}, {history.public().moves[-1]}{''.join(endings)}"
    return earlier.rewritten(settings=earlier.game.settings | {"undone": [*undone_of(game), mark]})
