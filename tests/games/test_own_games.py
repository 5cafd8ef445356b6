"""Games that are not qhw's own: how they are found, and all that is derived from one file."""

import pickle
import subprocess
import tomllib
from dataclasses import dataclass, replace
from fractions import Fraction
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import ClassVar

import pytest
import yaml

import qhw
from qhw.games import registry
from tests.support import ROOT, assert_fits, command

EXAMPLE = ROOT / "games/five_coins.py"
LINKED = ROOT / "games/linked-coins.yaml"


def test_the_built_in_games_are_entry_points_like_any_other():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]["qhw.games"]
    assert declared == registry.BUILT_IN
    assert all(issubclass(EntryPoint(name, value, "").load(), qhw.Rules) for name, value in declared.items())


def test_the_installed_example_goes_through_every_command(five_coins, cli, typing, write):
    assert "no contradiction in 200" in cli("check", "--rules", "five-coins").out
    assert cli("check", LINKED).out == "1 game valid\n"
    (exact,) = cli("exact", LINKED, "--json").json["games"]
    assert exact["boards"] == {"H.HH.": "1/2", "HHTTH": "1/4", "HHTTT": "1/4"}
    assert_fits(qhw.run(LINKED, shots=400, seed=1).games[0].verdicts, {"heads": 0.75, "tails": 0.25})
    (noisy,) = qhw.run(LINKED, backend="fake_hanoi", shots=400, seed=1).games
    assert 0 < noisy.impossible < 120
    assert "heads" in cli("compare", "latest").out
    assert "coin 3" in qhw.report("latest", out="r.html").read_text()
    states = cli("certify", LINKED, "--shots", 200, "--json").json["games"][0]["states"]
    assert [state["squares"] for state in states] == [[2, 3, 4], [5]]

    cli("generate", "--rules", "five-coins", "--games", 8, "--entangled", 3, "--moves", "4-9", "--out", "g.yaml")
    assert len(qhw.run("g.yaml", shots=10).games) == 8
    cli("bank", "--rules", "five-coins", "--games", 2)
    typing("lnik 3 2", "link 3 2", "state", "undo", "quit")
    played = cli("play", "p.yaml", "--rules", "five-coins", "--bank", "--seed", 1, code=3)
    assert 'one legal move is "link 3 2"' in played.err
    assert "banked beforehand" in played.out
    assert "Undone: link 3 2" in played.out
    assert " wins." in cli("play", "p.yaml", "--computer", "all").out
    assert " wins." in cli("replay", "p.yaml").out.splitlines()[-1]

    write("def first(game, rng):\n    return game.legal_moves()[-1]\n", "mine.py")
    match = cli(
        "match",
        "--rules",
        "five-coins",
        "--white",
        "mine.py:first",
        "--black",
        "hasty",
        "--games",
        4,
        "--out",
        "m",
        "--json",
    ).json
    won = [verdict for game in qhw.exact("m") for verdict in game.verdicts]
    assert (match["forfeits"], won.count("heads"), len(won)) == ([], match["verdicts"]["white"], 4)

    game = qhw.Game("five-coins", tricks=1, seed=1)
    game.play("link 3 4"), game.play("spin 1")
    assert "3 4: (|HH⟩ + |TT⟩)/√2" in str(game.state)
    with pytest.raises(qhw.InputError, match="heads has no trick left"):
        game.play("spin 2")
    assert game.play("reveal 3")[-1] == game.play("reveal 4")[-1]
    assert "Tricks left" in game._repr_html_()
    with pytest.raises(qhw.InputError, match="tricks: a side may have"):
        qhw.Game("five-coins", tricks=11)


def test_a_plugin_reaches_the_workers(write):
    games = [yaml.safe_load(LINKED.read_text()) | {"name": f"g{n}", "tricks": 2 + n % 9} for n in range(700)]
    checked = subprocess.run([*command(), "--plugin", EXAMPLE, "check", write(games)], capture_output=True, text=True)
    assert checked.stdout == "700 games valid\n", checked.stderr


def test_a_game_is_resumed_with_its_plugin(cli, typing):
    typing("quit")
    assert (
        f"qhw play g.yaml --plugin {EXAMPLE}"
        in cli("play", "g.yaml", "--plugin", EXAMPLE, "--rules", "five-coins", code=3).err
    )
    del registry._loaded["five-coins"]
    assert 'unknown rules "five-coins"' in cli("play", "g.yaml", code=2).err


def test_a_run_whose_rules_are_missing_says_how_to_bring_them(cli):
    cli("run", LINKED, "--plugin", EXAMPLE, "--shots", 5)
    del registry._loaded["five-coins"]
    refusal = cli("show", "latest", code=2).err
    assert '"five-coins"' in refusal
    assert "--plugin FILE.py" in refusal
    assert "heads" in cli("show", "latest", "--plugin", EXAMPLE).out


@pytest.mark.parametrize("rules", ["five_coins:FiveCoins", "five_coins.py", "five_coins"])
def test_a_file_cannot_name_code(cli, write, rules):
    write("open('loaded', 'w').close()", "five_coins.py")
    assert "unknown rules" in cli("check", write({"rules": rules, "moves": []}), code=2).err
    assert "plugin" in cli("run", LINKED, "--config", write({"plugin": "five_coins.py"}, "c.yaml"), code=2).err
    assert not Path("loaded").exists()


def altered(write, old, new):
    text = EXAMPLE.read_text()
    assert old in text
    return write(text.replace(old, new, 1), "mine.py")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("import qhw\n", "import qhw\n1 / 0\n", "mine.py, line 16: ZeroDivisionError"),
        ("class FiveCoins(qhw.Rules):", "class FiveCoins(qhw.Rules)", "mine.py, line 92: SyntaxError"),
        ("FiveCoins(qhw.Rules)", "FiveCoins", "defines no subclass"),
        ('"five-coins"\n', '"chess"\n', "is one of qhw's games"),
        ('"five-coins"\n', '"Five Coins"\n', "FiveCoins.name must be"),
        ('("heads", "tails")', '("heads", "draw")', "FiveCoins.sides must"),
        ('{"tricks": 3}', '{"moves": 3}', '"moves" is taken'),
        ("    def start(", '    secret_keys = "tricks"\n    def start(', "secret_keys must list some of its keys"),
        ("    def start(", '    secret_keys = ["tricks"]\n    def start(', "needs a method draw_secrets"),
        ("def start(", "def begin(", "has no method start"),
        ("def cells(", "def board(", "abstract"),
        ("return SIDES[self.turn]", "return self.turn", 'to_move() gave "0"'),
        ("== 3), None)", "== 4), None)", "has no legal move, yet verdict() is None"),
        ("== 3), None)", '== 3), "")', 'verdict() gave ""'),
        ("tricks[self.turn] -= 1", 'faces = [""] * 5', "has not ended after 20 moves"),
        ('f"spin {coin}"', 'f"Spin {coin}"', "'Spin 1' must be in lower case"),
        ("circuit.h(qubits[0])", "circuit.h(qubits[0] + 1)", "gates() raised CircuitError at line 57"),
        ("circuit.h(2)", "circuit.measure(2, 0)", "only a move may measure"),
        ("FACES[outcome[0]]", "FACES[outcome[0] * 2]", "after() raised IndexError"),
        ("FACES[outcome[0]]", "Random().choice(FACES)", "differs from one call to the next"),
        ("return replace(self,", "replace(self,", "returned NoneType"),
        ('startswith("reveal")])', 'startswith("reveal")]).upper()', "the strategy hasty chose"),
        ('{"tricks": 5}', '{"tricks": 50}', "with tricks=50: tricks: a side may have"),
    ],
)
def test_an_author_is_told_what_is_wrong(cli, write, monkeypatch, old, new, said):
    monkeypatch.setattr("qhw.games.audit._GAMES", 4)
    monkeypatch.setattr("qhw.games.audit._LONGEST_GAME", 20)
    refusal = cli("check", "--plugin", altered(write, old, new), "--rules", "five-coins", code=2).err
    assert said in refusal
    assert "Traceback" not in refusal


def test_a_misspelt_method_is_pointed_out(cli, write, monkeypatch):
    monkeypatch.setattr("qhw.games.audit._GAMES", 4)
    checked = cli("check", "--plugin", altered(write, "def remarks(", "def remark("), "--rules", "five-coins")
    assert "never uses Coins.remark; did you mean remarks?" in checked.err


@pytest.mark.parametrize("rules", ["q3t", "qic-qac-qoe", "epr", "chess"])
def test_the_built_in_games_pass_the_same_check(rules, monkeypatch):
    monkeypatch.setattr("qhw.games.audit._GAMES", 2)
    monkeypatch.setattr("qhw.games.audit._LONGEST_GAME", 20 if rules == "chess" else 500)
    assert qhw.check(rules=rules) == [rules]


@dataclass(frozen=True)
class Relay(qhw.Position):
    """The sender teleports a secret bit. Then the guesser flips it or not, as the first outcome says, and reads it."""

    bit: int
    seen: tuple = ()

    def to_move(self):
        return "guesser" if self.seen else "sender"

    def legal_moves(self):
        return ["read"] if self.seen else ["send"]

    def qubits(self):
        return ["from", "via", "to"]

    def prepare(self, circuit):
        if self.bit:
            circuit.x(0)

    def gates(self, move, circuit):
        if move == "send":
            circuit.h(1), circuit.cx(1, 2), circuit.cx(0, 1), circuit.h(0), circuit.measure([0, 1], [0, 1])
            with circuit.if_test((1, 1)):
                circuit.x(2)
            return
        if self.seen[0]:
            circuit.x(2)
        circuit.measure(2, 2)

    def after(self, move, outcome):
        return replace(self, seen=self.seen + outcome)

    def verdict(self):
        return ("sender", "guesser")[self.seen[2]] if len(self.seen) == 3 else None

    def cells(self, seat):
        return [[f"secret-{self.bit}" if seat == "sender" else "?"], ["".join(map(str, self.seen))]]


class RelayRules(qhw.Rules):
    name, sides, secret_keys = "relay", ("sender", "guesser"), ("bit",)
    keys: ClassVar = {"bit": 0}

    def draw_secrets(self, keys, rng):
        return {"bit": rng.getrandbits(1)}

    def start(self, keys):
        return Relay(keys["bit"])


@pytest.mark.parametrize("feed_forward", [False, True])
def test_gates_may_depend_on_outcomes_within_a_move_and_across_moves(feed_forward):
    qhw.register(RelayRules)
    game = {"rules": "relay", "bit": 1, "moves": ["send", "read"]}
    boards = {f"?/{a}{b}{1 - a}": Fraction(1, 4) for a in (0, 1) for b in (0, 1)}
    assert {board.replace(" ", ""): chance for board, chance in qhw.exact(game)[0].boards.items()} == boards
    (result,) = qhw.run(game, shots=400, seed=1, feed_forward=feed_forward).games
    assert result.impossible == 0
    assert_fits(result.boards, boards)


def test_a_secret_is_shown_only_to_its_seat(served):
    qhw.register(RelayRules())
    assert qhw.check(rules="relay")
    game = qhw.Game("relay", seed=3)
    game.play("send")
    assert "secret-" in pickle.loads(pickle.dumps(game.view("sender"))).board
    assert b"secret-" not in pickle.dumps(game.view("guesser"))
    assert (game.keys["bit"], game.hint(), game.circuit.size()) == ("hidden", "read", 0)
    game.save("relay.yaml")
    assert "bit: hidden" in Path("relay.yaml").read_text()
    game.play("read")
    assert game.verdict == ("sender", "guesser")[game.keys["bit"] ^ int(game.moves[0][-2])]
    assert f"The secret bit was {game.keys['bit']}." in game._repr_html_()
    for use_bank in lambda: qhw.bank(rules="relay"), lambda: qhw.Game("relay", bank=True):
        with pytest.raises(qhw.InputError, match="relay cannot use the bank"):
            use_bank()

    sender = served.new_table("relay", "invite")
    sender.play("send")
    assert "secret-" in sender.get().text
    assert "secret-" not in sender.invited("guesser").get().text + sender.watcher().get().text


def test_a_broken_package_stops_only_its_own_game(cli, monkeypatch, serve):
    monkeypatch.setattr(registry, "_installed", lambda: {"lost": EntryPoint("lost", "no_such_module:Rules", "")})
    assert "no_such_module" in cli("play", "--rules", "lost", code=2).err
    offered = [game["rules"] for game in serve().request("GET", "/api/games").json()["games"]]
    assert offered == ["q3t", "qic-qac-qoe", "epr", "chess"]


def test_importing_a_run_without_its_plugin_names_the_flag(cli):
    def run_qhw(*arguments):
        subprocess.run([*command(), *map(str, arguments), "--plugin", EXAMPLE], check=True, capture_output=True)

    run_qhw("run", LINKED, "--shots", 5)
    run_qhw("export", "latest", "--out", "coins.qhw")
    said = cli("import", "coins.qhw", code=2).err
    assert "--plugin FILE.py; nothing was imported" in said
    assert "in the store" not in said
