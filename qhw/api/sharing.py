"""Functions that bring runs into the store from a colleague's file, and take them out of it."""

import os

from qhw.api.arguments import PathLike, open_runner, plan_named
from qhw.errors import InputError
from qhw.execution.watcher import Watcher
from qhw.store.store import Store


def import_runs(file: PathLike) -> list[str]:
    """Add the runs in a colleague's `.qhw` file to the store. Importing a file twice adds nothing.

    Args:
        file: The path of a file that the command `qhw export` wrote.

    Returns:
        The runs' ids in this store. A run gets a new id only if another run here has its own.

    Raises:
        InputError: The file is damaged, or passes a limit. Nothing was imported.
        BackendError: The store cannot be written.
    """
    from qhw.app.handing_over import import_bundle

    if not isinstance(file, str | os.PathLike):
        raise InputError(f"file is the path of a .qhw file, not {type(file).__name__}")
    with Store() as store:
        return [each.run for each in import_bundle(store, os.fspath(file), Watcher())]


def delete(run: str, *, yes: bool = False) -> str:
    """Delete a run and its shots, for good.

    Args:
        run: A run's id, the start of one, or "latest".
        yes: Agree to lose the run. Nothing is deleted without it.

    Returns:
        The id of the run that was deleted.

    Raises:
        InputError: No stored run matches, a job of it may still run, or a live game still needs it.
        BackendError: The store cannot be written.
    """
    from qhw.app.handing_over import delete_run

    def confirm() -> None:
        if yes is not True:
            raise InputError(f"deleting run {plan.run} cannot be undone; pass yes=True to agree")

    with open_runner() as runner:
        plan = plan_named(runner.store, run)
        delete_run(runner, plan, confirm=confirm)
        return plan.run
