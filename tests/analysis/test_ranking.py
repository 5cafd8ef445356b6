"""Rankings: by fidelity, for each device, on the same qubits, and in a figure."""

from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import qhw
from qhw.analysis.contrasts import difference
from qhw.analysis.error_rates import GameErrors
from qhw.analysis.fidelities import GameInfidelity, pool_infidelities
from qhw.analysis.ranking import find_effects
from qhw.planning.planner import validate_routing
from qhw.program.ops import used_qubits
from qhw.report.draw.study_figure import plot_ranking
from qhw.store.store import Store
from tests.support import q3t, qqq

PAIRS = [q3t("measure 5", f"cnot {n} 5", f"measure {n}") | {"name": f"pair-{n}"} for n in (1, 2, 3)]
TELEPORTS = [
    qqq("teleport 1 5", f"teleport 5 {n}", f"h {n}", f"measure {n}", finish=False) | {"name": f"teleport-{n}"}
    for n in (2, 3, 4, 6)
]
GUARDED = q3t("measure 5", "cnot 1 5 if move 1 = white", "measure 1", finish=False) | {"name": "guarded"}
APART = qqq("teleport 1 2", "teleport 3 4", "measure 4", finish=False) | {"name": "apart"}  # one ancilla serves both
BIASED = qqq("zh 1", "h 1", "measure 1", finish=False, bias=0.3) | {"name": "biased"}


def study_of(games, settings=None, **vary):
    return {"games": games, "settings": {"shots": 200, "seed": 1, **(settings or {})}, "vary": vary}


def test_classical_comes_first_with_a_warning_and_last_by_fidelity(cli, write, monkeypatch, tmp_path):
    study = study_of([*PAIRS, BIASED], backend=["classical", "fake_hanoi", "ideal"])
    blind = qhw.study(study | {"games": PAIRS})
    assert blind.to_json()["games_blind_to_coherence"] == 3
    assert next(iter(blind.runs)) == "backend=classical"
    assert "cannot see coherence" in blind.sentence
    assert any("rank_by: fidelity" in note for note in blind.notes)

    document = cli("study", write(study | {"rank_by": "fidelity"}, "study.yaml"), "--json").json
    assert [arm["backend"] for arm in document["arms"]] == ["ideal", "fake_hanoi", "classical"]
    ideal, noisy, classical = (arm["fidelity"] for arm in document["arms"])
    assert ideal["low"] < ideal["value"] == 1
    assert classical["low"] < 0.5 < classical["high"]
    assert document["effects"][0]["difference"]["value"] == pytest.approx(noisy["value"] - classical["value"], abs=1e-5)
    assert any("not Clifford" in note for note in document["notes"])
    assert "backend=ideal has the highest fidelity" in document["sentence"]
    by_flag = cli("study", write(study, "plain.yaml"), "--rank-by", "Fidelity", "--json").json
    result = qhw.study(study, rank_by="fidelity")
    assert [arm["fidelity"] for arm in by_flag["arms"]] == [ideal, noisy, classical]
    assert list(result.to_pandas()["fidelity"]) == [1, noisy["value"], classical["value"]]

    # The figure is that of the arms' own certificates, in every output.
    stored = document["study"]
    cli("export", stored, "--out", "study.csv")
    for table in pd.read_csv("study.csv"), qhw.compare(stored).to_pandas(), result.to_pandas("game"):
        assert sorted(table.groupby("run")["fidelity"].mean()) == pytest.approx([classical["value"], noisy["value"], 1])
    compared = qhw.compare(stored)
    assert compared["across"]["ranking"]["arms"] == document["arms"]
    assert "Fidelity" in compared.plot().axes[0].get_xlabel()
    cli("report", stored, "--out", "study.html", "--plots", "plots", "--plot", "runs", "--plot-format", "svg")
    assert Path("plots/runs.fidelity.svg").exists()
    for text in cli("compare", stored).out, Path("study.html").read_text(), compared._repr_html_(), repr(compared):
        assert f"{classical['value']:.4f}" in text
    assert cli("compare", stored).out.startswith(f"{len(result.runs)} runs side by side")
    assert "cannot be compared with a run of certify" in cli("compare", stored, blind.study, code=2).err
    assert "keeps its settings" in cli("study", stored, "--rank-by", "impossible", code=2).err
    cli("export", stored, "--out", "study.qhw")
    monkeypatch.setenv("QHW_HOME", str(tmp_path / "colleague"))
    cli("import", "study.qhw")
    assert cli("study", stored, "--rank-by", "fidelity", "--json").json == document


def test_a_study_by_fidelity_is_not_taken_for_the_same_by_impossible_shots(cli, write, acme):
    file, acme.hold = write(study_of(PAIRS, {"backend": "acme_one"}, label=["a", "b"]), "study.yaml"), True
    waiting = ("--yes", "--json", "--timeout", 1)
    played = cli("study", file, *waiting, "--key", "k", code=3).json["study"]
    assert "differs in rank_by" in cli("study", file, "--key", "k", "--rank-by", "fidelity", code=2).err
    certified = cli("study", file, *waiting, "--rank-by", "fidelity", code=3).json["study"]
    assert certified != played
    acme.hold = False
    resumed = cli("study", file, "--json", "--rank-by", "fidelity").json
    assert (resumed["study"], resumed["arms"][0]["fidelity"]["value"], len(acme.jobs)) == (certified, 1, 2)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"rank_by": "fidelty"}, 'rank_by: "fidelty" must be impossible or fidelity'),
        ({"settings": {"rank_by": ["fidelity"]}}, "must be impossible or fidelity"),
        ({"vary": {"rank_by": ["fidelity", "impossible"]}}, "ranked by one figure"),
        ({"rank_by": "fidelity", "games": [BIASED]}, "no game has a state to certify"),
    ],
)
def test_a_bad_rank_by_is_refused(changes, said):
    with pytest.raises(qhw.InputError, match=said):
        qhw.study(study_of(PAIRS, label=["a", "b"]) | changes)
    assert not qhw.runs()


@pytest.mark.parametrize("hertz", [60_000, 0])
def test_decoupling_helps_only_where_qubits_precess(ibm, hertz):
    ibm.detunings, ibm.readout_error = dict.fromkeys(range(156), hertz), 0.01
    settings = {"backend": "ibm_kingston", "feed_forward": True, "shots": 500}
    result = qhw.study(study_of(TELEPORTS[:1], settings, dynamical_decoupling=[False, True]), yes=True)
    (effect,) = result.to_json()["effects"]
    assert effect["beyond_chance"] == bool(hertz)
    assert not hertz or (next(iter(result.runs)) == "dynamical_decoupling=true" and effect["ratio"]["high"] < 1)
    assert not any("coherence in" in note for note in result.notes)


@pytest.mark.parametrize("rank_by", ["impossible", "fidelity"])
def test_feed_forward_and_deferring_keep_their_qubits(rank_by):
    settings = {"backend": "fake_fez", "noise_scale": 0, "shots": 30}
    study = study_of([GUARDED, TELEPORTS[0], APART], settings, deferred=[False, True], feed_forward=[False, True])
    arms = qhw.study(study, rank_by=rank_by).to_json()["arms"]
    with Store() as store:
        plans = {tuple(arm["settings"].values()): store.plan(arm["run"]) for arm in arms}
    assert {arm[rank_by]["value"] for arm in arms} == {int(rank_by == "fidelity")}
    for plan in plans.values():
        validate_routing(plan, plan.slots, plan.device)

    def qubits(key, game):
        return set(used_qubits(op for slot in plans[key].slots_by_game[game] for op in slot.ops))

    assert qubits((False, False), 0) == qubits((False, True), 0) <= qubits((True, True), 0)
    for game in 1, 2:
        software, dynamic = (plans[False, each].slots_by_game[game] for each in (False, True))
        assert any(op.when for slot in dynamic for op in slot.ops)
        assert [slot.ops for slot in software] == [tuple(op for op in slot.ops if not op.when) for slot in dynamic]
        assert qubits((False, True), game) <= qubits((True, True), game)


@pytest.mark.parametrize(("games", "shots", "most"), [(1, 100, 0.05), (12, 50, 0.01), (12, 1000, 0.5)])
def test_a_fidelity_and_its_paired_change_are_covered(games, shots, most):
    rng, covered = np.random.default_rng(games), []

    def run(chances):
        return [GameInfidelity([n // 2 for n in range(len(p))], {0: rng.binomial(shots, p)}, shots) for p in chances]

    for _ in range(400):
        chances = [rng.uniform(0, most, 2 * rng.integers(1, 5)) for _ in range(games)]
        truth, base = np.mean([2 * each.mean() for each in chances]), run(chances)
        level, change = pool_infidelities(base), difference([run([0.7 * each for each in chances])], [base])
        true_change = -0.3 * (truth if games == 1 else most)  # with several games, it is that of all such games
        covered.append([level.low <= truth <= level.high, change.low <= true_change <= change.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def effects_in_trials(games, changes, trials=300, other="backend"):
    """`changes` draws each game's change on one device. The devices' own errors differ, too."""
    rng = np.random.default_rng(games)
    settings = [{other: device, "setting": value} for device in range(len(changes)) for value in (0, 1)]
    for _ in range(trials):
        base = rng.uniform(0.005, 0.035, games)
        chances = [base * (1 + n / 3) + on * change(rng) for n, change in enumerate(changes) for on in (0, 1)]
        rows = [[GameErrors({0: (hits, 2000)}, 1, 1) for hits in rng.binomial(2000, each).tolist()] for each in chances]
        yield list(find_effects(settings, dict(enumerate(rows))))[-1]


@pytest.mark.parametrize(("games", "devices"), [(1, 2), (12, 3)])
def test_devices_with_the_same_effect_seldom_disagree(games, devices):
    def change(rng):
        return rng.uniform(0, 0.008, games) if games > 1 else 0.004

    effects = list(effects_in_trials(games, [change] * devices))
    assert 0.01 < np.mean([effect.devices_disagree for effect in effects]) <= 0.07
    found = [each.difference for effect in effects for each in effect.by_device.values()]
    assert np.mean([each.low <= 0.004 <= each.high for each in found]) == pytest.approx(0.95, abs=0.03)


def test_an_effect_that_reaches_few_games_is_covered_less_often():
    effects = effects_in_trials(16, [lambda rng: (rng.random(16) < 0.3) * rng.exponential(0.004 / 0.3, 16)])
    found = [effect.contrast.difference for effect in effects]
    assert np.mean([each.low <= 0.004 <= each.high for each in found]) == pytest.approx(0.9, abs=0.04)


def test_an_effect_that_depends_on_another_setting_is_not_averaged_away(cli):
    alike = effects_in_trials(12, [lambda rng: rng.uniform(0, 0.008, 12)] * 2, other="deferred")
    assert 0.01 < np.mean([bool(effect.depends_on) for effect in alike]) <= 0.08
    result = qhw.study(study_of(PAIRS[:1], {"backend": "fake_hanoi"}, noise_scale=[0, 3], twirl=[False, True]))
    assert "depends on" not in result.sentence
    opposed = list(effects_in_trials(16, [lambda _: 0.004, lambda _: -0.004], trials=20, other="deferred"))
    assert sum(effect.contrast.is_beyond_chance for effect in opposed) <= 3
    changes = [[each.difference.value for each in effect.depends_on["deferred"].values()] for effect in opposed]
    assert np.mean(changes, axis=0) == pytest.approx([0.004, -0.004], abs=0.001)

    result = qhw.study(study_of(PAIRS[:1], {"backend": "fake_hanoi"}, noise_scale=[0, 3], verify=[False, True]))
    assert result.sentence.count("depends on") == 1
    assert "verify=true depends on noise_scale: impossible shots went from 0.00% to 0.00% with noise" in result.sentence
    assert [each["value"] for each in result.to_json()["effects"][-1]["depends_on"]] == [0, 3]
    assert "with noise_scale=3" in cli("study", result.study).out.partition("Effect of each")[2].partition("Each")[0]
    assert "if noise \N{MULTIPLICATION SIGN}3" in [text.get_text() for text in result.plot().axes[1].get_yticklabels()]


def test_devices_with_other_effects_disagree(cli, write):
    effects = effects_in_trials(16, [lambda _: 0.0044, lambda _: -0.0006], trials=60)
    assert np.mean([effect.devices_disagree for effect in effects]) > 0.6
    study = study_of(PAIRS[:1], {"shots": 2000}, backend=["fake_hanoi", "fake_cairo"], noise_scale=[0, 3])
    result = qhw.study(study)
    table, arms = result.to_pandas("device").set_index("backend"), result.to_pandas().query("noise_scale == 3")
    assert table["difference"].to_dict() == pytest.approx(dict(zip(arms["backend"], arms["impossible"], strict=True)))
    assert list(table["devices_disagree"]) == [True, True]
    assert "The devices disagree on the size of the effect of noise_scale=3" in result.sentence
    assert "on fake_cairo" in cli("study", result.study).out.partition("Effect of each setting")[2].partition("Each")[0]


@pytest.mark.parametrize(
    "vary",
    [
        {"feed_forward": [False, True]},
        {"backend": ["fake_fez", "fake_marrakesh", "fake_torino"], "shots": [1, 2, 3, 4], "deferred": [False, True]},
        {
            "label": [f"a label that is far too long for a figure, $number$ {n}" for n in range(12)],
            "twirl": [False, True],
        },
    ],
)
def test_the_figure_has_every_arm_and_no_labels_overlap(vary):
    score = {"value": 0.02, "low": 0.01, "high": 0.03}
    arms = [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]
    arms = [{"settings": each, "backend": "fake_fez", "origin": "simulated", "impossible": score} for each in arms]
    by_device = [{"backend": name, "difference": score} for name in vary.get("backend", ())]
    effect = {"difference": score, "by_device": by_device, "devices_disagree": True, "depends_on": []}
    effects = [
        effect | {"setting": key, "baseline": each[0], "value": v} for key, each in vary.items() for v in each[1:]
    ]
    figure = plot_ranking({"rank_by": "impossible", "vary": vary, "games_ranked": 9, "arms": arms, "effects": effects})
    FigureCanvasAgg(figure).draw()
    points = [line for line in figure.axes[0].lines if line.get_linestyle() == "None"]
    assert (len(points), len({line.get_markerfacecolor() for line in points})) == (len(arms), 2)
    texts = [text for axes in figure.axes for text in (*axes.get_yticklabels(), axes.xaxis.label)]
    boxes = [each.get_window_extent() for each in (*texts, *figure.texts, *figure.legends, *figure.axes)]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert "Simulated" in figure.texts[0].get_text()
    figure.savefig("figure.pdf")
    assert b"/Type3" not in Path("figure.pdf").read_bytes()
