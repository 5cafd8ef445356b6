"""What a script relies on: keys, `--all`, filters, and failures as JSON."""

import io
import json
import threading
from datetime import UTC, datetime, timedelta

import pytest

import qhw
from qhw.backends.provider import JobStatus
from tests.memory_provider import outage
from tests.support import AUTHORS_SAMPLE, IN_MEMORY, SECOND_CHANCE, q3t

SMALL = *IN_MEMORY, "--shots", 10


def kind(cli, *words, code=2):
    outcome = cli(*words, "--json", code=code)
    assert outcome.json["error"]["message"].splitlines()[-1] in outcome.err
    return outcome.json["error"]["kind"]


def test_a_key_names_one_run_for_good(cli, acme, write):
    game = write(q3t("measure 1", "cnot 2 1"))
    run = cli("submit", game, *SMALL, "--key", "Monday 1", "--json").json["run"]
    acme.seconds_used = 600  # nor does a repetition need the quota, or consent
    again = game, "--backend", "acme_one", "--seed", 1, "--shots", 10, "--key", "Monday 1", "--max-qpu-seconds", 9
    assert {cli(command, *again, "--json").json["run"] for command in ("submit", "run", "run")} == {run}
    assert qhw.run(game, backend="acme_one", seed=1, shots=10, key="Monday 1").run == qhw.show("Monday 1").run == run
    assert qhw.status("Monday 1")["key"] == qhw.runs()[0]["key"] == "Monday 1"
    assert cli("compare", "Monday 1", "--json").json["runs"][0]["run"] == run
    cli("estimate", game, *SMALL[:2], "--layout-from", "Monday 1")

    assert "shots (10, not 11)" in cli("run", *again, "--shots", 11, code=2).err
    assert "was made by run" in cli("certify", *again, code=2).err
    write("# only a comment is new\n" + json.dumps(q3t("measure 1", "cnot 2 1")))
    cli("run", *again)
    write(q3t("measure 1", "cnot 3 1"))
    assert kind(cli, "run", *again) == "key_taken"
    cli("delete", "Monday 1", "--yes")
    assert "paid for and then deleted" in cli("run", *again, code=2).err
    assert len(acme.jobs) == 1


def test_a_key_lets_games_be_renamed_but_not_swap_their_names():
    def run(*names):
        return qhw.run([q3t(f"measure {n}", name=name) for n, name in enumerate(names, 1)], shots=10, key="k").run

    assert run("a", "b") == run("a", "c")
    with pytest.raises(qhw.InputError, match='another game under the name "b"'):
        run("b", "a")


@pytest.mark.parametrize("key", ["", "latest", " a", "a\nb", "20270101-abcdef", "x" * 999, 7])
def test_a_key_that_could_not_be_given_as_a_run_is_refused(key):
    with pytest.raises(qhw.InputError, match=r"^key: "):
        qhw.run(SECOND_CHANCE, key=key)


def test_two_callers_at_once_with_one_key_pay_once(acme, monkeypatch):
    """Both have found the key free, and have agreed to the estimate, before either stores its run."""
    together, runs = threading.Barrier(2, timeout=60), []
    monkeypatch.setattr("qhw.execution.watcher.Watcher.approve", lambda *_: together.wait())
    callers = [
        threading.Thread(target=lambda: runs.append(qhw.submit(SECOND_CHANCE, backend="acme_one", key="k", yes=True)))
        for _ in range(2)
    ]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert (runs, len(acme.jobs)) == ([qhw.runs()[0]["run"]] * 2, 1)


def test_a_study_with_a_key_is_paid_for_once_and_deleted_whole(cli, acme, write):
    study = {"games": str(AUTHORS_SAMPLE), "settings": {"shots": 10}, "vary": {"verify": [False, True]}}
    words = "study", write(study), "--backend", "acme_one", "--yes", "--key", "s"
    acme.hold = True
    name = cli(*words, "--timeout", 0, "--json", code=3).json["study"]
    assert "may still run" in cli("delete", name, "--yes", code=2).err
    assert kind(cli, "collect", "s", "--spend", 20) == "input"
    acme.hold = False
    assert [each["study"] for each in cli("collect", "--all", "--json").json["runs"]] == [name]
    assert cli(*words, "--json").json == cli("study", "s", "--json").json
    assert [len(qhw.runs(label=label)) for label in (name, name[-2:])] == [2, 0]
    assert kind(cli, *words, "--shots", 11) == "key_taken"
    assert kind(cli, "delete", name, code=2) == "usage"  # it has no --json
    assert "--yes" in cli("delete", name, code=2).err
    assert (len(qhw.runs()), len(acme.jobs)) == (2, 1)
    assert cli("delete", name, "--yes").out == f"Deleted {name}, with 2 runs\n"
    assert not qhw.runs()
    assert kind(cli, *words) == "key_taken"

    simulated = qhw.study(study, key="free").study
    assert qhw.delete("free", yes=True) == simulated
    assert qhw.run(SECOND_CHANCE, key="free").state == "done"


def test_all_takes_every_unfinished_run_whatever_befalls_one(cli, acme):
    assert cli("collect", "--all").out == cli("status", "--all").out == "No run is unfinished.\n"
    cli("run", SECOND_CHANCE, "--shots", 10)
    acme.endings = [JobStatus("failed", "no")]
    failing, sound = (cli("submit", game, *SMALL, "--json").json["run"] for game in (SECOND_CHANCE, AUTHORS_SAMPLE))
    acme.hold = True
    assert [run["run"] for run in qhw.status(all=True)["runs"]] == [failing, sound]
    assert cli("status", "--all", "--json").json == qhw.status(all=True)
    assert kind(cli, "collect", "--all", "--timeout", 60, code=3) == "not_finished"
    acme.hold = False
    with pytest.raises(qhw.BackendError, match=f"^{failing}: job 1 of 1") as stop:
        qhw.collect(all=True)
    assert [(type(each), each.state) for each in stop.value.result] == [
        (qhw.RunResult, "failed"),
        (qhw.RunResult, "done"),
    ]
    assert qhw.collect(all=True) == []
    assert failing in cli("collect", "--all", "--retry-failed", "--yes").out
    assert {kind(cli, "collect"), kind(cli, "status", "latest", "--all")} == {"input"}


def test_runs_are_filtered_and_selected(cli, acme):
    def listed(*filters):
        return [row["run"] for row in cli("runs", *filters, "--json").json["runs"]]

    ideal = [qhw.run(SECOND_CHANCE, shots=10, label=f"Daily {n}").run for n in range(2)]
    queued = qhw.submit(SECOND_CHANCE, backend="acme_one", label="daily", yes=True)
    qhw.run(SECOND_CHANCE, shots=10, backend="classical")
    assert listed("--state", "unfinished") == listed("--backend", "acme_one") == [queued]
    assert listed("--state", "Done", "--backend", "ideal") == ideal[::-1]
    today = datetime.now(UTC).date()
    assert len(listed("--since", today - timedelta(1), "--until", today)) == 4
    assert listed("--since", today + timedelta(1)) == qhw.runs(until=today - timedelta(2)) == []
    assert {kind(cli, "runs", "--state", "finished"), kind(cli, "runs", "--since", "3/4/27")} == {"input"}

    compared = cli("compare", "--label", "daily", "--json")
    assert [run["run"] for run in compared.json["runs"]] == ideal
    assert f"{queued} has no shots" in compared.err
    assert qhw.export(label="daily", out="a.csv").read_text().count("\n") == 3
    assert all(run in qhw.report(ideal[1], label="daily", out="a.html").read_text() for run in ideal)
    assert {kind(cli, "compare", *words) for words in ([], ["--label", ""], ["--label", "weekly"])} == {"input"}


def test_a_failure_has_a_kind(cli, acme, write):
    device = SECOND_CHANCE, "--backend", "acme_one"
    assert kind(cli, "run", "--shot", 3) == kind(cli, "nonsense") == kind(cli, "run") == "usage"
    assert kind(cli, "run", "absent.yaml") == kind(cli, "check", write(q3t("h 99"))) == "input"
    assert kind(cli, "run", SECOND_CHANCE, "--backend", "ibm_fez") == "account"
    assert kind(cli, "run", *device) == "consent"
    assert kind(cli, "run", *device, "--max-qpu-seconds", 1) == "budget"
    assert "error" not in cli("estimate", *device, "--check", "--json").json
    acme.seconds_used = 599
    assert kind(cli, "submit", *device, "--yes") == kind(cli, "estimate", *device, "--check") == "quota"
    assert cli("estimate", *device, "--json").json["refusal_kind"] == "quota"
    with pytest.raises(qhw.InputError) as refused:
        qhw.estimate(SECOND_CHANCE, backend="acme_one", check=True)
    assert refused.value.kind == "quota"
    acme.broken = {"quota": outage()}
    assert kind(cli, "run", *device, code=1) == "backend"
    assert not cli("run", "absent.yaml", code=2).out


def test_generated_games_can_be_piped(cli, monkeypatch, tmp_path):
    piped = cli("generate", "--games", 3, "--seed", 1, "--out", "-")
    cli("generate", "--games", 3, "--seed", 1, "--out", "a.jsonl")
    assert piped.out == (tmp_path / "a.jsonl").read_text()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.out.encode())))
    assert len(cli("run", "-", "--shots", 10, "--json").json["games"]) == 3
    assert kind(cli, "generate", "--out", "-") == "input"
