"""Results as a notebook uses them: HTML, tables and figures, and the function of every command."""

import json
import pickle
import re
from html.parser import HTMLParser
from pathlib import Path

import nbformat
import pandas as pd
import pytest
import yaml
from IPython.lib.pretty import pretty
from matplotlib.text import Text
from nbclient import NotebookClient

import qhw
from qhw.cli.main import app
from tests.support import ALL_NINE, ROOT, SECOND_CHANCE, q3t

HOSTILE = "<img src=x onerror=alert(1)> $\\frac{$ &amp;"
PAIR = ("measure 5 = white", "cnot 1 5", "measure 1")


def labelled(count=3):
    return [q3t(*PAIR, name=f"{HOSTILE} {n}", author=HOSTILE, tags=["week 3", HOSTILE]) for n in range(count)]


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def error_bars(figure):
    """The two ends of each error bar."""
    return [segment.tolist() for each in figure.axes[0].containers for segment in each.lines[2][0].get_segments()]


def test_a_large_batch_shows_in_a_screen():
    games = qhw.generate(games=60, moves="4-6", seed=1)
    result, certified = qhw.run(games, shots=20), qhw.certify(games, shots=20)
    boards = qhw.run(q3t(), shots=4000).games[0].boards
    assert len(boards) > 400
    for shown in result, certified, qhw.exact(games), qhw.estimate(games), qhw.compare(result.run), boards:
        assert len(pretty(shown)) < 600
        assert len(Page(shown).text) < 2500
    assert len(pretty(result.games)) < 600
    assert "The first 10 of 60 rows" in Page(result).text
    assert "simulated" in repr(result)


@pytest.mark.parametrize("count", [1, 3])
def test_names_stay_text(count, tmp_path):
    result, certified, exact = (f(labelled(count)) for f in (qhw.run, qhw.certify, qhw.exact))
    for shown in result, result.games[0], result.games[0].boards, certified, certified.games[0], exact, exact[0]:
        page = Page(shown)
        assert "img" not in page.tags
        assert HOSTILE in page.text
    for number, shown in enumerate([result, result.games[0], certified, certified.games[0], exact[0]]):
        shown.plot().savefig(tmp_path / f"{number}.pdf")  # mathtext would refuse the name
        assert (tmp_path / f"{number}.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("rules", ["q3t", "qic-qac-qoe", "epr", "chess"])
def test_every_rule_set_shows_its_boards(rules):
    game = qhw.generate(rules, games=1, moves=4, seed=1)
    result = qhw.run(game, shots=50, seed=1)
    assert "svg" in Page(result).tags
    assert result.to_pandas("board")["count"].sum() == result.games[0].kept


def test_a_comparison_is_still_a_dict():
    runs = [qhw.run(labelled(), backend=name, shots=200, seed=1) for name in ("fake_kingston", "fake_fez")]
    comparison = qhw.compare(*(run.run for run in runs))
    plain = json.loads(json.dumps(comparison))
    assert comparison == plain == yaml.safe_load(yaml.safe_dump(comparison)) == pickle.loads(pickle.dumps(comparison))
    shares = [sum(game.impossible for game in run.games) / 600 for run in runs]
    assert list(comparison.to_pandas("run").impossible_share) == pytest.approx(shares, abs=1e-6)
    assert list(comparison.to_pandas().author) == [HOSTILE] * 6
    observed = [run["batch"]["impossible"]["observed"] for run in plain["runs"]]
    ends = [end[0] for bar in error_bars(comparison.plot()) for end in bar]
    assert ends == pytest.approx([each[end] for each in observed for end in ("low", "high")])
    assert "fake_fez" in Page(comparison).text


def test_error_bars_are_the_intervals():
    game = qhw.run(ALL_NINE, backend="fake_kingston", shots=300, seed=1).games[0]
    intervals = [end for name, ends in game.intervals.items() if name != "impossible" for end in ends]
    assert [end[0] for bar in error_bars(game.plot()) for end in bar] == pytest.approx(intervals)
    batch = qhw.run(qhw.generate(games=30, moves=5, seed=1, checked=True), shots=50)
    assert len(error_bars(batch.plot())) == 30


def test_the_circuits_figures_are_qiskits():
    from qiskit_ibm_runtime.fake_provider import FakeKingston

    settings = {"backend": "fake_kingston", "measure_2": False}
    row = qhw.run(ALL_NINE, shots=10, **settings).to_pandas().iloc[0]
    (circuit,) = qhw.compile(ALL_NINE, **settings).values()
    counts = circuit.count_ops()
    assert (row.depth, row.two_qubit_gates, row.measurements) == (circuit.depth(), counts["cz"], counts["measure"])
    assert row.duration_seconds == pytest.approx(circuit.estimate_duration(FakeKingston().target), rel=0.02)


@pytest.mark.parametrize(
    ("start", "per"),
    [
        *(("run", per) for per in ("game", "board", "shot", "repeat")),
        *(("certify", p) for p in ("game", "state", "shot")),
    ],
)
def test_a_table_has_the_columns_of_its_export(start, per):
    result = getattr(qhw, start)(labelled(2), backend="fake_kingston", shots=20, repeats=2, twirl=True, seed=7)
    frame = pickle.loads(pickle.dumps(result)).to_pandas(per)
    exported = pd.read_csv(qhw.export(result.run, out="table.csv", per=per))
    assert list(frame.columns) == list(exported.columns)
    assert len(frame) == len(exported) > 0
    for table in frame, exported:
        row = table.iloc[0]
        assert (row.author, row.tags, row.moves) == (HOSTILE, f"week 3, {HOSTILE}", 3)
        assert (row.twirl, row.seed, row.repeats, table.two_qubit_gates.max() > 0) == (True, 7, 2, True)
    assert frame.time[0] == pd.Timestamp(qhw.status(result.run)["created"])


def test_repeats_add_up_to_their_games_and_to_their_shots():
    result = qhw.run(ALL_NINE, backend="fake_kingston", shots=100, repeats=3, seed=1)
    repeats = result.to_pandas("repeat").set_index("repeat")
    assert repeats.impossible.sum() == result.games[0].impossible > 0
    assert repeats.impossible.to_dict() == result.to_pandas("shot").groupby("repeat").impossible.sum().to_dict()


def test_a_predictions_table_says_so():
    predicted = qhw.show(qhw.run(SECOND_CHANCE, backend="fake_kingston", shots=10).run, predicted=True)
    assert set(predicted.to_pandas().origin) == {"predicted"}
    with pytest.raises(qhw.InputError, match="not stored"):
        predicted.to_pandas("shot")


def test_authors_and_tags_reach_the_json_and_the_terminal(cli, write):
    path = write(yaml.safe_dump_all(q3t(*PAIR, name=f"g{n}", author="Ada", tags=["w3"]) for n in range(5)))
    for command in ("exact", path), ("certify", path), ("run", path), ("show", "latest"), ("compare", "latest"):
        document = cli(*command, "--json").json
        game = document.get("runs", [document])[0]["games"][0]
        assert (game["author"], game["tags"]) == ("Ada", ["w3"])
        assert re.search(r"g4 +Ada +w3", cli(*command).out)
    assert "author" not in cli("run", write(yaml.safe_dump_all(q3t(*PAIR, name=f"g{n}") for n in range(3)))).out


def test_every_command_has_its_function():
    from qhw.report import page  # noqa: F401, which must not hide the function

    commands = {command.name or command.callback.__name__ for command in app.registered_commands}
    assert len(commands) > 15
    for command in commands - {"login", "play", "serve"}:
        assert callable(getattr(qhw, {"import": "import_runs"}.get(command, command)))


def test_the_functions_give_what_their_commands_print(cli, solved):
    assert len(qhw.init("here")) > 3
    assert qhw.init("here") == []
    run = qhw.run("here/circuits/second-chance.yaml", shots=10, label="Mine").run
    assert qhw.runs("mine") == cli("runs", "--json").json["runs"] != qhw.runs("other") == []
    assert qhw.status(run) == cli("status", run, "--json").json
    assert qhw.backends(snapshots=True) == cli("backends", "--snapshots", "--json").json
    assert run in qhw.report(out="page.html").read_text()
    qhw.report(each_game="pages", plots="plots", plot="verdicts", plot_format="pdf")
    assert [[path.suffix for path in Path(name).iterdir()] for name in ("pages", "plots")] == [[".html"], [".pdf"]]
    assert qhw.import_runs(qhw.export(run, out="run.qhw")) == [run]
    assert qhw.solve(white="classical").to_json().items() <= cli("solve", "--white", "classical", "--json").json.items()
    printed = cli("match", "--white", "random", "--black", "classical", "--games", 6, "--seed", 1, "--json").json
    assert qhw.match("random", "classical", games=6, seed=1, out="again").verdicts == printed["verdicts"]


def test_a_queued_run_is_shown_and_cancelled(acme):
    acme.hold = True
    run = qhw.submit(SECOND_CHANCE, backend="acme_one", yes=True)
    assert "no shots" in Page(qhw.show(run)).text
    assert list(qhw.show(run).to_pandas().shots) == [0]
    assert qhw.cancel(run)["state"] == qhw.status(run)["state"] == "cancelled"


def test_a_studys_table_has_the_labels_and_the_circuits():
    study = qhw.study({"games": labelled(2), "settings": {"shots": 20}, "vary": {"backend": ["ideal", "fake_fez"]}})
    table = study.to_pandas("game")
    assert list(table.author) == [HOSTILE] * 4
    assert table.set_index("backend").duration_seconds.notna().to_dict() == {"ideal": False, "fake_fez": True}


def test_the_example_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "docs/experiments/which-device.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if output.output_type == "stream"] == []
    shown = [(set(output.data) - {"text/plain"}).pop() for output in outputs]
    assert shown == [*["text/html"] * 4, "image/png"]
    assert (tmp_path / "which-device.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("run", [qhw.run, qhw.certify])
def test_one_game_of_a_result_still_says_that_it_was_simulated(run):
    (game,) = run(SECOND_CHANCE, backend="fake_manila", shots=64).games
    drawn = " ".join(text.get_text() for text in game.plot().findobj(Text))
    for shown in (drawn, game._repr_html_()):
        assert "simulated on Stim with the noise of fake_manila" in shown
    assert not any(field.startswith("_") for field in game.to_json())
