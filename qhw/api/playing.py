"""`qhw.Game`: a live game held in a variable. And `qhw.replay`, for one that has been played."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, Self

from qhw._util.advice import Call, Placeholder
from qhw._util.text import one_of, quoted
from qhw.api.arguments import PathLike, config_from, game_keys, game_sources, open_runner, validate_path
from qhw.app.loading import load_programs
from qhw.app.playing import copy_game, validate_game_path
from qhw.backends.registry import is_hardware
from qhw.config import DEFAULT_RULES, NOT_FOR_LIVE_GAMES, Config
from qhw.errors import InputError, NotFinished
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.game_files import Source
from qhw.games.position import Illegal
from qhw.games.rules import as_input_error
from qhw.live.game import LiveGame, new_game, refuse_recorded_keys
from qhw.live.moves import NeedsConsent, add_move
from qhw.live.needs import describe_sources
from qhw.live.replay import positions_of
from qhw.live.view import GameView, picture_of, side_named
from qhw.report.page.notebook import position_html
from qhw.store.store import Store


class Game(GameView):
    """A game to play move by move, in which the backend decides every outcome. It shows what every player may see.

    Args:
        rules: "q3t", "qic-qac-qoe", "epr", "chess", or the name of your own.
        moves: A history to start from, written as in a game file. The backend decides any open outcome.
        name: The name that the game has in its file.
        bank: Take the outcomes from the bank, as `qhw play --bank` does.
        config: The path of a YAML config file.
        yes: Agree to spend QPU time, up to `max_qpu_seconds` for the whole game. Hardware is refused without it.
        timeout: How many seconds to wait for each outcome. By default there is no limit.
        **settings: Keys of the game, such as `size=5` or `players=3`, and keys of the config, such as `backend`.

    Raises:
        InputError: The rules, a move or a setting is invalid, or hardware is refused.
    """

    def __init__(
        self,
        rules: str = DEFAULT_RULES,
        *,
        moves: Sequence[str] = (),
        name: str = "game",
        bank: bool = False,
        config: PathLike | None = None,
        yes: bool = False,
        timeout: float | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(rules, str) or not isinstance(name, str):
            raise InputError('the rules and the name are texts, such as "q3t"; to open a file, use Game.load')
        if not isinstance(moves, list | tuple) or not all(isinstance(move, str) for move in moves):
            raise InputError('moves is a list of texts, such as ["measure 5 = white"]')
        keys = game_keys({key: value for key, value in settings.items() if key not in Config.model_fields})
        chosen = _config(config, {key: value for key, value in settings.items() if key in Config.model_fields})
        game = replace(new_game(rules, Path("game"), keys), name=name, source="moves", moves=tuple(moves))
        refuse_recorded_keys(game)
        with self._start(yes, timeout, settings.get("backend")) as runner:
            live = LiveGame.new(runner, None, game, chosen, blind=False)
            live.use_bank(bool(bank))
            self._hold(live)
            self._approve(live)
        self.decide()

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        config: PathLike | None = None,
        yes: bool = False,
        timeout: float | None = None,
        **settings: Any,
    ) -> Self:
        """Open a game that `save` or `qhw play` wrote, or any file with one game. The file is left as it is.

        Nothing is sent. If an outcome is still open, `decide` or the next `play` asks the backend for it.

        Args:
            path: The game's file.
            config, yes, timeout: As for a new game.
            **settings: Keys of the config. They override those that the game was saved with.

        Raises:
            InputError: The file or a setting is invalid.
        """
        game = cls.__new__(cls)
        with game._start(yes, timeout, settings.get("backend")) as runner:
            game._hold(copy_game(runner, validate_path("path", path), _config(config, settings)))
        return game

    @property
    def origins(self) -> Mapping[int, str]:
        """Where each outcome came from, by the number of its move: simulated, a job, or the bank."""
        return dict(self._origins)

    def play(self, move: str, *, agreed: bool = False) -> str:
        """Make a move for the side whose turn it is, and wait for the backend to decide how it falls.

        Args:
            move: A move without its outcome, such as "measure 5".
            agreed: The other side agrees to this move. Chess's "tie" needs it.

        Returns:
            The move as its player saw it, such as "measure 5 = white".

        Raises:
            InputError: The move is illegal or hardware is refused, and nothing has changed. Or the budget is spent.
            NotFinished: The timeout passed. The move stands, and `decide` goes on waiting for the same job.
            BackendError: A job or the connection failed. The move stands, and `decide` tries again.
        """
        if not isinstance(move, str):
            raise InputError(f'a move is a text, such as "measure 5", not {type(move).__name__}')
        self.decide()
        with self._open() as live:
            try:
                longer = add_move(live.history, move, agreed=agreed is True)
            except NeedsConsent as fault:
                raise InputError(f"{fault.reason}; pass agreed=True if you have it") from None
            except Illegal as fault:
                raise InputError(f"{quoted(move)} is not legal: {fault.reason}") from None
            self._approve(live)
            live.save(longer)
        self.decide()
        return self._whole.moves[-1]

    def decide(self, *, retry_failed: bool = False) -> None:
        """Wait for any outcome that is still open, as after a timeout. A job that was sent is never sent again.

        Args:
            retry_failed: Submit a job that failed again, which costs QPU time again.

        Raises:
            InputError, NotFinished, BackendError: As for `play`.
        """
        if not self._waiting:
            return
        with self._open() as live:
            self._approve(live)
            try:
                live.decide(retry_failed=retry_failed)
            except KeyboardInterrupt:
                raise NotFinished("The outcome is still open. To go on: game.decide()") from None

    def undo(self) -> str:
        """Take back the last move, and return it. If it had shown an outcome or a secret, `undone` records it.

        Raises:
            InputError: There is no move, its job is still out, or the game has ended by resigning or shown its secrets.
        """
        last = self.moves[-1:]
        with self._open() as live:
            try:
                live.undo()
            except Illegal as fault:
                raise InputError(fault.reason) from None
        return last[0]

    def resign(self, side: str | int | None = None) -> None:
        """Give up for a side, by default the side to move. A side may resign at any time, even out of turn.

        Raises:
            InputError: The game is over, or an outcome is awaited and no `side` is named.
        """
        if side is None and self._waiting:
            raise InputError(f"an outcome is awaited, so name the side that resigns: {one_of(self.sides)}")
        with self._open() as live, as_input_error():
            live.resign(side_named(side or self.to_move or 1, self.sides))

    def view(self, seat: str | int | None = None) -> GameView:
        """Return the position as one side sees it, by default the side to move. Later moves do not change it.

        Raises:
            InputError: `seat` is neither a side's name nor its number from 1.
        """
        side = self.to_move if seat is None else str(seat)
        return GameView(self._whole, hidden=self._secrets, seat=side, waiting=self._waiting)

    def hint(self, strategy: str | None = None, rng: Random | None = None) -> str:
        """Suggest a legal move from what the side to move has seen. The arguments are those of `GameView.hint`."""
        return self.view().hint(strategy, rng)

    def save(self, path: PathLike) -> None:
        """Write the game as it stands to a YAML file, which `load` and `qhw play` can resume.

        What is hidden stays in the store, and the file says "hidden" in its place.

        Raises:
            InputError: The name does not end in .yaml, or the file cannot be written.
        """
        file = validate_path("path", path)
        validate_game_path(file)
        with self._open() as live, live.runner.store.claimed(file):
            live.fork(file).save()

    def __copy__(self) -> Self:
        """A copy goes its own way, so it needs an entry of its own in the store."""
        twin = type(self).__new__(type(self))
        with self._open() as live, twin._start(self._runner.watcher.yes, self._runner.timeout, self._backend):
            twin._hold(live.fork(None))
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def _repr_html_(self) -> str:
        return position_html(picture_of(self), self.state, title=self._whole.name, moves=self.moves)

    @contextmanager
    def _start(self, yes: bool, timeout: float | None, backend: object) -> Iterator[Runner]:
        with open_runner(yes=yes, timeout=timeout) as self._runner:
            self._runner.resume_command = _Decide("decide")
            self._approved = False
            self._backend = backend  # the config has only a handle to a Qiskit object, which must stay alive
            yield self._runner

    @contextmanager
    def _open(self) -> Iterator[LiveGame]:
        """The store is open only during a call, so a game needs no closing. The runner keeps its connection to IBM."""
        with Store() as self._runner.store:
            live = LiveGame(self._runner, self._series, None)
            try:
                yield live
            finally:
                self._hold(live)

    def _hold(self, live: LiveGame) -> None:
        self._series, self._whole, self._secrets = live.series, live.game, tuple(live.state.hidden)
        discreet = live.has_secrets()
        self._origins = {each.move: describe_sources(each.sources, discreet=discreet) for each in live.outcomes}
        super().__init__(live.game, hidden=self._secrets, waiting=live.awaits_backend())

    def _approve(self, live: LiveGame) -> None:
        """Check the backend once, before the first move."""
        if self._approved:
            return
        if not is_hardware(live.decider.config):
            live.runner.calibrations([], live.decider.config)
        live.approve_jobs()
        self._approved = True


def replay(game: Source) -> list[GameView]:
    """Step through a game whose outcomes are recorded. This needs no backend.

    Args:
        game: The path of a file with one game, or a game as a dict.

    Returns:
        A `GameView` of the start, and one of the position after each move.

    Raises:
        InputError: The game is invalid, or a move before the last leaves its outcome open.
    """
    program, *others = load_programs(game_sources(game), Config(), Watcher(), skip_invalid=False, needs_circuit=False)
    if others:
        raise InputError(f"replay takes one game, not {len(others) + 1:,}")
    return positions_of(program.game)


class _Decide(Call):
    """How to go on after a wait, for the messages that say so."""

    def with_options(self, **options: object) -> Call:
        return Call("Game.load", Placeholder("SAVED_FILE"), yes=True, **options)

    def __str__(self) -> str:
        return "game.decide()"


def _config(path: PathLike | None, settings: dict[str, Any]) -> Config:
    if unused := settings.keys() & set(NOT_FOR_LIVE_GAMES):
        raise InputError(f"{min(unused)} is not a setting of a live game")
    return config_from(path, settings)
