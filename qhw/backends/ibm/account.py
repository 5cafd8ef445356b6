"""Signing in, and choosing the instance that pays."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import Any

from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.accounts import Account
from qiskit_ibm_runtime.exceptions import IBMInputValueError

from qhw._util.advice import option
from qhw._util.text import one_of, quoted
from qhw._util.timeouts import Deadline
from qhw.backends.ibm.calls import Caller
from qhw.backends.ibm.credentials import CHANNEL, accounts_file, default_name_of, find_account, saved_accounts
from qhw.backends.provider import Instance, RequestFailed
from qhw.errors import InputError

_FREE = ("free", "trial")


def connect(call: Caller, *, account: str | None, instance: str | None) -> tuple[QiskitRuntimeService, Instance]:
    """Sign in. Left to itself the client may pick a paid instance, so one is used only if the user names it."""
    found = find_account(account)
    from_environment = not account and bool(os.environ.get("QISKIT_IBM_TOKEN"))

    def sign_in(instance: str | None) -> QiskitRuntimeService:
        return _sign_in(call, found, instance=instance, from_environment=from_environment)

    service = sign_in(instance)
    instances = _instances(call, service)
    if named := [each for each in instances if each.crn == (service.active_account() or {}).get("instance")]:
        return service, named[0]
    if not (free := [each for each in instances if each.pricing in _FREE]):
        names = one_of(quoted(each.name) for each in instances)
        raise InputError(
            f"this account has no free instance, and a paid one is used only if named: {option('instance')} {names}"
        )
    return sign_in(free[0].crn), free[0]


def login(key: str, *, account: str | None, instance: str | None) -> tuple[list[Instance], str | None]:
    """Try a key, and only then save it as a Qiskit account. Also gives the new name of the account that it replaces."""
    saved = saved_accounts()
    call = Caller(Deadline())
    # Given a token, the client ignores QISKIT_IBM_URL, and would send the key to the default host.
    url = os.environ.get("QISKIT_IBM_URL")
    instances = _instances(call, _sign_in(call, Account.create_account(CHANNEL, key, url=url), instance=instance))
    details = {"channel": CHANNEL, "token": key, "url": url, "instance": instance}
    try:
        set_aside = _set_aside(saved, account or default_name_of(CHANNEL), key)
        QiskitRuntimeService.save_account(**details, name=account, overwrite=True, set_as_default=account is None)
    except (OSError, ValueError) as error:
        raise InputError(f"the key works, but the account could not be saved: {call.redact(str(error))}") from None
    with suppress(OSError):  # the client leaves the key readable by every user of the machine
        accounts_file().chmod(0o600)
    return instances, set_aside


def _set_aside(saved: Mapping[str, Account], name: str, key: str) -> str | None:
    """Save the account that is about to be overwritten under a new name, since IBM shows a key only once."""
    if name not in saved or saved[name].token == key:
        return None
    spare = next(spare for number in count(1) if (spare := f"replaced-{number}") not in saved)
    QiskitRuntimeService.save_account(**saved[name].to_saved_format(), name=spare, set_as_default=False)
    return spare


def _instances(call: Caller, service: QiskitRuntimeService) -> list[Instance]:
    listed: list[Mapping[str, Any]] = call(service.instances, doing="listing instances")
    return [Instance(each["crn"], each["name"], each["plan"], each["pricing_type"]) for each in listed]


def _sign_in(
    call: Caller, account: Account, *, instance: str | None, from_environment: bool = False
) -> QiskitRuntimeService:
    call.secrets.add(account.token)
    details = account.to_saved_format() | {"instance": instance or account.instance}
    try:
        return call(lambda: QiskitRuntimeService(**details), doing="signing in")
    except RequestFailed as failure:
        if isinstance(failure.cause, IBMInputValueError):
            if not call(account.list_instances, doing="listing instances"):
                raise InputError(
                    "the key works, but its account has no instance; create one on the free Open plan at "
                    "https://quantum.cloud.ibm.com/instances, and try again"
                ) from None
            named = f"the instance {instance}" if instance else "any instance that is set"
            raise InputError(
                f"this account cannot use {named}; check {option('account')} and {option('instance')}"
            ) from None
        # The client calls a network failure a wrong key too; only a refusal by IBM's server is one.
        if failure.status in (400, 401, 403, 404):
            if from_environment:
                raise InputError(
                    "IBM rejected the API key in QISKIT_IBM_TOKEN; correct it, or unset it to use a saved account"
                ) from None
            raise InputError(
                "IBM rejected the API key; make a new one on IBM's platform, and run `qhw login`"
            ) from None
        raise
