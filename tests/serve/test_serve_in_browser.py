"""The served games in Chromium, played by clicking. Any error in a page's console fails its test."""

import re
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

import qhw
from tests.report.test_report_in_browser import PHONE, save
from tests.serving import Client, report_of
from tests.standin.service import TOKEN
from tests.support import CIRCUITS

pytestmark = pytest.mark.xdist_group("served in browser")

PATIENCE = 60_000  # milliseconds
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browsers(chromium):
    """Two browsers that share nothing: one on a desk, and one on a phone."""
    devices = {"desk": {"viewport": {"width": 1366, "height": 657}}, "phone": PHONE}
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

    def open_page(url, on="desk", *, requests_may_fail=False, **media):
        page = browsers[on].new_page()
        page.emulate_media(**media)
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
    return page.locator(f'[data-square="{name}"]')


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


def refused(page, *names, why):
    click(page, *names)
    expect(page.locator(".objection")).to_contain_text(why)


def drag(page, start, end):
    square(page, start).drag_to(square(page, end))


def finish_double_click(page):
    """Playwright's own double click leaves no time for the server to answer the first click, as a person's does."""
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def is_whole(page):
    """Whether the board and every control can be seen without scrolling."""
    boxes = [each.bounding_box() for each in page.locator(".board, .players, .verbs, .actions").all()]
    return fits(page) and all(box["y"] + box["height"] <= page.viewport_size["height"] for box in boxes)


def test_an_installed_game_is_made_with_its_keys_and_clicked_to_its_end(five_coins, serve, visit):
    page = visit(serve().url, color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 20, 29)")
    button(page, "Dark theme").click()
    offer = page.get_by_role("region", name="Five coins")
    offer.get_by_text("More options").click()
    offer.get_by_label("Tricks", exact=True).fill("1")
    button(offer, "Share this screen").click()
    button(page, "Link").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(237, 236, 243)")
    refused(page, 3, 5, why="only to its neighbour")
    click(page, 2)
    expect(page.locator(".cells .joined .name")).to_have_text(["2", "3"])
    expect(page.get_by_text("Tricks left: heads 0, tails 1")).to_be_visible()
    for count, coin in enumerate((5, 2, 3, 1), 2):  # the linked coins show one of each
        click(page, coin)
        settle(page, count)
        refused(page, coin, why=f"Coin {coin} has been revealed")
    click(page, 4)
    expect(page.locator(".status")).to_have_text("Heads winsThree coins show heads.")


def test_q3t_is_played_from_two_browsers_stepped_through_and_played_again(served, visit):
    home = white = visit(served.url, requests_may_fail=True)
    home.get_by_label("Name your next table").fill(MARKUP)
    offer = home.get_by_role("region", name="Quantum tic-tac-toe")
    offer.get_by_text("More options").click()
    offer.get_by_label("Line to win").fill("4")
    button(offer, "Invite by link").click()
    expect(offer.get_by_role("alert")).to_contain_text("a run of 4 does not fit")
    offer.get_by_label("Line to win").fill("")
    offer.get_by_label("Allow Hadamards").check()
    button(offer, "Invite by link").click()
    expect(white.locator(".who")).to_have_text(["You", "Offline"])
    black = visit(white.get_by_label("Link for Black").input_value(), on="phone")
    expect(black.locator(".who")).to_have_text(["Online", "You"])
    expect(black.locator("h1")).to_have_text(MARKUP)
    expect(black.locator(".target, .invite")).to_have_count(0)
    boards = [page.locator(".board").bounding_box() for page in (white, black)]
    assert boards[0]["height"] > 600

    refused(black, 1, why="It is White's turn")
    button(white, "H").click()
    click(white, 1)
    settle(black, 1)
    refused(black, 1, why="Only a grey square can be measured")
    click(black, 9)
    settle(white, 2)
    button(white, "H").click()
    click(white, 2)
    settle(black, 3)
    button(black, "CNOT").tap()
    refused(black, 7, 8, why="The target must have a colour")
    expect(black.locator(".target .name")).to_have_text(["1", "2", "9"])
    click(black, 9)
    expect(square(white, 7)).to_have_accessible_name(re.compile("entangled with 9"))
    expect(white.locator(".link")).to_have_count(1)
    expect(white.locator(".moves .chip")).to_have_text(["simulated"])
    expect(white.locator(".moves .mover")).to_have_text(["White", "Black"] * 2)
    expect(white.locator(".story p")).to_contain_text(["left it white for certain", "the CNOT made it grey"])

    button(black, "Undo").tap()
    expect(black.locator(".consent")).to_contain_text("Waiting for White")
    button(white, "Refuse").click()
    expect(black.locator(".consent")).to_have_text("White refused your request to undo.")
    button(white, "Hint").click()
    expect(black.get_by_text("White asks to allow hints for all.")).to_be_visible()
    expect(white.locator(".hinted")).to_have_count(0)
    button(black, "Agree").tap()
    expect(white.locator(".hint p")).to_contain_text("h 3 It wins the game at once")
    expect(white.locator(".square.hinted .name")).to_have_text(["3"])
    assert is_whole(white)
    assert is_whole(black)
    click(white, 3)
    expect(black.locator(".status")).to_have_text("White winsWhite has 1 line: 1-2-3.")
    expect(black.locator(".strike")).to_have_attribute("data-side", "white")
    assert [page.locator(".board").bounding_box() for page in (white, black)] == boards
    assert list(qhw.Game.load(save(white, button(white, "Download"))).moves) == moves(black).all_inner_texts()

    moves(black).first.tap()
    expect(black.locator(".mark-unknown")).to_have_count(8)
    button(black, "Back").click()
    expect(black.locator(".mark-unknown")).to_have_count(9)

    button(white, "Rematch").click()
    button(black, "Agree").tap()
    expect(headline(black)).to_have_text("Your move, White")
    expect(white.locator(".who")).to_have_text([re.compile("line"), "You"])
    expect(button(black, "H")).to_be_visible()
    black.get_by_role("link", name="Quantum games").tap()
    yours = black.get_by_role("region", name="Your tables")
    expect(yours.get_by_role("listitem")).to_contain_text(["You play White", "You play Black · White wins"])
    yours.get_by_role("link", name=MARKUP).last.tap()
    settle(black, 5)


def test_qic_qac_qoe_is_played_with_every_kind_of_gate_and_by_keyboard_to_move_20(served, visit):
    seat = served.new_table("qic-qac-qoe", settings={"gates": "ry"})
    page = visit(link(seat))
    gates = [("H", 1), ("ZH", 2), ("CNOT", 3, 1), ("Swap", 2, 4), ("Teleport", 4, 9)]
    for count, (gate, *squares) in enumerate(gates, 1):
        button(page, gate).click()
        click(page, *squares)
        settle(page, count)
        finish_double_click(page)
    click(page, 8)
    settle(page, 6)
    button(page, "Undo").click()
    settle(page, 5)
    finish_double_click(page)
    expect(square(page, 9)).to_have_accessible_name(re.compile("sure to be X"))
    page.get_by_label("Other gates").select_option("ry(pi/3)")
    refused(page, 4, why="Square 4 has been locked since move 5")
    click(page, 9)
    expect(square(page, 9)).to_have_accessible_name(re.compile("75% for X"))
    button(page, "H").press("Enter")  # the focus goes back to square 9, and outlasts the move
    for count, keys in enumerate([("ArrowUp", "Enter"), ("ArrowLeft", "Enter")], 7):
        for key in keys:
            page.keyboard.press(key)
        settle(page, count)
    played = [move.partition(" =")[0] for move in moves(page).all_inner_texts()]
    assert played == ["h 1", "zh 2", "cnot 3 1", "swap 2 4", "teleport 4 9", "ry(pi/3) 9", "h 6", "measure 5"]
    expect(page.locator(".countdown")).to_have_text("12 moves left")
    seat.play(*["swap 7 8"] * 11)
    expect(page.locator(".countdown")).to_have_text("Last move")
    click(page, 7)
    expect(page.locator(".status.over")).to_contain_text("The limit of 20 moves was reached")


def test_epr_is_won_on_a_phone_held_sideways_and_remembers_looks_and_answers(served, visit):
    cards = ["pair a", "zero", "pair a", "zero", "one"]
    page = visit(link(served.new_table("epr", settings={"cards": cards})), on="phone")
    page.set_viewport_size({"width": 800, "height": 360})
    button(page, "Pass").tap()
    expect(page.locator(".objection")).to_have_text("Player 1 must look at two cards first.")
    click(page, 2, 4)
    button(page, "Numbers").tap()
    settle(page, 1)
    refused(page, 1, why="second look must be at the same cards")
    rows = page.get_by_role("region", name="Looks and answers").locator("tbody tr")
    expect(rows).to_have_text(["2 and 40 0✓ agreed"])
    button(page, "They are a pair").tap()
    expect(rows).to_have_text(["2 and 40 0✗ wrong1"])
    expect(page.locator(".answer")).to_contain_text("Player 1 named 2 and 4: wrong")
    button(page, "Pass").tap()
    settle(page, 3)
    assert is_whole(page)
    moves(page).first.tap()
    expect(rows).to_have_text(["2 and 40 0✓ agreed"])
    refused(page, 1, why="an earlier position")
    button(page, "Last").tap()
    click(page, 3, 1)
    button(page, "Marks").tap()
    settle(page, 4)
    button(page, "They are a pair").tap()
    expect(page.locator(".status")).to_have_text("Player 2 winsPlayer 2 took the last pair, cards 1 and 3.")
    expect(button(page, "Undo")).to_be_disabled()
    expect(page.locator(".face")).to_have_text(["pair", "|0⟩", "pair", "|0⟩", "|1⟩"])
    expect(page.locator(".tag")).to_have_text(["Player 2", "Ruled out", "Player 2", "Ruled out", "Ruled out"])


def test_a_quantum_game_of_chess_is_clicked_and_dragged_to_its_lot(served, visit, monkeypatch):
    monkeypatch.setattr("qhw.limits.CHESS_BOARDS", 32)
    page = visit(link(served.new_table("chess")), reduced_motion="no-preference")
    refused(page, "e7", why="no unfinished board has a white piece on e7")
    refused(page, "a1", why="The white rook on a1 has nowhere to go")
    refused(page, "g1", "g3", why="a knight jumps")
    page.keyboard.press("Escape")
    square(page, "g1").dblclick()
    click(page, "f3", "e5")
    settle(page, 1)
    expect(page.locator(".uncertain .chance")).to_have_text(["50%", "50%"])
    expect(square(page, "e5").locator(".sliding .piece")).to_have_css("opacity", "0.47")
    button(page, "Quantum move").click()
    click(page, "e8")
    expect(page.locator(".objection")).to_contain_text("no empty square to go to")
    click(page, "d7", "d6", "d6")
    settle(page, 2)
    expect(page.locator(".separate figcaption")).to_have_text(["1/4"] * 4)
    drag(page, "e2", "e4")
    settle(page, 3)
    drag(page, "d6", "e5")  # it takes the knight on one board, and leaves it there on another
    expect(square(page, "e5").locator(".collapsing")).to_be_visible()
    expect(headline(page)).to_have_text("Measuring…")
    settle(page, 4)
    expect(page.locator(".story p").last).to_contain_text("so e5 collapsed to the")
    page.emulate_media(reduced_motion="reduce")
    drag(page, "e1", "g1")
    expect(page.locator(".objection")).to_contain_text("king and rook at home and nothing between")

    def play(*clicked):
        for move in clicked:
            count = moves(page).count()
            if move.startswith("q"):
                button(page, "Quantum move").click()
            click(page, *re.findall(r"[a-h]\d", move))
            settle(page, count + 1)

    play("f1b5", "q a7a6a5", "q g1h3h3", "q h7h6h6")
    button(page, "Quantum move").click()
    refused(page, "c2", why="past the limit of 32 boards")
    button(page, "Move").click()
    drag(page, "e1", "g1")
    settle(page, 9)
    assert moves(page).last.inner_text().startswith("castle right")
    play("d7d5", "a2a3", "q e8d7d7", "b5d7")  # which takes the king on half of the boards
    button(page, "Draw").click()
    expect(page.locator(".status.over")).to_contain_text("so a lot was drawn")
    expect(page.locator(".status li")).to_have_text([re.compile(r"White \d+%"), re.compile(r"Draw \d+%")])

    button(page, "Undo").click()
    button(page, "Resign").click()
    button(page, "Give up only the unfinished boards").click()
    expect(moves(page).last).to_contain_text("capitulate")


def test_a_game_against_the_computer_outlasts_its_server(serve, visit):
    first = serve(processes=True)
    page = visit(link(first.new_table("epr", "computer")), requests_may_fail=True)
    button(page, "Hint").click()
    hint = page.locator(".hint code").inner_text()
    button(page, "Play it").click()
    settle(page, 1)
    button(page, "Pass").click()
    expect(moves(page).nth(3)).to_be_visible()  # the computer has had a turn
    expect(headline(page)).to_have_text("Your move, Player 1")
    assert moves(page).first.inner_text().startswith(hint)
    expect(page.locator(".story p").first).to_contain_text("Player 1 passed")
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
    first = serve(backend="acme_one")
    page = visit(link(first.new_table()), requests_may_fail=True)
    chips = page.locator(".sources .chip")
    click(page, 1)
    settle(page, 1)
    expect(chips).to_have_text(["Outcomes come from the device acme_one"])
    first.stop()
    serve(port=first.port)
    earlier = "1 outcome came from the device acme_one"
    expect(chips).to_have_text([earlier, "New outcomes are simulated (ideal)"])
    click(page, 2)
    settle(page, 2)
    button(page, "Resign").click()
    button(page, "Resign for Black").click()
    expect(headline(page)).to_have_text("White wins")
    expect(chips).to_have_text([earlier, "1 outcome was simulated (ideal)"])
    expect(button(page, "Run the whole game")).to_be_visible()


def test_a_game_file_is_stepped_through_and_a_faulty_one_is_explained(served, visit):
    page = visit(served.url, on="phone", requests_may_fail=True)
    game = Path("game.yaml")
    game.write_text("rules: q3t\nmoves: [measure 15]")
    page.get_by_label("Step through a game file").set_input_files(game)
    expect(page.locator("#alert")).to_contain_text("15")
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


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_whole_lesson_from_the_bank_to_each_students_report(ibm, cli, serve, visit):
    """IBM's sign-in is down as it begins. Then the budget runs out, the server is killed, and a job fails."""
    cli("bank", "--rules", "q3t", "--games", 4, "--backend", "ibm_hanoi", "--yes")
    ibm.jobs.clear()
    ibm.broken["POST /iam/identity/token"] = 501  # which the client does not try again
    terms = {"bank": True, "budget": 2, "max_qpu_seconds": 40, "shots": 32, "avoid_qubits": "9-26"}
    flags = ["--bank", "--budget", "2", "--max-qpu-seconds", "40", "--port", "0", "--yes"]
    with subprocess.Popen([sys.executable, "-m", "qhw", "serve", *flags], stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = next(found for line in process.stdout if (found := re.search(r"(http\S+)/host#(\S+)", line)))
            client = Client(*printed.groups())
            host = visit(printed[0], requests_may_fail=True)
            ada = visit(client.url, on="phone", requests_may_fail=True)
            ada.get_by_label("Name your next table").fill(MARKUP)
            button(ada.get_by_role("region", name="Quantum tic-tac-toe"), "Share this screen").click()
            expect(headline(ada)).to_have_text("White to move")
            click(ada, 5)
            expect(ada.locator(".moves .chip")).to_have_text(["banked"])

            namesake = client.new_table("epr", name=MARKUP)
            namesake.move("look 1 2 number")  # the bank lacks its state
            expect(host.locator(".problem")).to_contain_text(f"Held up: {MARKUP} (no. 2)")
            expect(host.locator(".problem")).to_contain_text("goes on by itself")
            ibm.hold, ibm.endings, ibm.broken = True, [("Failed", 1517, "a fault in the account of Dr Host")], {}
            button(host, "Raise the budget").click()
            host.get_by_label("The room's budget").fill("41")
            button(host, "Save").click()
            expect(host.locator("input:invalid")).to_have_count(1)
            host.get_by_label("The room's budget").fill("30")
            host.keyboard.press("Enter")
            queue = host.get_by_role("region", name="The queue")
            expect(queue).to_contain_text("about number 30 in the queue of ibm_hanoi")
        finally:
            process.kill()

    (failing,) = ibm.jobs.values()
    failing["_seconds"], ibm.hold = 1, False
    served = namesake.client = serve(port=int(client.url.rpartition(":")[2]), **terms)
    expect(host.locator(".problem")).to_contain_text("Dr Host")
    assert "Dr Host" not in namesake.get().text
    assert len(ibm.jobs) == 1
    button(host, "Try again").click()
    assert namesake.until(lambda table: table["status"] == "playing")["outcomes"]
    namesake.post("/resign")
    count = 1
    while not ada.locator(".status.over").count():
        ada.locator(".target").first.click()
        count += 1
        settle(ada, count)
    wide, joker = served.new_table(name="Wide", settings={"size": 12}), served.new_table(name="Joker")
    wide.play(*(f"measure {square}" for square in range(1, 21, 2)))
    wide.post("/resign")
    button(host, "Remove Joker").click()
    button(host, "Remove").click()
    expect(host.locator("tbody th a")).to_have_text([MARKUP, MARKUP, "Wide"])
    joker.get(status=403)

    ibm.hold = True
    button(host, "Run the finished games as one batch").click()
    expect(host.get_by_role("dialog")).to_contain_text(re.compile(r"About 2\ss.*Left out: Wide. It does not fit"))
    assert len(ibm.jobs) == 2
    button(host, "Run 2 games").click()
    expect(queue).to_contain_text("Your batch of")
    expect(button(ada, "The report is on its way…")).to_be_visible()
    ibm.hold = False
    with ada.expect_popup() as opened:
        ada.get_by_role("link", name="Open the report").click()
    report = opened.value
    expect(report.locator("[data-name=verdicts]")).to_be_visible()
    assert not re.search(f"{namesake.id}|look 1 2|Wide", report.content())
    assert fits(report)
    report.close()
    assert "look 1 2" in report_of(served, namesake.post("/report", 202)).text

    assert [job["_seconds"] for job in ibm.jobs.values()] == [1, 2, 2]
    expect(host.locator(".charge")).to_have_text(["1 s", "4 s", "0 s", "5 s"])
    expect(host.get_by_role("region", name="QPU time")).to_contain_text("5 s of 30 s spent")
    expect(host.get_by_role("region", name="Reports").get_by_role("link")).to_have_text(["Batch of 2 games"])
    assert served.host_token not in host.url
    assert TOKEN not in served.host().text
    assert len(ZipFile(save(host, button(host, "Download all games"))).namelist()) == 3
    host.set_viewport_size({"width": 320, "height": 640})
    assert fits(host)
