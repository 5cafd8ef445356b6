"""A run's results in the terminal."""

from collections.abc import Sequence
from itertools import islice
from textwrap import fill
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from qhw._util.text import counted, one_of, percent, printable, quoted
from qhw.cli.pictures import board_pictures, how_many_fit
from qhw.cli.terminal import complain, console, print_json, show, table
from qhw.games import rules_named
from qhw.report.results.judged import GameResult, RunResult
from qhw.report.results.labels import with_labels
from qhw.report.text.phrases import COMPUTED, NO_CHECK, history_phrases, ideal_text, origin_phrase, sheet_cell, span

_MOST_IN_FULL = 2
_MOST_WARNINGS = 10
_BAR_WIDTH = 16
_WIDE_TERMINAL = 140


def show_run(result: RunResult[Any], *, as_json: bool) -> None:
    """Print a run's results, a few games in full or a batch as one table, and then its warnings."""
    if as_json:
        print_json(result.to_json())
    else:
        show(f"Run {result.run}: {origin_phrase(result)}", style="bold")
        show(*result.notes, style="dim")
        if result.purpose == "certify":
            from qhw.cli.certificate_view import show_certificates  # it loads SciPy, which takes a second

            show_certificates(result.games, run=result.run)
        elif len(result.games) <= _MOST_IN_FULL:
            for game in result.games:
                show("", *_game(game, result))
        else:
            show("", *_batch(result))
    show_warnings(result)


def show_warnings(result: RunResult[Any]) -> None:
    warnings = [f"warning: {quoted(game.name)}: {warning}" for game in result.games for warning in game.warnings]
    if len(warnings) > _MOST_WARNINGS:
        warnings = [*warnings[:_MOST_WARNINGS], f"and {len(warnings) - _MOST_WARNINGS:,} more warnings"]
    if warnings:
        complain("\n".join(warnings), style="yellow")


def _game(game: GameResult, result: RunResult) -> list[RenderableType]:
    title = Text.assemble((printable(game.name), "bold underline"), f"  {game.rules}")
    if not game.shots and result.origin == "predicted":
        return [title, "Not predicted."]
    if not game.shots and result.origin == "hardware":
        return [title, f"No shots: its job is {game.state}."]
    if not game.shots:
        return [title, "No shots: its simulation was stopped."]
    if game.computed:
        title.append(f", {COMPUTED}: nothing in it is uncertain")
    else:
        title.append(f", {counted(game.shots, 'shot')}")
        if game.kept < game.shots:
            title.append(f", {game.kept:,} kept")
    items: list[RenderableType] = [title]
    if game.kept:
        items.append(_verdicts(game))
    if not game.computed:
        items += ["", _impossible(game), *history_phrases(game, result.history)]
    items += [Text(note, "dim") for note in game.notes]
    if game.boards:
        items += board_pictures(game._program, game.boards, _labels(game))
    for sheet in game._sheets:
        rows = (list(map(sheet_cell, row.values())) for row in sheet.rows)
        items += [
            Text(sheet.name.capitalize(), "bold"),
            table(list(sheet.rows[0]), rows),
            Text(sheet.remark + "\n", "dim"),
        ]
    return items


def _labels(game: GameResult) -> dict[str, str]:
    boards, possible = game.boards or {}, game.filtered.boards or {}
    likeliest = islice(boards.items(), how_many_fit(next(iter(boards))))
    labels = {}
    for board, count in likeliest:
        labels[board] = f" {percent(count / game.kept)}"
        if game.mitigated and game.mitigated.boards and not game.computed:
            labels[board] += f"\n mitigated\n {percent(game.mitigated.boards.get(board, 0))}"
        if board not in possible:
            labels[board] += "\n impossible"
    return labels


def _verdicts(game: GameResult) -> RenderableType:
    filtered = sum(game.filtered.verdicts.values())
    shows_filtered = 0 < filtered < game.kept
    mitigated = game.mitigated.verdicts if game.mitigated and not game.computed else {}
    bar_width = _BAR_WIDTH // 4 if mitigated else _BAR_WIDTH
    before_interval = "\n" if console().width < _WIDE_TERMINAL else " "  # so that the table fits in 80 columns
    rows = []
    for verdict in (name for name in game.intervals if name != "impossible"):
        share, ideal = game.verdicts.get(verdict, 0) / game.kept, game.ideal.get(verdict, 0)
        fraction = f" = {ideal}" if ideal.denominator > 1 and len(str(ideal)) < 12 and not game.ideal_is_sampled else ""
        row: list[str | Text] = [verdict, Text("█" * round(share * bar_width), "cyan"), percent(share)]
        row += [
            "" if game.computed else span(*game.intervals[verdict]),
            ideal_text(game.ideal_chance(verdict)) + fraction,
        ]
        if shows_filtered:
            row.append(percent(game.filtered.verdicts.get(verdict, 0) / filtered))
        if mitigated:
            chance = mitigated.get(verdict)
            row.append(
                Text(f"{percent(chance.value)}{before_interval}({span(chance.low, chance.high)})" if chance else "")
            )
        rows.append(row)
    headers = ["verdict", "", "share", "95% interval", "ideal, sampled" if game.ideal_is_sampled else "exact"]
    if shows_filtered:
        headers.append("filtered")
    if mitigated:
        headers.append("mitigated")
    return table(headers, rows, left=2)


def _impossible(game: GameResult) -> RenderableType:
    if not game.checks:
        return Text(f"Impossible shots: no check, so it {NO_CHECK}; --verify adds some.", "yellow")
    share = f"{game.impossible:,} of {game.shots:,}, {percent(game.impossible / game.shots)}"
    return f"Impossible shots: {share} ({span(*game.intervals['impossible'])}), by {counted(game.checks, 'check')}."


def _batch(result: RunResult) -> list[RenderableType]:
    games = result.games
    ideal = "ideal" if any(game.ideal_is_sampled for game in games) else "exact"
    headers = ["game", f"verdicts ({ideal})", "kept", "steered", "impossible"]
    headers, rows, left = with_labels(headers, [_row(game) for game in games], games, left=2)
    items: list[RenderableType] = [table(headers, rows, left=left)]
    checked = [game for game in games if game.checks and game.shots]
    if checked:
        share = sum(game.impossible for game in checked) / sum(game.shots for game in checked)
        items += ["", f"Impossible shots: {percent(share)}, over the {counted(len(checked), 'game')} with a check."]
    for note in dict.fromkeys(note for game in games for note in game.notes):
        names = [printable(game.name) for game in games if note in game.notes]
        items.append(Text(f"{one_of(names, 'and') if len(names) <= 3 else counted(len(names), 'game')}: {note}", "dim"))
    return [*items, Text(f"For one game in full: qhw show {result.run} --game NAME", "dim")]


def _row(game: GameResult) -> Sequence[str | Text]:
    if not game.shots:
        return game.name, f"no shots: {game.state}", "", "", ""
    sampled = "sampled " if game.ideal_is_sampled and game.ideal else ""
    verdicts = [
        f"{name} {percent(game.verdicts.get(name, 0) / game.kept)} ({sampled}{ideal_text(game.ideal_chance(name))})"
        + _mitigated_text(game, name)
        for name in rules_named(game.rules).verdicts
        if name in game.intervals and game.kept
    ]
    unchecked = COMPUTED if game.computed else NO_CHECK
    impossible = percent(game.impossible / game.shots) if game.checks else unchecked
    if console().width < _WIDE_TERMINAL:  # break lines between verdicts, not within one
        return game.name, Text("\n".join(verdicts)), f"{game.kept:,}", str(game.steered), Text(fill(impossible, 12))
    return game.name, ", ".join(verdicts), f"{game.kept:,}", str(game.steered), impossible


def _mitigated_text(game: GameResult, verdict: str) -> str:
    if game.computed or not game.mitigated or verdict not in game.mitigated.verdicts:
        return ""
    return f" mitigated {percent(game.mitigated.verdicts[verdict].value)}"
