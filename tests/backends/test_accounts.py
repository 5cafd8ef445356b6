"""Keys and saved accounts as people really have them, against the stand-in."""

import io
import json
import logging
import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from qhw._util.timeouts import Deadline
from qhw.backends.ibm.client import Caller
from tests.standin.service import TOKEN
from tests.support import SECOND_CHANCE, SMALL_DEVICE

SIGNING_IN = ["login"], ["backends"], ["run", SECOND_CHANCE, *SMALL_DEVICE]
ESTIMATE = "estimate", SECOND_CHANCE, "--backend", "ibm_hanoi"
DEFAULT = "default-ibm-quantum-platform"
DOWNLOAD = json.dumps({"name": "example", "description": "my token: spare", "apikey": TOKEN}, indent=1)


@pytest.fixture
def accounts(ibm, tmp_path, monkeypatch):
    """The accounts file, with no key in the environment to stand in for it."""
    path = tmp_path / "qiskit-ibm.json"
    monkeypatch.setattr("qiskit_ibm_runtime.accounts.management._DEFAULT_ACCOUNT_CONFIG_JSON_FILE", str(path))
    monkeypatch.setenv("QISKIT_IBM_TOKEN", "")
    return path


@pytest.fixture
def requests(ibm):
    seen = []
    ibm.on_request = seen.append
    return seen


def entry(**changes):
    return {"channel": "ibm_quantum_platform", "token": TOKEN, "url": os.environ["QISKIT_IBM_URL"]} | changes


@pytest.mark.parametrize(
    "content",
    [
        entry,
        lambda: [entry()],
        lambda: None,
        lambda: {DEFAULT: TOKEN},
        lambda: {DEFAULT: {"token": TOKEN}},
        lambda: {DEFAULT: entry(token=None)},
        lambda: {DEFAULT: entry(token=f'"{TOKEN}"')},
        lambda: {DEFAULT: entry(channel=["ibm_cloud"])},
        lambda: {DEFAULT: entry(proxies="none")},
        lambda: {DEFAULT: entry(instance=7)},
        lambda: b"",
        lambda: json.dumps({DEFAULT: entry()}).encode()[:-1],
        lambda: json.dumps({DEFAULT: entry()}).encode("utf-16"),
    ],
)
def test_a_damaged_accounts_file_is_named_and_left_as_it_was(cli, accounts, requests, typing, content):
    before = made if isinstance(made := content(), bytes) else json.dumps(made).encode()
    accounts.write_bytes(before)
    for arguments in SIGNING_IN:
        typing(TOKEN)
        message = cli(*arguments, code=2).err
        assert f"{accounts} is not a file of Qiskit accounts" in message
        assert TOKEN not in message
    assert (accounts.read_bytes(), requests) == (before, [])


def test_a_key_in_the_environment_needs_no_accounts_file_and_may_be_in_quotes(cli, accounts, monkeypatch):
    accounts.write_text("[")
    monkeypatch.setenv("QISKIT_IBM_TOKEN", f'"{TOKEN}"')
    assert "Instance  stand-in" in cli(*ESTIMATE).out


@pytest.mark.parametrize(
    "given",
    [
        DOWNLOAD.encode(),
        DOWNLOAD.replace("\n", "\r\n").encode("utf-8-sig"),
        DOWNLOAD.encode("utf-16"),
        f'"{TOKEN}"\n'.encode(),
        f"\n '{TOKEN}' \n".encode(),
        f"\u201c{TOKEN}\u201d".encode(),
        f"<{TOKEN}>".encode(),
        f' "apikey": "{TOKEN}",'.encode(),
        f"export QISKIT_IBM_TOKEN={TOKEN}".encode(),
    ],
)
def test_login_takes_a_key_as_it_is_pasted_or_downloaded(cli, accounts, monkeypatch, given):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(given), encoding="utf-8"))
    cli("login")
    assert json.loads(accounts.read_text())[DEFAULT]["token"] == TOKEN


@pytest.mark.parametrize(
    ("given", "said"),
    [('""', "no API key"), ('{"name": "x"}', 'no "apikey"'), (DOWNLOAD[:-3], "not a whole JSON"), ("my key", "spaces")],
)
def test_login_sends_nothing_that_is_not_a_key(cli, accounts, requests, typing, given, said):
    typing(given)
    assert said in cli("login", code=2).err
    assert requests == []


@pytest.mark.parametrize(("flags", "keys"), [(["--account", "old"], {}), ([], {}), ([], {"is_default_account": True})])
def test_an_account_of_the_retired_platform_is_refused_until_a_new_login(cli, accounts, requests, typing, flags, keys):
    old = entry(channel="ibm_quantum", token="made-up-old-token", instance="hub/group/project")
    accounts.write_text(json.dumps({"old": old | keys}))
    message = cli("backends", *flags, code=2).err
    assert "is retired; make a new API key" in message
    assert "qhw login" in message
    assert requests == []
    typing(TOKEN)
    cli("login")
    assert "Instance  stand-in" in cli(*ESTIMATE).out
    assert requests
    assert json.loads(accounts.read_text())["old"] == old


def test_an_account_with_no_instance_is_told_to_create_one(cli, ibm, accounts, typing, monkeypatch):
    ibm.instances = {}
    typing(TOKEN)
    assert "create one on the free Open plan" in cli("login", code=2).err
    monkeypatch.setenv("QISKIT_IBM_TOKEN", TOKEN)
    assert "create one on the free Open plan" in cli("backends", code=2).err


def test_overlapping_calls_silence_only_themselves():
    logger, logged = logging.getLogger("qiskit_ibm_runtime.qiskit_runtime_service"), []
    handler = logging.Handler()
    handler.emit = lambda record: logged.append(record.getMessage())
    inside, released = threading.Semaphore(0), [threading.Event(), threading.Event()]

    def speak(text):
        warnings.warn(text, stacklevel=1)
        logger.warning(text)

    def request(release):
        inside.release()
        release.wait()
        speak("from the client")

    logger.addHandler(handler)
    with warnings.catch_warnings(record=True) as warned, ThreadPoolExecutor() as pool:
        warnings.simplefilter("always")
        before, calls = list(warnings.filters), []
        for release in released:
            calls.append(pool.submit(Caller(Deadline()), lambda release=release: request(release), doing="testing"))
            inside.acquire()
        speak("during")
        for release, call in zip(released, calls, strict=True):  # the first to begin ends first
            release.set()
            call.result()
        speak("after")
        assert warnings.filters == before
    logger.removeHandler(handler)
    assert [str(each.message) for each in warned] == logged == ["during", "after"]
