"""The result of `certify` in the terminal."""

from collections.abc import Sequence

from rich.text import Text

from qhw._util.text import printable
from qhw.cli.terminal import show, table
from qhw.report.results.certificates import Certificate, assumptions, entangled_sentences, headline, lone_sentences
from qhw.report.text.certificates import summary_table

_MOST_IN_FULL = 4
_STYLES = {True: "bold green", False: "bold red", None: "bold"}


def show_certificates(certificates: Sequence[Certificate], *, run: str) -> None:
    """Print a few games in full, or a batch as one table, and then what the test assumes."""
    if len(certificates) <= _MOST_IN_FULL:
        for each in certificates:
            show("", Text.assemble((printable(each.name), "bold underline"), f"  {each.rules}"))
            show(headline(each), style=_STYLES[each.certified])
            show(*entangled_sentences(each), *lone_sentences(each))
            show(*each.notes, style="dim")
    else:
        summary = summary_table(certificates)
        show("", table(summary.headers, summary.rows, left=summary.left), "", *summary.remarks)
        show(f"For one game in full: qhw show {run} --game NAME", style="dim")
    show("", *assumptions(certificates), style="dim")
