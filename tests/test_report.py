"""The page in a real browser, the saved plots, and the exported tables."""

import csv
import json
import os
import re
import shutil
import signal
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pexpect
import pytest

import qhw
from tests.support import ALL_NINE, SECOND_CHANCE, benchmark_games, chess, epr, q3t

NAMES = [
    "<script>window.owned = 1</script>",
    '"><img src=x onerror="window.owned = 1">',
    "=1+1",
    "[bold]it's[/bold] {{ 7 * 7 }} $x$",
    "@\x1b[31mred",
]
SHOWN = [name.replace("\x1b", "\\x1b") for name in NAMES]


def named_run(*others):
    games = [q3t("measure 5", "cnot 1 5", name=name) for name in NAMES]
    return qhw.run([*games, *others], backend="fake_kingston", shots=200, seed=1, label=NAMES[0])


@pytest.fixture
def browse(tmp_path):
    """Run the body of an async function in a page, and give what it returns."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")

    def run(page, script):
        probe = f"""<script>
            const errors = [];
            addEventListener("error", (event) => errors.push(event.message));
            addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
            const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
            const until = async (test) => {{ while (!test()) await new Response(new Blob(["."])).text(); }};
            addEventListener("load", async () => {{
                const found = await (async () => {{ {script} }})().catch((error) => errors.push(String(error)));
                console.log("FOUND" + JSON.stringify([found, errors, window.owned ?? null]) + "END");
            }});
        </script>"""
        (tmp_path / "probed.html").write_text(Path(page).read_text().replace("</body>", probe))
        flags = "--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr"
        offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
        arguments = [
            chromium,
            *flags,
            *offline,
            f"--user-data-dir={tmp_path / 'profile'}",
            (tmp_path / "probed.html").as_uri(),
        ]
        browser = pexpect.spawn(arguments[0], arguments[1:], encoding="utf-8", timeout=120)
        try:
            browser.expect(r"FOUND(.*)END")
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
        found, errors, owned = json.loads(browser.match[1])
        assert (errors, owned) == ([], None)
        return found

    return run


def test_one_game_has_every_picture_and_saves_them_with_their_origin(cli, browse):
    qhw.run(ALL_NINE, backend="fake_kingston", seed=1)
    cli("report", "latest", "--out", "r.html")
    assert not re.search(r"(src|href)=.(?!#)|url\(|@import", Path("r.html").read_text())
    figures, text, (svg, png) = browse(
        "r.html",
        """const saved = [];
        HTMLAnchorElement.prototype.click = function () { saved.push(this.href); };
        for (const button of document.querySelector("figure").querySelectorAll("button")) button.click();
        await until(() => saved.length === 2);
        return [all("figure").map((f) => f.dataset.name), document.body.innerText,
                [decodeURIComponent(saved[0]), saved[1].slice(0, 30)]];""",
    )
    assert {"verdicts", "moves", "board-1", "squares", "chip", "circuit-1"} <= set(figures)
    assert "seed: 1" in text
    assert "all-nine-entangled: simulated on Stim" in svg
    assert png.startswith("data:image/png;base64,iVBOR")


def test_a_batch_sorts_and_opens_its_games_and_names_stay_text(cli, browse):
    named_run(*benchmark_games(20))
    cli("report", "latest", "--out", "r.html")
    names, shares, headings = browse(
        "r.html",
        """const links = all(".sortable a").slice(0, 5), headings = [];
        const names = links.map((link) => link.textContent);
        all(".sortable th button")[2].click();
        const shares = all(".sortable tbody tr").map((row) => parseFloat(row.cells[2].textContent));
        for (const link of links) {
            link.click();
            await until(() => document.querySelector(link.hash + " h3"));
            headings.push(...all("h3").map((heading) => heading.firstChild.textContent.trim()));
        }
        return [names, shares, headings];""",
    )
    assert names == headings == SHOWN
    known = [share for share in shares if share is not None]
    assert shares == sorted(known, reverse=True) + [None] * (25 - len(known))
    assert len(set(known)) > 5


def test_names_stay_text_in_the_terminal_and_in_saved_plots(cli):
    named_run()
    for arguments in ["show", "latest"], ["compare", "latest"]:
        shown = cli(*arguments).out
        assert "\x1b" not in shown
        assert [name for name in SHOWN if name not in shown] == []
    cli("report", "latest", "--out", "r.html", "--plots", "svg", "--plot-format", "svg")
    captions = ["".join(ElementTree.parse(path).getroot().itertext()) for path in Path("svg").glob("*-verdicts.svg")]
    assert all(any(f"{name}: run" in caption and "simulated" in caption for caption in captions) for name in SHOWN)
    cli("report", "latest", "--out", "r.html", "--plots", "png", "--game", NAMES[3])
    assert {path.read_bytes()[:4] for path in Path("png").iterdir()} == {b"\x89PNG"}


def test_names_and_boards_stay_text_in_a_spreadsheet(cli):
    named_run(epr("look 2 1 number = 01", name="plain"))
    cli("export", "latest", "--out", "t.csv", "--per", "board")
    with Path("t.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["game"] for row in rows} == {"plain", *("'" * (name[0] in "=@") + name for name in SHOWN)}
    assert rows[-1]["board"] == "'01"
    cli("export", "latest", "--out", "t.jsonl")
    assert pd.read_json("t.jsonl", lines=True)["game"].tolist() == [*NAMES, "plain"]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_pandas_reads_each_table_and_they_agree_with_the_run(cli, name):
    result = qhw.run([SECOND_CHANCE, chess("e2e4")], backend="fake_kingston", history="postselect", shots=900, seed=1)
    game = result.games[0]

    def table(per):
        cli("export", "latest", "--out", name, "--per", per)
        frame = pd.read_csv(name) if name.endswith("csv") else pd.read_json(name, lines=True)
        assert set(frame["origin"]) == {"simulated", "computed"}
        return frame[frame["game"] == game.name]

    assert table("game")[["shots", "kept", "impossible"]].values.tolist() == [[900, game.kept, game.impossible]]
    assert table("board").set_index("board")["count"].to_dict() == game.boards
    shots = table("shot")
    assert shots["board"].value_counts().to_dict() == game.boards
    assert shots["impossible"].sum() == game.impossible > 0
    assert (shots["raw"].str[-1] == "0").tolist() == shots["kept"].tolist()
