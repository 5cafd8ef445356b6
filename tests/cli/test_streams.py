"""Standard streams that are full or closed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import qhw
from tests.support import ASCII, SECOND_CHANCE, SMALL_DEVICE, command, shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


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
