"""What is promised to programs, and to those who install a wheel."""

import inspect
import json
import os
import pickle
import subprocess
import sys
import zipfile
from textwrap import dedent

import pytest

import qhw
from tests.support import ROOT, SECOND_CHANCE

FUNCTIONS = {
    "backends": "snapshots config account instance",
    "cancel": "run account",
    "export": "runs label out per mitigate",
    "init": "folder",
    "match": "white black games rules keys first out think max_moves bank config yes timeout retry_failed settings",
    "tournament": "strategies games rules keys first out think max_moves bank config yes timeout retry_failed settings",
    "replay": "game",
    "report": "runs label out game each_game alone plots plot plot_format mitigate",
    "runs": "label state backend since until",
    "solve": "game white black first",
    "status": "run all account",
    "bank": "rules games keys config yes timeout retry_failed settings",
    "certify": "games config yes skip_invalid timeout key spend settings",
    "check": "games rules",
    "register": "rules",
    "collect": "run all spend timeout retry_failed max_qpu_seconds yes backend",
    "compare": "runs label mitigate",
    "compile": "games config settings",
    "delete": "run yes",
    "estimate": "games config certify check spend settings",
    "exact": "games",
    "generate": "rules games moves seed entangled checked outcomes keys author tags out",
    "import_runs": "file",
    "probe": "config skip estimate yes timeout key settings",
    "reconcile": "game result bits register circuit bit_order config settings",
    "run": "games config yes skip_invalid timeout key spend settings",
    "show": "run predicted mitigate",
    "study": "study rank_by estimate yes retry_failed skip_invalid timeout key settings",
    "submit": "games config yes skip_invalid key spend settings",
}
CLASSES = """BackendError BankStatement Cell Position Rules Certificate ComparisonResult Estimate ExactResult Game
    GameResult GameView InputError MatchResult NotFinished ProbeResult QhwError RunResult Solution StudyResult
    TournamentResult"""


def test_the_public_names():
    assert set(qhw.__all__) == {*FUNCTIONS, *CLASSES.split(), "__version__"}
    assert {name: " ".join(inspect.signature(getattr(qhw, name)).parameters) for name in FUNCTIONS} == FUNCTIONS
    assert [getattr(qhw, name).__name__ for name in CLASSES.split()] == CLASSES.split()


@pytest.mark.parametrize("name", CLASSES.split())
def test_a_public_class_has_a_docstring(name):
    docstring = vars(getattr(qhw, name))["__doc__"]
    assert docstring
    assert not docstring.startswith(f"{name}(")  # which a dataclass makes up for itself


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_says_what_it_takes_returns_and_raises(name):
    docstring = inspect.getdoc(getattr(qhw, name))
    for entry in [*FUNCTIONS[name].split(), "Returns", "Raises"]:
        assert f"{entry}:" in docstring


def test_results_are_read_only_and_travel():
    result = qhw.run(SECOND_CHANCE, shots=10)
    with pytest.raises(AttributeError):
        result.games[0].kept = 0
    with pytest.raises(TypeError):
        result.games[0].verdicts["white"] = 10
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()
    assert json.dumps(result.games[0].verdicts) == '{"unfinished": 10}'


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: qhw.run(5), "a path, a dict or a QuantumCircuit"),
        (lambda: qhw.run(SECOND_CHANCE, shot=5), 'did you mean "shots"'),
        (lambda: qhw.run(SECOND_CHANCE, config={"shots": 5}), "give settings as keywords"),
        (lambda: qhw.run(SECOND_CHANCE, timeout="soon"), "a number of seconds"),
        (lambda: qhw.show(qhw.run(SECOND_CHANCE)), "result.run"),
        (lambda: qhw.reconcile(SECOND_CHANCE, object()), "a path, a dict of counts or a Qiskit result"),
        (lambda: qhw.match("random", "best"), "must be .*optimal"),
        (lambda: qhw.match("random", "random", games=0), "a whole number from 1"),
        (lambda: qhw.match("random", "random", shots=5), "takes no shots"),
        (lambda: qhw.solve(white="lucky"), "must be .*classical"),
        (lambda: qhw.solve([SECOND_CHANCE]), "one game"),
        (lambda: qhw.export(out=5), "out is a path"),
    ],
)
def test_a_wrong_argument_is_an_input_error(call, said):
    with pytest.raises(qhw.InputError, match=said):
        call()


@pytest.mark.parametrize(
    "arguments", [["--help"], ["check", SECOND_CHANCE], ["run", SECOND_CHANCE, "--backend", "fake_kingston"]]
)
def test_light_commands_import_no_heavy_library(arguments):
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "qhw", *arguments], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"qiskit", "qiskit_aer", "qiskit_ibm_runtime", "scipy", "pandas", "fastapi"}
    if arguments == ["--help"]:
        assert "numpy" not in imported


def test_a_wheel_works_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)

    assert python("-c", "import qhw; print(qhw.__file__)").startswith(str(tmp_path))
    python("-m", "qhw", "init")
    assert "fake_kingston" in python(
        "-m", "qhw", "run", "circuits/second-chance.yaml", "--config", "configs/noisy.yaml"
    )
    assert "Wrote" in python("-m", "qhw", "report", "latest", "--out", "report.html")


def test_init_overwrites_nothing(cli, write, tmp_path):
    write("mine", "here/configs/noisy.yaml")
    assert "left 1" in cli("init", "here").out
    assert (tmp_path / "here/configs/noisy.yaml").read_text() == "mine"


def run_script(script):
    """In a new process, where no library has been used yet."""
    return subprocess.run([sys.executable, "-c", dedent(script)], capture_output=True, text=True, timeout=120).stdout


def test_threads_may_make_the_first_calls_at_once():
    script = f"""
        import qhw
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(4) as pool:
            print(len({{result.run for result in pool.map(qhw.run, [{str(SECOND_CHANCE)!r}] * 8)}}))
    """
    assert run_script(script) == "8\n"


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_a_ctrl_c_during_a_fork_is_not_dropped():
    script = """
        import os, signal
        from qhw._util.parallel import local_map
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.sched_getaffinity = lambda _: {0, 1}
        os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
        try:
            print(list(local_map(abs, [1, 2], seconds_each=1)))
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_script(script) == "interrupted\n"
