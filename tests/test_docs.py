"""The docs' examples run and print what is shown, and their links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
import typer.main
import yaml

import qhw
from qhw.cli.main import app
from tests.support import ROOT, SECOND_CHANCE

README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"(?:^<!-- ([^\n]*) -->\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PERCENTAGE = re.compile(r"([\d.]+)%")


class Block(NamedTuple):
    mark: str  # from a comment above it: "sampled", "file: NAME", or "from: NAME" for an excerpt
    language: str
    text: str


def blocks(page):
    return [Block(*found) for found in BLOCK.findall(page.read_text(encoding="utf-8"))]


def tidy(text):
    """Without trailing spaces, and with one id in place of every run's and job's."""
    text = re.sub(r"\b(\d{8}-[0-9a-f]{6}|[0-9a-f]{20})\b", "ID", text)
    return "".join(f"{line.rstrip()}\n" for line in text.rstrip().splitlines())


def assert_shown(shown, printed):
    """A line of `...` stands for any lines."""
    pattern = "".join("(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in tidy(shown).splitlines())
    assert re.fullmatch(pattern, tidy(printed)), f"the docs show:\n{shown}\nbut qhw prints:\n{printed}"


def assert_roughly_shown(shown, printed):
    """Stim's random numbers differ between processors. So compare the words, and the percentages within chance."""

    def words(text):
        lines = (re.findall(r"[A-Za-z_]{2,}|[a-z]", line) for line in tidy(text).splitlines() if line != "...")
        return [line for line in lines if line]

    remaining = iter(words(printed))
    assert all(line in remaining for line in words(shown)), f"the docs show:\n{shown}\nbut qhw prints:\n{printed}"
    for line in shown.splitlines():
        if words(line) and PERCENTAGE.search(line):
            twin = next(each for each in printed.splitlines() if words(each) == words(line))
            figures = [[float(figure) for figure in PERCENTAGE.findall(each)] for each in (line, twin)]
            assert figures[0] == pytest.approx(figures[1], abs=7), f"{line}\n{twin}"


@pytest.fixture
def follow(cli, ibm, typing, write, capsys):
    """Do what a page says, from top to bottom, in a folder with the examples. Devices are the stand-in's."""
    cli("init")
    names = {}

    def command(line, *, refused=False):
        _, *arguments = shlex.split(line, comments=True)
        code = 2 if refused else 0
        if arguments[0] == "login":
            typing(ibm.env()["QISKIT_IBM_TOKEN"])
        elif "configs/hardware.yaml" in arguments:
            arguments.append("--yes")  # nobody is here to type
        outcome = cli(*arguments, code=code)
        return outcome.err + outcome.out

    def session(block):
        check = assert_roughly_shown if block.mark == "sampled" else assert_shown
        for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
            line, _, shown = step.partition("\n")
            check(shown, command(line, refused=block.mark == "refused"))

    def follow_page(page, *, shell_blocks=False):
        for block in blocks(page):
            if block.mark.startswith("file: "):
                write(block.text, block.mark.removeprefix("file: "))
            elif block.mark.startswith("from: "):
                example = Path(block.mark.removeprefix("from: ")).read_text("utf-8")
                assert " ".join(block.text.split()) in " ".join(example.split())
            elif block.language == "console":
                session(block)
            elif block.language == "python":
                exec(block.text, names)
                assert set(re.findall("# prints: (.*)", block.text)) <= set(capsys.readouterr().out.splitlines())
            elif block.language == "sh" and shell_blocks:
                for line in re.findall("^qhw .*", block.text, re.MULTILINE):
                    command(line)

    return follow_page


def test_the_start(follow, ibm):
    follow(DOCS / "start/tutorial.md")
    assert not ibm.jobs
    follow(DOCS / "start/hardware.md")
    assert len(ibm.jobs) == 3


@pytest.mark.parametrize("page", [README, DOCS / "start/tutorial.md"], ids=lambda page: page.stem)
def test_the_first_game_is_the_example_and_always_has_a_winner(page):
    (game,) = (yaml.safe_load(block.text) for block in blocks(page) if block.language == "yaml")
    assert game == yaml.safe_load((ROOT / "circuits/diagonal.yaml").read_text())
    assert qhw.exact(game)[0].verdicts == {"white": 0.5, "black": 0.5}


def test_the_readme(follow, ibm, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "qiskit_ibm_runtime.accounts.management._DEFAULT_ACCOUNT_CONFIG_JSON_FILE",
        str(tmp_path / ".qiskit/qiskit-ibm.json"),
    )
    follow(README, shell_blocks=True)
    assert (tmp_path / ".qiskit/qiskit-ibm.json").exists()
    assert len(ibm.jobs) == 3


@pytest.mark.parametrize(
    "name",
    [
        "experiments/probing",
        "experiments/running",
        "experiments/unattended",
        "experiments/comparing",
        "experiments/studies",
        "experiments/your-own-circuits",
        "experiments/certifying",
        "experiments/mitigation-and-rounds",
        "experiments/waiting",
        "experiments/importing-and-sharing",
        "experiments/other-backends",
        "teaching/playing",
        "teaching/classroom",
        "teaching/strategies",
        "teaching/any-gates",
        "teaching/your-own-game",
        "reference/commands",
        "reference/python",
        "reference/store",
        "reference/limits",
    ],
)
def test_a_page_of_the_manual(follow, name):
    page = DOCS / f"{name}.md"
    assert any(block.language in ("console", "python") for block in blocks(page))
    follow(page)


def test_the_glossarys_example(write):
    rows = re.findall(
        r"^\| ([01 ]{5}) \| (\w+) \| [01 ]{5} \| (\w)\w+, (\w)", (DOCS / "start/glossary.md").read_text("utf-8"), re.M
    )
    assert len(rows) == 3
    for raw, check, first, fifth in rows:
        counts = write(f'{{"{raw.replace(" ", "")}": 1}}', "counts.json")
        (game,) = qhw.reconcile(SECOND_CHANCE, counts, bit_order="left").games
        assert game.boards == {f"{first}../.{fifth}./...": 1}
        assert game.impossible == {"passes": 0, "fails": 1}[check]


def test_the_layers_are_those_of_the_contract():
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    table = (DOCS / "contributing.md").read_text("utf-8").partition("| Layer in")[2].partition("\n\n")[0]
    rows = [re.findall(r"`(\w+)`", line.split("|")[1]) for line in table.splitlines()[2:]]
    assert rows == [re.findall(r"\w+", layer) for layer in contract["layers"]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_and_flags_exist(page):
    commands = typer.main.get_command(app).commands
    text = page.read_text("utf-8")
    shell = "".join(block.text for block in blocks(page) if block.language == "sh")
    uses = re.findall(r"`qhw ([a-z]+)([^`]*)`", text) + re.findall(r"^qhw ([a-z]+)([^#|\n]*)", shell, re.MULTILINE)
    for name, rest in uses:
        known = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= known | {"--help"}, f"qhw {name}{rest}"


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def assert_resolves(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    assert target.exists(), link
    if anchor:
        headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert anchors.count(anchor) == 1, link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_resolve(page):
    for link in re.findall(r'(?:\]\(|src=")([^)"\s]+)', prose(page)):
        if "://" not in link:
            assert_resolves(link, page)


def test_links_in_code_help_and_examples_resolve():
    folders = ["qhw", "benchmarks", "circuits", "configs", "strategies", "examples", "docs"]
    suffixes = {".py", ".js", ".html", ".yaml", ".toml", ".ipynb"}
    files = [file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in suffixes]
    links = {link for file in files for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))}
    assert links
    for link in links:
        assert_resolves(link, README)


def test_the_readme_lists_every_page():
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"({path})" not in prose(README)] == []
