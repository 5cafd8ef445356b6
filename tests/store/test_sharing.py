"""Handing runs over in a .qhw file."""

import io
import json
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

import qhw
from qhw import limits
from qhw.app.rehearsal import find_fault
from qhw.backends.provider import JobStatus
from qhw.execution.watcher import Watcher
from qhw.store.store import Store
from tests.standin import CRN
from tests.support import AUTHORS_SAMPLE, CIRCUITS, IN_MEMORY, ROOT, SECOND_CHANCE, SMALL_DEVICE, q3t

TABLES = "runs", "attempts", "remote_jobs", "collected", "shots", "live_games"


@pytest.fixture
def move_to(monkeypatch, tmp_path):
    """Carry on in another store."""
    return lambda name: monkeypatch.setenv("QHW_HOME", str(tmp_path / name))


@pytest.fixture
def _unrehearsed(monkeypatch):
    """For tests of what follows the trial, which takes a process of its own."""
    monkeypatch.setattr("qhw.app.handing_over.rehearse", lambda *_: None)


def row_counts():
    with Store() as store:
        return {table: store.database.query(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES}


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def with_value(files, place, value):
    """The bundle's files, with one value of the first run's record changed."""
    record = holder = json.loads(files["run-1.json"])
    *steps, last = (int(step) if step.isdigit() else step for step in place.split("."))
    for step in steps:
        holder = holder[step]
    holder[last] = value
    return files | {"run-1.json": json.dumps(record)}


def test_runs_of_every_origin_compare_alike_in_another_store(cli, ibm, write, move_to):
    ibm.readout_error = 0.05
    write('{"0": 3, "1": 4}', "counts.json")
    runs = [
        cli("run", SECOND_CHANCE, AUTHORS_SAMPLE, *SMALL_DEVICE, "--shots", 50, "--repeats", 2, "--json").json["run"],
        cli("run", SECOND_CHANCE, "--backend", "fake_hanoi", "--shots", 50, "--verify", "--json").json["run"],
        cli("reconcile", write(q3t("measure 1", finish=False)), "counts.json", "--json").json["run"],
        cli("run", AUTHORS_SAMPLE, *SMALL_DEVICE, "--shots", 50, "--mitigate", "--twirl", "--rounds", 2, "--json").json[
            "run"
        ],
    ]
    compared, listed = cli("compare", *runs, "--json").json, cli("runs", "--json").json
    assert "Wrote 4 runs" in cli("export", *runs, runs[0], "--out", "all.qhw").out

    move_to("colleague")
    requests = []
    ibm.on_request = requests.append
    assert qhw.import_runs(Path("all.qhw")) == runs
    assert (cli("compare", *runs, "--json").json, cli("runs", "--json").json) == (compared, listed)
    shown = cli("show", runs[0]).out
    assert "on ibm_hanoi, 4 s of QPU time charged" in shown
    assert "imported from a .qhw file" in shown
    assert "simulated on Stim" in cli("show", runs[1]).out
    for command in "status", "collect", "cancel":
        cli(command, runs[0])
    assert requests == []


def test_a_study_whose_arms_shared_a_job_travels(cli, acme, write, move_to, tmp_path):
    settings = {"backend": "acme_one", "shots": 20}
    study = write({"games": [str(AUTHORS_SAMPLE)], "settings": settings, "vary": {"verify": [False, True]}}, "s.yaml")
    runs = [arm["run"] for arm in cli("study", study, "--yes", "--json").json["arms"]]
    with Store() as store:
        study_id = store.plan("latest").arm.study
    compared = cli("compare", *runs, "--json").json
    assert "Wrote 2 runs" in cli("export", *runs, "--out", "a.qhw").out
    move_to("colleague")
    assert find_fault(Path("a.qhw").read_bytes(), tmp_path, Watcher()) is None
    assert cli("compare", *runs, "--json").json == compared
    assert {arm["run"] for arm in cli("study", study_id, "--json").json["arms"]} == set(runs)
    assert len(acme.jobs) == 1


def test_a_study_with_a_failed_job_is_exported_with_the_shots_that_it_has(cli, acme, write, move_to, tmp_path):
    study = {"games": [str(SECOND_CHANCE)], "settings": {"backend": "acme_one"}, "vary": {"shots": [10, 20]}}
    acme.endings = [JobStatus("failed", "no"), None]
    result = cli("study", write(study), "--yes", "--json", code=1).json
    assert result.pop("error")["kind"] == "job"
    done, failed = (arm["run"] for arm in result["arms"])
    assert failed in cli("export", result["study"], "--out", "shots.csv", "--per", "shot").err
    assert Path("shots.csv").read_text().count(done) == 20
    assert failed in cli("report", result["study"], "--out", "a.html").err
    assert [run["run"] for run in cli("compare", result["study"], "--json").json["runs"]] == [done]
    assert failed in cli("export", result["study"], "--out", "a.qhw").err
    move_to("colleague")
    assert find_fault(Path("a.qhw").read_bytes(), tmp_path, Watcher()) is None
    assert cli("study", result["study"], "--json").json == result


def test_a_certificate_travels(cli, move_to, tmp_path):
    certified = cli(
        "certify", SECOND_CHANCE, CIRCUITS / "chess-half-king.yaml", "--backend", "fake_hanoi", "--shots", 50, "--json"
    ).json
    cli("export", "latest", "--out", "a.qhw")
    move_to("colleague")
    assert find_fault(Path("a.qhw").read_bytes(), tmp_path, Watcher()) is None
    assert cli("show", "latest", "--json").json["games"][0] | {"source": ""} == certified["games"][0] | {"source": ""}


def test_the_runs_of_the_first_release_can_be_handed_over(cli, move_to, tmp_path):
    (tmp_path / "qhw-home").mkdir()
    shutil.copy(ROOT / "tests" / "fixtures" / "store-1.sqlite", tmp_path / "qhw-home" / "runs.sqlite")
    runs = [run["run"] for run in cli("runs", "--json").json["runs"]]
    compared = cli("compare", *runs, "--json").json
    cli("export", *runs, "--out", "old.qhw")
    move_to("colleague")
    assert find_fault(Path("old.qhw").read_bytes(), tmp_path, Watcher()) is None
    assert cli("compare", *runs, "--json").json == compared


def test_the_file_names_no_account_instance_scheduler_or_folder(cli, ibm, write, tmp_path):
    game = q3t("measure 1", finish=False, name="same")
    files = [tmp_path / write(game, f"secret-{owner}/game.yaml") for owner in "ab"]
    counts = tmp_path / write('{"0": 3, "1": 4}', "secret-c/counts.json")
    ibm.endings, ibm.post_faults, ibm.leak = [("Failed", 1, f"{CRN} is over its limit")], [(0, 400)], CRN
    cli("run", *files, *SMALL_DEVICE, "--shots", 10, "--instance", "stand-in", "--scheduler", "secret:1", code=1)
    cli("collect", "latest", code=1)
    first = cli("collect", "latest", "--retry-failed", "--yes", "--json").json["run"]
    second = cli("reconcile", files[0], counts, "--json").json["run"]
    cli("export", first, second, "--out", "out.qhw")
    content = members("out.qhw")
    for private in "secret", "stand-in", "crn:", "made-up", str(tmp_path):
        assert private.encode() not in b"".join(content.values())
    plan = json.loads(content["run-1.json"])["plan"]
    assert len({program["game"]["name"] for program in plan["programs"]}) == 2
    assert b"The shots come from counts.json;" in content["run-2.json"]


@pytest.mark.usefixtures("_unrehearsed")
def test_importing_twice_or_back_home_adds_nothing(cli, acme, move_to):
    run = cli("run", SECOND_CHANCE, *IN_MEMORY, "--shots", 10, "--json").json["run"]
    cli("export", run, "--out", "a.qhw")
    before = row_counts()
    assert "already here" in cli("import", "a.qhw").out
    assert row_counts() == before
    move_to("colleague")
    assert "added" in cli("import", "a.qhw").out
    cli("export", run, "--out", "b.qhw")
    for file in "a.qhw", "b.qhw":
        assert cli("import", file, "--json").json["runs"] == [{"run": run, "id_in_file": run, "is_new": False}]
    assert row_counts() == before


@pytest.mark.usefixtures("_unrehearsed")
def test_an_id_that_another_run_has_is_replaced_once(cli, acme, move_to, monkeypatch):
    monkeypatch.setattr("qhw.store.store.secrets", SimpleNamespace(token_hex=lambda _: "aaaaaa"))
    theirs = cli("run", SECOND_CHANCE, *IN_MEMORY, "--shots", 10, "--json").json
    cli("export", "latest", "--out", "a.qhw")
    move_to("colleague")
    acme.jobs, acme._made = {}, 0  # so that the jobs' ids clash too
    mine = cli("run", AUTHORS_SAMPLE, *IN_MEMORY, "--shots", 10, "--json").json
    assert mine["run"] == theirs["run"]
    assert "another run has that id" in cli("import", "a.qhw").out
    (new_id,) = qhw.import_runs("a.qhw")
    assert row_counts()["runs"] == 2
    assert cli("show", mine["run"], "--json").json == mine
    assert cli("show", new_id, "--json").json["games"][0]["boards"] == theirs["games"][0]["boards"]


@pytest.mark.usefixtures("_unrehearsed")
def test_an_imported_run_with_a_failed_job_can_never_submit(cli, acme, move_to):
    acme.endings = [JobStatus("failed", "no"), None]
    run = cli("run", SECOND_CHANCE, *IN_MEMORY, "--shots", 10, "--repeats", 2, "--json", code=1).json["run"]
    compared = cli("compare", run, "--json").json
    cli("export", run, "--out", "a.qhw")
    move_to("colleague")
    cli("import", "a.qhw")
    calls = []
    acme.on_call = calls.append
    assert cli("compare", run, "--json").json == compared
    assert "only its owner" in cli("collect", run, "--retry-failed", "--yes", code=2).err
    assert "--retry-failed" not in cli("status", run).out
    cli("cancel", run)
    cli("delete", run, "--yes")
    assert (calls, len(acme.jobs)) == ([], 2)


def test_only_finished_runs_are_exported(cli, acme):
    acme.hold = True
    cli("submit", SECOND_CHANCE, *IN_MEMORY)
    assert "is not finished" in cli("export", "latest", "--out", "a.qhw", code=2).err
    cli("cancel", "latest")
    assert "no shots" in cli("export", "latest", "--out", "a.qhw", code=2).err
    assert not Path("a.qhw").exists()


@pytest.fixture
def bundle(cli, acme, move_to):
    """The files of a sound bundle. The test goes on in an empty store."""
    cli("run", SECOND_CHANCE, *IN_MEMORY, "--shots", 10)
    cli("export", "latest", "--out", "sound.qhw")
    move_to("colleague")
    return members("sound.qhw")


@pytest.mark.parametrize(
    ("place", "value", "said"),
    [
        ("plan.run", "../latest", "not a run's id"),
        ("plan.origin", "magic", "origin"),
        ("plan.created", "yesterday", "malformed"),
        ("plan.notes", [7], "notes"),
        ("plan.carries", [["20300102-000000", 1, 1]], "jobs of other runs"),
        ("plan.study", {"id": "x", "arm": 0, "arms": 1, "settings": {}}, "its study"),
        ("plan.config.seed", None, "no seed"),
        ("plan.config.repeats", 2, "do not fit its settings"),
        ("plan.programs.0.game.rules", "go", "unknown rules"),
        ("plan.programs.0.parts.0.key", {}, "do not fit together"),
        ("plan.programs.0.parts.0.assumed", -1, "assumed bits"),
        ("plan.programs.0.parts.0.assumed", 2**40, "assumed bits"),
        ("plan.programs.0.parts.0.corrections", [[1, -1]], "correction"),
        ("plan.programs.0.parts.0.recorded", [[-1, 0]], "record of its outcomes"),
        ("plan.programs.0.parts.0.branch", [[0, 2]], "record of its outcomes"),
        ("plan.programs.0.parts.0.readings.0.0", 4, "measurements"),
        ("plan.programs.0.parts.0.readings.0.2", -1, "measurements"),
        ("plan.programs.0.parts.0.ops.0.2", -2, "malformed circuit"),
        ("plan.programs.0.parts.0.support.cases.0.space.offset", -1, "possible outcomes"),
        ("plan.programs.0.parts.0.support.cases.0.space.directions", [0], "possible outcomes"),
        ("plan.programs.0.parts.0.support.cases.0.space.width", 10**9, "possible outcomes"),
        ("plan.programs.0.parts.0.support", {"kind": "table", "width": 2, "rows": [-1], "chances": ["1"]}, "possible"),
        ("plan.circuits.0.0.between_rounds", [["reset", [-1], 0, None, [], []]], "between its rounds"),
        ("plan.jobs.0.shots", -1, "impossible figure"),
        ("jobs.0.attempts.0.max_seconds", 2**70, "max_seconds"),
        ("plan.circuits.0.0.game", -2, "none of its games"),
        ("plan.circuits.0.0.ops.0.1", [999], "does not fit its game"),
        ("plan.jobs.0.circuits", [0, 0], "each circuit once"),
        ("plan.device.gates.0.2", -1, "impossible figure"),
        ("plan.device.gates.0.2", float("nan"), "finite"),
        ("jobs.0.attempts.0.jobs.0.status", "queued", "status"),
        ("jobs.0.collected", None, "not finished"),
        ("chunks.0.4", 9, "are missing"),
        ("chunks", [], "do not fit their list"),
    ],
)
def test_a_record_that_was_tampered_with_is_refused(bundle, tmp_path, place, value, said):
    assert said in find_fault(zipped(with_value(bundle, place, value)), tmp_path, Watcher())


def test_a_damaged_container_is_refused(bundle, tmp_path, monkeypatch):
    def fault(data):
        return find_fault(data, tmp_path, Watcher())

    sound = zipped(bundle)
    for data in b"", b"a list", sound[:-30], zipped({"x": ""}), zipped(bundle | {"run-1.json": "[" * 100_000}):
        assert "not a file of runs" in fault(data)
    assert "later version" in fault(zipped(bundle | {"qhw.json": '{"format": 2}'}))
    monkeypatch.setattr(limits, "BUNDLE_BYTES", 2**20)
    assert "unpacks past the limit of 1 MiB" in fault(zipped(bundle | {"run-1.shots": bytes(2**20)}))
    assert fault(sound) is None


def test_a_file_with_one_bad_run_imports_none(cli, bundle, write):
    second = {"run-2.json": bundle["run-1.json"], "run-2.shots": b"", "qhw.json": '{"format": 1, "runs": 2}'}
    message = cli("import", write(zipped(bundle | second), "bad.qhw"), code=2).err
    assert message.startswith("bad.qhw: run 2 in it cannot be used")
    assert row_counts()["runs"] == 0


def test_a_file_that_would_hang_a_command_is_refused(cli, bundle, write, monkeypatch):
    monkeypatch.setattr(limits, "BUNDLE_STEP_SECONDS", 2)
    endless = with_value(bundle, "plan.programs.0.parts.0.weight", "1e999999999")
    assert "took more than the limit" in cli("import", write(zipped(endless), "bad.qhw"), code=2).err
