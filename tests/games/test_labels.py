"""A game's author and tags."""

from pathlib import Path

import pytest

import qhw
from qhw.app.loading import load
from qhw.files.game_files import game_text
from qhw.games import author_of, tags_of
from qhw.games.compiled import Options
from qhw.store.store import Store
from tests.support import chess, epr, q3t, qqq

GAMES = q3t("measure 1"), qqq("h 1"), epr("look 1 3 mark"), chess("q e2e4")


def program_of(source):
    (program,) = load([source], Options()).accepted(skip_invalid=False)
    return program


def labels_of(game):
    return author_of(game), tags_of(game)


@pytest.mark.parametrize("game", GAMES, ids=lambda game: game["rules"])
def test_every_rule_set_stores_them_and_hashes_without_them(game):
    run = qhw.run(game | {"author": "Group 7", "tags": {"week": 3}}, shots=8).run
    with Store() as store:
        (stored,) = store.plan(run).programs
    bare = program_of(game)
    assert labels_of(stored.game) == ("Group 7", ("week=3",))
    assert labels_of(bare.game) == (None, ())
    assert stored.content == bare.content


@pytest.mark.parametrize(
    ("lines", "author", "tags"),
    [
        ("Author: 007\nTAGS: [no, 1.10, 2030-01-02]", "007", ("no", "1.10", "2030-01-02")),
        ("author:\ntags:", None, ()),
        ('author: " "\ntags: ["", a, ~, b, a]', None, ("a", "b")),
        ("author: hidden\ntags: hidden", "hidden", ("hidden",)),
        ("tags: one, whole", None, ("one, whole",)),
        ("tags: {Week: 03, week: 4, late: }", None, ("Week=03", "week=4", "late")),
        ("tags:\n- week: 3\n- late", None, ("week=3", "late")),
    ],
)
def test_they_stay_text_however_they_are_written(write, lines, author, tags):
    assert labels_of(program_of(write(f"rules: q3t\nmoves: []\n{lines}\n")).game) == (author, tags)


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("author: [a, b]", "game.yaml:3: author: .* must be one text"),
        (f"author: {'a' * 201}", "200 characters at most"),
        (f"tags: {{{'k' * 100}: {'v' * 100}}}", "a tag of more than 200 characters"),
        (f"tags: {list(range(51))}", "holds 51 tags"),
        ("tags: [[a]]", "game.yaml:3: tags: .* nothing nested"),
        ("tags: {a: [b]}", "nothing nested"),
        ("tags:\n  a: 1\n  a: 2", 'game.yaml:5: tags: the key "a" is given twice'),
        ("tag: a", 'did you mean "tags"'),
    ],
)
def test_what_is_not_text_or_is_too_long_is_refused(write, lines, said):
    with pytest.raises(qhw.InputError, match=said):
        qhw.check(write(f"rules: q3t\nmoves: []\n{lines}\n"))


@pytest.mark.parametrize(
    "text", ["null", "a: b # c", 'say "hi"\nrules: epr', "a\x1b[2J\x7f\x85\xa0\u2028\ufeffb", "é🙂"]
)
def test_they_survive_being_written_out(write, text):
    game = program_of(q3t(author=text, tags=[text, {text: text}])).game
    assert labels_of(program_of(write(game_text(game))).game) == (text, (text, f"{text}={text}"))


def test_live_play_keeps_them(cli, write):
    cli("play", write(q3t("measure 5 = white", author="Group 7", tags={"week": 3})), "--computer", "all")
    assert labels_of(program_of("game-played.yaml").game) == ("Group 7", ("week=3",))
    cli("play", "cards.yaml", "--rules", "epr", "--set", "author=hidden", "--set", "tags=t", "--computer", "all")
    assert labels_of(program_of(Path("cards.yaml")).game) == ("hidden", ("t",))
