"""Flags that are given twice."""

import pytest

from tests.support import SECOND_CHANCE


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
