"""Studies: their files, their statistics, and the jobs that their arms share."""

import json
import signal
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import qhw
from qhw.analysis.contrasts import contrast
from qhw.analysis.error_rates import GameErrors, fit_error_rates
from qhw.backends.provider import JobStatus
from qhw.store.store import Store
from tests.support import AUTHORS_SAMPLE, SECOND_CHANCE, benchmark_games, q3t, spawn

TWO_GAMES = [str(SECOND_CHANCE), str(AUTHORS_SAMPLE)]


class Killed(BaseException):
    pass


def study_of(games=TWO_GAMES, backend="fake_hanoi", settings=None, **vary):
    return {"games": games, "settings": {"backend": backend, "shots": 40, "seed": 1, **(settings or {})}, "vary": vary}


@pytest.fixture
def on_acme(write, acme):
    return lambda **keys: write(study_of(backend="acme_one", **keys), "study.yaml")


def arms_by_name(document):
    return {arm["name"]: arm for arm in document["arms"]}


def stored_plans(result):
    with Store() as store:
        return {name: store.plan(run) for name, run in result.runs.items()}


def test_a_planted_difference_is_found_with_its_size():
    settings = {"shots": 2000, "idle_noise": False}
    result = qhw.study(study_of(benchmark_games(40), settings=settings, noise_scale=[2, 1]))
    document = result.to_json()
    assert [(arm["rank"], arm["settings"]) for arm in document["arms"]] == [
        (1, {"noise_scale": 1}),
        (2, {"noise_scale": 2}),
    ]
    (effect,), (quiet, noisy) = document["effects"], document["arms"]
    assert (effect["baseline"], effect["value"], effect["beyond_chance"]) == (2, 1, True)
    assert effect["ratio"]["value"] == pytest.approx(0.5, abs=0.03)
    assert effect["ratio"]["high"] - effect["ratio"]["low"] < 0.08
    gap = quiet["impossible"]["value"] - noisy["impossible"]["value"]
    assert effect["difference"]["value"] == pytest.approx(gap, abs=1e-5)
    assert noisy["measurement_error"]["value"] / quiet["measurement_error"]["value"] == pytest.approx(2, abs=0.4)
    assert "noise_scale=1 has the fewest" in result.sentence
    # An arm is an ordinary run, and its figure is that run's.
    checked = [game for game in qhw.show(quiet["run"]).games if game.checks]
    share = sum(game.impossible for game in checked) / sum(game.shots for game in checked)
    assert share == pytest.approx(quiet["impossible"]["value"], abs=1e-6)


def test_equal_arms_differ_in_about_one_trial_in_twenty():
    """Through the whole pipeline: each of the 60 arms has luck of its own, and is held against every other."""
    result = qhw.study(study_of(benchmark_games(12), settings={"shots": 300}, label=[f"n{n}" for n in range(60)]))
    arms = [list(standing.games.values()) for standing in result._ranking.standings]
    found = [contrast([first], [second]).is_beyond_chance for n, first in enumerate(arms) for second in arms[:n]]
    assert 0.015 < np.mean(found) < 0.09


def sampled_games(rng, chances, shots=500):
    return [GameErrors({0: (int(rng.binomial(shots, chance)), shots)}, 1, 1) for chance in chances]


@pytest.mark.parametrize("games", [1, 5, 60])
def test_the_paired_interval_has_its_level_however_much_the_games_differ(games):
    rng = np.random.default_rng(games)
    chances = rng.uniform(0.03, 0.3, games)
    found = [contrast([sampled_games(rng, chances)], [sampled_games(rng, chances)]) for _ in range(1000)]
    assert 0.03 < np.mean([each.is_beyond_chance for each in found]) < 0.07
    assert 0.02 < np.mean([not each.ratio.low <= 1 <= each.ratio.high for each in found]) < 0.08  # approximate


def test_drift_between_repeats_widens_an_effect():
    steady = [GameErrors({0: (100, 1000), 1: (100, 1000)}, 1, 1)] * 10
    worse = [GameErrors({0: (150 + n, 1000), 1: (150, 1000)}, 1, 1) for n in range(10)]
    drifting = [GameErrors({0: (200 + n, 1000), 1: (100, 1000)}, 1, 1) for n in range(10)]
    assert contrast([worse], [steady]).is_beyond_chance
    assert not contrast([drifting], [steady]).is_beyond_chance


def test_the_fit_covers_the_errors_that_were_planted():
    rng, covered = np.random.default_rng(1), []
    for _ in range(300):
        sizes = rng.integers(2, 15, (60, 2))
        games = [GameErrors({0: (rng.binomial(4000, 1 - 0.99**m * 0.996**g), 4000)}, m, g) for m, g in sizes]
        covered.append(
            [rate.low < true < rate.high for rate, true in zip(fit_error_rates(games), (0.01, 0.004), strict=True)]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)
    assert not any(fit_error_rates(games[:7]))
    assert not any(fit_error_rates([replace(game, measurements=3, two_qubit_gates=2) for game in games]))


def test_only_measurements_that_a_check_covers_are_counted():
    """One check joins square 1 and both measurements of square 5. Square 2 gets one only from `verify`."""
    game = q3t("measure 5", "cnot 1 5", "measure 1", "measure 2", finish=False)
    table = qhw.study(study_of([game], verify=[False, True])).to_pandas("game").set_index("verify")
    assert table["checked_measurements"].to_dict() == {False: 3, True: 5}


def test_arms_keep_their_qubits_where_the_setting_allows():
    games = benchmark_games(12)
    result = qhw.study(study_of(games, "fake_kingston", verify=[False, True], measure_2=[False, True]))
    assert result.to_json()["other_qubits"] == []
    for plan in stored_plans(result).values():
        gates = {op.gate for slot in plan.slots for op in slot.ops}
        assert ("measure_2" in gates) == plan.config.measure_2
    noiseless = qhw.study(study_of(games, settings={"noise_scale": 0}, verify=[False, True]))
    assert [arm["impossible"]["value"] for arm in noiseless.to_json()["arms"]] == [0, 0]
    moved = qhw.study(study_of(games, pack=[1, "auto"]))
    assert moved.to_json()["other_qubits"][0]["arm"] == "pack=auto"
    assert any("on other qubits than pack=1" in note for note in moved.notes)


def test_the_command_prints_a_ranking_and_saves_a_figure(cli, write):
    write(SECOND_CHANCE.read_text(), "lab/game.yaml")
    file = write(study_of("game.yaml", label=["$a$ <b>", "c"]), "lab/study.yaml")
    assert "label=$a$ <b>" in cli("study", file, "--plot", "ranking.pdf").out
    assert Path("ranking.pdf").read_bytes().startswith(b"%PDF")
    document = cli("study", file, "--shots", 7, "--json").json
    assert [cli("show", arm["run"], "--json").json["games"][0]["shots"] for arm in document["arms"]] == [7, 7]
    assert cli("collect", document["study"], "--json").json == document
    result = qhw.collect(document["study"])
    assert "<b>," not in result._repr_html_()
    assert "&lt;b&gt;" in result._repr_html_()
    assert len(repr(result)) < 300
    assert list(result.to_pandas()["impossible_high"]) == [arm["impossible"]["high"] for arm in document["arms"]]
    assert [label.get_text() for label in result.plot().axes[0].get_yticklabels()] == ["$a$ <b>", "c"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("vary:\n  verfy: [true]", 'study.yaml:3: vary: unknown setting "verfy"; did you mean "verify"'),
        ("vary:\n  shots: 5", "study.yaml:3: vary: shots must have a list"),
        ("vary:\n  shots:\n  - 5\n  - many", 'study.yaml:5: shots: "many"'),
        ("vary:\n  verify: [yes, true]", "twice"),
        ("vary:\n  max_qpu_seconds: [1, 2]", "share one max_qpu_seconds"),
        ("vary:\n  backend: [fake_hanoi, fake_fezz]", "arm backend=fake_fezz: "),
        ("shots: 5", "study.yaml:2: shots belongs under settings"),
        ("settings: {shots: 5}", 'the key "vary" is missing'),
        ("settings: {token: abc}\nvary: {verify: [true]}", "must not hold an API key"),
        (f"vary:\n  shots: {list(range(1, 10))}\n  seed: {list(range(9))}", "limit of 64 arms"),
    ],
)
def test_a_bad_study_is_refused_and_nothing_is_stored(cli, write, text, said):
    assert said in cli("study", write(f"games: {SECOND_CHANCE}\n{text}\n", "study.yaml"), code=2).err
    assert cli("runs", "--json").json["runs"] == []


def test_one_estimate_one_budget_and_one_question(cli, acme, on_acme):
    file = on_acme(shots=[40, 50], verify=[False, True])
    estimate = cli("study", file, "--estimate", "--json").json
    assert (estimate["jobs"], estimate["hardware"]) == (2, True)
    assert "--yes" in cli("study", file, code=2).err
    # Either job alone would fit.
    assert "the study needs" in cli("study", file, "--yes", "--max-qpu-seconds", 4, code=2).err
    assert ".pdf" in cli("study", file, "--yes", "--plot", "ranking.doc", code=2).err
    assert "the study varies verify" in cli("study", file, "--yes", "--verify", code=2).err
    assert not acme.jobs
    assert cli("runs", "--json").json["runs"] == []

    outcome = cli("study", file, "--yes", "--json", "--max-qpu-seconds", 9)
    assert outcome.err.count("Estimate") == 1
    assert sorted(job.submission.shots for job in acme.jobs.values()) == [40, 50]
    assert sum(job.submission.max_seconds for job in acme.jobs.values()) <= 9
    assert outcome.json["qpu_seconds"] == acme.seconds_used
    listed = cli("runs", "--json").json["runs"]
    assert {row["run"] for row in listed} == {arm["run"] for arm in outcome.json["arms"]}
    assert sum(row["qpu_seconds"] for row in listed) == pytest.approx(acme.seconds_used, abs=0.01)
    assert any("could not share every job" in note for note in outcome.json["notes"])
    assert "at no cost" in cli("study", file, code=2).err


def test_arms_take_turns_within_a_job(cli, acme, on_acme):
    file = on_acme(games=benchmark_games(4), settings={"pack": 1}, verify=[False, True])
    arms = arms_by_name(cli("study", file, "--yes", "--json").json)
    with Store() as store:
        plans = {"A": store.plan(arms["verify=false"]["run"]), "B": store.plan(arms["verify=true"]["run"])}
    (job,) = acme.jobs.values()
    sent = [sum(op.bit is not None for op in circuit) for circuit in job.submission.circuits]
    widths = {arm: [sum(op.bit is not None for op in slot.ops) for slot in plan.slots] for arm, plan in plans.items()}
    assert widths["A"] != widths["B"]
    assert sent == [widths[arm][position // 2] for position, arm in enumerate("ABBAABBA")]


@pytest.mark.parametrize(
    "vary",
    [
        {"verify": [False, True], "mitigate": [True, False], "repeats": [1, 2]},
        {"twirl": [False, True], "rounds": [1, 2], "mitigate": [True, False]},
        {"feed_forward": [False, True], "dynamical_decoupling": [False, True], "shots": [40, 50]},
        {"simulate": [False, True], "noise_scale": [1]},
    ],
)
def test_every_arm_gets_its_own_shots(cli, acme, on_acme, vary):
    """The provider is noiseless, so a shot that went to the wrong game or arm would show as impossible."""
    most = 700 if "twirl" in vary else 20  # circuits in a job: few enough that the arms need several
    acme.limits = replace(acme.limits, circuits=most)
    file = on_acme(games=[*TWO_GAMES, *benchmark_games(6)], settings={"pack": 1, "max_qpu_seconds": 500}, **vary)
    document = cli("study", file, "--yes", "--json").json
    assert document["jobs"] == len(acme.jobs)
    assert max(len(job.submission.circuits) for job in acme.jobs.values()) <= most
    assert document["qpu_seconds"] == acme.seconds_used
    for arm in (arm for arm in document["arms"] if arm["origin"] == "hardware"):
        settings, games = arm["settings"], qhw.show(arm["run"]).games
        assert {(game.shots, game.impossible) for game in games} == {
            (settings.get("shots", 40) * settings.get("repeats", 1), 0)
        }
        if settings.get("mitigate"):
            measured = [qubit["measured"] for qubit in qhw.compare(arm["run"])["runs"][0]["readout"]["qubits"]]
            assert {error for errors in measured for error in errors} == {0}


@pytest.mark.parametrize("resume", [("study", "study.yaml", "--yes"), ("collect", "latest")])
def test_a_kill_at_any_request_loses_nothing_and_repeats_nothing(cli, acme, on_acme, resume, monkeypatch, tmp_path):
    file, killed_at = on_acme(games=TWO_GAMES[1:], verify=[False, True], shots=[40, 41]), []

    def count_down(step):
        if step not in ("device", "quota") and next(steps_left) == 0:
            killed_at.append(step)
            raise Killed

    for steps in count():
        monkeypatch.setenv("QHW_HOME", str(tmp_path / f"home-{steps}"))
        acme.jobs, acme.seconds_used, steps_left = {}, 0, count(steps, -1)
        acme.on_call, acme.on_accept = count_down, lambda _: count_down("accepted")
        try:
            cli("study", file, "--yes")
            break
        except Killed:
            cli(*resume)
            runs = cli("runs", "--json").json["runs"]
            assert Counter(row["state"] for row in runs) == {"done": 4}
            assert acme.statuses == ["done", "done"]
            assert sum(row["qpu_seconds"] for row in runs) == pytest.approx(acme.seconds_used, abs=0.01)
    assert {"submit", "accepted", "find_by_tag", "status", "shots", "charge", "calibration"} <= set(killed_at)


def test_failed_jobs_are_sent_again_on_one_request(cli, acme, on_acme):
    file = on_acme(twirl=[False, True], shots=[40, 80])
    acme.endings = [JobStatus("failed", "a qubit fell over"), None] * 2
    for _ in range(2):
        outcome = cli("study", file, "--yes", "--json", code=1)
        assert "a qubit fell over" in outcome.err
        assert [arm["rank"] is None for arm in outcome.json["arms"]] == [False, False, True, True]
    assert "--yes" in cli("study", file, "--retry-failed", code=2).err
    assert "--max-qpu-seconds 6" in cli("study", file, "--retry-failed", "--yes", "--max-qpu-seconds", 4, code=2).err
    assert len(acme.jobs) == 4
    outcome = cli("study", file, "--retry-failed", "--yes", "--json")
    assert (outcome.err.count("Estimate"), len(acme.jobs), outcome.json["state"]) == (1, 6, "done")


def test_a_timeout_and_cancelling(cli, acme, on_acme):
    file, acme.hold = on_acme(verify=[False, True]), True
    study = cli("study", file, "--yes", "--timeout", 1, "--json", code=3).json["study"]
    assert "cancel" in cli("delete", "latest", "--yes", code=2).err
    assert [arm["state"] for arm in cli("cancel", study, "--json").json["arms"]] == ["cancelled"] * 2
    assert acme.statuses == ["cancelled"]
    assert qhw.status(study) == qhw.cancel(study) == cli("status", study, "--json").json
    acme.hold = False
    assert cli("study", file, "--yes", "--json").json["study"] != study


def test_a_study_moves_to_another_store(cli, acme, on_acme, monkeypatch, tmp_path):
    document = cli("study", on_acme(verify=[False, True], mitigate=[False, True]), "--yes", "--json").json
    compared = cli("compare", document["study"], "--json").json
    assert compared["across"]["ranking"]["arms"] == document["arms"]
    cli("export", document["study"], "--out", "study.qhw")
    for arm in document["arms"]:
        cli("delete", arm["run"], "--yes")
    with Store() as store:
        assert store.database.query("SELECT id FROM runs UNION SELECT tag FROM attempts") == []
    monkeypatch.setenv("QHW_HOME", str(tmp_path / "colleague"))
    cli("import", "study.qhw")
    assert cli("study", document["study"], "--json").json == document
    assert cli("compare", document["study"], "--json").json == compared
    assert len(acme.jobs) == 1


def test_sigkill_and_resume_through_ibms_client(cli, ibm, write):
    def kill(_):
        process.kill()
        process.wait()

    file, ibm.on_accept = write(study_of(backend="ibm_hanoi", verify=[False, True]), "study.yaml"), kill
    process = spawn("study", file, "--yes")
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    ibm.on_accept = lambda _: None
    document = cli("study", file, "--json").json
    assert (len(ibm.jobs), document["jobs"], document["state"], document["games_ranked"]) == (1, 1, "done", 2)


def test_qiskit_backends_of_one_name_are_told_apart():
    from qiskit_aer import AerSimulator
    from qiskit_aer.noise import NoiseModel, ReadoutError

    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.8, 0.2], [0.2, 0.8]]))
    backends = [AerSimulator(noise_model=noise), AerSimulator()]
    result = qhw.study({"games": SECOND_CHANCE, "settings": {"shots": 100}, "vary": {"backend": backends}}, yes=True)
    assert list(result.runs) == ["backend=qiskit:aer_simulator (2)", "backend=qiskit:aer_simulator"]
    assert [arm["impossible"]["value"] > 0 for arm in result.to_json()["arms"]] == [False, True]


def test_several_runs_compare_by_name_in_a_screen_or_two(cli, write):
    games = write("\n".join(map(json.dumps, benchmark_games(10))), "games.jsonl")
    settings = [{"backend": "fake_hanoi", "noise_scale": scale} for scale in (3, 1, 1)]
    runs = [qhw.run(games, shots=200, seed=seed, **each).run for seed, each in enumerate(settings)]
    short = cli("compare", *runs[:2]).out
    assert "noise_scale: 3 to 1" in short
    assert "noise_scale=1 has the fewest" in short
    assert len(short.splitlines()) < 40 < len(cli("compare", *runs[:2], "--full").out.splitlines())
    names = [arm["name"] for arm in qhw.compare(*runs)["across"]["ranking"]["arms"]]
    assert names[-1] == f"noise_scale=3, run={runs[0]}"


def test_a_study_exports_as_one_table(cli):
    result = qhw.study(study_of(SECOND_CHANCE, noise_scale=np.linspace(1, 2, 2)))
    cli("export", result.study, "--out", "study.csv")
    table = pd.read_csv("study.csv")
    assert dict(zip(table["run"], table["noise_scale"], strict=True)) == {
        run: int(name[-1]) for name, run in result.runs.items()
    }


@pytest.mark.parametrize(
    ("games", "backend", "settings", "vary"),
    [
        (SECOND_CHANCE, "acme_one", {}, {"dynamical_decoupling": [False, True]}),  # none of its qubits waits
        (SECOND_CHANCE, "acme_one", {}, {"seed": [1, 2]}),
        (SECOND_CHANCE, "acme_one", {}, {"idle_noise": [False, True]}),
        (SECOND_CHANCE, "acme_one", {}, {"feed_forward": [False, True]}),  # it has nothing to correct
        (SECOND_CHANCE, "fake_hanoi", {}, {"measure_2": [False, True]}),  # which this chip lacks
        (SECOND_CHANCE, "fake_hanoi", {}, {"label": ["a", "b"], "history": ["steer", "ignore"]}),
        (AUTHORS_SAMPLE, "fake_hanoi", {"noise_scale": 0}, {"idle_noise": [False, True]}),
        (SECOND_CHANCE, "fake_hanoi", {}, {"dynamical_decoupling": [False, True]}),
        (SECOND_CHANCE, "ideal", {}, {"noise_scale": [1, 2]}),
        (SECOND_CHANCE, "ideal", {}, {"twirl": [False, True]}),
        (SECOND_CHANCE, "ideal", {}, {"simulator": ["auto", "stim"]}),
    ],
)
def test_a_setting_that_would_change_nothing_is_refused(acme, games, backend, settings, vary):
    with pytest.raises(qhw.InputError, match=f"{list(vary)[-1]} would change nothing"):
        qhw.study(study_of([games], backend, settings, **vary), yes=True)
    assert not acme.jobs
    assert not qhw.runs()


@pytest.mark.parametrize(
    "vary", [{"seed": [1, 2]}, {"idle_noise": [False, True]}, {"backend": ["ideal", "classical"]}, {"repeats": [1, 2]}]
)
def test_a_setting_that_changes_only_the_simulation_has_its_effect(vary):
    study = {"games": AUTHORS_SAMPLE, "settings": {} if "backend" in vary else {"backend": "fake_hanoi"}, "vary": vary}
    assert [effect["setting"] for effect in qhw.study(study, shots=20).to_json()["effects"]] == list(vary)


def test_arms_with_and_without_decoupling_share_their_qubits_and_their_job(cli, acme, on_acme):
    file = on_acme(games=[str(AUTHORS_SAMPLE)], settings={"feed_forward": True}, dynamical_decoupling=[False, True])
    assert [effect["setting"] for effect in cli("study", file, "--yes", "--json").json["effects"]] == [
        "dynamical_decoupling"
    ]
    ((plain, echoed),) = (job.submission.circuits for job in acme.jobs.values())
    assert {op.gate for op in set(echoed) - set(plain)} == {"x", "delay"}
    assert set(plain) < set(echoed)


def test_a_warning_that_lasts_is_shown_with_the_stored_result(cli, acme, on_acme):
    without_delays = replace(acme.device("acme_one"), delay_step_seconds=None)
    acme.device = lambda _: without_delays
    file = on_acme(settings={"dynamical_decoupling": True}, verify=[False, True])
    study = cli("study", file, "--yes", "--json").json
    run = arms_by_name(study)["verify=true"]["run"]
    cli("report", run, "--game", "authors-sample", "--out", "run.html")
    shown = [Path("run.html").read_text()]
    for command, name in ("study", study["study"]), ("compare", study["study"]), ("show", run), ("compare", run):
        shown += [" ".join("".join(cli(command, name)[1:]).split()), cli(command, name, "--json").out]
    assert [text.count("it has no dynamical decoupling") > 0 for text in shown] == [True] * 9
    assert [bool(game.warnings) for game in qhw.show(run).games] == [True, True]


def test_one_that_waits_at_its_question_joins_the_study_that_another_began(cli, acme, on_acme, monkeypatch):
    file, others = on_acme(verify=[False, True]), []

    def answer():
        others.append(qhw.study(file, yes=True).study)
        return "y"

    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True, readline=answer))
    assert [cli("study", file, "--json").json["study"]] == others
    assert len(acme.jobs) == 1
