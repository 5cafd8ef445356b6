"""The served games in Chromium, played by clicking. Any error in a page's console fails its test."""

import re
from pathlib import Path
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

import qhw
from tests.report.test_report_in_browser import PHONE, save
from tests.serving import finish
from tests.support import CIRCUITS

pytestmark = pytest.mark.xdist_group("served in browser")

PATIENCE = 60_000  # milliseconds
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browsers(chromium):
    """Two browsers that share nothing: one on a desk, and one on a phone."""
    devices = {"desk": {}, "phone": PHONE}
    return {name: chromium.new_context(reduced_motion="reduce", **device) for name, device in devices.items()}


@pytest.fixture
def visit(browsers, serve):
    """Open an address. The pages close before the servers stop."""
    pages, errors = [], []

    def note(message):
        if message.type == "error":
            errors.append(message.text)

    def note_unless_a_request_failed(message):
        if not message.text.startswith("Failed to load resource"):
            note(message)

    def open_page(url, on="desk", *, requests_may_fail=False):
        page = browsers[on].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", note_unless_a_request_failed if requests_may_fail else note)
        page.goto(url)
        pages.append(page)
        return page

    expect.set_options(timeout=PATIENCE)
    yield open_page
    expect.set_options(timeout=None)
    for page in pages:
        page.close()
    assert errors == []


def link(seat):
    return f"{seat.client.url}/t/{seat.id}#{seat.token}"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def square(page, name):
    return page.locator(f'[data-key="square {name}"]')


def click(page, *names):
    for name in names:
        square(page, name).click()


def headline(page):
    return page.locator(".status h2")


def moves(page):
    return page.locator(".moves code")


def settle(page, count):
    """Wait until so many moves have been played, and their outcomes are in."""
    expect(moves(page)).to_have_count(count)
    expect(page.locator(".status.waiting")).to_have_count(0)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_an_installed_game_is_clicked_to_its_end(five_coins, serve, visit):
    page = visit(serve().url)
    button(page.get_by_role("region", name="Five coins"), "Share this screen").click()
    button(page, "Link").click()
    click(page, 3, 2)
    expect(page.locator(".cells .joined .name")).to_have_text(["2", "3"])
    expect(page.get_by_text("Tricks left: heads 2, tails 3")).to_be_visible()
    for count, coin in enumerate((5, 2, 3, 1, 4), 2):  # the linked coins show one of each
        button(page, "Reveal").click()
        click(page, coin)
        settle(page, count)
    expect(headline(page)).to_contain_text("Heads wins")
    assert fits(page)


def test_q3t_is_played_from_two_browsers_and_stepped_through(served, visit):
    white = visit(served.url)
    white.get_by_label("Name your next table").fill(MARKUP)
    button(white.get_by_role("region", name="Quantum tic-tac-toe"), "Invite by link").click()
    black = visit(white.get_by_label("Link for Black").input_value(), on="phone")
    expect(black.locator("h1")).to_have_text(MARKUP)
    expect(black.locator(".target, .invite")).to_have_count(0)

    click(white, 5)
    button(black, "CNOT").tap()
    click(black, 1)
    expect(black.locator(".target .name")).to_have_text(["5"])
    click(black, 5)
    expect(square(white, 1)).to_have_accessible_name(re.compile("entangled with 5"))
    expect(white.locator(".link")).to_have_count(1)
    expect(white.locator(".moves .chip")).to_have_text(["simulated"])

    button(white, "Hint").click()
    expect(black.get_by_text("White asks to allow hints for all.")).to_be_visible()
    expect(white.locator(".hint")).to_have_count(0)
    button(black, "Agree").tap()
    expect(white.locator(".hint code")).to_have_text(re.compile("measure|cnot"))

    button(black, "Undo").click()
    button(white, "Refuse").click()
    expect(black.get_by_text("The answer is no.")).to_be_visible()
    button(black, "Undo").click()
    button(white, "Agree").click()
    count = 1
    settle(white, count)
    while not white.locator(".status.over").count():
        [white, black][count % 2].locator(".target").first.click()
        count += 1
        settle(white, count)
    expect(headline(black)).to_have_text(headline(white).inner_text())
    game = qhw.Game.load(save(white, button(white, "Download")))
    assert list(game.moves) == moves(black).all_inner_texts()
    assert game.verdict in headline(black).inner_text().lower()
    assert fits(black)

    button(black, "Back").click()
    expect(moves(black)).to_have_count(count - 1)
    black.get_by_role("slider").fill("0")
    expect(black.locator(".mark-unknown")).to_have_count(9)

    ending = headline(white).inner_text()
    black.get_by_role("link", name="Quantum games").tap()
    yours = black.get_by_role("region", name="Your tables")
    expect(yours.get_by_role("listitem")).to_contain_text([f"You play Black · {ending}"])
    yours.get_by_role("link", name=MARKUP).tap()
    settle(black, count)


def test_qic_qac_qoe_is_played_with_every_gate_and_by_keyboard(served, visit):
    page = visit(link(served.new_table("qic-qac-qoe")))
    gates = [("H", 1), ("ZH", 2), ("CNOT", 3, 1), ("Swap", 2, 4), ("Teleport", 4, 9)]
    for count, (gate, *squares) in enumerate(gates, 1):
        button(page, gate).click()
        click(page, *squares)
        settle(page, count)
    played = [move.partition(" =")[0] for move in moves(page).all_inner_texts()]
    assert played == ["h 1", "zh 2", "cnot 3 1", "swap 2 4", "teleport 4 9"]
    expect(square(page, 9)).to_have_accessible_name(re.compile("sure to be X"))
    # The focus is on square 9, and has to outlast each move.
    for count, arrow in enumerate(["Up", "Up", "Left", "Left", "Right Down", "Down", "Left", "Right Right"], 6):
        for each in arrow.split():
            page.keyboard.press(f"Arrow{each}")
        page.keyboard.press("Enter")
        settle(page, count)
    assert moves(page).last.inner_text() == "measure 9 = x"
    expect(page.locator(".status.over")).to_be_visible()


def test_epr_is_won_on_a_phone_and_remembers_the_looks(served, visit):
    cards = ["pair a", "zero", "pair a", "one"]
    page = visit(link(served.new_table("epr", settings={"cards": cards})), on="phone")
    click(page, 2, 4)
    button(page, "See numbers").tap()
    button(page, "Pass").tap()
    settle(page, 2)
    click(page, 3, 1)
    button(page, "See marks").tap()
    settle(page, 3)
    rows = page.get_by_role("region", name="Looks").locator("tbody tr")
    expect(rows).to_have_text([re.compile("2 and 40 1✗ disagreed"), re.compile(r"1 and 3(.) \1✓ agreed")])
    expect(square(page, 2)).to_have_accessible_name(re.compile("face down, has shown 0"))
    button(page, "They are a pair").tap()
    expect(headline(page)).to_have_text("Player 2 wins")
    expect(button(page, "Undo")).to_be_disabled()
    expect(page.locator(".face")).to_have_text(["pair a", "|0⟩", "pair a", "|1⟩"])
    assert fits(page)


def test_chess_is_played_by_click_and_double_click(serve, visit):
    page = visit(link(serve(processes=True).new_table("chess")))
    square(page, "g1").dblclick()
    click(page, "f3", "e5")
    settle(page, 1)
    expect(page.locator(".uncertain .chance")).to_have_text(["50%", "50%"])
    button(page, "Quantum move").click()
    click(page, "a7", "a6", "a6")
    settle(page, 2)
    expect(page.locator(".separate figcaption")).to_have_text(["1/4"] * 4)
    played = ["e2e4", "f7f6", "d1h5", "h7h6", "h5e8"]
    for count, move in enumerate(played, 3):
        click(page, move[:2], move[2:])
        settle(page, count)
    assert moves(page).all_inner_texts() == ["q g1f3e5", "q a7a6", *played]
    expect(headline(page)).to_have_text("White wins")


def test_chess_says_why_a_quantum_move_is_refused_and_what_a_lots_chances_were(served, visit, monkeypatch):
    monkeypatch.setattr("qhw.limits.CHESS_BOARDS", 2)
    seat = served.new_table("chess")
    seat.play("e2e4", "e7e5", "d1h5", "q e8e7")
    page = visit(link(seat))
    square(page, "b1").dblclick()
    expect(page.locator("#alert")).to_contain_text("This game has 2 boards, and the limit is 2")
    seat.play("h5e5", "a7a6", "e5e7", "tie")
    expect(page.locator(".status.over")).to_contain_text("the chances white 1/2 (50")


def test_a_game_against_the_computer_outlasts_its_server(serve, visit):
    first = serve()
    page = visit(link(first.new_table("epr", "computer")), requests_may_fail=True)
    button(page, "Hint").click()
    hint = page.locator(".hint code").inner_text()
    button(page, "Play it").click()
    button(page, "Pass").click()
    expect(moves(page).nth(3)).to_be_visible()  # the computer has had a turn
    expect(headline(page)).to_have_text("Your move, Player 1")
    assert moves(page).first.inner_text().startswith(hint)
    first.stop()
    expect(page.get_by_text("The server is not answering")).to_be_visible()
    button(page, "Undo").click()
    expect(page.get_by_text("The server cannot be reached")).to_be_visible()
    serve(port=first.port)
    expect(page.get_by_text("The server is not answering")).to_be_hidden()
    expect(page.get_by_text("The server cannot be reached")).to_be_hidden()
    button(page, "Undo").click()
    settle(page, 1)


def test_an_open_page_follows_a_restart_on_another_backend_and_resigns(acme, serve, visit, monkeypatch):
    monkeypatch.setattr("qhw.serve.dispatcher._GATHER_SECONDS", 0)
    first = serve(backend="acme_one")
    page = visit(link(first.new_table()), requests_may_fail=True)
    chips = page.locator(".heading .chip")
    click(page, 1)
    settle(page, 1)
    expect(chips).to_have_text(["Outcomes come from the device acme_one"])
    first.stop()
    serve(port=first.port)
    earlier = "1 outcome came from the device acme_one"
    expect(chips).to_have_text([earlier, "New outcomes are simulated (ideal)"])
    click(page, 2)
    settle(page, 2)
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Resign for Black").click()
    expect(headline(page)).to_have_text("White wins")
    expect(chips).to_have_text([earlier, "1 outcome was simulated (ideal)"])
    expect(button(page, "Run the whole game")).to_be_visible()


def test_a_game_file_is_stepped_through_and_a_faulty_one_is_explained(served, visit):
    page = visit(served.url, on="phone", requests_may_fail=True)
    game = Path("game.yaml")
    game.write_text("rules: q3t\nmoves: [measure 15]")
    page.get_by_label("Step through a game file").set_input_files(game)
    expect(page.get_by_role("alert")).to_contain_text("15")
    assert fits(page)
    game.write_text("rules: q3t\nname: Café\nmoves: [measure 5 = black, cnot 1 5]", encoding="utf-16")
    page.get_by_label("Step through a game file").set_input_files(game)
    expect(page.locator("output")).to_have_text("0 of 2")
    expect(page.locator("h1")).to_have_text("Café")
    page.keyboard.press("ArrowRight")
    expect(square(page, 5)).to_have_accessible_name("Square 5, black")
    page.go_back()
    page.get_by_label("Step through a game file").set_input_files(CIRCUITS / "paper-table-1.yaml")
    expect(page.locator("h1")).to_have_text("paper-table-1")
    expect(page.get_by_text("one way that they can fall")).to_be_visible()


def test_the_host_sees_the_tables_and_runs_them_as_a_batch(served, visit):
    finish(served.new_table(name=MARKUP))
    page = visit(f"{served.url}/host#{served.host_token}")
    expect(page.locator("tbody th")).to_have_text([MARKUP])
    expect(page.get_by_role("region", name="Players join at").get_by_role("link")).to_have_text(served.url)
    assert served.host_token not in page.url
    (name,) = ZipFile(save(page, button(page, "Download all games"))).namelist()
    assert name.startswith("finished/")
    button(page, "Run the finished games as one batch").click()
    expect(page.get_by_role("link", name="Open the report")).to_be_visible()
    page.reload()
    with page.expect_popup() as report:
        page.get_by_role("link", name="Open the report").click()
    expect(report.value.locator("[data-name=verdicts]").first).to_be_visible()
