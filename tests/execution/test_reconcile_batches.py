"""Several games and their results as one run, and results that are still Python objects."""

import json

import numpy as np
import pytest
import yaml

import qhw
from tests.support import q3t

GAMES = [q3t("measure 5 = white", "cnot 1 5", "measure 1", finish=False, name=name) for name in ("Ada", "Bo b", "Cy")]
COUNTS = {"Ada": {"00": 9, "01": 1}, "Bo b": {"11": 18, "10": 2}, "Cy": {"00": 27, "01": 3}}
EXPECTED = [("Ada", 10, 1), ("Bo b", 20, 2), ("Cy", 30, 3)]


def figures(result):
    return [(game.name, game.shots, game.impossible) for game in result.games]


def table(names):
    rows = (f"{label},{outcome},{n}" for label, name in names.items() for outcome, n in COUNTS[name].items())
    return "\n".join(["circuit,outcome,count", *rows])


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(list(COUNTS.values())),
        json.dumps(dict(reversed(COUNTS.items()))),
        json.dumps({name: {"counts": counts} for name, counts in reversed(COUNTS.items())}),
        json.dumps([{"name": name, "counts": counts} for name, counts in reversed(COUNTS.items())]),
        table({1: "Ada", 2: "Bo b", 3: "Cy"}),
        table({"cy": "Cy", "Ada": "Ada", "bo-b": "Bo b"}),
    ],
)
def test_one_file_has_the_circuits_in_order_or_by_name(write, text):
    assert figures(qhw.reconcile(GAMES, write(text, "results.txt"), bits="1,5")) == EXPECTED


def test_files_are_matched_by_name(cli, write):
    games = write(yaml.safe_dump_all(GAMES))
    files = [write(json.dumps(COUNTS[name]), f"in/{name.replace(' ', '_')}.json") for name in reversed(COUNTS)]
    for given in files, ["in"]:
        run = cli("reconcile", games, *given, "--bits", "1,5", "--json").json["run"]
        assert figures(qhw.show(run)) == EXPECTED
    assert qhw.compare(run)["runs"][0]["batch"]["impossible"]["observed"]["value"] == 0.1
    assert len(qhw.show(run).to_pandas("shot")) == 60
    assert qhw.import_runs(qhw.export(run, out="batch.qhw")) == [run]


def test_every_mismatch_is_named_and_nothing_is_stored(write):
    write('{"0": 5}', "in/Ada.json"), write('{"00": 0.5, "11": 0.5}', "in/Bo b.json"), write('{"00": 5}', "in/Di.json")
    with pytest.raises(qhw.InputError) as refusal:
        qhw.reconcile(GAMES, "in", bits="1,5")
    said = str(refusal.value).splitlines()
    for words, line in zip(
        ["Di.json: no game", '"Cy" has no result', "have 1 bit", "probabilities"], said, strict=True
    ):
        assert words in line
    with pytest.raises(qhw.InputError, match="2 circuits, and there are 3 games"):
        qhw.reconcile(GAMES, [{"00": 1}, {"00": 1}], bits="1,5")
    with pytest.raises(qhw.InputError, match=r'(?s)no game has the name "Di".*no circuit for "Cy"'):
        qhw.reconcile(GAMES, {"Ada": {"00": 1}, "Bo b": {"00": 1}, "Di": {"00": 1}}, bits="1,5")
    assert qhw.runs() == []


def test_a_result_may_be_a_python_object():
    from qiskit_aer import AerSimulator
    from qiskit_aer.primitives import SamplerV2

    assert figures(qhw.reconcile(GAMES, COUNTS, bits="1,5")) == EXPECTED
    assert figures(qhw.reconcile(GAMES[0], {np.str_("01"): np.int64(4)}, bits="1,5")) == [("Ada", 4, 4)]
    games = qhw.generate(games=3, moves=6, seed=2, checked=True)
    circuits = list(qhw.compile(games).values())
    job = SamplerV2(seed=1).run(circuits, shots=40)
    for result in job.result(), AerSimulator(seed_simulator=1).run(circuits, shots=40).result():
        assert figures(qhw.reconcile(games, result)) == [(game["name"], 40, 0) for game in games]
    for result in job.result()[1], job.result()[1].join_data(), job.result()[1].join_data().get_counts():
        assert figures(qhw.reconcile(games[1], result)) == [(games[1]["name"], 40, 0)]
    with pytest.raises(qhw.InputError, match=r"job\.result\(\)"):
        qhw.reconcile(games, job)


@pytest.mark.parametrize(
    "text",
    [
        "circuit,outcome\nA,00\nA,11\nB,01",
        "run,outcome,count\n1,00,5\n1,11,4\n2,01,1",
        "Job ID;outcome;count\nx;00;5\n;01;4\ny;01;1\ntotal;;10",
        '[{"run": 1, "outcome": "00"}, {"run": 1, "outcome": "11"}, {"run": 2, "outcome": "01"}]',
        '{"circuit": ["A", "A", "B"], "outcome": ["00", "00", "01"]}',
    ],
)
def test_a_table_of_several_circuits_is_not_pooled(write, text):
    path = write(text, "results.txt")
    with pytest.raises(qhw.InputError, match=r"2 circuits; choose one with circuit.*1 is .* 2 is "):
        qhw.reconcile(GAMES[0], path, bits="1,5")
    assert figures(qhw.reconcile(GAMES[0], path, bits="1,5", circuit=2)) == [("Ada", 1, 1)]


@pytest.mark.parametrize(
    "text",
    [
        "run,outcome\n1,00\n2,11\n3,01",
        "run,outcome,count\n7,00,2\n7,01,1\ntotal,,3",
        *(str(np.array([[0, 0], [1, 1], [0, 1]], dtype=kind)) for kind in (int, float, bool)),
        str(np.array(["00", "11", "01"])),
    ],
)
def test_one_circuits_shots_are_read_whole(write, text):
    assert figures(qhw.reconcile(GAMES[0], write(text, "results.txt"), bits="1,5")) == [("Ada", 3, 1)]
