"""Help pages and shell completion."""

import re

import pytest
import typer.main

from qhw.cli.main import app
from tests.support import SECOND_CHANCE

COMMANDS = typer.main.get_command(app).commands


def sections(page):
    return dict(re.findall(r"^(\S[^\n]*):\n((?:  [^\n]*\n)+)", page, re.MULTILINE))


@pytest.fixture(autouse=True)
def _eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def test_each_command_has_one_line_under_its_task(cli):
    found = sections(cli("--help").out)
    assert "--install-completion" in found.pop("Options")
    assert "--plugin" in found.pop("Advanced options")
    assert "  collect " in found["Work with IBM's devices"]
    assert [line.split()[0] for lines in found.values() for line in lines.splitlines()] == list(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_explained_whole_in_80_columns(cli, name):
    page = cli(name, "--help").out
    assert max(map(len, page.splitlines())) <= 80
    for parameter in COMMANDS[name].params:
        assert parameter.help, parameter.name
        flags = {flag for flag in parameter.opts + parameter.secondary_opts if flag.startswith("--")}
        assert flags <= set(page.split())


def test_flags_are_common_or_advanced(cli):
    found = sections(cli("run", "--help").out)
    assert list(found) == ["Arguments", "Options", "Advanced options"]
    assert "--shots N" in found["Options"]
    assert "--no-idle-noise" in found["Advanced options"]


@pytest.fixture
def tab(cli, monkeypatch):
    """What bash is offered at the end of a line."""

    def complete(line):
        with monkeypatch.context() as patch:
            patch.setenv("_QHW_COMPLETE", "complete_bash")
            patch.setenv("COMP_WORDS", line)
            patch.setenv("COMP_CWORD", str(line.count(" ")))
            return cli().out.split()

    return complete


def test_commands_flags_and_backends_are_completed(tab):
    assert tab("qhw col") == ["collect"]
    assert tab("qhw run --sho") == ["--shots"]
    assert tab("qhw run --backend fake_kings") == ["fake_kingston"]
    assert tab("qhw run --shots 1 --shots 2 game") == []  # so the shell offers files


def test_runs_are_completed_and_no_store_is_made_for_it(tab, cli, tmp_path):
    assert tab("qhw show ") == []
    assert not (tmp_path / "qhw-home").exists()
    run = cli("run", SECOND_CHANCE, "--shots", 10, "--json").json["run"]
    assert tab("qhw show ") == ["latest", run]
    assert tab(f"qhw compare latest {run[:4]}") == [run]
