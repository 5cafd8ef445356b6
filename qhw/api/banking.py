"""The bank, from Python."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from qhw import limits
from qhw.api.arguments import PathLike, config_from, game_keys, open_runner, validate_count, validate_rules
from qhw.app.banking import BankStatement, bank_statement, fill_bank
from qhw.config import DEFAULT_RULES
from qhw.errors import InputError
from qhw.live.forecast import CLASS_SIZE


def bank(
    rules: str | None = None,
    games: int | None = None,
    *,
    keys: Mapping[str, Any] | None = None,
    config: PathLike | None = None,
    yes: bool = False,
    timeout: float | None = None,
    retry_failed: bool = False,
    **settings: Any,
) -> BankStatement:
    """Take shots beforehand for live games or, with no `rules` and no `games`, say what is left of them.

    Args:
        rules: The rule set of the games to come; by default "q3t".
        games: How many of them the bank should hold enough for; by default 15.
        keys: Keys of those games, such as `{"size": 4}`.
        config: The path of a YAML config file.
        yes: Agree to spend QPU time.
        timeout: The seconds to wait for the job.
        retry_failed: Send a job for the bank that failed again.
        **settings: Keys of the config, such as `backend`. They override the file.

    Returns:
        A `BankStatement` of what the bank holds now.

    Raises:
        InputError: An argument or a setting is invalid, or the job does not fit the budget.
        BackendError: The device could not be reached, or the job failed.
        NotFinished: The timeout passed. The same call resumes the job.
    """
    with open_runner(yes=yes, timeout=timeout) as runner:
        if rules is None and games is None:
            if keys or config or settings:
                raise InputError('to fill the bank, say for which games, as in rules="q3t", games=15')
            return bank_statement(runner.store)
        return fill_bank(
            runner,
            config_from(config, settings),
            rules=DEFAULT_RULES if rules is None else validate_rules(rules),
            keys=game_keys(keys),
            games=CLASS_SIZE if games is None else validate_count("games", games, most=limits.GAMES),
            retry_failed=retry_failed,
        )
