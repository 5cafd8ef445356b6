"""A message names options and commands as its reader would write them: in Python, or in a shell."""

import ast
import re

import pytest

import qhw
from tests.support import ROOT, SECOND_CHANCE


def test_no_string_below_the_command_line_names_a_flag():
    found = []
    for path in (ROOT / "qhw").rglob("*.py"):
        # A page's recipe is a shell command, whoever wrote the page.
        if path.is_relative_to(ROOT / "qhw/cli") or path == ROOT / "qhw/report/page/pages.py":
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            is_string = isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings
            if is_string and re.search(r"(?<![\w-])--[a-z]", node.value):
                found.append(f"{path}:{node.lineno}")
    assert found == []


def test_a_retry_is_named_for_each_reader(cli):
    run = qhw.submit(SECOND_CHANCE, shots=10)
    assert "needs --retry-failed" in cli("collect", run, "--max-qpu-seconds", 5, code=2).err
    with pytest.raises(qhw.InputError, match="needs retry_failed=True"):
        qhw.collect(run, max_qpu_seconds=5)


def test_the_shots_that_fit_a_budget_are_named_for_each_reader(cli):
    flags = "--backend", "fake_kingston", "--shots", 100_000, "--max-qpu-seconds", 5
    shots = re.search(r"--shots (\d+)", cli("estimate", SECOND_CHANCE, *flags).err)[1]
    refusal = qhw.estimate(SECOND_CHANCE, backend="fake_kingston", shots=100_000, max_qpu_seconds=5).refusal
    assert f"shots={shots}" in refusal
    assert "--" not in refusal


def test_the_way_to_resume_is_named_for_each_reader(cli, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("qhw.store.store.Store.add_shots", interrupt)
    said = cli("run", SECOND_CHANCE, "--shots", 10, code=3).err
    run = cli("runs", "--json").json["runs"][0]["run"]
    assert f"qhw collect {run}" in said
    with pytest.raises(qhw.NotFinished, match=re.escape(f'qhw.collect("{run}")')):
        qhw.collect(run)
