"""Making a table: for a new game, or for stepping through a game file."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, Self

from qhw._util.advice import BrowserSpelling, use_spelling
from qhw._util.text import keyword, one_of, printable
from qhw.app.playing import read_one_game
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.games import compile_game, history_of, rules_named
from qhw.games.compiled import Options
from qhw.games.labels import LABEL_KEYS
from qhw.games.rules import as_input_error
from qhw.live.game import LiveGame, refuse_recorded_keys
from qhw.live.replay import DRAWN, draw_open_outcomes
from qhw.live.view import side_named
from qhw.program.ops import CLOSING
from qhw.program.parts import Game
from qhw.serve.room import Room, new_token
from qhw.serve.tables import Mode, Seating, Snapshot, take_snapshot
from qhw.store.store import Store


@dataclass(frozen=True)
class Setup:
    """What a new table is asked to be."""

    rules: str
    mode: Mode
    name: str = ""
    keys: Mapping[str, Any] = field(default_factory=dict)
    side: str | None = None  # its maker's: a name, a number or "random". By default it is the one that opens
    strategy: str | None = None  # the computer's

    @classmethod
    def for_rematch(cls, table: Snapshot) -> Self:
        """The same game again, with its maker on the next side."""
        game, seating, rules = table.game, table.seating, rules_named(table.game.rules)
        keys = seating.keys
        if keys is None:  # an earlier release kept only the keys after the deal
            dealt = (*LABEL_KEYS, *rules.ending_keys, *rules.live_keys, *rules.secret_keys)
            keys = {key: value for key, value in game.settings.items() if key not in dealt}
        following = table.sides.index(seating.seats[seating.creator_token][0]) + 1
        name = "" if game.name == _usual_name(seating.number) else game.name
        return cls(game.rules, seating.mode, name, keys, table.sides[following % len(table.sides)], table.strategy)

    @property
    def is_heavy(self) -> bool:
        """Whether a move may be slow, as it may with other keys or strategies. Raises InputError for unknown rules."""
        with as_input_error():
            rules = rules_named(keyword(self.rules, "-"))
        is_unusual = bool(self.keys) or self.strategy not in (None, rules.strategy_names[0], "random")
        return rules.is_slow or is_unusual or self.mode == "replay"


def create(room: Room, number: int, setup: Setup) -> Snapshot:
    """Deal a new game."""
    name = printable(setup.name.strip()) or _usual_name(number)
    game = Game(keyword(setup.rules, "-"), name, "", {keyword(key): value for key, value in setup.keys.items()}, ())
    refuse_recorded_keys(game)
    return _seat(room, number, game, setup)


def _usual_name(number: int) -> str:
    return f"Table {number}"


@use_spelling(BrowserSpelling())
def create_replay(room: Room, number: int, contents: bytes, name: str) -> Snapshot:
    """Make a read-only table from a game file. The `name` is for a game that has none."""
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{secrets.token_hex(8)}.yaml")
        path.write_bytes(contents)
        written = replace(read_one_game(path, Watcher()), source="the file")
    if written.name == path.stem:
        written = replace(written, name=printable(name.strip()) or "A game file")
    drawn = draw_open_outcomes(written, Random(room.seed_for(f"table {number}")))
    upload = {"settings": written.settings, "moves": written.moves}
    notes = []
    if drawn:
        notes.append(DRAWN)
    if _ends_unread(drawn or written, written):
        notes.append("After its last move, a run measures every square that is left. The last odds are for that.")
    return _seat(room, number, drawn or written, Setup(written.rules, "replay"), upload=upload, notes=notes)


def _ends_unread(shown: Game, written: Game) -> bool:
    """Whether the file asks for a closing readout, which the steps leave out because it does not record one."""
    parts = compile_game(written, Options(needs_circuit=False)).parts
    closes = any(each.move == CLOSING for part in parts for each in part.measurements)
    return closes and not history_of(shown).is_over and bool(rules_named(shown.rules).live_keys)


def _seat(
    room: Room,
    number: int,
    game: Game,
    setup: Setup,
    *,
    upload: dict[str, Any] | None = None,
    notes: Sequence[str] = (),
) -> Snapshot:
    config, mode = room.config.model_copy(update={"seed": room.seed_for(f"table {number}")}), setup.mode
    with Store() as store:
        live = LiveGame.new(Runner(store, Watcher()), None, game, config, blind=False)
        sides = list(live.history.sides)
        wanted = secrets.choice(sides) if setup.side == "random" else setup.side
        place = sides.index(side_named(wanted, sides)) if wanted and mode != "shared" else 0
        own, *others = sides[place:] + sides[:place]
        if setup.strategy and (objection := live.rules.validate_strategy(live.history.position, setup.strategy)):
            raise InputError(f"The computer cannot play at that strength, because {objection}.")
        live.seat(computers=others if mode == "computer" else ["none"], strategy=setup.strategy)
        creator = new_token()
        seats = {creator: [own]}
        if mode == "replay":
            seats = {creator: []}
        elif mode == "shared":
            seats = {creator: sides}
        elif mode == "invite":
            seats |= {new_token(): [side] for side in others}
        if chosen := [key for key in live.rules.secret_keys if key not in live.state.hidden and not upload]:
            notes = [f"Whoever made this table chose the {one_of(chosen, 'and')}, and so knows them."]
            live.state.hidden = [*live.state.hidden, *chosen]  # from everybody else
        seating = Seating(secrets.token_hex(5), number, mode, setup.is_heavy, creator, new_token(), seats)
        seating.upload, seating.note, seating.keys = upload, " ".join(notes) or None, dict(setup.keys)
        live.series.id, live.state.table = room.table_series_id(seating.id), vars(seating)
        live.save()
        return take_snapshot(live)
