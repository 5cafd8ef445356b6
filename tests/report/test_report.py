"""What the report says, its saved plots, and the exported tables. test_report_in_browser.py opens the page."""

import csv
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pypdfium2
import pytest

import qhw
from qhw.report.page import pages as report_page
from tests.support import ALL_NINE, AUTHORS_SAMPLE, SECOND_CHANCE, chess, epr, q3t

NAMES = [
    "<script>window.owned = 1</script>",
    '"><img src=x onerror="window.owned = 1">',
    "=1+1",
    "[bold]it's[/bold] {{ 7 * 7 }} $x$",
    "@\x1b[31mred",
]
SHOWN = [name.replace("\x1b", "\\x1b") for name in NAMES]


def named_run(*others):
    games = [q3t("measure 5", "cnot 1 5", name=name) for name in NAMES]
    return qhw.run([*games, *others], backend="fake_kingston", shots=200, seed=1, label=NAMES[0])


PAIR = q3t("measure 5", "cnot 1 5", "measure 1", name="pair")


def opening_of(path="r.html"):
    found = re.search(r'class="opening">(.*?)<dl', Path(path).read_text(), re.DOTALL)
    return " ".join(re.sub(r"<.*?>", " ", found[1]).split())


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.*")}


@pytest.mark.parametrize(
    ("game", "start"),
    [
        (ALL_NINE, "This game is too close to call: "),
        (SECOND_CHANCE, "The game is not over yet."),
        ([SECOND_CHANCE, ALL_NINE], "The likeliest outcomes: no winner yet (1 game) and too close to call (1 game)."),
        (AUTHORS_SAMPLE, "O is likeliest to win: "),
        (chess("e2e4"), "The game is not over yet. Every outcome in this game is recorded or certain"),
        (
            q3t(
                "measure 1 = black", "measure 4 = white", "measure 2 = black", "measure 5 = white", "measure 3 = black"
            ),
            "Black wins.",
        ),
    ],
)
def test_the_page_opens_on_who_wins(cli, game, start):
    qhw.run(game, shots=2000, seed=1)
    cli("report", "latest", "--out", "r.html")
    assert opening_of().startswith(start)


def test_a_resigned_game_opens_on_its_winner(cli):
    cards = {"rules": "epr", "players": 3, "cards": ["pair a", "pair a", "zero", "one"], "moves": ["look 1 2 mark"]}
    games = [chess("e2e4", resigned=["black"], name="two"), cards | {"resigned": ["player 1"], "name": "three"}]
    qhw.run(games, shots=20, seed=1)
    cli("report", "latest", "--out", "r.html", "--each-game", "pages")
    assert opening_of("pages/two.html").startswith("Black resigned, so White wins.")
    assert opening_of("pages/three.html").startswith("The game is not over yet.")
    assert "a win by resignation (1 game) and no winner yet (1 game)" in opening_of()


@pytest.mark.parametrize("is_board_open", [False, True])
def test_a_recorded_lot_is_reported_with_its_chances(cli, is_board_open):
    half_a_king = ["e2e4", "e7e5", "d1h5", "q e8e7", "h5e5", "q a7a6" if is_board_open else "a7a6", "e5e7", "h7h6"]
    game = chess(*half_a_king, "capitulate", verdict="black", name="lot")
    lot = "a lot was drawn with the chances white 1/2 (50.0%) and black 1/2 (50.0%). It fell to black."
    assert qhw.run(game, shots=20, seed=1).games[0].computed != is_board_open
    cli("report", "latest", "--out", "r.html")
    assert opening_of().startswith(f"Black wins. The boards ended in different ways, so {lot}")
    shown = cli("show", "latest").out
    for text in opening_of(), shown:
        assert ("is recorded or certain" in text) != is_board_open
    assert [text.count(lot) for text in (Path("r.html").read_text(), shown, cli("compare", "latest").out)] == [1, 1, 1]

    qhw.run([game, PAIR], shots=20, seed=1)
    cli("report", "latest", "--each-game", "pages")
    assert lot in opening_of("pages/lot.html")


def test_the_opening_gives_the_errors_and_not_a_simulation_against_its_own_calibration(cli):
    game = qhw.run(ALL_NINE, backend="fake_kingston", shots=500, seed=1).games[0]
    cli("report", "latest", "--out", "r.html")
    assert f"The simulated device erred in {game.impossible / 500:.1%} of the shots" in opening_of()
    assert "calibration" not in opening_of()


def test_a_classical_device_is_called_ideal_only_with_the_caveat(cli):
    qhw.run([PAIR, ALL_NINE], backend="classical", shots=200, seed=1)
    cli("report", "latest", "--out", "r.html", "--each-game", "pages")
    assert "is ideal, to within chance. But a classical device" in opening_of()
    assert "A classical device, with no coherence at all" in opening_of("pages/pair.html")


def test_the_opening_names_every_qubit_that_is_beyond_chance(cli):
    run = qhw.run(ALL_NINE, backend="fake_kingston", noise_scale=8, shots=4000, seed=1).run
    suspects = qhw.compare(run)["runs"][0]["blame"]["suspects"]
    cli("report", "latest", "--out", "r.html")
    named = re.search(r"above the calibration, beyond chance, on (.*?\))\.", opening_of())[1]
    assert set(map(int, re.findall(r"(?:qubit|or) (\d+)", named))) == {
        qubit for each in suspects if each["significant"] for qubit in each["qubits"]
    }


def test_each_game_gets_a_page_of_its_own_inside_the_folder(cli, monkeypatch):
    games = [PAIR | {"name": "../up", "author": "<b>Class 4B", "tags": ["week 2"]}, q3t("measure 5", name="lone")]
    run = qhw.run(games, shots=50, seed=1).run
    cli("report", "latest", "--each-game", "pages")
    assert files_in("pages") == {"_up.html", "lone.html"}
    page = Path("pages/_up.html").read_text()
    assert "By &lt;b&gt;Class 4B" in page
    assert '<span class="tag">week 2' in page
    assert page.count("<article") == 1
    assert "week 2" in cli("compare", "latest").out
    monkeypatch.setattr(report_page, "_MOST_COPIED_CHARACTERS", 10)
    cli("report", "latest", "--each-game", "large")
    assert "name: lone" in Path(f"large/games-{run}.yaml").read_text()
    assert "name: lone" not in Path("large/_up.html").read_text()


@pytest.mark.parametrize("start", [qhw.run, qhw.certify])
def test_a_page_that_is_alone_holds_no_classmates_game(cli, start):
    start([PAIR | {"name": "mine"}, q3t("measure 7", name="theirs", author="Grace")], backend="fake_hanoi", shots=50)
    cli("report", "latest", "--each-game", "pages", "--alone")
    cli("report", "latest", "--game", "mine", "--out", "r.html", "--alone")
    assert files_in("pages") == {"mine.html", "theirs.html"}
    for page in (Path("pages/mine.html").read_text(), Path("r.html").read_text()):
        assert "name: mine" in page
        assert "other games are left out" in page
        assert not re.search("theirs|Grace|measure 7", page)
    assert "--each-game" in cli("report", "latest", "--out", "r.html", "--alone", code=2).err


def test_game_takes_a_path(cli, write, monkeypatch, tmp_path):
    write([PAIR, PAIR | {"name": "again"}], "a/game.yaml")
    write(q3t("measure 5", name="lone"), "b/game.yaml")
    cli("run", "a", "b", "--shots", 20)

    def chosen(path):
        return [game["name"] for game in cli("show", "latest", "--game", path, "--json").json["games"]]

    assert chosen("./b/game.yaml") == chosen(tmp_path / "b/game.yaml") == ["lone"]
    assert chosen("a/game.yaml") == ["pair", "again"]
    assert "several files" in cli("compare", "latest", "--game", "game.yaml", code=2).err
    assert "has no game" in cli("compare", "latest", "--game", "c/game.yaml", code=2).err
    monkeypatch.chdir("a")
    assert chosen("../b/game.yaml") == ["lone"]


def test_plots_can_be_chosen_and_compare_runs(cli):
    first, second = (qhw.run([PAIR, ALL_NINE], backend="fake_kingston", shots=100, seed=seed).run for seed in (1, 2))
    cli("report", first, second, "--plots", "two", "--plot", "runs", "--plot-format", "pdf")
    assert files_in("two") == {"runs.impossible.pdf", "runs.games.pdf"}
    text = pypdfium2.PdfDocument("two/runs.impossible.pdf")[0].get_textpage().get_text_range()
    assert f"simulated: {first}, {second}" in text
    cli("report", first, "--plots", "some", "--plot", "moves,Chip", "--game", "pair", "--plot-format", "svg")
    assert files_in("some") == {"pair-moves.svg", "pair-chip.svg"}
    cli("report", first, "--plots", "all", "--plot-format", "svg")
    of_game = {f"pair-{kind}.svg" for kind in ("verdicts", "moves", "board-1", "squares", "chip", "circuit-1")}
    assert files_in("all") >= of_game | {"batch.verdicts.svg", "batch.games.svg", "batch.chip.svg"}


def test_a_certificate_has_its_plot_and_its_own_page(cli):
    qhw.certify([PAIR, AUTHORS_SAMPLE], shots=100, seed=1)
    cli("report", "latest", "--plots", "plots", "--plot-format", "svg", "--each-game", "pages")
    assert "1/2, the mark to pass" in Path("plots/pair-fidelity.svg").read_text()
    assert opening_of("pages/pair.html").startswith("Certified")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "nothing to write"),
        (["--plots", "p", "--plot", "verdict"], "verdicts"),
        (["--out", "r.html", "--plot", "runs"], "needs a folder"),
    ],
)
def test_a_report_that_cannot_be_what_was_meant_writes_nothing(cli, flags, said):
    qhw.run(PAIR, shots=10)
    assert said in cli("report", "latest", *flags, code=2).err
    assert [path.name for path in Path().iterdir()] == ["qhw-home"]


def test_names_stay_text_in_the_terminal_and_in_saved_plots(cli):
    named_run()
    for arguments in ["show", "latest"], ["compare", "latest"]:
        shown = cli(*arguments).out
        assert "\x1b" not in shown
        assert [name for name in SHOWN if name not in shown] == []
    cli("report", "latest", "--out", "r.html", "--plots", "svg", "--plot-format", "svg")
    captions = ["".join(ElementTree.parse(path).getroot().itertext()) for path in Path("svg").glob("*-verdicts.svg")]
    assert all(any(f"{name}: run" in caption and "simulated" in caption for caption in captions) for name in SHOWN)
    cli("report", "latest", "--out", "r.html", "--plots", "png", "--game", NAMES[3])
    assert {path.read_bytes()[:4] for path in Path("png").iterdir()} == {b"\x89PNG"}


def test_names_and_boards_stay_text_in_a_spreadsheet(cli):
    named_run(epr("look 2 1 number = 01", name="plain"))
    cli("export", "latest", "--out", "t.csv", "--per", "board")
    with Path("t.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["game"] for row in rows} == {"plain", *("'" * (name[0] in "=@") + name for name in SHOWN)}
    assert rows[-1]["board"] == "'01"
    cli("export", "latest", "--out", "t.jsonl")
    assert pd.read_json("t.jsonl", lines=True)["game"].tolist() == [*NAMES, "plain"]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_pandas_reads_each_table_and_they_agree_with_the_run(cli, name):
    result = qhw.run([SECOND_CHANCE, chess("e2e4")], backend="fake_kingston", history="postselect", shots=900, seed=1)
    game = result.games[0]

    def table(per):
        cli("export", "latest", "--out", name, "--per", per)
        frame = pd.read_csv(name) if name.endswith("csv") else pd.read_json(name, lines=True)
        assert set(frame["origin"]) == {"simulated", "computed"}
        return frame[frame["game"] == game.name]

    assert table("game")[["shots", "kept", "impossible"]].values.tolist() == [[900, game.kept, game.impossible]]
    assert table("board").set_index("board")["count"].to_dict() == game.boards
    shots = table("shot")
    assert shots["board"].value_counts().to_dict() == game.boards
    assert shots["impossible"].sum() == game.impossible > 0
    assert (shots["raw"].str[-1] == "0").tolist() == shots["kept"].tolist()
