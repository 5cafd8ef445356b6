"""Planning one run for finished games, each as a whole circuit, and writing its pages. Any process can do either."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from qhw._util.text import sentence
from qhw.errors import InputError
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.games import compile_game
from qhw.games.compiled import Options
from qhw.games.position import Illegal
from qhw.planning.estimate import Estimate
from qhw.planning.plan import Plan, Refusal
from qhw.program.parts import Game
from qhw.serve.problems import Problem
from qhw.serve.sender import JobSender
from qhw.store.store import Store


class Quote(NamedTuple):
    """What a run of some tables' games would be. Nothing has been stored or sent."""

    tables: list[str]  # those whose games can run, in the plan's order
    skipped: dict[str, str]  # why each of the others cannot
    planned: tuple[Plan, Estimate] | None  # None if no game can run
    problem: Problem | None  # if the quota or the budget does not cover it

    @property
    def seconds(self) -> float:
        return self.planned[0].seconds if self.planned and self.planned[0].provider else 0.0


def quote_games(sender: JobSender, games: Mapping[str, Game]) -> Quote:
    """Plan the games of these tables, without any that cannot run."""
    room = sender.room
    with sender.spending() as spending:
        own = {
            "seed": room.seed_for("report"),
            "label": room.config.label or f"room {room.name}, whole games",
            "max_qpu_seconds": spending.seconds_left(),
            "verify": room.settings.get("verify", True),  # or a game without a check could show no error
        }
        config, skipped = room.config.model_copy(update=own), {}

        def plan(*tables: str) -> tuple[Plan, Estimate]:
            options = Options("steer", config.feed_forward)
            return spending.runner.plan([compile_game(games[table], options) for table in tables], config)

        try:
            planned = plan(*games)
        except (InputError, Illegal):
            for table in games:
                try:
                    plan(table)
                except (InputError, Illegal) as error:
                    if (problem := Problem.of_error(error)).cause != "input":
                        raise
                    reasons = error.reasons if isinstance(error, Refusal) else ()
                    skipped[table] = sentence(reasons[0]) if reasons else problem.message
            if len(skipped) == len(games):
                return Quote([], skipped, None, None)
            planned = plan(*(table for table in games if table not in skipped))
        quote = Quote([table for table in games if table not in skipped], skipped, planned, None)
        try:
            if quote.seconds:
                spending.require(*planned)
        except InputError as error:
            return quote._replace(problem=Problem.of_error(error))
        return quote


def render(run: str, game: int | None) -> str:
    """Return the page of a run, or that of one of its games alone. A simulated run is simulated first."""
    from qhw.app.reporting import write_report  # it imports SciPy, which the server should not wait for

    with Store() as store, TemporaryDirectory() as folder:
        plan, page = store.plan(run), Path(folder, "report.html")
        if not plan.provider:
            Runner(store, Watcher()).advance(plan, wait=True)
        name = None if game is None else plan.programs[game].game.name
        write_report([plan], store, Watcher(), page, game=name, alone=bool(name), plots=None, plot_format="svg")
        return page.read_text(encoding="utf-8")
