"""One live game. The store holds the whole of it; its file holds what the players may know."""

import copy
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from qhw import limits
from qhw._util.advice import option
from qhw._util.text import counted, keyword, one_of, path_text, quoted, suggestion
from qhw.backends.registry import is_hardware
from qhw.config import Config
from qhw.errors import BackendError, InputError
from qhw.execution.runner import Runner
from qhw.files.decoding import read_text
from qhw.files.game_files import game_text
from qhw.files.writing import write_text
from qhw.games import compile_game, host_named
from qhw.games.hosts import HIDDEN, View
from qhw.games.rules import Illegal, Options, as_input_error
from qhw.live.decisions import Decider
from qhw.live.moves import add_move, resign, take_back
from qhw.live.needs import DECISION_SHOTS, DecidedMove, Decision, Need, bank_comments, history_key
from qhw.program.parts import Game
from qhw.store.ledger import STOPPED
from qhw.store.series import Series, load_decision, save_decision

_MOST_FRUITLESS_RUNS = 3
_ID_LINE = "# qhw play {}\n"
_HIDDEN_LINE = re.compile(rf"^(?!name:|author:|tags:)\w+: {HIDDEN}$", re.MULTILINE)


class LiveGame:
    """A game in progress, which is saved after every move and every decision. A file is optional."""

    def __init__(self, runner: Runner, series: Series, path: Path | None) -> None:
        self.runner, self.series, self.path, self.state = runner, series, path, series.state
        self.fruitless_runs = 0  # the jobs in a row that gave no possible shot
        self.game = Game(**self.state["game"] | {"moves": tuple(self.state["game"]["moves"])})
        self.decider = self._own_decider()
        with as_input_error(str(path)):
            self.host = host_named(self.game.rules)

    @classmethod
    def new(cls, runner: Runner, path: Path | None, game: Game, config: Config, *, blind: bool) -> "LiveGame":
        """Deal a new game, or take up a written history. Raises InputError if it cannot be played live."""
        series = Series.new(secrets.token_hex(8), config, {})
        with as_input_error(game.source if game.moves else ""):
            host = host_named(game.rules)
            settings, hidden = host.deal(game.settings, Random(series.config["seed"]))
            game = host.with_live_keys(replace(game, settings=settings))
            compile_game(game, Options(needs_circuit=False))
            host.view(game, hidden=hidden)
        if blind and not host.can_play_blind:
            raise InputError(
                f"{option('blind')}: {game.rules} cannot be played blind, because its moves depend on its outcomes"
            )
        series.state = {
            "game": vars(game),
            "hidden": hidden,
            "blind": blind,
            "used_runs": 0,
            "passed_over": 0,
            "texts": [],
        }
        live = cls(runner, series, path)
        live.seat(computers=None, strategy=None)
        return live

    @classmethod
    def from_store(cls, runner: Runner, path: Path, config: Config) -> "LiveGame | None":
        """Load the stored game that wrote this file. Return None if there is none, or if the file has been edited."""
        text = read_text(str(path), max_bytes=limits.FILE_BYTES)
        found = re.match(_ID_LINE.format(r"(\w+)"), text)
        series = Series.load(runner.store, found[1]) if found else None
        if series and text in series.state["texts"]:
            series.reconfigure(config)
            return cls(runner, series, path)
        if series and series.state["hidden"]:
            raise InputError(f"{path}: it was changed during a game with hidden facts; undo the change to play on")
        if found and not series and _HIDDEN_LINE.search(text):
            raise InputError(f"{path}: its hidden facts are in the store where it was begun; set QHW_HOME to that one")
        return None

    def seat(self, *, computers: Sequence[str] | None, strategy: str | None) -> None:
        """Give sides to the computer: by name or number, "all" or "none". By default it plays all but the first."""
        sides, strategies = list(self.host.sides(self.game)), self.host.strategies
        seats = {side: [side] for side in sides} | {str(n): [side] for n, side in enumerate(sides, 1)}
        seats |= {"all": sides, "none": []}
        for seat in (keyword(each, " ") for each in computers or ()):
            if seat not in seats:
                raise InputError(
                    f"{option('computer')}: {quoted(seat)} is no side; {suggestion(seat, [*sides, 'all', 'none'])}"
                )
        if computers:
            self.state["computers"] = [side for each in computers for side in seats[keyword(each, " ")]]
        elif strategy and not self.host.seats_computer and not self.state.get("computers"):
            self.state["computers"] = sides[1:]
        self.state.setdefault("computers", sides[1:] if strategies and self.host.seats_computer else [])
        if not strategies and (self.state["computers"] or strategy):
            raise InputError(f"{self.game.rules} has no computer player")
        if strategy and strategy not in strategies:
            raise InputError(f"{option('strategy')}: {quoted(strategy)} is not {one_of(strategies)}")
        self.state["strategy"] = strategy or self.state.get("strategy") or next(iter(strategies), None)
        if strategy and (objection := self.host.validate_strategy(self.game, strategy)):
            raise InputError(f"{option('strategy', strategy)}: {objection}")

    def use_bank(self, bank: bool) -> None:
        """Take the outcomes from the bank, or stop doing so. The game keeps this choice when it is resumed."""
        if bank and self.state["blind"]:
            raise InputError(f"{option('bank')}: a blind game is one circuit, and takes one job at its end")
        self.state["bank"] = bank
        self.decider = self._own_decider()

    def _own_decider(self) -> Decider:
        name = f"play {self.path.name if self.path else self.game.name}"
        return Decider(self.runner, self.series, name=name, bank=self.state.get("bank", False))

    @property
    def outcomes(self) -> list[DecidedMove]:
        """Each decision so far, with where its shots came from. Mind `has_secrets` before showing one to a player."""
        return [DecidedMove.from_json(stored) for stored in self.state.get("outcomes", ())]

    def is_over(self) -> bool:
        return not self.host.is_undecided(self.game) and self.host.to_move(self.game) is None

    def has_secrets(self) -> bool:
        return bool(self.state["hidden"]) and not self.is_over()

    @property
    def people(self) -> list[str]:
        return [side for side in self.host.sides(self.game) if side not in self.state["computers"]]

    @property
    def shots(self) -> int:
        """The shots of one decision. They are capped, because one shot decides, and a config may ask for thousands."""
        return self.decider.config.shots if self.state["blind"] else min(self.decider.config.shots, DECISION_SHOTS)

    def most_jobs(self) -> int | None:
        """Return how many more jobs the game can need, or None if its rules set no bound."""
        most = 1 if self.state["blind"] else self.host.most_decisions(self.game)
        if most is None:
            return None
        return max(most - self.state["used_runs"], 1)

    def approve_jobs(self) -> None:
        """Ask once for all the game's jobs. With the bank there may be none, so each is asked for when it is due."""
        if is_hardware(self.decider.config) and not self.decider.bank:
            likely = self.host.likely_decisions(self.game)
            self.decider.spending.approve(jobs=self.most_jobs(), shots=self.shots, whole=False, likely=likely)

    def view(self) -> View:
        return self.host.view(self.game, hidden=self.state["hidden"])

    def last_move(self) -> str:
        """Return the last move as all the players may know it."""
        return self.host.public(self.game, hidden=self.state["hidden"]).moves[-1]

    def computer_move(self) -> str:
        rng = Random(f"{self.series.config['seed']}:{len(self.game.moves)}")
        return self.host.computer_move(self.game, self.state["strategy"], rng)

    def play(self, move: str, *, agreed: bool = False) -> None:
        """Make a move and save the game. Raises Illegal as `add_move` does, and then nothing has changed."""
        self.save(add_move(self.game, move, agreed=agreed))

    def undo(self) -> None:
        """Take back the last move and save the game. Raises Illegal as `take_back` does."""
        if self.has_job_out():  # its shots are paid for, and must decide this move and no other
            raise Illegal("the last move cannot be undone until its outcome has been decided, for its job is out")
        self.go_back_to(take_back(self.game, hidden=self.state["hidden"]))

    def has_job_out(self) -> bool:
        """Whether the outcome that is awaited has been drawn, or a job that has not failed is on its way to draw it."""
        if not self.awaits_backend():
            return False
        store, need = self.runner.store, self.need()
        plans = self.series.plans(store, spent=False)
        return bool(load_decision(store, *need.id)) or any(
            plan.origin == "hardware" and self.runner.ledger(plan).state not in ("unsent", *STOPPED)
            for plan in plans
            if any(history_key(program.game) == need.history for program in plan.programs)
        )

    def resign(self, side: str) -> None:
        """Give up for a side, at any time, and save the game. If two or more others are left, the computer sits in."""
        game = resign(self.game, side)
        if self.host.to_move(game) or self.host.is_undecided(game):
            self.state["computers"] = [*dict.fromkeys([*self.state["computers"], side])]
        self.save(game)

    def go_back_to(self, earlier: Game) -> None:
        """Save a game that `take_back` gave, and forget where the outcomes after it came from."""
        self.state["outcomes"] = [each.to_json() for each in self.outcomes if each.move <= len(earlier.moves)]
        self.save(earlier)

    def fork(self, path: Path | None) -> "LiveGame":
        """Return a copy that goes its own way. It keeps the runs so far, and so their bill and any job that is out."""
        series = replace(copy.deepcopy(self.series), id=secrets.token_hex(8))
        series.state["texts"] = []
        # A crash may have come between a decision and its recording, and an outcome is never drawn twice.
        if drawn := load_decision(self.runner.store, self.series.id, self.need().key):
            save_decision(self.runner.store, series.id, self.need().key, drawn)
        return LiveGame(self.runner, series, path)

    def awaits_backend(self) -> bool:
        """Whether an outcome must be decided before play can go on. A blind game waits until its end."""
        return self.host.is_undecided(self.game) and not (self.state["blind"] and self.host.to_move(self.game))

    def need(self) -> Need:
        """Say what must be decided, for any decider to answer. Call it only while the game `awaits_backend`."""
        shots = min(self.shots * 8**self.fruitless_runs, max(self.shots, 4096))
        return Need(self.series.id, str(self.state["used_runs"]), self.game, shots)

    def accept(self, decision: Decision) -> DecidedMove | None:
        """Record the answer to `need`, and save the game. Return None if it had no possible shot, so ask again."""
        self.state["used_runs"] += 1  # so named in stored games, though a banked decision takes no run
        self.state["passed_over"] += decision.passed_over
        if decision.game is None:
            self.fruitless_runs += 1
            self.save(self.game)
            if self.fruitless_runs < _MOST_FRUITLESS_RUNS:
                return None
            self.fruitless_runs = 0
            raise BackendError(
                f"every shot of {counted(_MOST_FRUITLESS_RUNS, 'job')} was impossible; try another backend"
            )
        self.fruitless_runs = 0
        outcome = DecidedMove(len(self.game.moves), decision.sources, decision.passed_over)
        self.state.setdefault("outcomes", []).append(outcome.to_json())
        self.save(decision.game)
        return outcome

    def decide(self, *, retry_failed: bool) -> DecidedMove:
        """Wait for the game's own decider to answer its need."""
        while True:
            (decision,) = self.decider.decide([self.need()], retry_failed=retry_failed)
            if outcome := self.accept(decision):
                return outcome

    def save(self, game: Game) -> None:
        """Write the game to the store, and then to its file.

        The store keeps the file's old text and its new one, so it still recognises the file after a crash between the
        two.
        """
        self.game = game
        shown = self.host.public(game, hidden=self.state["hidden"])
        if shown != game and self.is_over():
            shown = game
        text = _ID_LINE.format(self.series.id) + game_text(shown)
        text += bank_comments(self.outcomes, discreet=self.has_secrets())
        earlier = [old for old in self.state["texts"] if old != text]
        self.state.update(game=vars(game), texts=[*earlier[-1:], text])
        self.series.save(self.runner.store)
        if self.path:
            write_text(self.path, text)


def refuse_recorded_keys(game: Game) -> None:
    """Raise InputError if a game that is about to begin has a key that says how it went."""
    with as_input_error():
        recorded = (*host_named(game.rules).ending_keys, "undone", "resigned")
    if not game.moves and (key := next((key for key in recorded if key in game.settings), None)):
        raise InputError(f"{key}: this key records how a game went, so a new game cannot have it")


def new_game(rules: str, path: Path, settings: Mapping[str, Any]) -> Game:
    """Make a game with no moves, named after its file."""
    return Game(keyword(rules, "-"), path_text(path.stem), path_text(path), dict(settings), ())
