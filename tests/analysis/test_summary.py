"""Judging a batch of games."""

import pytest

import qhw
from tests.support import benchmark_games


@pytest.mark.parametrize(
    ("constant", "value"),
    [
        ("qhw._util.parallel._WORTH_A_FORK_SECONDS", 0),
        ("qhw.analysis.summary._MOST_BITS_HELD", 1),
        ("qhw.analysis.summary._MOST_BITS_HELD", 4000),
    ],
)
def test_a_batch_is_judged_alike_by_workers_in_slices_or_streamed(monkeypatch, constant, value):
    first = qhw.run(benchmark_games(7), shots=64, seed=1)
    monkeypatch.setattr(constant, value)
    assert qhw.collect(first.run).to_json() == first.to_json()
