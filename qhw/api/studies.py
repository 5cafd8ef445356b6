"""Running games under several settings, to rank the results."""

import os
from collections.abc import Mapping
from typing import Any, Literal, overload

from qhw.api.arguments import open_runner
from qhw.api.summaries import StudyResult
from qhw.app.studies import Study, estimate_study, run_study
from qhw.errors import InputError
from qhw.planning.estimate import Estimate


@overload
def study(study: Study, *, estimate: Literal[True], **settings: Any) -> Estimate: ...
@overload
def study(study: Study, *, estimate: Literal[False] = False, **settings: Any) -> StudyResult: ...
def study(
    study: Study,
    *,
    estimate: bool = False,
    yes: bool = False,
    retry_failed: bool = False,
    skip_invalid: bool = False,
    timeout: float | None = None,
    **settings: Any,
) -> StudyResult | Estimate:
    """Run games under every combination of some settings, and rank the results.

    Called again while the study is unfinished, it resumes that study.

    Args:
        study: The path of a YAML file with `games`, `settings` and `vary`, a dict with those keys, or the id of a
            stored study.
        estimate: Only work out what the study would cost, and submit nothing.
        yes: Agree to spend QPU time. A study on hardware is refused without it.
        retry_failed: Submit the jobs that failed again, which costs QPU time again.
        skip_invalid: Warn about invalid games and go on with the rest.
        timeout: How many seconds to wait. By default there is no limit.
        **settings: Keys of the config, such as `shots`. They override the study's `settings`.

    Returns:
        The `StudyResult` or, with `estimate`, one `Estimate` for all the arms.

    Raises:
        InputError: The study, a game or a setting is invalid, or the study is refused. Nothing was submitted.
        NotFinished: The timeout passed. The jobs keep running, and the same call resumes the study.
        BackendError: A job, the connection or the disk failed. The error's `result` ranks what has arrived.
    """
    if not isinstance(study, str | os.PathLike | Mapping):
        raise InputError(f"a study is a path, a dict or an id, not {type(study).__name__}")
    with open_runner(yes=yes, timeout=timeout) as runner:
        if estimate:
            return estimate_study(runner, study, settings, skip_invalid=skip_invalid)
        ranked = run_study(runner, study, settings, retry_failed=retry_failed, skip_invalid=skip_invalid)
        return StudyResult(**vars(ranked))
