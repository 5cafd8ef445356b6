"""Telling the players where a live game's outcomes come from, and what they cost."""

from collections.abc import Mapping

from qhw._util.advice import Call
from qhw._util.text import counted, one_of
from qhw.backends.registry import is_hardware
from qhw.cli.run_view import show_run
from qhw.cli.terminal import has_keyboard, show
from qhw.errors import InputError
from qhw.games import compile_game
from qhw.games.compiled import Options
from qhw.live.game import LiveGame
from qhw.live.needs import count_banked, count_by_backend, describe_sources
from qhw.report.results.judging import run_result
from qhw.report.text.phrases import decided_on


def announce_backend(live: LiveGame) -> None:
    """Say how the outcomes will be decided and, if every one will take a job, ask once for them all."""
    config, jobs = live.decider.config, live.most_jobs()
    if not is_hardware(config):
        live.runner.calibrations([], config)  # an unknown backend should be refused before the first move
    show(f"{live.game.rules} on {config.backend}{'' if is_hardware(config) else ' (simulated)'}", style="bold")
    earlier = count_by_backend(live.outcomes)
    if earlier.keys() - {(config.backend, is_hardware(config))}:
        counts = (f"{count} {'on' if real else 'simulated on'} {name}" for (name, real), count in earlier.items())
        show(f"The outcomes so far: {one_of(counts, 'and')}.")
    if live.decider.bank:
        show("Each outcome is a shot from the bank, taken beforehand. If the bank lacks a state, one job tops it up.")
        return
    waits = f"up to {counted(jobs, 'job')}" if jobs else "a job for each outcome"
    if live.state.blind:
        show("Blind: nothing is read until the end, and then one job runs the whole game.")
    else:
        show(f"It may take {waits}. Each replays the history, and the first possible shot of {live.shots} decides.")
    if is_hardware(config):
        if likely := live.rules.likely_decisions(live.history.position):
            show(f"Between computers, nine in ten such games take {likely[0]} to {likely[-1]} jobs.")
        show("Each job waits in the queue. You may stop at any time, and resume later.")
        live.approve_jobs()


def let_backend_decide(live: LiveGame, *, retry_failed: bool) -> None:
    passed_before, moves_before = live.state.passed_over, live.game.moves
    outcome = live.decide(retry_failed=retry_failed)
    if live.state.blind:
        if outcome.sources:
            plan = live.runner.store.plan(outcome.sources[0].run)
            show_run(run_result(plan, live.runner.store, live.runner.watcher), as_json=False)
        said = "its first possible shot is your game"
    elif live.game.moves == moves_before:
        said = "the closing readout"
    else:
        said = live.last_move()
    passed_over = live.state.passed_over - passed_before
    if passed_over and not live.has_secrets():  # only some states can give an impossible shot
        said += f" ({counted(passed_over, 'impossible shot')} passed over)"
    backend = outcome.sources[0].backend if outcome.sources else live.decider.config.backend
    show(f"{backend} decides: {said}")
    if any(source.kind != "simulated" for source in outcome.sources):
        show(f"  {describe_sources(outcome.sources, discreet=live.has_secrets())}", style="dim")


def show_costs(live: LiveGame) -> None:
    spending = live.decider.spending
    jobs, seconds = spending.jobs_by_backend(), spending.seconds_spent()
    work = f"{counted(sum(jobs.values()), 'job')} {decided_on(jobs, hardware=spending.hardware_backends())}".strip()
    if banked := count_banked(live.outcomes):
        work = f"{banked_phrase(banked)}, {work}"
    cost = f", {seconds:.1f} s of QPU time" if seconds else ""
    passed = counted(live.state.passed_over, "impossible shot")
    show(f"{work}{cost}, {passed} passed over. The game is in {live.path}.", style="dim")


def banked_phrase(banked: Mapping[str, int]) -> str:
    return one_of(
        (f"{counted(count, 'outcome')} banked beforehand ({place})" for place, count in banked.items()), "and"
    )


def offer_whole_history(live: LiveGame) -> None:
    """No circuit has yet played a banked game from its start. Offer to run one, which `--yes` does not agree to."""
    if not count_banked(live.outcomes):
        return
    config = live.decider.config
    named = {key: value for key in ("backend", "simulate", "account", "deferred") if (value := getattr(config, key))}
    show("The bank's shots were of each state alone. To run the whole history as one circuit, measurements and all:")
    show(f"  {Call('run', live.path, **named)}")
    if not (has_keyboard() and live.people):
        return
    try:
        if input("Run it now? [y/N] ").strip().casefold() not in ("y", "yes"):
            return
    except (EOFError, KeyboardInterrupt):
        return
    runner = live.runner
    runner.resume_command = None  # from here on it is an ordinary run
    plan, estimate = runner.proposal([compile_game(live.game, Options("steer", config.feed_forward))], config)
    try:
        plan = runner.start(plan, estimate)
    except InputError as declined:  # the game itself has ended well
        show(str(declined), errors=True)
        return
    runner.advance(plan, wait=True)
    show_run(run_result(plan, runner.store, runner.watcher), as_json=False)
