"""Signing in: keys as people paste them, Qiskit's file of saved accounts, and the instance that pays."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from qiskit_ibm_runtime import QiskitRuntimeService
from qiskit_ibm_runtime.accounts import Account, management
from qiskit_ibm_runtime.exceptions import IBMInputValueError

from qhw._util.advice import option
from qhw._util.text import one_of, quoted
from qhw._util.timeouts import Deadline
from qhw.backends.ibm.client import Caller
from qhw.backends.provider import Instance, RequestFailed
from qhw.errors import InputError

_FREE = ("free", "trial")
_CHANNEL = "ibm_quantum_platform"
_CHANNELS = (_CHANNEL, "ibm_cloud")
_RETIRED_CHANNEL = "ibm_quantum"
_RETIRED_URL = re.compile(r"//auth\.quantum(-computing)?\.ibm\.com")
_ASSIGNMENT = re.compile(r".*(?:api_?key|token)[\"']?\s*[:=]", re.IGNORECASE)
_WRAPPING = " \t\r\n\"'`<>{},;"


class BadAccount(InputError):
    """There is no account, or it cannot be used."""

    kind = "account"


def connect(call: Caller, *, account: str | None, instance: str | None) -> tuple[QiskitRuntimeService, Instance]:
    """Sign in. Left to itself the client may pick a paid instance, so one is used only if the user names it."""
    found = _find_account(account)
    from_environment = not account and bool(os.environ.get("QISKIT_IBM_TOKEN"))

    def sign_in(instance: str | None) -> QiskitRuntimeService:
        return _sign_in(call, found, instance=instance, from_environment=from_environment)

    service = sign_in(instance)
    instances = _instances(call, service)
    if named := [each for each in instances if each.crn == (service.active_account() or {}).get("instance")]:
        return service, named[0]
    if not (free := [each for each in instances if each.pricing in _FREE]):
        names = one_of(quoted(each.name) for each in instances)
        raise BadAccount(
            f"this account has no free instance, and a paid one is used only if named: {option('instance')} {names}"
        )
    return sign_in(free[0].crn), free[0]


def log_in(typed: str, *, account: str | None, instance: str | None) -> tuple[str, list[Instance], str | None]:
    """Try a key, and only then save it as a Qiskit account."""
    key = _extract_key(typed)
    saved = _saved_accounts()
    call = Caller(Deadline())
    # Given a token, the client ignores QISKIT_IBM_URL, and would send the key to the default host.
    url = os.environ.get("QISKIT_IBM_URL")
    instances = _instances(call, _sign_in(call, Account.create_account(_CHANNEL, key, url=url), instance=instance))
    details = {"channel": _CHANNEL, "token": key, "url": url, "instance": instance}
    try:
        set_aside = _set_aside(saved, account or _default_name_of(_CHANNEL), key)
        QiskitRuntimeService.save_account(**details, name=account, overwrite=True, set_as_default=account is None)
    except (OSError, ValueError) as error:
        raise BadAccount(f"the key works, but the account could not be saved: {call.redact(str(error))}") from None
    with suppress(OSError):  # the client leaves the key readable by every user of the machine
        _accounts_file().chmod(0o600)
    return key, instances, set_aside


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
                raise BadAccount(
                    "the key works, but its account has no instance; create one on the free Open plan at "
                    "https://quantum.cloud.ibm.com/instances, and try again"
                ) from None
            named = f"the instance {instance}" if instance else "any instance that is set"
            raise BadAccount(
                f"this account cannot use {named}; check {option('account')} and {option('instance')}"
            ) from None
        # The client calls a network failure a wrong key too; only a refusal by IBM's server is one.
        if failure.status in (400, 401, 403, 404):
            if from_environment:
                raise BadAccount(
                    "IBM rejected the API key in QISKIT_IBM_TOKEN; correct it, or unset it to use a saved account"
                ) from None
            raise BadAccount(
                "IBM rejected the API key; make a new one on IBM's platform, and run `qhw login`"
            ) from None
        raise


def _extract_key(text: str) -> str:
    """The key, whether bare, in quotes, as `TOKEN=...`, or in the apikey.json that IBM's platform downloads."""
    if text.lstrip().startswith("{") and ":" in text:
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            raise BadAccount("that is not a whole JSON file; give the key alone: `qhw login`, then paste it") from None
        text = document.get("apikey") or document.get("token")
        if not isinstance(text, str):
            raise BadAccount('that JSON has no "apikey"; give the apikey.json from IBM\'s platform, or the key alone')
    key = _ASSIGNMENT.sub("", text).strip(_WRAPPING)
    if not key:
        raise BadAccount("no API key was given; make one at https://quantum.cloud.ibm.com")
    if len(key.split()) > 1:
        raise BadAccount("that is not an API key, for it has spaces in it; give the key alone")
    return key


def _accounts_file() -> Path:
    """The client fixes this path when it is imported, and has no public name for it."""
    return Path(getattr(management, "_DEFAULT_ACCOUNT_CONFIG_JSON_FILE", "~/.qiskit/qiskit-ibm.json")).expanduser()


def _find_account(name: str | None) -> Account:
    """The account that the client would sign in with: the named one, else the environment's, else the default."""
    if not name and os.environ.get("QISKIT_IBM_TOKEN"):
        return _environment_account()
    saved = _read_accounts()
    if name:
        if name not in saved:
            raise _no_account(f"no saved IBM account is called {quoted(name)}")
    elif not saved:
        raise _no_account("no IBM account is set up")
    elif not (name := _default_name(saved)):
        raise _no_account(f"no saved IBM account is the default, and none was named with {option('account')}")
    if _is_retired(saved[name]):
        raise _retired(f"the saved account {quoted(name)}")
    return _load(name, saved[name])


def _saved_accounts() -> dict[str, Account]:
    """All but the retired ones. Any damage is refused, so that a file which needs mending is never rewritten."""
    return {name: _load(name, entry) for name, entry in _read_accounts().items() if not _is_retired(entry)}


def _environment_account() -> Account:
    channel, url = os.environ.get("QISKIT_IBM_CHANNEL") or _CHANNEL, os.environ.get("QISKIT_IBM_URL")
    if _is_retired({"channel": channel, "url": url}):
        raise _retired("the account in the QISKIT_IBM_ variables")
    if channel not in _CHANNELS:
        raise BadAccount(f"QISKIT_IBM_CHANNEL is {quoted(channel)}; unset it, or set it to {_CHANNEL}")
    try:
        key = _extract_key(os.environ["QISKIT_IBM_TOKEN"])  # Windows' `set` keeps the quotes
    except InputError as error:
        raise BadAccount(f"QISKIT_IBM_TOKEN: {error}") from None
    return Account.create_account(channel, key, url=url, instance=os.environ.get("QISKIT_IBM_INSTANCE") or None)


def _read_accounts() -> dict[str, dict[str, Any]]:
    try:
        saved = json.loads(_accounts_file().read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise BadAccount(f"{_accounts_file()} cannot be read: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise _damaged(f"it is not plain JSON at line {error.lineno}") from None
    except (ValueError, RecursionError):
        raise _damaged("it is not JSON in UTF-8") from None
    if not isinstance(saved, dict) or not all(isinstance(entry, dict) for entry in saved.values()):
        raise _damaged('each account must stand under a name, as in {"mine": {"channel": ..., "token": ...}}')
    return saved


def _default_name(saved: dict[str, dict[str, Any]]) -> str | None:
    """In the client's order of preference. Last comes an unusable entry, so that the user is told its fault."""
    flagged = [name for name, entry in saved.items() if entry.get("is_default_account")]
    unusable = [name for name, entry in saved.items() if entry.get("channel") not in _CHANNELS]
    channel = os.environ.get("QISKIT_IBM_CHANNEL") or _CHANNEL
    on_channel = [name for name, entry in saved.items() if entry.get("channel") == channel]
    standard = [name for each in _CHANNELS if (name := _default_name_of(each)) in saved]
    preferred = [name for name in on_channel if name == _default_name_of(channel)]
    return next(iter([*flagged, *preferred, *reversed(on_channel), *standard, *unusable]), None)


def _default_name_of(channel: str) -> str:
    return f"default-{channel.replace('_', '-')}"


def _load(name: str, entry: dict[str, Any]) -> Account:
    if entry.get("channel") not in _CHANNELS:
        raise _damaged(f'the account {quoted(name)} must have the "channel" {_CHANNEL}')
    token = entry.get("token")
    if not isinstance(token, str) or not token or token != token.strip(_WRAPPING):
        raise _damaged(f'the account {quoted(name)} must have a "token" that is the API key alone')
    try:
        return Account.from_saved_format(entry).validate()
    except Exception:  # of many kinds, and their texts may quote a key or a proxy's password
        raise _damaged(f'the account {quoted(name)} has a bad "url", "instance" or "proxies"') from None


def _is_retired(entry: dict[str, Any]) -> bool:
    return entry.get("channel") == _RETIRED_CHANNEL or bool(_RETIRED_URL.search(str(entry.get("url"))))


def _no_account(reason: str) -> BadAccount:
    return BadAccount(f"{reason}; run `qhw login`, or set QISKIT_IBM_TOKEN")


def _retired(which: str) -> BadAccount:
    return BadAccount(
        f"{which} is for IBM's earlier platform ({_RETIRED_CHANNEL}), which is retired; "
        "make a new API key at https://quantum.cloud.ibm.com, and run `qhw login`"
    )


def _damaged(reason: str) -> BadAccount:
    return BadAccount(
        f"{_accounts_file()} is not a file of Qiskit accounts, and was left as it is: {reason}. "
        "Mend it, or move it away and run `qhw login`"
    )
