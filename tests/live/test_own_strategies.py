"""Strategies that the user writes, matches of every rule set, and tournaments."""

import os
import re
import shlex
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pytest
import yaml

import qhw
from qhw._util.intervals import wilson
from qhw.games import rules_named
from qhw.games.q3t.strategies import STRATEGIES
from qhw.live.decisions import Decider
from tests.support import ROOT, SMALL_DEVICE

FIRST_MOVE = "def play(game, rng):\n    return game.legal_moves()[0]\n"
ANY_MOVE = "def play(game, rng):\n    return rng.choice(game.legal_moves())\n"
FICKLE = "import random\ndef play(game, rng):\n    return random.choice(game.legal_moves())\n"
LEAVES_A_MARK = "open('loaded', 'w').close()\n" + FIRST_MOVE


def games_in(folder):
    return [yaml.safe_load(path.read_text()) for path in sorted(Path(folder).glob("*.yaml"))]


def stop_after(monkeypatch, rounds):
    """Interrupt just after a round's outcomes have been drawn, and return the games as they were decided."""
    decide, seen = Decider.decide, []

    def interrupted(self, needs, **options):
        decisions = decide(self, needs, **options)
        seen.append([decision.game.moves for decision in decisions])
        if len(seen) == rounds:
            raise KeyboardInterrupt
        return decisions

    monkeypatch.setattr(Decider, "decide", interrupted)
    return seen


@pytest.mark.parametrize(
    ("rules", "theirs", "keys"),
    [("q3t", "classical", ["hadamard=true", "phases=random"]), ("qic-qac-qoe", "random", []), ("epr", "bayes", [])],
)
def test_a_match_of_any_rules_replays_to_its_verdicts(cli, write, rules, theirs, keys):
    write("def play(game, rng):\n    return game.hint(None if game.rules == 'epr' else 'random', rng)\n", "mine.py")
    flags = ["--rules", rules, *(f"--set={key}" for key in keys), "--games", 3, "--seed", 1, "--out", "m", "--json"]
    match = cli("match", "--white", "mine.py:play", "--black", theirs, *flags).json
    colour_of = {side: colour for colour, side in match["sides"].items()} | {"draw": "draw"}
    replayed = Counter(colour_of[verdict] for game in qhw.exact("m") for verdict in game.verdicts)
    assert replayed == Counter(match["verdicts"])
    assert (replayed.total(), match["forfeits"], match["stopped"]) == (3, [], 0)


def test_a_match_of_chess(monkeypatch):
    monkeypatch.setattr("qhw.games.chess.strategies._WORK", 1000)
    result = qhw.match("random", "search", rules="chess", games=1, seed=1, out="m")
    assert result.verdicts == {"white": 0, "black": 1, "draw": 0}
    assert list(qhw.exact("m")[0].verdicts) == ["black"]


@pytest.mark.parametrize(("rules", "opener"), [("q3t", "black"), ("qic-qac-qoe", "o")])
def test_black_can_open(rules, opener):
    result = qhw.match(lambda game, rng: None, lambda game, rng: 1, rules=rules, first="black", games=1, out="m")
    assert [(forfeit.colour, forfeit.move) for forfeit in result.forfeits] == [("black", 1)]
    assert (result.sides["black"], games_in("m")[0]["first"], result.backend) == (opener, opener, None)


def test_each_fault_forfeits_its_own_game_and_the_rest_go_on(cli, write):
    write(
        "import os, sys\n"
        "def play(game, rng):\n"
        "    print('noise')\n"
        "    if not game.moves:\n"
        "        with open('calls', 'a') as calls:\n"
        "            calls.write('.')\n"
        "        number = os.path.getsize('calls')\n"
        "        if number == 1: return 'cnot 1 2'\n"
        "        if number == 2: raise ValueError('bad\\n\\x1b[2Jluck')\n"
        "        while number == 3: pass\n"
        "        if number == 4: os._exit(1)\n"
        "        if number == 5: sys.exit()\n"
        "        if number == 6: return 5\n"
        "        if number == 7: return 'measure 5 = white'\n"
        "        if number == 8: input()\n"
        "    return game.legal_moves()[0]\n",
        "mine.py",
    )
    flags = "--games", 9, "--think", 3, "--out", "m", "--json"
    match = cli("match", "--white", "mine.py:play", "--black", "classical", *flags).json
    starts = [
        'played "cnot 1 2", which is not legal: the target must have a colour',
        r"raised ValueError at line 9: bad\n\x1b[2Jluck",
        "thought for more than 3 s",
        "ended its process",
        "raised SystemExit at line 12",
        "returned int",
        'played "measure 5 = white", which is not legal: the backend decides',
        "raised EOFError at line 15",
    ]
    assert [lost["reason"][: len(start)] for lost, start in zip(match["forfeits"], starts, strict=True)] == starts
    assert [lost["game"] for lost in match["forfeits"]] == [*range(1, 9)]
    assert match["verdicts"]["black"] >= 8
    assert len(games_in("m")[8]["moves"]) >= 3
    assert "# forfeited at move 1: mine.py:play raised ValueError" in Path("m/game-2.yaml").read_text()


@pytest.mark.parametrize(
    ("rules", "keys", "secret"), [("epr", {}, "cards"), ("q3t", {"phases": "random", "size": 4}, "phases")]
)
def test_a_strategy_is_sent_the_same_whatever_the_secret(rules, keys, secret):
    def pry(game, rng):
        import hashlib
        import pickle

        raise ValueError(game.keys[secret], hashlib.sha256(pickle.dumps(game)).hexdigest(), os.getpid())

    result = qhw.match(pry, "bayes" if rules == "epr" else "random", rules=rules, keys=keys, games=4, seed=1, out="m")
    assert len({str(game[secret]) for game in games_in("m")}) == 4
    (reason,) = {forfeit.reason for forfeit in result.forfeits}
    assert "('hidden', " in reason
    assert not reason.endswith(f" {os.getpid()})")


@pytest.mark.parametrize(
    ("source", "name", "said"),
    [
        (FIRST_MOVE, "mine.py", "is written FILE.py:NAME"),
        (FIRST_MOVE, "other.py:play", "other.py: "),
        (FIRST_MOVE, "mine.py:plya", "is not defined; the file has play"),
        ("def play(game):\n  pass", "mine.py:play", "takes two arguments"),
        ("\ndef play(game, rng)\n", "mine.py:play", "raised SyntaxError at line 2"),
        ("import nothing_of_the_kind", "mine.py:play", "raised ModuleNotFoundError at line 1"),
        ("", "greedy", '"optimal" or FILE.py:NAME'),
    ],
)
def test_a_strategy_that_cannot_be_loaded_is_refused_before_any_job(cli, write, source, name, said):
    write(source, "mine.py")
    assert said in cli("match", "--white", "classical", "--black", name, "--out", "m", code=2).err
    assert (list(qhw.runs()), Path("m").exists()) == ([], False)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("match --white bayes --black bayes --rules epr --set players=3", "for two sides"),
        ("match --white search --black search --rules chess --first black", "white always opens"),
        ("match --white random --black optimal --set size=4", "only the plain game"),
        ("match --white random --black random --set sise=4", "size"),
        ("match --white random --black random --set first=white --first black", "disagrees"),
        ("match --white random --black random --rules go", "q3t"),
        ("match --white random --black random --think nan", "above 0"),
        ("tournament random", "from 2 to 64"),
        ("tournament random Random", "named twice"),
        ("tournament random classical entangler --games 9000", "--games 8333 would fit"),
    ],
)
def test_bad_terms_are_refused(cli, arguments, said):
    assert said in cli(*arguments.split(), code=2).err


def test_a_seed_repeats_and_a_file_may_import_its_neighbour(write):
    Path("bots").mkdir()
    write(ANY_MOVE, "bots/shared.py")
    Path("bots/Mine.py").write_bytes("from shared import play\r\n".encode("utf-16"))  # as PowerShell saves it
    for folder in "ab":
        qhw.match("bots/Mine.py:play", "random", games=3, seed=5, out=folder)
    assert games_in("a") == games_in("b")
    assert len({game["moves"][0][:9] for game in games_in("a")}) > 1


def test_an_endless_game_is_stopped_as_a_draw():
    def dither(game, rng):
        return "h 1"

    result = qhw.match(dither, dither, keys={"hadamard": True}, games=1, max_moves=6, out="m")
    assert (result.stopped, result.verdicts["draw"], len(games_in("m")[0]["moves"])) == (1, 1, 6)


def test_resuming_draws_no_outcome_again_though_the_strategy_does_not_repeat(cli, write, monkeypatch):
    write(FICKLE, "my bot.py")
    seen = stop_after(monkeypatch, 2)
    terms = "my bot.py:play", "classical", "--set", "size=3", "--games", 3, "--out", "t"
    stopped = cli("tournament", *terms, code=3).err
    write(LEAVES_A_MARK, "my bot.py")
    assert "unfinished tournament" in cli("tournament", "random", "classical", "--out", "t", code=2).err
    assert not Path("loaded").exists()
    resumed = cli(*shlex.split(re.search(r"qhw (tournament .*)", stopped)[1]), "--json")
    assert seen[2:4] == seen[:2]
    assert [tuple(game["moves"][: len(then)]) for game, then in zip(games_in("t"), seen[1], strict=True)] == seen[1]
    assert len(qhw.runs()) == resumed.json["jobs"] <= 9
    assert "my bot.py:play has changed" in resumed.err


def test_a_tournament_adds_up_and_shares_its_jobs(cli, ibm, write):
    write("def play(game, rng):\n    return 'pass'\n", "bad.py")
    names = "classical", "entangler", "bad.py:play"
    found = cli("tournament", *names, "--games", 3, "--out", "t", *SMALL_DEVICE, "--json").json
    assert len(ibm.jobs) == found["jobs"] <= 9
    assert len({(each["white"], each["black"]) for each in found["pairings"]}) == 6
    points, verdicts = Counter(), {game.name: next(iter(game.verdicts)) for game in qhw.exact("t")}
    for path in Path("t").iterdir():
        seats = dict(re.findall(r"^# (white|black): (.*)", path.read_text(), re.MULTILINE))
        for colour, name in seats.items():
            if "bad.py:play" in seats.values():
                points[name] += name != "bad.py:play"
            else:
                points[name] += {colour: 1, "draw": 0.5}.get(verdicts[path.stem], 0)
    assert {each["strategy"]: each["share"] * 12 for each in found["standings"]} == pytest.approx(dict(points))
    last = found["standings"][-1]
    assert (last["strategy"], last["forfeits"], last["interval"]) == ("bad.py:play", 12, list(wilson(0, 12)))


def test_a_tournament_from_the_bank_needs_no_job():
    qhw.bank(rules="q3t", games=120, seed=1)
    result = qhw.tournament(["classical", "entangler", "random"], games=10, bank=True, seed=1)
    assert (result.jobs, result.banked) == (0, {"simulated on ideal": result.decisions})
    assert result.head_to_head["classical", "random"].wins == result.head_to_head["random", "classical"].losses


def test_a_live_game_loads_a_file_only_while_it_is_named(cli, write, typing):
    write(LEAVES_A_MARK, "Mine.py")
    typing("measure 5", "quit")
    stopped = cli("play", "g.yaml", "--strategy", "Mine.py:play", code=3)
    assert "black (computer): measure 1" in stopped.out
    assert "qhw play g.yaml --strategy Mine.py:play" in stopped.err
    Path("loaded").unlink()
    assert "only if you name it" in cli("play", "g.yaml", code=2).err
    qhw.Game.load("g.yaml").hint("random")
    cli("play", "g.yaml", "--strategy", "classical", "--computer", "all")
    assert not Path("loaded").exists()


def test_a_fault_in_a_live_game_leaves_it_saved(cli, write):
    write("def play(game, rng):\n    return 1 / 0\n", "mine.py")
    flags = "play", "g.yaml", "--computer", "all", "--strategy", "mine.py:play"
    assert "mine.py:play raised ZeroDivisionError at line 2" in cli(*flags, code=2).err
    write(FIRST_MOVE, "mine.py")
    cli(*flags)
    assert qhw.Game.load("g.yaml").verdict != "unfinished"


def test_the_example_beats_classical_with_hadamards():
    example = f"{ROOT}/strategies/quantum.py:sharp"
    result = qhw.match(example, "classical", keys={"hadamard": True}, games=6, seed=1, out="m")
    assert (result.verdicts["white"] >= 5, result.forfeits) == (True, [])
    assert {game["moves"][0] for game in games_in("m")} == {"h 5"}


def test_the_quick_board_and_the_general_one_play_the_same_games():
    """Neither strategy plays h, so allowing it changes only which board follows the game."""
    for folder, keys in ("quick", {}), ("general", {"hadamard": True}):
        qhw.match("classical", "entangler", keys=keys, games=4, seed=1, out=folder)
    assert [game["moves"] for game in games_in("quick")] == [game["moves"] for game in games_in("general")]
    assert any("cnot" in move for game in games_in("quick") for move in game["moves"])


def exact_verdicts(position, players):
    """Follow both outcomes of every measurement. The strategies must not be random."""
    if verdict := position.verdict():
        return Counter({verdict: Fraction(1)})
    move = STRATEGIES[players[position.side]](position, None)
    ways = [(0,), (1,)] if move.startswith("measure") else [()]
    total = sum((exact_verdicts(position.after(move, way), players) for way in ways), Counter())
    return Counter({verdict: chance / len(ways) for verdict, chance in total.items()})


def test_the_papers_strategy_scores_what_the_docs_say():
    as_white = exact_verdicts(rules_named("q3t").start_with({}), ("entangler", "classical"))
    as_black = exact_verdicts(rules_named("q3t").start_with({}), ("classical", "entangler"))
    share = (as_white["white"] + as_black["black"] + (as_white["draw"] + as_black["draw"]) / 2) / 2
    assert f"exactly {share} = {float(share):.1%}" in (ROOT / "docs/teaching/strategies.md").read_text("utf-8")
    played = qhw.tournament("entangler", "classical", games=200, seed=1).standings["entangler"]
    assert played.share == pytest.approx(float(share), abs=0.06)
