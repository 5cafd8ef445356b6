"""Making a table: for a new game, or for stepping through a game file."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from qhw._util.advice import BrowserSpelling, use_spelling
from qhw._util.text import keyword, one_of, printable
from qhw.app.playing import read_one_game
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.games import compile_game, history_of, rules_named
from qhw.games.compiled import Options
from qhw.games.rules import as_input_error
from qhw.live.game import LiveGame, refuse_recorded_keys
from qhw.live.replay import DRAWN, draw_open_outcomes
from qhw.program.ops import CLOSING
from qhw.program.parts import Game
from qhw.serve.room import Room, new_token
from qhw.serve.tables import Mode, Seating, Snapshot, table_series_id, take_snapshot
from qhw.store.store import Store


def is_heavy(rules: str, keys: Mapping[str, Any]) -> bool:
    """Whether a game may be slow to compute, as any may whose keys enlarge it. Raises InputError for unknown rules."""
    with as_input_error():
        return rules_named(keyword(rules, "-")).is_slow or bool(keys)


def create(room: Room, number: int, rules: str, mode: Mode, name: str, keys: Mapping[str, Any]) -> Snapshot:
    """Deal a new game."""
    name = printable(name.strip()) or f"Table {number}"
    game = Game(keyword(rules, "-"), name, "", {keyword(key): value for key, value in keys.items()}, ())
    refuse_recorded_keys(game)
    return _seat(room, number, game, mode, heavy=is_heavy(rules, keys))


def create_replay(room: Room, number: int, contents: bytes, name: str) -> Snapshot:
    """Make a read-only table from a game file. The `name` is for a game that has none."""
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{secrets.token_hex(8)}.yaml")
        path.write_bytes(contents)
        try:
            with use_spelling(BrowserSpelling()):
                written = replace(read_one_game(path, Watcher()), source="the file")
        except InputError as fault:
            raise InputError(str(fault).replace(str(path), "the file").replace(folder, "")) from None
    if written.name == path.stem:
        written = replace(written, name=printable(name.strip()) or "A game file")
    drawn = draw_open_outcomes(written, Random(room.seed_for(f"table {number}")))
    upload = {"settings": written.settings, "moves": written.moves}
    notes = []
    if drawn:
        notes.append(DRAWN)
    if _ends_unread(drawn or written, written):
        notes.append("After its last move, a run measures every square that is left. The last odds are for that.")
    return _seat(room, number, drawn or written, "replay", heavy=True, upload=upload, notes=notes)


def _ends_unread(shown: Game, written: Game) -> bool:
    """Whether the file asks for a closing readout, which the steps leave out because it does not record one."""
    parts = compile_game(written, Options(needs_circuit=False)).parts
    closes = any(each.move == CLOSING for part in parts for each in part.measurements)
    return closes and not history_of(shown).is_over and bool(rules_named(shown.rules).live_keys)


def _seat(
    room: Room,
    number: int,
    game: Game,
    mode: Mode,
    *,
    heavy: bool,
    upload: dict[str, Any] | None = None,
    notes: Sequence[str] = (),
) -> Snapshot:
    config = room.config.model_copy(update={"seed": room.seed_for(f"table {number}")})
    with Store() as store:
        live = LiveGame.new(Runner(store, Watcher()), None, game, config, blind=False)
        first, *others = live.history.sides
        live.seat(computers=others if mode == "computer" else ["none"], strategy=None)
        creator = new_token()
        seats = {creator: [first]}
        if mode == "replay":
            seats = {creator: []}
        elif mode == "shared":
            seats = {creator: [first, *others]}
        elif mode == "invite":
            seats |= {new_token(): [side] for side in others}
        if chosen := [key for key in live.rules.secret_keys if key not in live.state.hidden and not upload]:
            notes = [f"Whoever made this table chose the {one_of(chosen, 'and')}, and so knows them."]
            live.state.hidden = [*live.state.hidden, *chosen]  # from everybody else
        seating = Seating(secrets.token_hex(5), number, mode, heavy, creator, new_token(), seats)
        seating.upload, seating.note = upload, " ".join(notes) or None
        live.series.id, live.state.table = table_series_id(room, seating.id), vars(seating)
        live.save()
        return take_snapshot(live)
