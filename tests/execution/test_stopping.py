"""A simulation can be stopped between any two pieces, and a prediction always ends."""

import sys
from dataclasses import replace
from math import inf
from pathlib import Path

import pytest

from qhw import limits
from qhw.analysis import sources
from qhw.analysis.sources import size_predictions
from qhw.backends import engines, simulation, sparse_sampler
from qhw.backends.simulation import Simulator
from qhw.planning import planner
from qhw.store.store import Store
from tests.backends.test_samplers import WIDE_CHESS
from tests.support import CIRCUITS, KINGSTON, SECOND_CHANCE
from tests.test_package import run_script

NOISY = "--backend", "fake_kingston", "--seed", 1


@pytest.fixture
def pieces(monkeypatch):
    """The shots of every piece that is simulated, all in this process."""
    simulated, sample = [], Simulator._sample_piece

    def counting(self, piece):
        simulated.append(piece.task.shots)
        return sample(self, piece)

    monkeypatch.setattr(Simulator, "_sample_piece", counting)
    monkeypatch.setattr("qhw._util.parallel._worker_count", lambda *_: 1)
    return simulated


@pytest.fixture
def no_time(monkeypatch):
    """Any timeout has passed as soon as it is set."""
    monkeypatch.setattr("qhw.execution.simulated_run._LEAST_WORK_SECONDS", 0)
    monkeypatch.setattr("qhw.execution.runner.Deadline.left", property(lambda self: inf if self._end == inf else 0.0))


def stored_shots():
    with Store() as store:
        query = "SELECT game, part, repeat, chunk, count, bits FROM shots WHERE run = ? ORDER BY 1, 2, 3, 4"
        return store.database.query(query, store.plan("latest").run)


@pytest.mark.parametrize(
    "arguments",
    [
        (WIDE_CHESS, "--shots", 15_000, "--repeats", 2),
        (WIDE_CHESS, "--shots", 5, "--simulator", "aer"),
        (SECOND_CHANCE, "--shots", 140_000),
        (CIRCUITS / "paper-table-2.yaml", "--feed-forward", "--shots", 140_000),
    ],
)
def test_a_timeout_stops_after_one_piece_and_changes_no_shot(cli, pieces, no_time, monkeypatch, arguments):
    monkeypatch.setattr(simulation, "_PIECE_SECONDS", 0.02)
    cli("run", *arguments, *NOISY)
    whole, all_pieces = stored_shots(), pieces.copy()
    assert len(all_pieces) >= 3

    pieces.clear()
    assert "To resume" in cli("run", *arguments, *NOISY, "--timeout", 3, code=3).err
    for done in range(1, len(all_pieces)):
        assert pieces == all_pieces[:done]
        assert sum(count for *_, count, _ in stored_shots()) == sum(pieces)
        cli("collect", "latest", "--timeout", 3, code=0 if done == len(all_pieces) - 1 else 3)
    assert stored_shots() == whole


def test_ctrl_c_keeps_the_pieces_that_were_done(cli, pieces, monkeypatch):
    monkeypatch.setattr(simulation, "_PIECE_SECONDS", 0.02)
    arguments = "run", WIDE_CHESS, *NOISY, "--shots", 30_000
    cli(*arguments)
    whole, sample = stored_shots(), sparse_sampler.sample

    def interrupted(*arguments, **keywords):
        if len(pieces) == 3:
            raise KeyboardInterrupt
        return sample(*arguments, **keywords)

    pieces.clear()
    with monkeypatch.context() as patch:
        patch.setattr(sparse_sampler, "sample", interrupted)
        assert "interrupted" in cli(*arguments, code=3).err
    assert [count for *_, count, _ in stored_shots()] == [sum(pieces[:2])]
    assert cli("show", "latest", "--json", code=3).json["games"][0]["shots"] == 0
    cli("collect", "latest")
    assert stored_shots() == whole


def test_a_run_that_began_before_the_sparse_simulator_stays_on_aer(cli, no_time, monkeypatch):
    new_plan = planner.new_plan
    with monkeypatch.context() as patch:
        patch.setattr(planner, "new_plan", lambda *given: replace(new_plan(*given), auto_rule=1))
        cli("run", WIDE_CHESS, *NOISY, "--shots", 3, "--repeats", 2, "--timeout", 3, code=3)
    monkeypatch.delattr(sparse_sampler, "sample")
    document = cli("collect", "latest", "--json").json
    assert (document["simulator"], document["games"][0]["shots"]) == ("aer", 6)


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_workers_drop_their_tasks_when_the_reader_stops():
    script = """
        import multiprocessing, os, time
        from qhw._util.parallel import local_map
        os.sched_getaffinity = lambda _: {0, 1}
        def work(seconds):
            time.sleep(seconds)
            print("finished", seconds, flush=True)
        results = local_map(work, [0, 5, 5, 5], seconds_each=1)
        next(results)
        results.close()
        print(multiprocessing.active_children())
    """
    assert run_script(script) == "finished 0\n[]\n"


def test_predictions_share_the_time_and_the_cheap_ones_lose_nothing():
    seconds_a_shot = [1e-6, 0.01, 1.0, inf, *[0.05] * 20]
    timers = {game: lambda shots, each=each: shots * each for game, each in enumerate(seconds_a_shot)}
    shots = {game: size.shots for game, size in size_predictions(timers, wanted=16_384).items()}
    assert [shots[game] for game in range(4)] == [16_384, 512, 0, 0]
    assert {shots[game] for game in range(4, 24)} == {256, 0}
    assert 100 < sum(timers[game](count) for game, count in shots.items() if count) < 122
    assert size_predictions({1: timers[1]}, wanted=16_384)[1].shots == 2048
    many = size_predictions(dict.fromkeys(range(20_000), timers[0]), wanted=16_384)
    assert not any(size.is_cut for size in many.values())


def test_a_dear_prediction_takes_fewer_shots_and_says_so(cli, pieces, monkeypatch):
    cli("run", WIDE_CHESS, *NOISY)
    monkeypatch.setattr(sources, "_GAME_SECONDS", 2)
    monkeypatch.setattr(engines, "_sparse_cost", lambda *_: engines.Cost(per_call=0.0, per_shot=1e-3))
    pieces.clear()
    (run,) = cli("compare", "latest", "--json").json["runs"]
    assert run["batch"]["cut_predictions"] == {"wide-chess": {"shots": sum(pieces), "wanted": 16_384}}
    assert 256 <= sum(pieces) < 4096
    note = f"Predicted from about {sum(pieces):,} shots"
    assert note in cli("compare", "latest").out
    assert note in cli("show", "latest", "--predicted").err
    cli("report", "latest", "--out", "report.html")
    assert note in Path("report.html").read_text(encoding="utf-8")


def test_a_paid_game_that_cannot_be_simulated_is_compared_without_a_prediction(cli, ibm, monkeypatch):
    cli("run", WIDE_CHESS, SECOND_CHANCE, *KINGSTON, "--shots", 1)
    monkeypatch.setattr(sparse_sampler, "MOST_QUBITS", 10)
    monkeypatch.setattr(limits, "STATE_VECTOR_QUBITS", 2)
    monkeypatch.setattr(sparse_sampler, "_state_sizes", sparse_sampler._state_sizes.__wrapped__)
    (run,) = cli("compare", "latest", "--json").json["runs"]
    assert run["batch"]["cut_predictions"] == {"wide-chess": {"shots": 0, "wanted": 16_384}}
    assert [game["impossible"]["predicted"] is None for game in run["games"]] == [True, False]
    assert run["batch"]["impossible"]["predicted"] is None
    assert "wide-chess: Not predicted" in cli("compare", "latest").out
    assert "readout error above the calibration" not in cli("compare", "latest", "--game", "wide-chess").out
    cli("report", "latest", "--out", "report.html")
    assert "Not predicted" in Path("report.html").read_text(encoding="utf-8")
    shown = cli("show", "latest", "--predicted")
    assert "Not predicted" in shown.out
    assert "too long" in shown.err
