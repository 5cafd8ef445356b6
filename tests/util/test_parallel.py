"""All cores are used where a fork is unsafe too: in a program with threads, such as a notebook, and off Linux."""

import os
import signal
import subprocess
import sys
from textwrap import dedent

import psutil
import pytest

from qhw._util import parallel
from tests.support import ROOT

# A thread rules out a fork. There is no `__main__` guard.
PREAMBLE = """
import multiprocessing, os, signal, threading, time
from qhw._util import parallel
from qhw._util.parallel import local_map
print("started", flush=True)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
os.sched_getaffinity = lambda _: {0, 1}
"""
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="it signals a process group")


@pytest.fixture
def start(write):
    processes = []

    def start_script(script):
        command = [sys.executable, write(PREAMBLE + dedent(script), "script.py")]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        processes.append(subprocess.Popen(command, text=True, env=environment, start_new_session=True, **pipes))
        return processes[-1]

    yield start_script
    for process in processes:
        process.kill()


def test_workers_keep_the_order_the_spelling_and_errors_and_start_none_of_their_own(start):
    script = """
        from qhw import BackendError, InputError
        from qhw._util.advice import option, use_spelling
        from qhw.cli.terminal import ShellSpelling
        def work(number):
            if number == 4:
                raise InputError(option("dry_run"))
            return number, os.getpid(), set(local_map(lambda _: os.getpid(), range(4), seconds_each=9))
        try:
            with use_spelling(ShellSpelling()):
                for number, pid, nested in local_map(work, range(5), seconds_each=9):
                    print(number, pid != os.getpid(), nested == {pid})
        except InputError as error:
            print(error)
        print(set(local_map(lambda _: os.getpid(), range(4), seconds_each=0.1)) == {os.getpid()})
        lock = threading.Lock()  # it cannot be pickled
        print(set(local_map(lambda _: lock and os.getpid(), range(4), seconds_each=9)) == {os.getpid()})
        try:
            list(local_map(os._exit, [1, 1], seconds_each=9))
        except BackendError as error:
            print(error)
    """
    out, err = start(script).communicate(timeout=100)
    in_order = [f"{number} True True" for number in range(4)]
    killed = "a worker process was killed, perhaps for want of memory"
    assert out.splitlines() == ["started", *in_order, "--dry-run", "True", "True", killed], err


@needs_posix
def test_a_worker_is_born_deaf_to_ctrl_c(start):
    """It inherits the block, which shields it until it has started and can ignore the signal."""
    script = """
        def is_deaf(_):
            return signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])
        print(*local_map(is_deaf, range(2), seconds_each=9), is_deaf(None))
    """
    assert start(script).communicate(timeout=100) == ("started\nTrue True False\n", "")


@needs_posix
@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
@pytest.mark.parametrize("fork", [False, True] if sys.platform == "linux" else [False])
def test_busy_workers_end_with_their_parent(start, stop, fork):
    script = f"""
        parallel._can_fork = lambda: {fork}
        try:
            for _ in local_map(time.sleep, [0, 600, 600, 600], seconds_each=9):
                print(*(child.pid for child in multiprocessing.active_children()), flush=True)
        except KeyboardInterrupt:
            print("interrupted")
    """
    process = start(script)
    process.stdout.readline()
    workers = [psutil.Process(int(pid)) for pid in process.stdout.readline().split()]
    assert len(workers) == 2
    if stop == "kill":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGINT)
    output = process.communicate(timeout=100)  # the workers hold the pipes too, so this waits for them
    assert stop == "kill" or output == ("interrupted\n", "")


def test_every_stage_gives_the_same_in_spawned_workers(start):
    script = """
        import qhw
        from qhw.compiler import routing
        from tests.support import benchmark_games
        def outcome():
            routing._known_routes.cache_clear()
            result = qhw.run(benchmark_games(3), backend="fake_kingston", shots=50, seed=1)
            compared = qhw.compare(result.run)["runs"][0]["games"]
            return [game.boards for game in result.games], compared
        alone = outcome()
        parallel._WORTH_A_FORK_SECONDS = parallel._WORTH_A_SPAWN_SECONDS = 1e-9
        print(outcome() == alone)
    """
    process = start(script)
    out, err = process.communicate(timeout=200)
    assert (process.returncode, out.splitlines()[:2]) == (0, ["started", "True"]), err


def test_every_kind_of_worker_runs_each_step_once_before_its_next_task(start):
    script = """
        import asyncio, sys
        from qhw._util.isolation import IsolatedProcess
        from qhw.serve.workers import Processes
        def record(letter):
            parallel.run_in_every_worker(lambda: os.environ.update(STEPS=os.environ.get("STEPS", "") + letter))
        def steps(_=None):
            return os.environ.get("STEPS")
        async def main():
            served, isolated = Processes(1), IsolatedProcess()
            for letter in "ab":
                record(letter)
                print(await served.run(steps), isolated.call(steps, seconds=60))
            served.close()
        asyncio.run(main())
        print(*local_map(steps, range(4), seconds_each=9))
        parallel._can_fork = lambda: sys.platform == "linux"
        print(*local_map(steps, range(4), seconds_each=9), steps())
    """
    out, err = start(script).communicate(timeout=100)
    assert out.splitlines() == ["started", "a a", "ab ab", "ab ab ab ab", "ab ab ab ab None"], err


def test_a_dask_worker_runs_each_step_once(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(parallel, "_steps", [])
    monkeypatch.setenv("STEPS", "")
    parallel.run_in_every_worker(lambda: os.environ.update(STEPS=os.environ["STEPS"] + "a"))
    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **place) as cluster:
        found = parallel.cluster_map(os.getenv, ["STEPS"] * 3, seconds_each=1, address=cluster.scheduler_address)
        assert list(found) == ["a"] * 3
