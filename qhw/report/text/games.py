"""A run and its games, and their exact chances, as the terminal and a notebook both show them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from textwrap import wrap
from typing import Any

from qhw._util.advice import Call, option
from qhw._util.text import counted, one_of, percent, quoted
from qhw.games import rules_named
from qhw.games.compiled import ExactChance, chance_text
from qhw.games.pictures import Cell, Picture
from qhw.program.parts import Program
from qhw.report.results.judged import ExactGame, JudgedGame, JudgedRun, pooled_impossible, shown_mitigation
from qhw.report.results.probes import JudgedProbe
from qhw.report.text.blocks import (
    BLANK,
    Block,
    Breakable,
    Gallery,
    Heading,
    Meter,
    Paragraph,
    ShownBoard,
    TextTable,
    faint,
    plain,
    spaced,
)
from qhw.report.text.certificates import certificates_blocks
from qhw.report.text.copies import copies_sentences, copies_tables
from qhw.report.text.phrases import (
    COMPUTED,
    NO_CHECK,
    by_short_name,
    byline,
    ideal_text,
    run_title,
    share_text,
    span,
    with_labels,
)
from qhw.report.text.probes import probe_blocks

_MOST_WARNINGS = 10


def run_blocks(result: JudgedRun[Any], *, for_more: str) -> Iterator[Block]:
    """A few games in full, or a batch as one table, under which `for_more` says how to see the rest."""
    yield Paragraph(run_title(result), "strong")
    yield from faint(result.notes)
    if isinstance(result, JudgedProbe):
        yield from probe_blocks(result)
    elif result.purpose == "certify":
        yield from certificates_blocks(result.games, for_more=for_more)
    elif len(result.games) <= 2:
        for game in result.games:
            yield from (BLANK, *game_blocks(game, history=result.history, origin=result.origin))
    else:
        yield from (BLANK, *_batch_blocks(result.games), Paragraph(for_more, "faint"))


def warning_lines(games: Sequence[Any]) -> list[str]:
    warnings = [f"warning: {quoted(game.name)}: {warning}" for game in games for warning in game.warnings]
    if more := warnings[_MOST_WARNINGS:]:
        warnings[_MOST_WARNINGS:] = [f"and {len(more):,} more warnings"]
    return warnings


def game_blocks(game: JudgedGame, *, history: str, origin: str) -> Iterator[Block]:
    """One game's verdicts, impossible shots and commonest boards."""
    if not game.shots:
        yield Heading(game.name, game.rules, byline(game, "no shots"))
        why = f"its job is {game.state}" if origin == "hardware" else "its simulation was stopped"
        yield Paragraph("Not predicted." if origin == "predicted" else f"No shots: {why}.")
        return
    size = counted(game.shots, "shot") + (f", {game.kept:,} kept" if game.kept < game.shots else "")
    if game.computed:
        size = f"{COMPUTED}: every outcome is recorded or certain"
    yield Heading(game.name, f"{game.rules}, {size}", byline(game))
    if game.kept and rules_named(game.rules).sides:
        yield _verdict_table(game)
    if not game.computed:
        yield from (BLANK, _impossible_paragraph(game), *plain(history_phrases(game, history)))
    yield from (*faint(game.notes), *spaced(copies_tables(game)))
    if game.boards:
        yield _gallery(game._program, game.boards, commonest_boards(game, _how_many_fit(game.boards)))
    for table in sheet_tables(game):
        yield from (table, BLANK)


def history_phrases(game: JudgedGame, history: str) -> Iterator[str]:
    """What the treatment of recorded outcomes did to this game's shots."""
    if history == "steer":
        if game.steered:
            yield f"Steered: {counted(game.steered, 'recorded outcome')}, matching the record by construction."
        if game.kept < game.shots:
            why = "the game ended before the last recorded move, or a measurement went against the record"
            if any(part.kept(history) < 1 - 1e-9 for part in game._program.parts):
                why = "an outcome that cannot be steered fell otherwise, and so was post-selected"
            yield f"Not kept: {counted(game.shots - game.kept, 'shot')}, in which {why}."
    elif history == "postselect" and any(part.recorded for part in game._program.parts):
        yield f"Post-selected: {percent(game.kept / game.shots)} of the shots match the record."
    elif history == "ignore":
        yield "Any recorded outcomes were ignored."


def sheet_tables(game: JudgedGame) -> Iterator[TextTable]:
    """The figures that a game reports of its own."""
    for name, rows, remark in game._sheets:
        cells = [[percent(each) if isinstance(each, float) else str(each) for each in row.values()] for row in rows]
        yield TextTable(name.capitalize(), list(rows[0]) if rows else [], cells, [remark])


def commonest_boards(game: JudgedGame, most: int) -> list[ShownBoard]:
    """The boards of most shots, each with its share."""
    mitigated = shown_mitigation(game).boards
    captions = {}
    for board, count in islice((game.boards or {}).items(), most):
        captions[board] = [percent(count / game.kept)]
        if mitigated:
            captions[board].append(Breakable(["mitigated", percent(mitigated.get(board, 0))]))
    possible = game.filtered.boards or {}
    return [each._replace(impossible=each.board not in possible) for each in _shown(game._program, captions)]


def boards_gallery(program: Program, weights: Mapping[str, Any]) -> Gallery:
    """The likeliest of some boards, which are given with their counts or their exact chances."""
    total = sum(weights.values())
    likeliest = sorted(weights.items(), key=lambda item: -item[1])[: _how_many_fit(weights)]
    captions = {board: [str(w) if isinstance(w, Fraction) else percent(w / total)] for board, w in likeliest}
    return _gallery(program, {board: float(weight) for board, weight in weights.items()}, _shown(program, captions))


def exact_blocks(game: ExactGame) -> Iterator[Block]:
    """One game's exact verdicts and likeliest boards."""
    yield Heading(game.name, f"({game.rules})", byline(game, "on a perfect device"))
    if game.verdicts and rules_named(game.rules).sides:
        rows = [[name, chance_text(chance), percent(float(chance))] for name, chance in game.verdicts.items()]
        yield TextTable("", ["verdict", "chance", ""], rows)
    if not game.boards:
        yield from (Paragraph(f"No exact boards: {game.reason}. `{Call('run')}` samples the game."), BLANK)
        return
    if squares := game.expected_squares:
        means = (
            f"{side} {n} ({float(n):.4g})" if isinstance(n, Fraction) and n % 1 else f"{side} {float(n):.4g}"
            for side, n in squares.items()
        )
        yield Paragraph(f"Expected squares: {', '.join(means)}")
    yield boards_gallery(game._program, game.boards)


def exact_table(games: Sequence[ExactGame]) -> TextTable:
    def listed(chances: Mapping[str, ExactChance] | None) -> str:
        return ", ".join(f"{name} {chance_text(chance)}" for name, chance in (chances or {}).items())

    rows = [
        [
            game.name,
            (listed(game.verdicts) or f"`{Call('run')}` samples them") if rules_named(game.rules).sides else "",
            listed(game.expected_squares),
            f"{len(game.boards):,}" if game.boards else "too many",
        ]
        for game in games
    ]
    return with_labels(TextTable("", ["game", "verdicts", "expected squares", "boards"], rows, left=3), games)


def _shown(program: Program, captions: Mapping[str, Sequence[str]]) -> Iterator[ShownBoard]:
    """A board of which its rules have no picture is shown as its text, if it has any."""
    for board, caption in captions.items():
        picture = rules_named(program.game.rules).picture(program.parts[0], board)
        if picture.rows or board:
            yield ShownBoard(board, picture if picture.rows else Picture([[Cell(board)]]), caption)


def _gallery(program: Program, weights: Mapping[str, float], boards: Iterable[ShownBoard]) -> Gallery:
    shown = list(boards)
    if len(weights) == 1:
        return Gallery("The board", shown)
    title = "The boards" if len(shown) == len(weights) else f"The {len(shown)} likeliest of {len(weights):,} boards"
    return Gallery(title, shown, rules_named(program.game.rules).overview(program.parts[0], weights))


def _how_many_fit(boards: Iterable[str]) -> int:
    """How many such boards to draw side by side."""
    length = len(next(iter(boards)))
    return 6 if length < 20 else 4 if length < 80 else 2


def _verdict_table(game: JudgedGame) -> TextTable:
    shares, filtered = game.verdict_shares, sum(game.filtered.verdicts.values())
    mitigated = shown_mitigation(game).verdicts

    def ideal(verdict: str) -> str:
        chance = game.ideal.get(verdict, 0)
        is_short = isinstance(chance, Fraction) and chance.denominator > 1 and len(str(chance)) < 12
        fraction = f" = {chance}" if is_short and not game.ideal_is_sampled else ""
        return ideal_text(game.ideal_chance(verdict)) + fraction

    columns: dict[str, Iterable[str]] = {
        "verdict": shares,
        "": (Meter("█" * round(share.value * (4 if mitigated else 16))) for share in shares.values()),
        "share": (percent(share.value) for share in shares.values()),
        "95% interval": ("" if game.computed else span(share.low, share.high) for share in shares.values()),
        "ideal, sampled" if game.ideal_is_sampled else "exact": map(ideal, shares),
    }
    if 0 < filtered < game.kept:
        columns["filtered"] = (percent(game.filtered.verdicts.get(verdict, 0) / filtered) for verdict in shares)
    if mitigated:
        columns["mitigated"] = (share_text(mitigated.get(verdict)) for verdict in shares)
    return TextTable("", list(columns), list(zip(*columns.values(), strict=True)), left=2)


def _impossible_paragraph(game: JudgedGame) -> Paragraph:
    if not game.checks:
        advice = f"{option('verify', True)} adds some"
        return Paragraph(f"Impossible shots: no check, so it {NO_CHECK}; {advice}.", "caution")
    share = f"{game.impossible:,} of {game.shots:,}, {share_text(game.impossible_share)}"
    return Paragraph(f"Impossible shots: {share}, by {counted(game.checks, 'check')}.")


def _batch_blocks(games: Sequence[JudgedGame]) -> Iterator[Block]:
    ideal = "ideal" if any(game.ideal_is_sampled for game in games) else "exact"
    outcomes = f"verdicts ({ideal})" if any(rules_named(game.rules).sides for game in games) else "commonest boards"
    headers = ["game", outcomes, "kept", "steered", "impossible"]
    games = [game for game in games if game.shots or game.state != "waiting"] or games
    yield with_labels(TextTable("", headers, list(map(_batch_row, games)), left=2), games)
    share, checked = pooled_impossible(games)
    if checked:
        yield BLANK
        yield Paragraph(f"Impossible shots: {percent(share)}, over the {counted(checked, 'game')} with a check.")
    yield from plain(copies_sentences(games))
    for note in dict.fromkeys(note for game in games for note in game.notes):
        names = [game.name for game in games if note in game.notes]
        yield Paragraph(f"{one_of(names, 'and') if len(names) <= 3 else counted(len(names), 'game')}: {note}", "faint")


def _batch_row(game: JudgedGame) -> list[str]:
    if not game.shots:
        return [game.name, f"no shots: {game.state}", "", "", ""]
    sampled = "sampled " if game.ideal_is_sampled and game.ideal else ""
    mitigated = shown_mitigation(game).verdicts
    verdicts: Iterable[str] = (
        f"{name} {percent(share.value)} ({sampled}{ideal_text(game.ideal_chance(name))})"
        + (f" mitigated {percent(mitigated[name].value)}" if name in mitigated else "")
        for name, share in game.verdict_shares.items()
    )
    if not rules_named(game.rules).sides:
        commonest = by_short_name(dict(islice((game.boards or {}).items(), 2)))
        verdicts = (f"{board} {percent(count / game.kept)}" for board, count in commonest.items())
    impossible: str = Breakable(wrap(COMPUTED if game.computed else NO_CHECK, 12))
    if game.checks:
        impossible = percent(game.impossible / game.shots)
    return [game.name, Breakable(verdicts, ", "), f"{game.kept:,}", str(game.steered), impossible]
