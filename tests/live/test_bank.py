"""Filling the bank, and deciding live games from it: each shot once, and each outcome once."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from threading import Barrier
from types import SimpleNamespace

import pytest
import yaml

import qhw
from qhw.backends.provider import JobStatus
from qhw.config import Config
from qhw.execution.runner import Runner
from qhw.execution.watcher import Watcher
from qhw.live.decisions import Decider
from qhw.live.needs import Need
from qhw.program.parts import Game
from qhw.store.series import Series
from qhw.store.store import Store
from tests.support import IN_MEMORY, ROOT, SMALL_DEVICE, assert_fits, spawn

BY_COMPUTER = "--bank", "--computer", "all"
BELL = Game("q3t", "bell", "", {"finish": False}, ("measure 5 = black", "cnot 1 5", "measure 1"))


def sql(statement):
    with closing(sqlite3.connect(Path(os.environ["QHW_HOME"], "runs.sqlite"))) as connection, connection:
        return connection.execute(statement).fetchall()


def sources_of_live_games():
    states = [json.loads(text)["state"] for (text,) in sql("SELECT state FROM live_games")]
    return [source for state in states for outcome in state.get("outcomes", ()) for source in outcome["sources"]]


def assert_each_used_shot_served_once():
    served = Counter((each["run"], each["part"], each["shot"]) for each in sources_of_live_games())
    assert set(served.values()) == {1}
    assert sql("SELECT sum(used) FROM bank") == [(len(served),)]  # for noiseless shots, none of which is passed over


@pytest.fixture
def decider():
    with Store() as store:

        def make(*, bank=True, **settings):
            series = Series.load(store, "hall") or Series.new("hall", Config(seed=1, **settings), {})
            return Decider(Runner(store, Watcher(yes=True)), series, name="hall", bank=bank)

        yield make


def needs(count, game=BELL, turn="0"):
    return [Need(f"table {number}", turn, game) for number in range(count)]


@pytest.mark.parametrize("rules", ["q3t", "epr"])
def test_one_job_serves_processes_that_play_at_once(cli, ibm, rules):
    """The benchmark does this with fifteen."""
    cli("bank", "--rules", rules, "--games", 15, *SMALL_DEVICE)
    tables = [spawn("play", f"{n}.yaml", "--rules", rules, "--seed", n, *BY_COMPUTER) for n in range(3)]
    printed = [table.communicate() for table in tables]
    assert [table.returncode for table in tables] == [0] * 3, printed
    (job,) = ibm.jobs
    assert 0 < ibm.seconds_used <= 10
    on_screen = "banked beforehand, on ibm_hanoi" if rules == "epr" else f"on ibm_hanoi, job {job}"  # cards are hidden
    assert all(on_screen in out and "simulated" not in out for out, _ in printed)
    assert all(f"on ibm_hanoi, job {job}" in Path(f"{n}.yaml").read_text() for n in range(3))
    assert all("unfinished" not in game.verdicts for game in qhw.exact([f"{n}.yaml" for n in range(3)]))
    assert_each_used_shot_served_once()


def test_an_outcome_is_the_devices_own_shot_and_says_where_it_came_from(cli, ibm, typing):
    def ones_after_two_impossible_shots(bits, qubits):
        bits[:] = 1
        bits[:2, ::2] = 0
        return bits

    ibm.tamper = ones_after_two_impossible_shots
    cli("bank", "--games", 1, "--set", "size=2", *SMALL_DEVICE)
    Path("start.yaml").write_text("rules: q3t\nsize: 3\nmoves: [measure 5 = black, cnot 1 5]\n")
    typing("measure 1")
    shown = cli("play", "start.yaml", "--bank", "--computer", "none", code=3).out
    assert "ibm_hanoi decides: measure 1 = black (2 impossible shots passed over)" in shown
    (source,) = sources_of_live_games()
    with Store() as store:
        (slot,) = (slot for slot in store.plan(source["run"]).slots if slot.part == source["part"])
    first, second = (
        op.qubits[0] for op in sorted((op for op in slot.ops if op.bit is not None), key=lambda op: op.bit)
    )
    said = f"banked beforehand ({source['taken'][:10]}), on ibm_hanoi, job {next(iter(ibm.jobs))}"
    for text in shown, Path("start-played.yaml").read_text():
        assert f"{said}, qubits {first} and {second}" in " ".join(text.split())


KILLED_AT_A_COMMIT = """
import os, sys
from qhw.cli.main import main
from qhw.store.database import Database
query, wrote = Database.query, False
def query_or_die(self, sql, *values):
    global wrote
    wrote = wrote or sql.startswith("INSERT INTO decisions")
    if sql == "COMMIT" and wrote:
        if sys.argv[1] == "after":
            query(self, sql)
        os._exit(9)
    return query(self, sql, *values)
Database.query = query_or_die
main(sys.argv[2:])
"""


@pytest.mark.parametrize(("moment", "drawn"), [("before", 0), ("after", 1)])
def test_a_kill_neither_serves_a_shot_twice_nor_draws_an_outcome_again(cli, moment, drawn):
    cli("bank", "--games", 2, "--seed", 1)
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AT_A_COMMIT, moment, "play", "a.yaml", *BY_COMPUTER], check=False
    )
    assert killed.returncode == 9
    stored = [json.loads(text) for (text,) in sql("SELECT decision FROM decisions")]
    assert (len(stored), sql("SELECT sum(used) FROM bank")) == (drawn, [(drawn,)])
    cli("play", "b.yaml", *BY_COMPUTER)
    cli("play", "a.yaml")
    for decision in stored:
        assert decision["sources"][0] in sources_of_live_games()
        assert yaml.safe_load(Path("a.yaml").read_text())["moves"][:1] == decision["change"]["moves"]
    assert_each_used_shot_served_once()


def test_a_decider_answers_many_games_with_one_job_and_the_same_again(decider, acme):
    other = Game("qic-qac-qoe", "", "", {"finish": False}, ("zh 1", "measure 1"))
    waiting = [*needs(40), *needs(2, other, "1")]
    assert decider(bank=False, backend="acme_one").decide_at_once(waiting) == [None] * 42
    decisions = decider(bank=False, backend="acme_one").decide(waiting)
    assert {each.game.moves[-1] for each in decisions} == {"measure 1 = white", "measure 1 = black", "measure 1 = x"}
    sources = {source for each in decisions for source in each.sources}
    assert (len(sources), {(source.kind, source.job) for source in sources}) == (42, {("job", *acme.jobs)})
    assert decider(bank=False).decide(waiting) == decider(bank=False).decide_at_once(waiting) == decisions


def test_thousands_of_banked_outcomes_fit_the_exact_chances(decider):
    qqq = Game("qic-qac-qoe", "", "", {"finish": False}, (*["h 9"] * 16, "h 2", "cnot 1 2", "zh 3", "cnot 2 3"))
    decisions = decider().decide([*needs(2000), *needs(2000, qqq, "1")])
    assert_fits(
        Counter(each.game.moves[-1] for each in decisions[:2000]),
        dict.fromkeys(["measure 1 = white", "measure 1 = black"], Fraction(1, 2)),
    )
    (exact,) = qhw.exact({"rules": "qic-qac-qoe", "moves": list(qqq.moves)})
    assert_fits(Counter(each.game.settings["final"] for each in decisions[2000:]), exact.boards)
    assert len({source for each in decisions for source in each.sources}) == sum(
        len(each.sources) for each in decisions
    )


def test_a_banked_match_takes_no_job_and_optimal_play_fits_its_value(cli, acme, solved):
    cli("bank", "--games", 2000, *IN_MEMORY)
    match = cli("match", "--white", "optimal", "--black", "optimal", "--games", 2000, "--bank", "--json").json
    assert (len(acme.jobs), match["jobs"], match["backend"]) == (1, 0, "acme_one")
    assert match["banked"] == {"on acme_one": match["decisions"]}
    lead = (match["verdicts"]["white"] - match["verdicts"]["black"]) / 2000
    assert lead == pytest.approx(-41 / 256, abs=4 / 2000**0.5)  # a game's score has a variance under 1
    assert sql("SELECT count(*) FROM decisions") == [(0,)]


def test_a_banked_match_that_is_stopped_resumes_to_the_same_end(cli):
    terms = "match", "--white", "random", "--black", "entangler", "--games", 5, "--bank", "--seed", 1
    cli("bank", "--games", 5, "--seed", 1)
    home = Path(os.environ["QHW_HOME"])
    shutil.copy(home / "runs.sqlite", "filled.sqlite")
    cli(*terms, "--out", "unbroken")
    used = sql("SELECT used FROM bank")
    shutil.copy("filled.sqlite", home / "runs.sqlite")
    for _ in range(2):
        assert "--bank" in cli(*terms, "--out", "broken", "--timeout", 0, code=3).err
    cli(*terms, "--out", "broken")
    assert sql("SELECT used FROM bank") == used
    assert [path.read_text() for path in sorted(Path("broken").iterdir())] == [
        path.read_text() for path in sorted(Path("unbroken").iterdir())
    ]


def test_a_match_that_was_paused_before_decisions_were_stored_draws_from_its_runs_again(cli):
    terms = "match", "--white", "random", "--black", "entangler", "--games", 5, "--seed", 1
    unbroken = cli(*terms, "--json").json
    for _ in range(2):
        cli(*terms, "--out", "games", "--timeout", 0, code=3)
    sql("DELETE FROM decisions")
    sql("UPDATE live_games SET state = json_remove(state, '$.spent')")
    resumed = cli(*terms, "--out", "games", "--json").json
    assert all(resumed[key] == unbroken[key] for key in ("verdicts", "decisions", "jobs"))


def test_a_dry_bank_is_topped_up_by_one_job_within_the_budget(cli, acme):
    assert "add --yes" in cli("play", "a.yaml", *BY_COMPUTER, "--backend", "acme_one", code=2).err
    assert "--max-qpu-seconds" in cli("play", "a.yaml", "--yes", "--max-qpu-seconds", 1, code=2).err
    assert not acme.jobs
    assert "1 job on acme_one" in cli("play", "a.yaml", "--yes", "--max-qpu-seconds", 10).out
    assert "0 jobs" in cli("play", "b.yaml", *BY_COMPUTER).out
    sql("UPDATE bank SET used = size, remaining = 0")
    cli("play", "c.yaml", *BY_COMPUTER, "--yes")
    assert len(acme.jobs) == 2


def test_a_job_that_is_on_its_way_is_shared_and_never_paid_twice(cli, acme):
    acme.hold = True
    for arguments in [("bank", "--games", 3)] * 2 + [("play", "a.yaml", *BY_COMPUTER)]:
        cli(*arguments, *IN_MEMORY, "--timeout", 5, code=3)
    assert "has brought no shots yet" in cli("bank").out
    acme.hold = False
    cli("collect", "latest")
    assert "already holds enough" in cli("bank", "--games", 3, *IN_MEMORY).out
    cli("play", "a.yaml")
    assert len(acme.jobs) == 1


def test_fills_and_a_game_that_are_all_at_their_questions_send_one_job(acme, monkeypatch):
    together = Barrier(4, timeout=60)
    monkeypatch.setattr(Watcher, "approve", lambda *_: together.wait())
    monkeypatch.setattr(qhw.Game, "_approve", lambda *_: None)
    with ThreadPoolExecutor(4) as pool:
        fills = [pool.submit(qhw.bank, games=15, backend="acme_one") for _ in range(3)]
        game = pool.submit(qhw.Game, "q3t", moves=["measure 5"], bank=True, backend="acme_one")
    assert all(len(fill.result().deposits) == 1 for fill in fills)
    assert (len(acme.jobs), "banked" in game.result().origins[1]) == (1, True)


@pytest.mark.parametrize("arguments", [("bank", "--games", 3), ("play", "a.yaml", *BY_COMPUTER)])
@pytest.mark.parametrize("again", [(), ("--retry-failed",)])
def test_one_that_waits_at_its_question_blocks_nobody_and_pays_for_nothing_that_has_come(
    cli, acme, monkeypatch, arguments, again
):
    if again:
        acme.endings = [JobStatus("failed", "it broke")]
        cli(*arguments, *IN_MEMORY, code=1)

    def answer():
        qhw.bank(games=3, backend="acme_one", yes=True, timeout=600)
        monkeypatch.setattr(sys.stdin, "isatty", lambda: False)
        return "y"

    monkeypatch.setattr("sys.stdin", SimpleNamespace(isatty=lambda: True, readline=answer))
    is_paused = bool(again) and arguments[0] == "play"
    assert "nothing more is sent" in cli(*arguments, "--backend", "acme_one", *again, code=3 * is_paused).err
    if is_paused:
        cli(*arguments, "--backend", "acme_one", *again)
    assert len(acme.jobs) == 1 + len(again)


@pytest.mark.parametrize("step", ["validate", "submit", "status", "shots"])
def test_a_fill_that_is_killed_is_finished_by_the_next(cli, acme, step):
    acme.broken = {step: SystemExit(9)}
    cli("bank", "--games", 3, *IN_MEMORY, code=9)
    acme.broken = {}
    assert cli("bank", "--games", 3, "--backend", "acme_one", "--json").json["deposits"][0]["state"] == "done"
    assert len(acme.jobs) == 1


def test_a_failed_job_stops_only_the_game_that_sent_it(cli, acme):
    acme.endings = [JobStatus("failed", "it broke")]
    assert "--retry-failed" in cli("play", "a.yaml", *BY_COMPUTER, *IN_MEMORY, code=1).err
    cli("play", "a.yaml", "--yes", code=1)
    assert len(acme.jobs) == 1
    cli("play", "b.yaml", *BY_COMPUTER, *IN_MEMORY)
    cli("play", "a.yaml")
    assert len(acme.jobs) == 2


def test_a_simulated_bank_never_decides_a_game_on_hardware(cli, acme):
    cli("bank", "--games", 1, *IN_MEMORY, "--simulate")
    assert "acme_one (simulated)" in cli("play", "a.yaml", *BY_COMPUTER).out
    simulated = sources_of_live_games()
    assert {each["hardware"] for each in simulated} == {False}
    assert "simulated" not in cli("play", "b.yaml", *BY_COMPUTER, *IN_MEMORY).out
    assert {each["job"] for each in sources_of_live_games() if each not in simulated} == set(acme.jobs)
    assert "simulated on ideal" in cli("play", "c.yaml", *BY_COMPUTER, "--backend", "ideal").out


def test_filling_a_simulated_bank_again_with_one_seed_gives_new_shots(cli):
    cli("bank", "--games", 1, "--seed", 1)
    sql("UPDATE bank SET used = size, remaining = 0")
    cli("bank", "--games", 1, "--seed", 1)
    assert sql("SELECT count(DISTINCT shots) FROM bank WHERE part = 0") == [(2,)]


def test_where_an_outcome_came_from_does_not_betray_the_cards(cli, typing):
    cli("bank", "--rules", "epr", "--games", 1, "--backend", "fake_kingston", "--seed", 1)
    typing("look 1 2 mark")
    shown = cli("play", "g.yaml", "--rules", "epr", "--bank", "--computer", "none", code=3).out
    assert "banked beforehand" in shown
    assert "qubit" not in shown + Path("g.yaml").read_text()
    cli("play", "g.yaml", "--computer", "all")
    assert re.search(r"move 1 was banked .* qubits? \d", Path("g.yaml").read_text())


@pytest.mark.parametrize("settings", [("--verify",), ("--twirl", "--rounds", 4)])
def test_the_bank_takes_the_usual_settings(cli, settings):
    cli("bank", "--games", 1, "--backend", "fake_kingston", "--seed", 1, *settings)
    (deposit,) = cli("bank", "--json").json["deposits"]
    assert 0.7 * deposit["shots"] < deposit["left"] < deposit["shots"]
    assert "0 jobs" in cli("play", "g.yaml", *BY_COMPUTER).out


def test_a_chess_collapse_comes_from_the_bank(acme):
    qhw.bank("chess", 1, backend="acme_one", yes=True)
    game = qhw.Game("chess", moves=["q e2e4", "q g8h6f5", "e4f5"], bank=True)
    assert " = f5" in game.moves[-1]
    assert (len(acme.jobs), sql("SELECT sum(used) FROM bank")) == (1, [(1,)])


def test_the_banks_shots_are_not_shown_and_go_with_their_run(cli):
    run = qhw.bank(games=1).run
    assert "is for the bank" in cli("show", run).out
    assert run in cli("runs").out + cli("status", run).out
    for arguments in (
        ("compare",),
        ("report", "--out", "r.html"),
        ("export", "--out", "a.csv"),
        ("export", "--out", "a.qhw"),
    ):
        assert "filled the bank" in cli(*arguments, run, code=2).err
    cli("delete", run, "--yes")
    assert "The bank is empty" in cli("bank").out


def test_the_whole_history_is_offered_at_the_end(cli, typing, monkeypatch):
    assert "qhw run g.yaml --backend ideal" in cli("play", "g.yaml", *BY_COMPUTER).out
    assert qhw.show("latest").purpose == "bank"
    typing("y")
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    cli("play", "g.yaml", "--computer", "none")
    assert [game.name for game in qhw.show("latest").games] == ["g"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("bank", "--rules", "go"), "unknown rules"),
        (("bank", "--games", 1, "--set", "colour=red"), 'unknown key "colour"'),
        (("bank", "--backend", "fake_kingston"), "say for which games"),
        (("bank", "--games", 50_000, *IN_MEMORY, "--max-qpu-seconds", 5), "max_qpu_seconds is 5"),
        (("bank", "--games", 1, "--backend", "acme_one"), "add --yes"),
        (("play", "--rules", "qic-qac-qoe", "--blind", "--bank"), "a blind game is one circuit"),
    ],
)
def test_what_is_refused_stores_and_sends_nothing(cli, acme, arguments, said):
    assert said in cli(*arguments, code=2).err
    assert (acme.jobs, cli("runs", "--json").json["runs"]) == ({}, [])


def test_the_estimate_for_epr_says_how_many_jobs_a_game_takes(cli, acme, typing):
    typing()
    epr = "--rules", "epr", "--computer", "none", *IN_MEMORY
    short = cli("play", "a.yaml", *epr, "--max-qpu-seconds", 20, code=3)
    least, most = map(int, re.search(r"such games take (\d+) to (\d+) jobs", short.out).groups())
    assert 4 < least < 10 < most < 25
    assert "may stop midway" in short.err
    assert "warning" not in cli("play", "b.yaml", *epr, "--config", ROOT / "configs/hardware.yaml", code=3).err


def test_one_tables_top_up_does_not_move_the_others_to_its_backend():
    qhw.bank(rules="q3t", games=15, seed=1)
    qhw.Game("q3t", bank=True, backend="classical").play("measure 1")
    game = qhw.Game("q3t", bank=True)
    game.play("measure 1")
    assert "ideal" in game.origins[1]


def test_an_outcomes_origin_tells_nothing_of_hidden_cards():
    qhw.bank(rules="q3t", games=2, seed=1)  # which holds the state of a lone card, and not that of a pair
    qhw.bank(rules="epr", games=2, seed=1)
    game = qhw.Game("epr", cards=4, pairs=1, bank=True, seed=1)
    for other in 2, 3, 4:
        game.play(f"look 1 {other} number")
        game.play("pass")
    assert len(game.origins) == 3
    assert len(set(game.origins.values())) == 1
