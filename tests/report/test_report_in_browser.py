"""The page in Chromium: on a desk, on a phone and on paper."""

import re
import shlex
from pathlib import Path

import pypdfium2
import pytest
from playwright.sync_api import expect

import qhw
from tests.report.test_report import PAIR, SHOWN, named_run
from tests.support import ALL_NINE, CIRCUITS, SECOND_CHANCE, benchmark_games, q3t, qqq

pytestmark = pytest.mark.xdist_group("report in browser")

PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}


@pytest.fixture
def browse(chromium):
    """Open a file. The test fails if the page logs an error, or runs a script that came from a name."""
    pages, errors = [], []

    def note(message):
        if message.type == "error":
            errors.append(message.text)

    def open_page(path, **device):
        page = chromium.new_page(offline=True, **device)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", note)
        page.goto(Path(path).resolve().as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        assert page.evaluate("window.owned") is None
        page.close()
    assert errors == []


def save(page, button):
    with page.expect_download() as download:
        button.click()
    path = Path(download.value.suggested_filename)
    download.value.save_as(path)
    return path


def printed(page):
    """The text of each printed sheet."""
    return [sheet.get_textpage().get_text_bounded() for sheet in pypdfium2.PdfDocument(page.pdf(format="A4"))]


def test_one_game_has_every_picture_and_saves_them_with_their_origin(cli, browse):
    result = qhw.run(ALL_NINE, backend="fake_kingston", shots=800, seed=1, mitigate=True, rounds=4)
    cli("report", "latest", "--out", "r.html")
    assert not re.search(r"(src|href)=.(?!#)|url\(|@import", Path("r.html").read_text())
    page = browse("r.html")
    figures = page.locator("figure").evaluate_all("figures => figures.map(figure => figure.dataset.name)")
    assert {"verdicts", "moves", "board-1", "squares", "chip", "circuit-1", "rounds", "readout"} <= set(figures)
    game, verdicts = result.games[0], page.locator("[data-name=verdicts]")
    assert f"mitigated {game.mitigated.verdicts['white'].value:.1%}" in verdicts.text_content()
    mitigated_board = game.mitigated.boards[next(iter(game.boards))]
    assert f"mitigated {mitigated_board:.1%}" in page.locator("[data-name=board-1]").inner_text()
    terms = page.locator("dt").all_inner_texts()
    assert {"Shot:", "Impossible:", "Mitigated:", "Filtered:", "Hellinger fidelity:", "Bias:", "p:"} <= set(terms)
    assert len(terms) == len(set(terms))
    svg, png = (save(page, button) for button in verdicts.locator("button").all())
    assert svg.name == f"all-nine-entangled-{result.run}-verdicts.svg"
    assert "all-nine-entangled: simulated on Stim" in svg.read_text()
    assert png.read_bytes().startswith(b"\x89PNG")


def test_a_batch_sorts_and_opens_its_games_and_keeps_the_keyboards_place(cli, browse):
    named_run(*benchmark_games(20))
    cli("report", "latest", "--out", "r.html")
    page = browse("r.html")
    assert page.locator(".sortable a").all_text_contents()[:5] == SHOWN
    page.get_by_role("button", name="impossible").click()
    shares = page.locator(".sortable td:nth-child(4)").all_text_contents()
    known = [float(share.strip("<%")) for share in shares if share.endswith("%")]
    assert known == sorted(known, reverse=True)
    assert len(set(known)) > 5
    assert all(share.endswith("%") for share in shares[: len(known)])
    for number, name in enumerate(SHOWN, 1):
        link = page.locator(f".sortable a[href$='-{number}']")
        link.press("Enter")
        heading = page.locator("h3:visible")
        expect(heading).to_be_focused()
        assert heading.text_content().startswith(name)
        if number % 2:
            page.go_back()
        else:
            page.locator(".back:visible").press("Enter")
        expect(link).to_be_focused()
        expect(link).to_be_in_viewport()


@pytest.mark.parametrize(
    ("verb", "settings", "flags", "path"),
    [
        ("run", ["--mitigate", "--rounds", 2, "--repeats", 2], ["--out", "r.html"], "r.html"),
        ("run", ["--layout-from", "latest"], ["--out", "r.html", "--game", "pair", "--mitigate"], "r.html"),
        ("run", ["--history", "postselect"], ["--each-game", "pages"], "pages/pair.html"),
        ("certify", [], ["--out", "r.html", "--game", "pair"], "r.html"),
    ],
)
def test_what_the_page_says_repeats_the_run(cli, write, browse, verb, settings, flags, path):
    games = [SECOND_CHANCE, write([q3t("measure 5", name=SHOWN[0], author="é: 'x'"), PAIR]), ALL_NINE]
    common = [verb, *games, "--backend", "fake_kingston", "--shots", 200, "--json"]
    if "--layout-from" in settings:
        cli(*common, "--avoid-qubits", "60-155")
    first = cli(*common, *settings).json
    cli("report", "latest", *flags)
    page = browse(path)
    for button in page.locator(".repeat button").all():
        save(page, button)
    again = cli(*shlex.split(page.locator(".command").inner_text())[1:], "--json").json
    assert again["run"] != first["run"]
    assert [game | {"source": ""} for game in again["games"]] == [game | {"source": ""} for game in first["games"]]


def test_print_keeps_every_row_and_its_moves(cli, browse):
    games = [q3t(f"measure {1 + number % 9}", name=f"game-{number:03}") for number in range(200)]
    qhw.run(games, shots=10, seed=1)
    cli("report", "latest", "--out", "r.html")
    text = "".join(printed(browse("r.html")))
    assert re.findall(r"game-\d{3}", text.partition("Verdicts against")[0]) == [game["name"] for game in games]
    assert text.partition("Verdicts against")[0].count("measure 9") == 22
    assert "seed: 1" in text
    assert "SVG" not in text


def test_print_wraps_a_long_circuit_and_keeps_plots_whole(cli, browse):
    moves = ["h 3", "cnot 3 4"] * 10
    qhw.run(qqq(*moves, name="long"), shots=50, seed=1)
    cli("report", "latest", "--out", "r.html")
    page = browse("r.html")
    sheets = printed(page)
    assert "20. cnot 3 4" in " ".join("".join(sheets).split())
    circuit = "".join(sheets).partition("The logical circuit")[2].partition("Time runs")[0]
    assert set(map(str, range(1, 21))) <= set(circuit.split())
    assert circuit.count("square 3") > 1  # each strip names its wires
    chart = next(sheet for sheet in sheets if "Verdicts against" in sheet)
    assert "observed 95% interval exact" in " ".join(chart.split())  # its key, which is its last line


def test_a_phone_shows_its_buttons_and_can_read_every_label(cli, browse):
    games = [ALL_NINE, CIRCUITS / "chess-entangled-queen.yaml", CIRCUITS / "epr-true-pair.yaml"]
    runs = [qhw.run(games, backend="fake_kingston", shots=100, seed=1, mitigate=flag).run for flag in (True, False)]
    cli("report", *runs, "--out", "r.html")
    cli("report", qhw.certify(ALL_NINE, shots=100, seed=1).run, "--out", "certificate.html")

    def check(page):
        width, smallest_label, faintest_button, tables_fit = page.evaluate(
            """() => {
                const shown = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
                const size = (text) => text.getAttribute("font-size") *
                    Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b);
                return [
                    document.documentElement.scrollWidth,
                    Math.min(...shown("svg text").map(size)),
                    Math.min(...shown(".save").map((buttons) => getComputedStyle(buttons).opacity)),
                    shown(".scroll").every((table) => table.scrollWidth <= table.clientWidth + 1),
                ];
            }"""
        )
        assert (width, faintest_button, tables_fit) == (390, 1, True)
        assert 11 <= round(smallest_label, 1) < 14

    check(browse("certificate.html", **PHONE))
    page = browse("r.html", **PHONE)
    check(page)
    for number in range(3):
        page.locator(".sortable a").nth(number).tap()
        expect(page.locator("h3:visible")).to_be_focused()
        check(page)
        page.go_back()
