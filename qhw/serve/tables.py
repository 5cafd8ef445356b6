"""A table is a live game with seats. It lives in the store alone, so any thread or process can act on it.

Each action loads the table, changes it, saves it in one write, and returns a `Snapshot`.
"""

import re
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, Literal

from qhw._util.text import keyword, printable, quoted
from qhw.app.playing import read_one_game
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.files.game_files import game_text
from qhw.games import host_named
from qhw.games.rules import Illegal, as_input_error
from qhw.live.game import LiveGame
from qhw.live.moves import NeedsConsent, take_back
from qhw.live.needs import Need
from qhw.live.outcomes import Outcome, bank_comments
from qhw.live.replay import draw_open_outcomes
from qhw.program.parts import Game
from qhw.serve.refusals import Conflict, Forbidden
from qhw.serve.room import Room, new_token
from qhw.store.series import Series
from qhw.store.store import Store

Mode = Literal["computer", "shared", "invite", "replay"]
UNDO, HINTS = "undo", "hints"
_ADVICE_ON_COMMANDS = re.compile(r";[^;\n]*`qhw .*")  # which is of no use in a browser
_worker = threading.local()


@dataclass
class Seating:
    """What a table has beyond its game. It is stored in the game's state."""

    id: str
    number: int  # in its room. It picks the seed, so two tables with one number would have one deal
    mode: Mode
    heavy: bool  # whether a move can take long to compute
    creator_token: str
    watch_token: str
    seats: dict[str, list[str]]  # the sides that each token holds
    proposal: str | None = None  # UNDO, HINTS, or a move such as "tie", which waits for consent
    agreed: list[str] = field(default_factory=list)  # the sides that want the proposal, its maker first
    hints_agreed: bool = False
    fruitless_runs: int = 0
    upload: dict[str, Any] | None = None  # a file's own settings and moves, and whether its open outcomes were drawn

    @property
    def allows_hints(self) -> bool:
        """Only players with links of their own have anybody to ask."""
        return self.hints_agreed or self.mode != "invite"


@dataclass(frozen=True)
class Snapshot:
    """A table between two actions. It holds the game's secrets and every token, so it is never sent as it is."""

    seating: Seating
    game: Game
    sides: tuple[str, ...]
    turn: str | None
    verdict: str | None  # None until the game is over
    secrets: tuple[str, ...]  # the keys that are still hidden
    need: Need | None
    computer_to_move: bool
    outcomes: list[Outcome]
    file_text: str  # as every player may see it

    @property
    def is_over(self) -> bool:
        return self.verdict is not None

    @property
    def history(self) -> Game:
        """The game to run as a whole. For an uploaded file it is the file's, and not the way that it fell here."""
        return _as_written(self.game, self.seating)


def load_tables(room: Room) -> list[Snapshot]:
    """Return the room's tables as they were last saved."""
    with Store() as store:
        runner = Runner(store, Watcher())
        found = [_snapshot(LiveGame(runner, each, None)) for each in Series.starting_with(store, _series_id(room, ""))]
    return sorted(found, key=lambda table: table.seating.number)


def is_heavy(rules: str, keys: Mapping[str, Any]) -> bool:
    """Whether a game may be slow to compute, as any may whose keys enlarge it. Raises InputError for unknown rules."""
    with as_input_error():
        return host_named(keyword(rules, "-")).is_slow or bool(keys)


def create(room: Room, number: int, rules: str, mode: Mode, name: str, keys: Mapping[str, Any]) -> Snapshot:
    """Deal a new game."""
    name = printable(name.strip()) or f"Table {number}"
    game = Game(keyword(rules, "-"), name, "", {keyword(key): value for key, value in keys.items()}, ())
    return _seat(room, number, game, mode, heavy=is_heavy(rules, keys))


def create_replay(room: Room, number: int, text: str, name: str) -> Snapshot:
    """Make a read-only table from the text of a game file. The `name` is for a game that has none."""
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{secrets.token_hex(8)}.yaml")
        path.write_bytes(text.encode(errors="replace"))
        try:
            written = replace(read_one_game(path, Watcher()), source="the file")
        except InputError as fault:
            reason = str(fault).replace(str(path), "the file").replace(folder, "")
            raise InputError(_ADVICE_ON_COMMANDS.sub("", reason)) from None
    if written.name == path.stem:
        written = replace(written, name=printable(name.strip()) or "A game file")
    drawn = draw_open_outcomes(written, Random(room.seed_for(f"table {number}")))
    upload = {"settings": written.settings, "moves": written.moves, "drawn": drawn is not None}
    return _seat(room, number, drawn or written, "replay", heavy=True, upload=upload)


def _seat(
    room: Room, number: int, game: Game, mode: Mode, *, heavy: bool, upload: dict[str, Any] | None = None
) -> Snapshot:
    config = room.config.model_copy(update={"seed": room.seed_for(f"table {number}")})
    with Store() as store:
        live = LiveGame.new(Runner(store, Watcher()), None, game, config, blind=False)
        first, *others = live.host.sides(live.game)
        live.seat(computers=others if mode == "computer" else ["none"], strategy=None)
        creator = new_token()
        seats = {creator: [first]}
        if mode == "replay":
            seats = {creator: []}
        elif mode == "shared":
            seats = {creator: [first, *others]}
        elif mode == "invite":
            seats |= {new_token(): [side] for side in others}
        # Cards that the table's maker wrote down are still hidden from everybody else.
        live.state["hidden"] = [*dict.fromkeys([*live.state["hidden"], *live.host.secret_keys])]
        seating = Seating(secrets.token_hex(5), number, mode, heavy, creator, new_token(), seats, upload=upload)
        live.series.id, live.state["table"] = _series_id(room, seating.id), vars(seating)
        live.save(live.game)
        return _snapshot(live)


def play(room: Room, table_id: str, seats: Sequence[str], move: str) -> Snapshot:
    """Make a move for one of `seats`, or propose it if it needs consent."""
    with _opened(room, table_id) as (live, seating):
        turn = live.host.to_move(live.game)
        if live.awaits_backend():
            raise Conflict("The last move's outcome has yet to be decided.")
        if turn is None:
            raise Conflict("The game is over.")
        if turn not in seats:
            raise Forbidden(f"It is the turn of {turn}, and this link does not hold that seat.")
        seating.proposal, seating.agreed = None, []
        try:
            live.play(move)
        except NeedsConsent as fault:
            if live.state["computers"] and not live.host.computer_accepts(live.game, fault.offer):
                raise Conflict(f"The computer declines the {fault.offer}.") from None
            _propose(live, seating, fault.offer, seats)
        except Illegal as fault:
            raise InputError(f"{quoted(move)} is not legal: {fault.reason}.") from None
        _accept_decision(live, seating)
        return _snapshot(live)


def ask_for_hints(room: Room, table_id: str, seats: Sequence[str]) -> Snapshot:
    """Propose that every seat may have hints for the rest of the game."""
    with _opened(room, table_id) as (live, seating):
        if not seating.allows_hints:
            _propose(live, seating, HINTS, seats)
        return _snapshot(live)


def ask_to_undo(room: Room, table_id: str, seats: Sequence[str]) -> Snapshot:
    """Propose to go back to before the last move of `seats`. The computer always agrees."""
    with _opened(room, table_id) as (live, seating):
        if live.awaits_backend():
            raise Conflict("The last move cannot be undone until its outcome has been decided.")
        _game_before_move_of(live, seats)  # raises if there is nothing to agree to
        _propose(live, seating, UNDO, seats)
        return _snapshot(live)


def answer(room: Room, table_id: str, seats: Sequence[str], proposal: str, accept: bool) -> Snapshot:
    """Agree to a proposal, or turn it down. Its maker may turn it down too."""
    with _opened(room, table_id) as (live, seating):
        if seating.proposal != proposal:
            raise Conflict("Nobody is asking for that now.")
        if not accept:
            seating.proposal, seating.agreed = None, []
        elif set(seats) <= set(seating.agreed):
            raise Forbidden("The consent must come from another seat.")
        else:
            seating.agreed += seats
        _carry_out_if_agreed(live, seating)
        return _snapshot(live)


def advance(room: Room, table_id: str) -> Snapshot:
    """Take one step that needs no person: decide or record an outcome, or else make the computer's move."""
    with _opened(room, table_id) as (live, seating):
        if not live.awaits_backend() and live.host.to_move(live.game) in live.state["computers"]:
            seating.proposal, seating.agreed = None, []
            live.play(live.computer_move())
        if room.on_hardware:
            _accept_decision(live, seating)
        elif live.awaits_backend():
            live.decide(retry_failed=False)  # alone, since on a simulator sharing a job saves nothing
        return _snapshot(live)


def _accept_decision(live: LiveGame, seating: Seating) -> None:
    """Record the outcome if the room's decider has drawn it, or if the bank can serve it now."""
    if not live.awaits_backend():
        return
    (decision,) = live.decider.decide_at_once([live.need()])
    if decision:
        seating.fruitless_runs = 0 if decision.game else seating.fruitless_runs + 1
        live.accept(decision)


def _propose(live: LiveGame, seating: Seating, proposal: str, seats: Sequence[str]) -> None:
    seating.proposal, seating.agreed = proposal, [*seats]
    _carry_out_if_agreed(live, seating)


def _carry_out_if_agreed(live: LiveGame, seating: Seating) -> None:
    proposal, agreed = seating.proposal, seating.agreed
    if proposal is None or not set(live.people) <= set(agreed):
        live.save(live.game)
        return
    seating.proposal, seating.agreed = None, []
    if proposal == HINTS:
        seating.hints_agreed = True
        live.save(live.game)
    elif proposal == UNDO:
        live.go_back_to(_game_before_move_of(live, agreed if seating.mode == "shared" else agreed[:1]))
    else:
        live.play(proposal, agreed=True)


def _game_before_move_of(live: LiveGame, seats: Sequence[str]) -> Game:
    game = live.game
    while game.moves:
        try:
            game = take_back(game, hidden=live.state["hidden"])
        except Illegal as fault:
            raise Conflict(f"{fault.reason.capitalize()}.") from None
        if live.host.to_move(game) in seats:
            return game
    raise Conflict("You have no move to undo.")


@contextmanager
def _opened(room: Room, table_id: str) -> Iterator[tuple[LiveGame, Seating]]:
    """Load a table with the room's settings of today. Saving the game saves the seating too."""
    store = _own_store()
    series = Series.load(store, _series_id(room, table_id))
    if series is None:
        raise Conflict("This table has been deleted from the store.")
    seating = Seating(**series.state["table"])
    series.state |= {"table": vars(seating), "bank": room.bank}
    series.config = room.settings | {"seed": series.config["seed"]}
    live = LiveGame(Runner(store, Watcher()), series, None)
    live.fruitless_runs = seating.fruitless_runs
    yield live, seating


def _own_store() -> Store:
    """Each worker keeps its connection, since opening the store costs a tenth of a move."""
    if not hasattr(_worker, "store"):
        _worker.store = Store()
    store: Store = _worker.store
    return store


def _snapshot(live: LiveGame) -> Snapshot:
    seating, game, host = Seating(**live.state["table"]), live.game, live.host
    over = seating.mode == "replay" or live.is_over()
    waiting = not over and live.awaits_backend()
    turn = None if over or waiting else host.to_move(game)
    hidden = () if over else tuple(live.state["hidden"])
    shown = game if over else host.public(game, hidden=hidden)
    return Snapshot(
        seating=seating,
        game=game,
        sides=tuple(host.sides(game)),
        turn=turn,
        verdict=host.verdict(game) if over else None,
        secrets=hidden,
        need=live.need() if waiting else None,
        computer_to_move=turn in live.state["computers"],
        outcomes=live.outcomes,
        file_text=game_text(_as_written(shown, seating)) + bank_comments(live.outcomes, discreet=bool(hidden)),
    )


def _as_written(game: Game, seating: Seating) -> Game:
    upload = seating.upload
    return replace(game, settings=upload["settings"], moves=tuple(upload["moves"])) if upload else game


def _series_id(room: Room, table_id: str) -> str:
    return f"table {room.name} {table_id}"
