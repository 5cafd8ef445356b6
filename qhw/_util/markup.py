"""Small pieces of HTML for a notebook. Whatever is not already `Markup` is escaped, so that users' text stays text.

The styles are inline and name no colour, since a notebook may be dark and may drop a style sheet.
"""

import re
from collections.abc import Iterable, Sequence

from markupsafe import Markup, escape

from qhw._util.text import printable

MOST_ROWS = 10

# These classes keep MathJax, in its versions 2 and 3, from reading a name such as $x$ as a formula.
_CARD = Markup('<div class="qhw tex2jax_ignore mathjax_ignore"><p><b>{}</b> {}</p>{}</div>')


def card(title: str, subtitle: str, *parts: str) -> str:
    """One result's whole HTML: a heading, and its parts in order."""
    return str(_CARD.format(_text(title), _text(subtitle), Markup().join(map(_text, parts))))


def paragraphs(sentences: Iterable[str], *, faint: bool = False, most: int = 5) -> Markup:
    """The first few distinct sentences, and how many more there are."""
    shown = list(dict.fromkeys(sentences))
    if len(shown) > most:
        shown[most:] = [f"And {len(shown) - most:,} more."]
    line = Markup('<p style="margin:.3em 0;opacity:{}">{}</p>')
    return Markup().join(line.format(0.7 if faint else 1, with_code(sentence)) for sentence in shown)


def with_code(sentence: str) -> Markup:
    """Set the commands and keywords that a sentence quotes as code. Other backticks are a user's, and stay."""
    return Markup(re.sub(r"`(qhw[ .][^`]*|if)`", r"<code>\1</code>", str(_text(sentence))))


def table(headers: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1, rest: str = "") -> Markup:
    """The first rows of a table, whose first `left` columns are text. `rest` says where the other rows are."""

    def row(tag: str, cells: Sequence[str]) -> Markup:
        cell = Markup('<{0} style="text-align:{1}">{2}</{0}>')
        joined = Markup().join(cell.format(tag, "left" if n < left else "right", _text(c)) for n, c in enumerate(cells))
        return Markup("<tr>{}</tr>").format(joined)

    body = Markup().join(row("td", cells) for cells in rows[:MOST_ROWS])
    html = Markup("<table><thead>{}</thead><tbody>{}</tbody></table>").format(row("th", headers), body)
    if len(rows) > MOST_ROWS:
        html += paragraphs([f"The first {MOST_ROWS} of {len(rows):,} rows. {rest}"], faint=True)
    return html


def gallery(figures: Iterable[tuple[Markup, str]]) -> Markup:
    """Pictures side by side, each above its caption."""
    figure = Markup('<div style="text-align:center">{}<div style="max-width:16em">{}</div></div>')
    joined = Markup().join(figure.format(picture, _text(caption)) for picture, caption in figures)
    return Markup('<div style="display:flex;flex-wrap:wrap;gap:1em;margin:.6em 0">{}</div>').format(joined)


def _text(value: str) -> Markup:
    return value if isinstance(value, Markup) else escape(printable(value))
