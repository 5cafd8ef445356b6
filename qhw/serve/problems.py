"""Why a table or a report cannot go on, and what would mend it."""

from typing import Literal, NamedTuple, Self

from qhw._util.advice import Call, option
from qhw._util.text import sentence
from qhw._util.timeouts import NoAnswer
from qhw.backends.provider import RequestFailed
from qhw.errors import InputError, QhwError
from qhw.execution.sending import GaveUp
from qhw.execution.watcher import describe_stops
from qhw.games.position import Illegal
from qhw.planning.plan import Plan
from qhw.store.ledger import Ledger

Cause = Literal["job", "lost", "outage", "account", "quota", "budget", "share", "input", "other"]

RETRY_SECONDS = 15
_ADVICE: dict[Cause, str] = {
    "outage": "qhw keeps trying, and everything goes on by itself once the service answers. No job is sent twice.",
    "account": "Mend the account in another terminal. qhw keeps trying, and then everything goes on by itself.",
    "input": "The players can undo the move, or resign.",
    "other": "Once the cause is gone, try again.",
}
_FOR_PLAYERS: dict[Cause, str] = {
    "job": "The job has failed. The game is saved, and the host can have the job sent again.",
    "lost": "The job cannot be followed, and may still run. The game is saved, and the host's page says more.",
    "outage": "The device cannot be reached just now. The game is saved, and will go on by itself.",
    "quota": "The account's quota of QPU time does not cover the next job. The game is saved.",
    "budget": "The QPU budget does not cover the next job. The game is saved, and the host can let it go on.",
    "input": "The backend cannot run this game. It is saved, and the host's page says why.",
}
_FAILED = "The backend has failed. The game is saved, and the host's page says what is wrong."


class Problem(NamedTuple):
    """The `message` and the `advice` are for the host alone, since they can name their account and files."""

    cause: Cause
    message: str
    advice: str
    public: str  # what the players are told
    seconds: float | None = None  # the budget or the share that would do, or what a failed job would cost again

    @property
    def may_pass(self) -> bool:
        """Whether it is worth trying again unasked."""
        return self.cause in ("outage", "account", "quota")

    @classmethod
    def new(cls, cause: Cause, message: str, advice: str, *, seconds: float | None = None) -> Self:
        return cls(cause, sentence(message), advice, _FOR_PLAYERS.get(cause, _FAILED), seconds)

    @classmethod
    def of_error(cls, error: Exception) -> "Problem":
        if isinstance(error, Blocked):
            return error.problem
        # Any later line tells how to resume in a terminal, which the server does by itself.
        message, cause = str(error).partition("\n")[0] or type(error).__name__, _cause_of(error)
        return cls.new(cause, message, _quota_advice() if cause == "quota" else _ADVICE[cause])

    @classmethod
    def of_stopped_run(cls, plan: Plan, ledger: Ledger) -> Self:
        message = f"on {plan.backend}, {'; '.join(describe_stops(plan, ledger))}"
        if ledger.in_state("unknown"):
            advice = (
                "To send it again could pay twice, so qhw only keeps asking after it. If it is gone for good, give "
                f"this command in another terminal: {Call('collect', plan.run, retry_failed=True)}"
            )
            return cls.new("lost", message, advice)
        seconds = sum(plan.jobs[job.number].seconds for job in ledger.in_state("failed", "cancelled"))
        advice = f"Nothing is sent again until you ask. Another try takes about {seconds:g} s of QPU time."
        return cls.new("job", message, advice, seconds=seconds)


class Blocked(InputError):
    """A job is refused, for a reason that is already in words. If only some `tables` are at fault, it names them."""

    def __init__(self, problem: Problem, tables: tuple[str, ...] = ()) -> None:
        super().__init__(problem.message)
        self.problem, self.tables = problem, tables


def _cause_of(error: Exception) -> Cause:
    if isinstance(error, QhwError) and error.kind in ("quota", "account"):
        return "quota" if error.kind == "quota" else "account"
    if isinstance(error, RequestFailed | NoAnswer | GaveUp):
        return "outage"
    is_refused = isinstance(error, Illegal) or (isinstance(error, InputError) and error.kind == "input")
    return "input" if is_refused else "other"


def _quota_advice() -> str:
    return (
        "This is the provider's own limit, so nothing on this page lifts it. Wait until it is renewed, or start the "
        f"server again with another {option('instance')}, or on a simulator with {option('backend', 'fake_kingston')}."
    )
