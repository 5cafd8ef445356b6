"""Where output may go: links, pipes, and names that the locale lacks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import qhw
from tests.support import ASCII, SECOND_CHANCE, q3t, shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs pipes and /dev/stdout")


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


def test_games_whose_names_the_locale_lacks_get_files_of_their_own(write):
    write(json.dumps([q3t("measure 1", name=name) for name in ("café", "cafè")]), "é.json")
    ended = shell("", "compile", "é.json", "--out", "ö", environment=ASCII)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert sorted(path.name for path in Path("ö").glob("*.qasm")) == ["caf_-2.qasm", "caf_.qasm"]


def test_a_live_game_and_a_match_are_saved_under_a_name_that_is_not_text(cli):
    name = os.fsdecode(b"caf\xe9")
    cli("play", f"{name}.yaml", "--computer", "all", "--strategy", "random")
    cli("match", "--white", "random", "--black", "random", "--games", 2, "--out", name)
    assert cli("check", f"{name}.yaml", name).out == "3 games valid\n"
