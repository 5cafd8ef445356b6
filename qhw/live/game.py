"""One live game. The store holds the whole of it; its file holds what the players may know."""

import copy
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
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
from qhw.games import compile_game, history_of, rules_named
from qhw.games.compiled import Options
from qhw.games.history import History
from qhw.games.labels import HIDDEN
from qhw.games.position import Illegal
from qhw.games.rules import as_input_error
from qhw.live.decisions import Decider
from qhw.live.moves import add_move, resign, take_back
from qhw.live.needs import DECISION_SHOTS, DecidedMove, Decision, Need, bank_comments, history_key
from qhw.program.parts import Game
from qhw.store.ledger import STOPPED
from qhw.store.series import Series, load_decision, save_decision

_MOST_FRUITLESS_RUNS = 3
_ID_LINE = "# qhw play {}\n"
_HIDDEN_LINE = re.compile(rf"^(?!name:|author:|tags:)\w+: {HIDDEN}$", re.MULTILINE)


@dataclass
class LiveState:
    """What the store keeps of a live game, under these names."""

    game: dict[str, Any]
    hidden: Sequence[str]  # the keys that the players may not know until the end
    blind: bool
    computers: list[str] = field(default_factory=list)  # the sides that the computer plays
    strategy: str | None = None
    own_strategy: str | None = None  # the name of the user's FILE.py:NAME, which is never run from here
    bank: bool = False
    from_memory: bool = False
    used_runs: int = 0  # decisions asked for; so named in stored games, though a banked one takes no run
    passed_over: int = 0
    outcomes: list[dict[str, Any]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # of its file, before and after the last save
    table: dict[str, Any] | None = None  # the server's seating


class LiveGame:
    """A game in progress, which is saved after every move and every decision. A file is optional."""

    def __init__(self, runner: Runner, series: Series, path: Path | None) -> None:
        self.runner, self.series, self.path, self.state = runner, series, path, LiveState(**series.state)
        series.state = vars(self.state)  # whoever saves the series saves these fields
        self.fruitless_runs = 0  # the jobs in a row that gave no possible shot
        game = replace(Game(**self.state.game), moves=tuple(self.state.game["moves"]))
        with as_input_error(str(path or game.name)):
            self.history = history_of(game, self.state.hidden)
        self.rules = self.history.rules

    @classmethod
    def new(cls, runner: Runner, path: Path | None, game: Game, config: Config, *, blind: bool) -> "LiveGame":
        """Deal a new game, or take up a written history. Raises InputError if it cannot be played live."""
        series = Series.new(secrets.token_hex(8), config, {})
        with as_input_error(game.source if game.moves else ""):
            start = deal(game, Random(series.config["seed"]))
        rules = start.rules
        if blind and not rules.can_play_blind:
            raise InputError(
                f"{option('blind')}: {game.rules} cannot be played blind, because its moves depend on its outcomes"
            )
        computers = list(start.sides[1:]) if rules.seats_computer else []
        series.state = vars(LiveState(vars(start.game), start.hidden, blind, computers, rules.strategy_names[0]))
        return cls(runner, series, path)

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
        sides, strategies, state = list(self.history.sides), self.rules.strategy_names, self.state
        seats = {side: [side] for side in sides} | {str(n): [side] for n, side in enumerate(sides, 1)}
        seats |= {"all": sides, "none": []}
        for seat in (keyword(each, " ") for each in computers or ()):
            if seat not in seats:
                raise InputError(
                    f"{option('computer')}: {quoted(seat)} is no side; {suggestion(seat, [*sides, 'all', 'none'])}"
                )
        if computers:
            state.computers = [side for each in computers for side in seats[keyword(each, " ")]]
        elif strategy and not self.rules.seats_computer and not state.computers:
            state.computers = sides[1:]
        if strategy and strategy not in strategies:
            raise InputError(f"{option('strategy')}: {quoted(strategy)} is not {one_of(strategies)}")
        if strategy and (objection := self.rules.validate_strategy(self.history.position, strategy)):
            raise InputError(f"{option('strategy', strategy)}: {objection}")
        state.strategy = strategy or state.strategy

    def use_bank(self, bank: bool) -> None:
        """Take the outcomes from the bank, or stop doing so. The game keeps this choice when it is resumed."""
        if bank and self.state.blind:
            raise InputError(f"{option('bank')}: a blind game is one circuit, and takes one job at its end")
        if bank:
            self.rules.validate_for_bank()
        self.state.bank = bank
        vars(self).pop("decider", None)

    @cached_property
    def decider(self) -> Decider:
        name = f"play {self.path.name if self.path else self.game.name}"
        return Decider(self.runner, self.series, name=name, bank=self.state.bank)

    @property
    def game(self) -> Game:
        return self.history.game

    @property
    def outcomes(self) -> list[DecidedMove]:
        """Each decision so far, with where its shots came from. Mind `has_secrets` before showing one to a player."""
        return [DecidedMove.from_json(stored) for stored in self.state.outcomes]

    def has_secrets(self) -> bool:
        return bool(self.state.hidden) and not self.history.is_over

    @property
    def people(self) -> list[str]:
        return [side for side in self.history.sides if side not in self.state.computers]

    @property
    def screen_seat(self) -> str | None:
        """Whose view a screen may show: one person's own or, where several share it, only what they all know."""
        return self.people[0] if len(self.people) == 1 else None

    @property
    def shots(self) -> int:
        """The shots of one decision. They are capped, because one shot decides, and a config may ask for thousands."""
        return self.decider.config.shots if self.state.blind else min(self.decider.config.shots, DECISION_SHOTS)

    def most_jobs(self) -> int | None:
        """Return how many more jobs the game can need, or None if its rules set no bound."""
        most = 1 if self.state.blind else self.rules.most_decisions(self.history.position)
        if most is None:
            return None
        return max(most - self.state.used_runs, 1)

    def approve_jobs(self) -> None:
        """Ask once for all the game's jobs. With the bank there may be none, so each is asked for when it is due."""
        if is_hardware(self.decider.config) and not self.decider.bank:
            likely = self.rules.likely_decisions(self.history.position)
            self.decider.spending.approve(jobs=self.most_jobs(), shots=self.shots, whole=False, likely=likely)

    def last_move(self) -> str:
        """Return the last move as all the players may know it."""
        return self.history.public().moves[-1]

    def computer_move(self) -> str:
        rng = Random(f"{self.series.config['seed']}:{len(self.game.moves)}")
        return self.rules.computer_move(self.history, self.state.strategy or self.rules.strategy_names[0], rng)

    def play(self, move: str, *, agreed: bool = False) -> None:
        """Make a move and save the game. Raises Illegal as `add_move` does, and then nothing has changed."""
        self.save(add_move(self.history, move, agreed=agreed))

    def undo(self) -> None:
        """Take back the last move and save the game. Raises Illegal as `take_back` does."""
        if self.has_job_out():  # its shots are paid for, and must decide this move and no other
            raise Illegal("the last move cannot be undone until its outcome has been decided, for its job is out")
        self.go_back_to(take_back(self.history))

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
        history = resign(self.history, side)
        if not history.is_over:
            self.state.computers = [*dict.fromkeys([*self.state.computers, side])]
        self.save(history)

    def go_back_to(self, earlier: History) -> None:
        """Save a history that `take_back` gave, and forget where the outcomes after it came from."""
        self.state.outcomes = [each.to_json() for each in self.outcomes if each.move <= len(earlier.game.moves)]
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
        return self.history.is_undecided and not (self.state.blind and self.history.to_move)

    def need(self) -> Need:
        """Say what must be decided, for any decider to answer. Call it only while the game `awaits_backend`."""
        shots = min(self.shots * 8**self.fruitless_runs, max(self.shots, 4096))
        return Need(self.series.id, str(self.state.used_runs), self.game, shots)

    def accept(self, decision: Decision) -> DecidedMove | None:
        """Record the answer to `need`, and save the game. Return None if it had no possible shot, so ask again."""
        self.state.used_runs += 1
        self.state.passed_over += decision.passed_over
        if decision.game is None:
            self.fruitless_runs += 1
            self.save()
            if self.fruitless_runs < _MOST_FRUITLESS_RUNS:
                return None
            self.fruitless_runs = 0
            raise BackendError(
                f"every shot of {counted(_MOST_FRUITLESS_RUNS, 'job')} was impossible; try another backend"
            )
        self.fruitless_runs = 0
        outcome = DecidedMove(len(self.game.moves), decision.sources, decision.passed_over)
        self.state.outcomes.append(outcome.to_json())
        self.save(History.of(self.rules, decision.game, self.history.hidden))
        return outcome

    def decide(self, *, retry_failed: bool) -> DecidedMove:
        """Wait for the game's own decider to answer its need."""
        while True:
            (decision,) = self.decider.decide([self.need()], retry_failed=retry_failed)
            if outcome := self.accept(decision):
                return outcome

    def save(self, history: History | None = None) -> None:
        """Write the game to the store, and then to its file.

        The store keeps the file's old text and its new one, so it still recognises the file after a crash between the
        two.
        """
        self.history = history or self.history
        self.state.game = vars(self.game)
        if not self.path:
            self.series.save(self.runner.store)
            return
        text = _ID_LINE.format(self.series.id) + game_text(self.game if self.history.is_over else self.history.public())
        text += bank_comments(self.outcomes, discreet=self.has_secrets())
        self.state.texts = [*[old for old in self.state.texts if old != text][-1:], text]
        self.series.save(self.runner.store)
        write_text(self.path, text)


def deal(game: Game, rng: Random) -> History:
    """Draw what a game's keys leave to chance, and check it for live play. Raises Illegal, or KeyFaults."""
    rules = rules_named(game.rules)
    settings, hidden = rules.deal(game.settings, rng)
    game = rules.with_live_keys(replace(game, settings=settings))
    if len(compile_game(game, Options(needs_circuit=False)).parts) > 1:
        raise Illegal("some of its gates depend on outcomes that it leaves open; record those, to play on from here")
    return History.of(rules, game, hidden)


def refuse_recorded_keys(game: Game) -> None:
    """Raise InputError if a game that is about to begin has a key that says how it went."""
    with as_input_error():
        recorded = (*rules_named(game.rules).ending_keys, "undone", "resigned")
    if not game.moves and (key := next((key for key in recorded if key in game.settings), None)):
        raise InputError(f"{key}: this key records how a game went, so a new game cannot have it")


def new_game(rules: str, path: Path, settings: Mapping[str, Any]) -> Game:
    """Make a game with no moves, named after its file."""
    return Game(keyword(rules, "-"), path_text(path.stem), path_text(path), dict(settings), ())
