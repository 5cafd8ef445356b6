import io
import json
import re

import pytest

import qhw
from qhw import limits
from qhw.files.decoding import decode_text
from qhw.files.game_files import game_text, read_games
from qhw.program.parts import Game
from tests.support import ROOT, chess, epr, q3t, qqq

CLEAN = "rules: q3t\nname: café\nfinish: false\nmoves:\n  - measure 5 = white\n  - cnot 1 5\n  - measure 1\n"
AS_JSON = q3t("measure 5 = white", "cnot 1 5", "measure 1", name="café", finish=False)
UNITS = {"": 1, " MiB": 2**20, " GiB": 2**30}
ANSWER = {
    "name": "café",
    "rules": "q3t",
    "boards": {"B../.B./...": "1/2", "W../.W./...": "1/2"},
    "verdicts": {"unfinished": "1"},
    "author": None,
    "tags": [],
    "expected_squares": {"white": "1", "black": "1"},
}


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "  \n\n", " # a comment\n")),
        *(
            CLEAN.replace("cnot 1 5", move)
            for move in ("CX 1, 5", "[cnot, 1, 5]", "{cnot: [1, 5]}", "cnot: 1 5", "Cnot(1,5)")
        ),
        *(CLEAN.replace("5 = white", move) for move in ("5: W", "5 = 0", "5=WHITE", "\xa05  white")),
        CLEAN.replace("rules: q3t", "RULES : Q3T ").replace("finish: false", "Finish: 'No'").replace("moves", "Moves"),
        CLEAN.replace("  - cnot", "  -\n  - ''\n  - cnot"),
        *(CLEAN.replace("  - ", start) for start in ("\t- ", "-\t")),
        CLEAN.replace(": ", ":\t").replace("cnot 1 5", "cnot\t1\t5\t"),
        CLEAN.replace("moves:", "moves: |").replace("  - ", "  ").replace("cnot 1 5", "cnot 1 5  # again\n"),
        CLEAN.replace("5", "4").replace("1", "0") + "first_square: 0\n",
        f"---\n{CLEAN}---\n",
        json.dumps(AS_JSON),
        json.dumps([AS_JSON], indent="\t"),
    ],
)
def test_a_game_means_the_same_however_it_is_saved(cli, write, content):
    assert cli("exact", write(content), "--json").json["games"] == [ANSWER]


@pytest.mark.parametrize("name", ["no", "007", "1e3", "2026-01-01", "😀"])
def test_a_name_stays_text(write, name):
    assert qhw.check(write(f"name: {name}\nrules: q3t\nmoves: []")) == [name]
    assert qhw.check(write(json.dumps(q3t(name=name)))) == [name]


def test_names_come_from_files_and_are_made_distinct(write):
    write([q3t(), q3t()], "games/a.yaml")
    write("\n".join(json.dumps(q3t(name="twin")) for _ in range(2)), "games/deep/b.JSONL")
    write(q3t(name="twin"), "games/c.yml")
    for ignored in ("games/.hidden.yaml", "games/.git/x.yaml", "games/notes.txt", "games/a.bits.json"):
        write("not a game", ignored)
    assert qhw.check(["games", "games/a.yaml"]) == [
        "a-1",
        "a-2",
        "twin (games/c.yml)",
        "twin (games/deep/b.JSONL)",
        "twin (games/deep/b.JSONL) #2",
    ]


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert cli("exact", "-", "--json").json["games"] == [ANSWER]


def test_an_error_names_file_line_move_and_reason(cli, write):
    file = write(
        "rules: q3t\nmoves:\n  - measure 5 = white\n  - cnot 1 5\n\n  - measure 2\n  - cnot 1 5\n", "games/final.yaml"
    )
    assert cli("check", file, code=2).err == (
        'games/final.yaml:7: move 4, "cnot 1 5": the target must have a colour, '
        "but square 5 has been grey since move 2\n"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("rules: q3t\nmoves: |\n  measure 1\n\n  measure 1\n", ':5: move 2, "measure 1": only a grey square'),
        ("rules: q3t\nfinnish: no\nmoves: []", ':2: unknown key "finnish"; did you mean "finish"?'),
        ("rules: q3t\nmove: []", ':2: unknown key "move"; did you mean "moves"?'),
        ("rules: q3t\nmoves: []\nMoves: []", ':3: the key "moves" is given twice, first on line 2'),
        ("rules: qic-qac-toe\nmoves: []", ':1: unknown rules "qic-qac-toe"; did you mean "qic-qac-qoe"?'),
        ("rules: q3t\nfinish: perhaps\nmoves: []", ':2: finish: "perhaps" must be a valid boolean'),
        ("rules: q3t\nmoves: [measure 1", ":2: not valid YAML or JSON"),
        ("rules: q3t\nmoves: [CX 1, 5]", "takes 2 squares"),
        ("rules: q3t\nmoves: [CX 1, 5]", 'move 2, "5": a move starts with a word; within [ ], put quotes'),
        ("rules: q3t\nmoves:\n  measure 5\n  cnot 1 5", "these are several moves"),
        ("rules: tictactoe\nmoves: []", "the tic-tac-toe rules are q3t and qic-qac-qoe"),
        ("backend: ideal", "give it with --config"),
        ("```yaml\nrules: q3t\nmoves: []\n```", ":1: remove this Markdown fence"),
        ('// mine\n{"rules": "q3t", "moves": []}', ":1: remove this comment"),
        ("rules: q3t\nmoves: *nowhere", "names no finished anchor"),
        ("rules: q3t\nmoves: &loop [*loop]", "names no finished anchor"),
        ("rules: q3t\nmoves: [\x07]", ":2: not valid YAML or JSON: it holds a control character"),
        ("rules: q3t\nmoves:\n\t- measure 1\n  - measure 2", ":3: this line is indented with a tab"),
        ("rules: q3t\nmoves:\n  - measure 1\n\t- measure 2", ":4: this line is indented with a tab"),
        ("rules: q3t\ntags:\n  a: 1\n\tb: 2\nmoves: []", ":4: this line is indented with a tab"),
        ("- rules: q3t\n\tmoves: []", ":2: this line is indented with a tab"),
        ("rules: q3t\nmoves:\n\t- measure 1\n\t- [measure 2", ":4: not valid YAML"),
        ("? [a]\n: b", "a key must be a word"),
        ("just words", "expected a game"),
        ("", "it holds 0 games"),
        (b"\x89PNG\x00\x00\x81", "not a text file"),
        (q3t("mesure 1"), 'unknown move "mesure"; did you mean "measure"?'),
        (q3t("measure 0"), '"first_square: 0"'),
        (q3t("measure 10"), "squares count from 1 to 9"),
        (q3t("measure -1"), 'there is no square "-1"'),
        (q3t("measure 1.5"), 'there is no square "1.5"'),
        (q3t("measure 1 = x"), 'unknown outcome "x"'),
        (q3t("cnot 1 1"), "two different squares"),
        (q3t("h 1"), '"hadamard: true"'),
        (q3t("measure 1 = w", "measure 2 = w", "measure 3 = w", "measure 4"), 'move 4, "measure 4": the game is over'),
        (q3t("measure 1", "measure 2 if move 1 = w"), "only a gate may carry a guard"),
        (q3t("measure 1", "cnot 2 1 if move 2 = w"), "the guard names move 2"),
        (q3t("measure 5", "cnot 1 5 if move 1 = w", "measure 5"), "in the branch where move 1 = black"),
        (q3t(phases="+-"), "each of 9 squares"),
        (q3t(size=4, line=5), "does not fit"),
        (qqq("measure 1", "h 1"), "square 1 has been locked since move 1"),
        (qqq("sigmaz 1", "h 2"), "sigmaz is half of a move"),
        (qqq("h 1", "measure 1 = x"), "certain to read o"),
        (qqq(*["h 1"] * 21), 'move 21, "h 1": the game is over after 20 moves'),
        (qqq(size=4), 'unknown key "size"'),
        (epr("answer"), "must look at two cards first"),
        (epr("look 1 2 mark", "look 1 3 mark"), "at the same cards"),
        (epr(*["look 1 2 mark"] * 3), "has looked twice"),
        (epr("look 1 2 mark", "answer", "look 1 2 mark"), "player 2 has an extra answer"),
        (epr("extra 1 3"), "has not earned"),
        (epr("look 1 3 mark", "answer", "pass"), "the game is over"),
        (epr("look 1 3 mark = +-"), "always agree"),
        (epr("look 1 2 number = 01"), "card 2 is zero"),
        (epr("look 1 2 mark = 01"), "shows + or -"),
        (epr(cards=["pair a", "zero", "one", "plus"]), '"pair a" names 1 card'),
        (chess("e7e5"), "it is white's move"),
        (chess("e2e4e5"), "only a quantum move has two legs"),
        (chess("O-O"), "king and rook at home"),
        (chess("e2e4 = e4 white pawn"), "no collapse"),
        (chess("tie", "e7e5"), "the game is over"),
        (chess("q e2e4", "q g8h6f5", "e4f5", "f5d4"), "in the branch where f5 fell to the white pawn"),
    ],
)
def test_bad_input_gets_its_reason(cli, write, content, message):
    outcome = cli("run", write(content), code=2)
    assert outcome.err.startswith("game.yaml:")
    assert message in outcome.err
    assert not outcome.out


def test_all_faults_of_a_batch_are_listed_and_can_be_skipped(cli, write):
    file = write("\n".join([json.dumps(q3t("h 1")), json.dumps(q3t()), "{broken", json.dumps(q3t("x"))]), "batch.jsonl")
    refused = cli("run", file, "missing.yaml", code=2).err
    assert re.findall(r"^\S+", refused, re.MULTILINE)[:4] == [
        "batch.jsonl:1:",
        "batch.jsonl:3:",
        "batch.jsonl:4:",
        "missing.yaml:",
    ]
    assert cli("runs", "--json").json["runs"] == []
    skipped = cli("run", file, "--skip-invalid", "--json")
    assert [game["name"] for game in skipped.json["games"]] == ["batch-2"]
    assert skipped.err.count("skipped") == 3


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
KNIGHTS_AND_PAWNS = [f"q {file}{start}{file}{end}" for file in "abcdef" for start, end in ("23", "76")]


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (lambda: b" " * (limits.FILE_BYTES + 1), "16 MiB"),
        (lambda: "[" * 100_000, "16 levels"),
        (lambda: "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(5000)), "16 levels"),
        (lambda: BOMB, "300,000 values"),
        (lambda: "rules: q3t\nmoves: |\n" + "  h 1\n" * 1_000_000, "1,000 moves"),
        (lambda: '{"rules": "q3t", "moves": []}\n' * (limits.GAMES + 1), "50,000 games"),
        (lambda: q3t("measure " + "1" * 5000), "200 characters"),
        (lambda: q3t(size=13), "less than or equal to 12"),
        (
            lambda: q3t(
                *(f"measure {n}" for n in range(1, 10)),
                *(f"h {n} if move {n} = w" for n in range(1, 10)),
                size=5,
                hadamard=True,
            ),
            "256 branches",
        ),
        (lambda: chess(*KNIGHTS_AND_PAWNS), "1,024 boards"),
    ],
)
def test_limits_are_refused(cli, write, content, limit):
    assert limit in cli("check", write(content()), code=2).err


def test_the_docs_state_every_limit():
    stated = re.findall(r"^\| ([\d,]+)( [MG]iB)? \|", (ROOT / "docs/reference/limits.md").read_text(), re.MULTILINE)
    values = [value for name, value in vars(limits).items() if name.isupper()]
    assert sorted(int(number.replace(",", "")) * UNITS[unit] for number, unit in stated) == sorted(values)


AWKWARD = [
    "no",
    "null",
    "~",
    "007",
    "a: b",
    "- a",
    "a\n- b",
    "#x",
    "it's",
    "√x\xa0y",
    "\u202eab",
    "😀",
    "a\tb",
    "w " * 90 + "w",
]


@pytest.mark.parametrize("text", AWKWARD)
def test_a_written_game_reads_back_the_same(write, text):
    game = Game("q3t", text, "game.yaml", {"finish": "false", "author": text, "tags": {text: text}}, ("measure 5",))
    written = game_text(game)
    assert written.endswith("\nmoves:\n  - measure 5\n")
    assert "\nfinish: false\n" in written
    assert all(line.isprintable() for line in written.split("\n"))
    (read,) = read_games([write(written)], {})
    assert read.game == game


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_odd_characters_do_not_sway_the_encoding(encoding):
    for text in "name: √x\n", "name: ñ€\u200b", "# ♘f3 ♞c6 |0⟩", "a: 日本語":
        assert decode_text(text.encode(encoding)) == text
    assert decode_text("name: “½” µs".encode("cp1252")) == "name: “½” µs"


def test_an_empty_export_is_not_a_game(cli, write):
    assert "it holds 0 games" in cli("check", write("\n", "export.pgn"), code=2).err
