"""The files and the command that repeat a run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from qhw.analysis.readout import has_readout_circuits
from qhw.backends.registry import QISKIT
from qhw.files.game_files import game_text
from qhw.planning.plan import Plan

_NOT_REPEATED = ("scheduler", "account", "instance")  # they are private, and change no count


@dataclass(frozen=True)
class Repetition:
    """`games` has all of the run's games in order, because a game's place decides its qubits and its random numbers."""

    games_file: str
    games: str
    game_count: int
    config_file: str
    config: str
    command: str
    remarks: list[str]


def repetition_of(plan: Plan) -> Repetition | None:
    """Return how to repeat the run, or None if its shots came from a file."""
    if plan.origin == "imported":
        return None
    settings = plan.config.model_dump(mode="json", exclude=set(_NOT_REPEATED))
    settings["backend"] = plan.backend
    settings["mitigate"] = has_readout_circuits(plan)  # a report may mitigate a run that measured no readout errors
    if plan.config.layout_from:
        settings["layout_from"] = plan.run  # the original may say "latest", which has moved on
    games_file, config_file = f"games-{plan.run}.yaml", f"config-{plan.run}.yaml"
    verb = "certify" if plan.purpose == "certify" else "run"
    return Repetition(
        games_file=games_file,
        games="---\n".join(game_text(program.game) for program in plan.programs),
        game_count=len(plan.programs),
        config_file=config_file,
        config="".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items() if value not in (None, [])),
        command=f"qhw {verb} {games_file} --config {config_file}",
        remarks=list(_remarks(plan)),
    )


def _remarks(plan: Plan) -> Iterator[str]:
    if plan.provider == QISKIT.name:
        yield "This ran on a Qiskit backend, which no command can name. Give it to qhw.run in Python, with these files."
    elif plan.origin == "hardware":
        yield "This spends QPU time, and a real device never gives the same counts twice."
        if not plan.config.layout_from:
            yield f"For the same qubits on another day, add --layout-from {plan.run}."
    elif plan.config.simulate:
        yield "This simulates the device's live calibration, so the counts change when that does."
    else:
        yield "The seed gives the same counts, with the same versions on the same kind of machine."
    if plan.config.layout_from:
        yield f"The qubits are those of run {plan.run}, so that run must be in your store."
    if plan.config.calibration:
        yield "You also need the calibration files that the config names."
    yield f"Versions: {', '.join(f'{name} {version}' for name, version in plan.versions.items())}."
