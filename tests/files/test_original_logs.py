"""Qic Qac Qoe's own logs: Python tuples, with squares counted from 0."""

import pytest

import qhw
from tests.support import epr, qqq

LOG = "[('hadamard', 4), ('cnot', 0, 4), ('measure', 0)]"
ZH = "sigmaz 1", "hadamard 1"


@pytest.mark.parametrize(
    "moves",
    [
        LOG,
        LOG.replace("'", '"'),
        LOG.replace("'", "").replace(" ", ""),
        LOG.replace("4", "np.int64(4)"),
        LOG.replace("'", "\u2019"),
        LOG[1:-1],
        f'"{LOG}"',
        f"|\n  {LOG}",
        "|\n  " + LOG.replace("(", "[").replace(")", "]"),
        "|\n  [\n    ('hadamard', 4),\n    ('cnot', 0, 4),  # entangle\n    ('measure', 0),\n  ]",
        "\n  - ('hadamard', 4)\n  - ('cnot', 0, 4),\n  - ('measure', 0)",
        "[h(4, cnot 0 4), measure 0]",
        "[h(4), cnot(0, 4), measure(0)]",
        "[('hadamard', '4'), ('cnot', '0', '4'), ('measure', '0')]",
    ],
)
def test_a_pasted_log_is_its_moves(write, moves):
    (pasted,) = qhw.exact(write(f"rules: qic-qac-qoe\nfirst_square: 0\nmoves: {moves}"))
    assert pasted.boards == qhw.exact(qqq("h 5", "cnot 1 5", "measure 1"))[0].boards


def test_tuples_work_for_other_rules(write):
    text = "rules: epr\ncards: [pair a, zero, pair a, minus]\nmoves: [('look', 1, 3, 'mark'), ('answer',)]"
    assert qhw.exact(write(text))[0].verdicts == qhw.exact(epr("look 1 3 mark", "answer"))[0].verdicts


def test_a_faulty_tuple_is_named_by_its_line_and_number(write):
    with pytest.raises(qhw.InputError, match=':3: move 2, "cnot 1 1"'):
        qhw.check(write("rules: qic-qac-qoe\nmoves: [('h', 4),\n  ('cnot', 1, 1)]"))


@pytest.mark.parametrize("command", [["check"], ["exact"], ["run"], ["estimate"], ["compile", "--out", "out"]])
def test_sigmaz_without_a_first_square_draws_a_warning(cli, write, command):
    outcome = cli(*command, write(qqq(*ZH)), "--json")
    assert outcome.err.count("warning: game.yaml: squares were counted from 1") == 1
    assert outcome.json["format"] == 1


def test_the_warning_reaches_the_logger_and_changes_nothing(caplog):
    assert qhw.exact(qqq(*ZH))[0].boards == qhw.exact(qqq("zh 1"))[0].boards
    assert [(record.name, "first_square: 0" in record.message) for record in caplog.records] == [("qhw", True)]


@pytest.mark.parametrize("game", [qqq(*ZH, first_square=0), qqq(*ZH, first_square=1), qqq(*ZH, "h 9"), qqq("zh 1")])
def test_no_warning_where_the_count_is_known(cli, write, game):
    assert cli("check", write(game)).err == ""
