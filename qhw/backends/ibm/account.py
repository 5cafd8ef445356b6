"""Signing in, and choosing the instance that pays."""

import os
from collections.abc import Mapping
from contextlib import suppress
from inspect import signature
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.accounts import AccountNotFoundError
from qiskit_ibm_runtime.exceptions import IBMInputValueError

from qhw.backends.ibm.calls import Caller, RequestFailed
from qhw.backends.ibm.patience import Deadline
from qhw.errors import InputError
from qhw.text import one_of, quoted

_CHANNEL = "ibm_quantum_platform"
_FREE = ("free", "trial")


class Instance(NamedTuple):
    crn: str
    name: str
    plan: str
    pricing: str


def connect(call: Caller, *, account: str | None, instance: str | None) -> tuple[QiskitRuntimeService, Instance]:
    """Left to itself the client may pick a paid instance. That is allowed only where the user has named one."""
    service = _service(call, name=account, instance=instance)
    saved = service.active_account() or {}
    call.secrets.add(saved["token"])
    instances = _instances(call, service)
    if named := [each for each in instances if each.crn == saved.get("instance")]:
        return service, named[0]
    if not (free := [each for each in instances if each.pricing in _FREE]):
        names = one_of(quoted(each.name) for each in instances)
        raise InputError(f"this account has no free instance, and a paid one is used only if named: --instance {names}")
    return _service(call, name=account, instance=free[0].crn), free[0]


def login(key: str, *, account: str | None, instance: str | None) -> tuple[list[Instance], str | None]:
    """Try a key, and only then save it as a Qiskit account. Also gives the new name of the account that it replaces."""
    call = Caller(Deadline())
    call.secrets.add(key)
    # Given a token, the client ignores QISKIT_IBM_URL, and would send the key to the default host.
    details = {"channel": _CHANNEL, "token": key, "url": os.environ.get("QISKIT_IBM_URL"), "instance": instance}
    instances = _instances(call, _service(call, **details))
    try:
        set_aside = _set_aside(account or f"default-{_CHANNEL.replace('_', '-')}", key)
        QiskitRuntimeService.save_account(**details, name=account, overwrite=True, set_as_default=account is None)
    except (OSError, ValueError) as error:
        raise InputError(f"the key works, but the account could not be saved: {call.redacted(str(error))}") from None
    with suppress(OSError):  # the client leaves the key readable by every user of the machine
        (Path.home() / ".qiskit" / "qiskit-ibm.json").chmod(0o600)
    return instances, set_aside


def _set_aside(name: str, key: str) -> str | None:
    """IBM shows a key only once, so one that is overwritten would be lost for good."""
    saved = QiskitRuntimeService.saved_accounts()
    if (old := saved.get(name, {"token": key}))["token"] == key:
        return None
    spare = next(spare for number in count(1) if (spare := f"replaced-{number}") not in saved)
    details = {each: old[each] for each in signature(QiskitRuntimeService.save_account).parameters if each in old}
    QiskitRuntimeService.save_account(**details | {"name": spare, "set_as_default": False})
    return spare


def _instances(call: Caller, service: QiskitRuntimeService) -> list[Instance]:
    listed: list[Mapping[str, Any]] = call(service.instances, doing="listing instances")
    return [Instance(each["crn"], each["name"], each["plan"], each["pricing_type"]) for each in listed]


def _service(call: Caller, **details: str | None) -> QiskitRuntimeService:
    call.secrets.update(filter(None, [os.environ.get("QISKIT_IBM_TOKEN")]))
    with suppress(Exception):  # a broken accounts file is reported below
        call.secrets.update(saved["token"] for saved in QiskitRuntimeService.saved_accounts().values())
    try:
        return call(lambda: QiskitRuntimeService(**details), doing="signing in")
    except RequestFailed as failure:
        if isinstance(failure.cause, AccountNotFoundError):
            which = f"no saved IBM account is called {quoted(details['name'])}" if details.get("name") else ""
            raise InputError(
                f"{which or 'no IBM account is set up'}; run `qhw login`, or set QISKIT_IBM_TOKEN"
            ) from None
        if isinstance(failure.cause, IBMInputValueError):
            named = f"the instance {details['instance']}" if details.get("instance") else "any instance that is set"
            raise InputError(f"this account cannot use {named}; check --account and --instance") from None
        # The client calls a network failure a wrong key too; only a refusal by IBM's server is one.
        if failure.status in (400, 401, 403, 404):
            if os.environ.get("QISKIT_IBM_TOKEN") and not (details.get("name") or details.get("token")):
                raise InputError(
                    "IBM rejected the API key in QISKIT_IBM_TOKEN; correct it, or unset it to use a saved account"
                ) from None
            raise InputError(
                "IBM rejected the API key; make a new one on IBM's platform, and run `qhw login`"
            ) from None
        raise
