"""No page and no notebook output shows its own markup, and each shows a user's text exactly once escaped."""

import base64
import gzip
import re
from html.parser import HTMLParser
from pathlib import Path

import qhw
from tests.support import SECOND_CHANCE, chess, epr, q3t

NAME = "Tom & `Jo` <i>'s"
PAIR = q3t("measure 5", "cnot 1 5", "measure 1", name=NAME, author=NAME, tags=[NAME])
OTHERS = [SECOND_CHANCE, epr("look 1 3 mark"), chess("q e2e4", "e7e5")]
NOISY = {"backend": "fake_almaden", "shots": 60, "seed": 1}


class Visible(HTMLParser):
    """The text that a reader sees, with that of the compressed games."""

    def __init__(self, html):
        super().__init__()
        self.text, self.code, self.tag = "", set(), None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tag = tag
        if packed := dict(attributes).get("data-gzip"):
            self.text += Visible(gzip.decompress(base64.b64decode(packed)).decode()).text

    def handle_endtag(self, tag):
        self.tag = None

    def handle_data(self, data):
        if self.tag not in ("script", "style", "pre"):
            self.text += data
        if self.tag == "code":
            self.code.add(data)


def read(html, *, named=True):
    seen = Visible(html)
    assert NAME in seen.text or not named
    assert re.findall(r".{0,30}(?:</?[a-z]+[ >]|&#?\w+;|`).{0,30}", seen.text.replace(NAME, "")) == []
    return seen


def test_a_command_is_set_as_code():
    run = qhw.run(PAIR, shots=60, seed=1).run
    for html in qhw.report(run, out="r.html").read_text(), qhw.compare(run)._repr_html_():
        assert any("certify" in each for each in read(html, named=False).code)


def test_the_compressed_games_of_a_large_batch():
    run = qhw.run([PAIR | {"name": f"game {number}"} for number in range(21)], shots=10, seed=1).run
    assert read(qhw.report(run, out="r.html").read_text()).text.count(f"By {NAME}") == 21


def test_the_pages_of_runs():
    first = qhw.run([PAIR, *OTHERS], mitigate=True, label=NAME, **NOISY)
    second = qhw.run(PAIR, backend="fake_hanoi", rounds=2, shots=60, seed=1)
    assert "if" in read(qhw.report(first.run, second.run, out="r.html", each_game="pages").read_text()).code
    assert len([read(page.read_text(), named=False) for page in Path("pages").rglob("*.html")]) == 5
    for shown in first, second, first.games[0], first.games[0].boards:
        read(shown._repr_html_())
    read(qhw.compare(first.run, second.run)._repr_html_(), named=False)


def test_the_pages_of_certificates():
    result = qhw.certify([PAIR, *OTHERS], **NOISY)
    read(qhw.report(result.run, out="r.html", each_game="pages").read_text())
    assert len([read(page.read_text(), named=False) for page in Path("pages").iterdir()]) == 4
    for shown in result, result.games[0]:
        read(shown._repr_html_())


def test_whatever_else_a_notebook_shows():
    study = qhw.study({"games": [PAIR], "settings": NOISY, "vary": {"label": [NAME, "b"]}})
    exact = qhw.exact([PAIR, *OTHERS])
    for shown in study, exact, exact[0], qhw.runs():
        read(shown._repr_html_())
    for shown in qhw.estimate(PAIR, **NOISY), *map(qhw.Game, ["q3t", "qic-qac-qoe", "epr", "chess"]):
        read(shown._repr_html_(), named=False)
