"""Results as compact HTML, for a notebook. However large a result is, this is about a screen long."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from markupsafe import Markup

from qhw._util import markup
from qhw._util.text import counted, percent, quoted
from qhw.games import rules_named
from qhw.program.parts import Program
from qhw.report.draw.diagrams import board_drawing
from qhw.report.results.certificates import Certificate, assumptions, entangled_sentences, headline
from qhw.report.results.judged import ExactResult, GameResult, RunResult
from qhw.report.results.labels import Labelled, with_labels
from qhw.report.text.certificates import states_table, summary_table
from qhw.report.text.phrases import (
    COMPUTED,
    NO_CHECK,
    history_phrases,
    ideal_text,
    origin_phrase,
    share_text,
    sheet_cell,
    span,
)

ALL_ROWS = "to_pandas() has them all."
_MOST_IN_FULL = 2
_MOST_BOARDS = 6
_MOST_CELLS = 150  # in all the boards that are drawn


def run_html(result: RunResult[Any]) -> str:
    """A few games in full, or a batch as one table."""
    parts = [markup.paragraphs(result.notes, faint=True)]
    games, is_certify = result.games, result.purpose == "certify"
    if len(games) <= _MOST_IN_FULL:
        for game in games:
            parts.append(Markup(certificate_html(game, alone=False) if is_certify else game_html(game, result.history)))
    else:
        parts += _certificate_batch(games) if is_certify else _game_batch(games)
        warnings = (f"Warning: {quoted(game.name)}: {warning}" for game in games for warning in game.warnings)
        parts.append(markup.paragraphs(warnings))
    if is_certify:
        parts.append(markup.paragraphs(assumptions(games), faint=True))
    subtitle = f"{counted(len(games), 'game')}, {origin_phrase(result)}"
    if result.state != "done":
        subtitle += f"; {result.state}"
    return markup.card(f"Run {result.run}", subtitle, *parts)


def game_html(game: GameResult, history: str | None = None, *, origin: str = "") -> str:
    """One game's verdicts, impossible shots and commonest boards."""
    if not game.shots:
        return markup.card(game.name, _subtitle(game.rules, game, f"no shots: {game.state}"))
    size = COMPUTED if game.computed else f"{counted(game.shots, 'shot')}, {game.kept:,} kept"
    if game.state == "predicted":
        size += ", PREDICTED, not measured"
    sentences = []
    if game.impossible_share:
        sentences.append(f"Impossible shots: {share_text(game.impossible_share)}, by {counted(game.checks, 'check')}.")
    elif not game.computed:
        sentences.append(f"This game has no check, so it {NO_CHECK}.")
    if history and not game.computed:
        sentences += history_phrases(game, history)
    sentences += (f"Warning: {warning}" for warning in game.warnings)
    parts = [_verdict_table(game), markup.paragraphs(sentences), markup.paragraphs(game.notes, faint=True)]
    if game.boards:
        parts.append(_boards(game._program, game.boards, possible=game.filtered.boards))
    for sheet in game._sheets:
        rows = [[sheet_cell(value) for value in row.values()] for row in sheet.rows]
        parts += [markup.table(list(sheet.rows[0]), rows), markup.paragraphs([sheet.remark], faint=True)]
    if origin:
        parts.append(markup.paragraphs([origin], faint=True))
    return markup.card(game.name, _subtitle(game.rules, game, size), *parts)


def certificate_html(certificate: Certificate, *, alone: bool = True) -> str:
    """One game's finding and its states. Shown `alone`, it also says what the test assumes and where it ran."""
    parts = [markup.paragraphs([headline(certificate), *entangled_sentences(certificate)])]
    if certificate.states:
        states = states_table(certificate)
        parts.append(markup.table(states.headers, states.rows, left=states.left, rest=ALL_ROWS))
    parts.append(markup.paragraphs(f"Warning: {warning}" for warning in certificate.warnings))
    parts.append(markup.paragraphs([*certificate.notes, *assumptions([certificate] if alone else [])], faint=True))
    if alone and certificate._origin:
        parts.append(markup.paragraphs([certificate._origin], faint=True))
    size = "PREDICTED, not measured" if certificate.state == "predicted" else counted(certificate.shots, "shot")
    return markup.card(certificate.name, _subtitle(certificate.rules, certificate, size), *parts)


def exact_html(result: ExactResult) -> str:
    """One game's exact verdicts and likeliest boards."""
    parts = []
    if result.verdicts:
        rows = [[name, str(chance), percent(float(chance))] for name, chance in result.verdicts.items()]
        parts.append(markup.table(["verdict", "chance", ""], rows))
    if squares := result.expected_squares:
        means = ", ".join(f"{side} {mean}" for side, mean in squares.items())
        parts.append(markup.paragraphs([f"Expected squares: {means}"]))
    if result.boards:
        parts.append(_boards(result._program, result.boards))
    else:
        parts.append(markup.paragraphs([f"No exact boards: {result.reason}."]))
    return markup.card(result.name, _subtitle(result.rules, result, "on a perfect device"), *parts)


def exact_batch_html(results: Sequence[ExactResult]) -> str:
    if 0 < len(results) <= _MOST_IN_FULL:
        return "".join(map(exact_html, results))
    rows = [
        [
            result.name,
            ", ".join(f"{name} {chance}" for name, chance in (result.verdicts or {}).items()) or "unknown",
            f"{len(result.boards):,}" if result.boards else "too many",
        ]
        for result in results
    ]
    headers, rows, left = with_labels(["game", "verdicts", "boards"], rows, results, left=2)
    table = markup.table(headers, rows, left=left, rest=ALL_ROWS)
    return markup.card(counted(len(results), "game"), "on a perfect device", table)


def boards_html(program: Program, boards: Mapping[str, Any]) -> str:
    return markup.card(program.game.name, counted(len(boards), "board"), _boards(program, boards))


def _subtitle(rules: str, game: Labelled, size: str) -> str:
    words = [rules, size]
    if game.author:
        words.append(f"by {game.author}")
    if game.tags:
        words.append(f"tags: {', '.join(game.tags)}")
    return "; ".join(words)


def _verdict_table(game: GameResult) -> Markup:
    if not game.kept:
        return Markup()
    mitigated = game.mitigated.verdicts if game.mitigated and not game.computed else {}
    filtered = sum(game.filtered.verdicts.values())
    shares = game.verdict_shares
    columns = {"verdict": list(shares), "share": [percent(share.value) for share in shares.values()]}
    if not game.computed:
        columns["95% interval"] = [span(share.low, share.high) for share in shares.values()]
    columns["ideal, sampled" if game.ideal_is_sampled else "exact"] = [ideal_text(game.ideal_chance(v)) for v in shares]
    if 0 < filtered < game.kept:
        columns["filtered"] = [percent(game.filtered.verdicts.get(verdict, 0) / filtered) for verdict in shares]
    if mitigated:
        columns["mitigated"] = [share_text(mitigated[verdict]) if verdict in mitigated else "" for verdict in shares]
    return markup.table(list(columns), list(zip(*columns.values(), strict=True)))


def _boards(program: Program, weights: Mapping[str, Any], possible: Mapping[str, int] | None = None) -> Markup:
    """The likeliest boards, each with its share. One that is not among the `possible` is marked."""
    rules, total = rules_named(program.game.rules), sum(weights.values())
    likeliest = sorted(weights, key=lambda board: -weights[board])[:_MOST_BOARDS]
    figures: list[tuple[Markup, str]] = []
    cells = 0
    for board in likeliest:
        picture, caption = rules.picture(program.parts[0], board), percent(float(weights[board] / total))
        cells += sum(map(len, picture.rows))
        if figures and cells > _MOST_CELLS:
            break
        if possible is not None and board not in possible:
            caption += ", impossible"
        drawn = board_drawing(picture, name="board", title=board).svg() if picture.rows else Markup.escape(board)
        figures.append((drawn, caption))
    html = markup.gallery(figures)
    if len(figures) < len(weights):
        html += markup.paragraphs([f"The likeliest {len(figures)} of {len(weights):,} boards."], faint=True)
    return html


def _game_batch(games: Sequence[GameResult]) -> Iterator[Markup]:
    if checked := [game for game in games if game.impossible_share]:
        share = sum(game.impossible for game in checked) / sum(game.shots for game in checked)
        over = counted(len(checked), "game")
        yield markup.paragraphs([f"Impossible shots: {percent(share)}, over the {over} with a check."])
    headers = ["game", "verdicts (ideal)", "kept", "impossible (95% interval)"]
    headers, rows, left = with_labels(headers, [_game_row(game) for game in games], games, left=2)
    yield markup.table(headers, rows, left=left, rest=ALL_ROWS)


def _game_row(game: GameResult) -> list[str]:
    if not game.shots:
        return [game.name, f"no shots: {game.state}", "", ""]
    verdicts = (
        f"{name} {percent(share.value)} ({ideal_text(game.ideal_chance(name))})"
        for name, share in game.verdict_shares.items()
    )
    impossible = COMPUTED if game.computed else NO_CHECK
    if game.impossible_share:
        impossible = share_text(game.impossible_share)
    return [game.name, ", ".join(verdicts), f"{game.kept:,}", impossible]


def _certificate_batch(certificates: Sequence[Certificate]) -> Iterator[Markup]:
    summary = summary_table(certificates)
    yield markup.paragraphs(summary.remarks)
    yield markup.table(summary.headers, summary.rows, left=summary.left, rest=ALL_ROWS)
