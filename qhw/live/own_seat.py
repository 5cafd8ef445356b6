"""A strategy of the user's own as the computer's side in a live game."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from qhw._util.advice import Placeholder, option
from qhw._util.text import keyword
from qhw.errors import InputError
from qhw.live.boards import play_turn
from qhw.live.game import LiveGame
from qhw.live.own_strategy import OwnStrategy, StrategyFailed, names_a_file, validate_think


@contextmanager
def seat_computer(
    live: LiveGame, *, computers: Sequence[str] | None, strategy: str | None, think_seconds: float
) -> Iterator[Callable[[], None]]:
    """Seat the computer as `LiveGame.seat` does, but load FILE.py:NAME too. Yield a function that makes its move."""
    think_seconds = validate_think(think_seconds)
    if not (strategy and names_a_file(strategy)):
        live.seat(computers=computers, strategy=keyword(strategy) if strategy else None)
        if strategy:
            live.state.pop("own_strategy", None)
        elif live.state.get("own_strategy") and live.state["computers"] and live.host.to_move(live.game):
            raise InputError(
                f"the computer played {live.state['own_strategy']}, and qhw runs such a file only if you name it; "
                f"pass {option('strategy', Placeholder(live.state['own_strategy']))}, or another strategy"
            )
        yield lambda: live.play(live.computer_move())
        return
    live.seat(computers=computers, strategy=live.state["strategy"])
    assert live.runner.resume_command
    resume = live.runner.resume_command = live.runner.resume_command.with_options(strategy=strategy)

    def move() -> None:
        side, seed = live.host.to_move(live.game), f"{live.series.config['seed']} move {len(live.game.moves) + 1}"
        assert side
        try:
            live.save(play_turn(live.game, own, side=side, hidden=tuple(live.state["hidden"]), seed=seed))
        except StrategyFailed as failure:
            raise InputError(f"{own.name} {failure}\nThe game is saved. To resume: {resume}") from None

    with OwnStrategy(strategy, rules=live.game.rules, think_seconds=think_seconds) as own:
        live.state["own_strategy"] = own.name
        yield move
