import gc
import io
import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from random import Random
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import yaml
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", help="an IBM device for the tests marked hardware, which spend QPU time")


def pytest_configure(config):
    """IBM's client fixes the path of its accounts at import, so a real account is put out of reach before that."""
    if config.getoption("--device"):
        return
    home = tempfile.TemporaryDirectory()
    config.add_cleanup(home.cleanup)
    os.environ.update(HOME=home.name, USERPROFILE=home.name, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    # Nothing here speaks TLS, and IBM's client would load all the machine's certificates at each sign-in.
    os.environ.update(SSL_CERT_FILE=os.devnull, SSL_CERT_DIR=home.name)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process that a test starts would compile qhw afresh
    gc.set_threshold(50_000)  # as the command does
    for name in list(os.environ):
        if name.startswith(("QISKIT_IBM", "QHW_")) or name.lower().endswith("_proxy") or name == "FORCE_COLOR":
            del os.environ[name]


def pytest_collection_modifyitems(config, items):
    """With --device only the hardware tests run, so that no other can meet a real account."""
    wanted = bool(config.getoption("--device"))
    for item in items:
        if bool(item.get_closest_marker("hardware")) != wanted:
            item.add_marker(pytest.mark.skip(reason="runs without --device" if wanted else "needs --device"))


def pytest_collection_finish():
    gc.freeze()  # what has been imported stays, so the collector need not look at it again


def _connect_without_flushing(*arguments, connect=sqlite3.connect, **keywords):
    """Waiting for the disk guards only against a power cut. A commit still outlasts a kill."""
    connection = connect(*arguments, **keywords)
    with suppress(sqlite3.Error):  # a damaged file must fail where it would have
        connection.execute("PRAGMA synchronous = OFF")
    return connection


@pytest.fixture(autouse=True)
def _isolated(request, tmp_path, monkeypatch):
    if request.node.get_closest_marker("hardware"):
        return
    monkeypatch.setenv("QHW_HOME", str(tmp_path / "qhw-home"))
    monkeypatch.chdir(tmp_path)
    # A run that names no seed draws one, and a test must draw the same every time.
    monkeypatch.setattr("qhw.config.secrets", SimpleNamespace(randbelow=Random(request.node.name).randrange))
    # The other tests have the other cores. The processes that a test starts use them all, and tests compare the two.
    monkeypatch.setattr("qhw._util.parallel.core_count", lambda: 1)
    monkeypatch.setattr(sqlite3, "connect", _connect_without_flushing)
    look_up = socket.getaddrinfo

    def loopback_only(host, *arguments, **keywords):
        assert host in ("127.0.0.1", "localhost", "::1", None), f"a test tried to reach {host}"
        return look_up(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture(autouse=True)
def _forget_registered_rules():
    yield
    from qhw._util import parallel
    from qhw.games import registry

    parallel._steps.clear()
    for name in set(registry._loaded) - set(registry.BUILT_IN):
        del registry._loaded[name]


@pytest.fixture(scope="session")
def _example_package(tmp_path_factory):
    """The example game, built and installed by pip from the guide's pyproject.toml."""
    root, (source, site) = Path(__file__).parent.parent, map(tmp_path_factory.mktemp, ("source", "site"))
    guide = (root / "docs/teaching/your-own-game.md").read_text("utf-8")
    (source / "pyproject.toml").write_text(guide.partition("```toml\n")[2].partition("```")[0])
    shutil.copy(root / "games/five_coins.py", source)
    flags = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check", "--target"]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, site, source], check=True)
    return site


@pytest.fixture
def five_coins(_example_package, monkeypatch):
    from qhw.games import registry

    monkeypatch.syspath_prepend(_example_package)
    registry._installed.cache_clear()
    yield
    registry._installed.cache_clear()


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """The real command line, in this process. It must end with `code`, by default 0."""
    from qhw.cli.main import main

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code, *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return run


@pytest.fixture
def write(tmp_path):
    """Write text, bytes, or games as YAML, and give the file's relative path."""

    def write_file(content, name="game.yaml"):
        content = content if isinstance(content, str | bytes) else yaml.safe_dump(content, sort_keys=False)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write_file


@pytest.fixture
def typing(monkeypatch):
    """Put lines on standard input."""
    return lambda *lines: monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))


@pytest.fixture(scope="session")
def solver_cache(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture
def solved(solver_cache):
    """Share the solver's tables between tests, and between pytest's processes."""
    home = Path(os.environ["QHW_HOME"])
    home.mkdir()
    (home / "cache").symlink_to(solver_cache)


@pytest.fixture
def acme(monkeypatch):
    """A provider in memory, whose one device is acme_one. It is far quicker than `ibm`."""
    from qhw.backends.registry import PROVIDERS
    from tests.memory_provider import MemoryProvider

    provider = MemoryProvider()
    monkeypatch.setitem(PROVIDERS, "acme", provider.kind)
    return provider


@pytest.fixture(scope="session")
def _quick_client():
    """Cache the pure functions that take most of the client's time: it parses 5,000 dates in each calibration."""
    from dateutil import parser
    from qiskit_ibm_runtime import ibm_backend
    from qiskit_ibm_runtime.api import session
    from qiskit_ibm_runtime.utils import converters

    decode = ibm_backend.properties_from_server_data
    decode_once = cache(lambda text, **options: decode(json.loads(text), **options))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            ibm_backend, "properties_from_server_data", lambda sent, **rest: decode_once(json.dumps(sent), **rest)
        )
        patch.setattr(session, "inspect", SimpleNamespace(stack=list))  # it reads the stack's sources, for a header
        patch.setattr(parser, "isoparse", cache(parser.isoparse))
        patch.setattr(converters, "utc_to_local", cache(converters.utc_to_local))
        yield


@pytest.fixture
def ibm(monkeypatch, _quick_client):
    """IBM's real client, talking to a stand-in on loopback. In this process, waits and back-offs take no time."""
    from tests.standin import StandIn

    server = StandIn()
    server.jobs_per_minute = 100
    for name, value in (server.env() | {"QHW_PATIENCE": "0.02"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(import_module("qhw.backends.ibm.service").IbmProvider, "clock", server.clock)
    monkeypatch.setattr("urllib3.util.Retry.get_backoff_time", lambda _: 0)
    yield server
    server.stop()


@pytest.fixture
def serve(monkeypatch):
    """Start servers on loopback, with the arguments of `tests.serving.Served`. They stop when the test ends."""
    from tests.serving import Served

    monkeypatch.setattr("qhw.serve.lobby._COMPUTER_PAUSE_SECONDS", 0)
    monkeypatch.setattr("qhw.serve.dispatcher._GATHER_SECONDS", 0)
    monkeypatch.setattr("qhw.serve.dispatcher._FIRST_POLL_SECONDS", 0.02)
    started = []

    def start(**settings):
        started.append(Served(**settings))
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def served(serve):
    """A server on the ideal simulator, with its `url` and `host_token`."""
    return serve()


@pytest.fixture(scope="module")
def chromium():
    """One browser for a module's tests. It ends with them, because Playwright holds the thread's event loop."""
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium-headless-shell") or shutil.which("chromium")  # the first is far lighter
    if not path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])  # emulating one is slow
