"""Commands that bring runs into the store from a colleague's file, and take them out of it."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from qhw._util.text import counted
from qhw.cli.options import Json, Run
from qhw.cli.terminal import print_json, show, table
from qhw.errors import InputError


def import_runs(
    file: Annotated[str, typer.Argument(metavar="FILE.qhw", help="A file from `qhw export`, or - for standard input")],
    as_json: Json = False,
) -> None:
    """Add the runs in a colleague's .qhw file to your store.

    Importing a file twice adds nothing. An imported run can be shown and compared, and never submits a job.
    """
    from qhw.app.handing_over import import_bundle
    from qhw.cli.watching import running

    with running() as runner:
        imported = import_bundle(runner.store, file, runner.watcher)
        plans = [runner.store.plan(each.run) for each in imported]
    if as_json:
        print_json({"format": 1, "runs": [each._asdict() for each in imported]})
        return
    lines = []
    for each, plan in zip(imported, plans, strict=True):
        remark = "added" if each.is_new else "already here"
        if each.run != each.id_in_file:
            remark += f"; {each.id_in_file} in the file, but another run has that id"
        label = plan.arm.name if plan.study else plan.config.label
        lines.append((plan.run, plan.backend, plan.origin, label or "", remark))
    show(table(["run", "backend", "origin", "label", "import"], lines, left=5))
    played = [plan.run for plan in plans if plan.purpose == "play"]
    studies = {plan.arm.study for plan in plans if plan.study}
    if len(studies) == 1 and all(plan.study for plan in plans):
        show(f"Next: qhw study {studies.pop()}", style="dim")
    elif played:
        show(f"Next: qhw compare {' '.join(played)}", style="dim")
    else:
        show(f"Next: qhw show {plans[0].run}", style="dim")


def delete(run: Run, yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking")] = False) -> None:
    """Delete a run and its shots, for good.

    A run is kept if a job of it may still run, or if a live game or a match still needs it.
    """
    from qhw.app.handing_over import delete_run
    from qhw.cli.watching import running

    def confirm() -> None:
        if yes:
            return
        if not sys.stdin or not sys.stdin.isatty():
            raise InputError("this cannot be undone, and there is no terminal to ask in; add --yes to agree")
        label = f', labelled "{plan.config.label}"' if plan.config.label else ""
        show(f"Run {plan.run}: {counted(len(plan.programs), 'game')} on {plan.backend}{label}", errors=True)
        with suppress(KeyboardInterrupt):
            print("Delete it and its shots for good? [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().casefold() in ("y", "yes"):
                return
        raise InputError("nothing was deleted")

    with running() as runner:
        plan = runner.store.plan(run)
        delete_run(runner, plan, confirm=confirm)
    show(f"Deleted run {plan.run}")
