"""Streams that fail, names that the locale lacks, links and pipes as output, and flags that are given twice."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import qhw
from tests.support import SECOND_CHANCE, SMALL_DEVICE, command, q3t

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and /dev/stdout")
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def shell(redirection, *arguments, environment=None):
    words = ["sh", "-c", f'exec "$@" {redirection}', "sh", *command(*arguments)]
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True}
    return subprocess.run(words, env=os.environ | (environment or {}), text=True, check=False, **pipes)


@pytest.mark.parametrize(
    ("redirection", "arguments"),
    [(">/dev/full", ["--help"]), (">/dev/full", ["check", SECOND_CHANCE]), (">&-", ["runs", "--json"])],
)
def test_output_that_cannot_be_written_gets_one_line(redirection, arguments):
    ended = shell(redirection, *arguments, environment=ASCII)
    assert ended.returncode == 1
    (line,) = ended.stderr.splitlines()
    assert line.startswith("standard output cannot be written")


def test_a_reader_that_has_left_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(command("runs", "--json"), stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (1, b"")


@pytest.mark.parametrize(("stream", "code"), [("stdout", 1), ("stderr", 0)])
def test_a_paid_run_is_collected_whichever_stream_is_full(cli, ibm, monkeypatch, stream, code):
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, stream, full)
        cli("run", SECOND_CHANCE, *SMALL_DEVICE, "--shots", 40, code=code)
    assert (qhw.show("latest").games[0].shots, len(ibm.jobs)) == (40, 1)


def test_a_stopped_run_says_how_to_resume_though_output_is_full(cli, ibm, monkeypatch):
    ibm.hold = True
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        message = cli("run", SECOND_CHANCE, *SMALL_DEVICE, "--timeout", 0, "--json", code=1).err
    assert f"qhw collect {cli('runs', '--json').json['runs'][0]['run']}" in message


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [(["check", "-"], 2, "0 games"), (["login"], 2, "no API key"), (["play", "g.yaml"], 3, "The game is saved")],
)
def test_closed_input_is_input_that_has_ended(cli, ibm, monkeypatch, arguments, code, said):
    monkeypatch.setattr(sys, "stdin", None)
    assert said in cli(*arguments, code=code).err


def test_closed_error_output_keeps_the_exit_code_and_stays_out_of_the_results():
    ended = shell("2>&- <&-", "check", "missing.yaml")
    assert (ended.returncode, ended.stdout) == (2, "")


def test_games_whose_names_the_locale_lacks_get_files_of_their_own(write):
    write(json.dumps([q3t("measure 1", name=name) for name in ("café", "cafè")]), "é.json")
    ended = shell("", "compile", "é.json", "--out", "ö", environment=ASCII)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert sorted(path.name for path in Path("ö").glob("*.qasm")) == ["caf_-2.qasm", "caf_.qasm"]


@pytest.mark.parametrize("name", ["x" * 300 + ".csv", "loop.csv", "folder.csv"])
def test_an_output_that_cannot_be_a_file_is_refused(cli, name):
    Path("loop.csv").symlink_to("loop.csv")
    Path("folder.csv").mkdir()
    qhw.run(SECOND_CHANCE, shots=10)
    assert "cannot be written" in cli("export", "latest", "--out", name, code=2).err
    assert sorted(path.name for path in Path().iterdir()) == ["folder.csv", "loop.csv", "qhw-home"]


@pytest.mark.parametrize(("verb", "name", "start"), [("export", "t.csv", "run,"), ("report", "r.html", "<!doctype")])
def test_out_writes_through_a_link_and_a_pipe(cli, verb, name, start):
    qhw.run(SECOND_CHANCE, shots=10)
    target, link = Path("elsewhere", name), Path(name)
    link.symlink_to(target)
    cli(verb, "latest", "--out", link)  # whose target is yet to be made
    target.write_text("old")
    target.chmod(0o600)
    cli(verb, "latest", "--out", link)
    assert link.is_symlink()
    assert target.read_text().lower().startswith(start)
    assert target.stat().st_mode & 0o777 == 0o600

    os.mkfifo("pipe")
    with Path("received").open("w") as received, subprocess.Popen(["timeout", "60", "cat", "pipe"], stdout=received):
        cli(verb, "latest", "--out", "pipe")
    assert Path("received").read_text() == target.read_text()
    assert Path("pipe").is_fifo()


def test_out_to_standard_output_adds_the_table_and_nothing_else(cli):
    qhw.run(SECOND_CHANCE, shots=10)
    cli("export", "latest", "--out", "t.csv")
    Path("log").write_text("earlier\n")
    assert shell(">>log", "export", "latest", "--out", "/dev/stdout").stderr == "Wrote 1 row to /dev/stdout\n"
    assert Path("log").read_text() == "earlier\n" + Path("t.csv").read_text()


@pytest.mark.parametrize(
    ("flags", "flag", "used"),
    [
        (["--shots", 10, "--shots=20"], "--shots", "20"),
        (["--verify", "--no-verify"], "--verify/--no-verify", "--no-verify"),
        (["--verify", "false", "--verify"], "--verify/--no-verify", "--verify"),
        (["--config", "a.yaml", "--config", "b.yaml"], "--config", "b.yaml"),
        (["--label", "a", "--label", "long" * 11], "--label", "the last"),
    ],
)
def test_a_flag_that_overrides_itself_draws_a_warning(cli, write, flags, flag, used):
    write("shots: 5", "b.yaml")
    message = cli("estimate", SECOND_CHANCE, *flags).err
    assert message == f"warning: {flag} is given more than once, with different values; using {used}\n"


@pytest.mark.parametrize(
    "flags", [["--shots", 10, "--shots=10"], ["-y", "--yes"], ["--label", "--no-verify", "--verify"]]
)
def test_a_flag_that_only_repeats_itself_draws_none(cli, flags):
    assert cli("run", SECOND_CHANCE, *flags).err == ""


def test_a_live_game_and_a_match_are_saved_under_a_name_that_is_not_text(cli):
    name = os.fsdecode(b"caf\xe9")
    cli("play", f"{name}.yaml", "--computer", "all", "--strategy", "random")
    cli("match", "--white", "random", "--black", "random", "--games", 2, "--out", name)
    assert cli("check", f"{name}.yaml", name).out == "3 games valid\n"
