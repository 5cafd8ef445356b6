"""The pieces in which a result is told. The terminal, a notebook and the page each lay them out in their own way."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, Self

from qhw.devices.device import Device
from qhw.games.pictures import Picture


class Breakable(str):
    """A cell's text, which a narrow table may break between its `parts` and nowhere else."""

    parts: Sequence[str]

    def __new__(cls, parts: Iterable[str], joiner: str = " ") -> Self:
        listed = list(parts)
        text = super().__new__(cls, joiner.join(listed))
        text.parts = listed
        return text


class Meter(str):
    """A share, as a bar of block characters."""


class TextTable(NamedTuple):
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    remarks: Sequence[str] = ()
    left: int = 1  # how many columns are text, not figures

    def with_column(self, header: str, cells: Iterable[str]) -> "TextTable":
        """The table with one more column of text, after its first."""
        rows = [[row[0], cell, *row[1:]] for row, cell in zip(self.rows, cells, strict=True)]
        return self._replace(headers=[self.headers[0], header, *self.headers[1:]], rows=rows, left=self.left + 1)


class Heading(NamedTuple):
    name: str
    detail: str = ""
    byline: str = ""  # only a notebook shows it


class Paragraph(NamedTuple):
    text: str
    tone: Literal["plain", "faint", "strong", "good", "bad", "caution"] = "plain"


class ShownBoard(NamedTuple):
    board: str
    picture: Picture
    captions: Sequence[str]
    impossible: bool = False

    @property
    def all_captions(self) -> Sequence[str]:
        return [*self.captions, "impossible"] if self.impossible else self.captions


class Gallery(NamedTuple):
    """Boards side by side, and perhaps one picture of them all."""

    title: str
    boards: Sequence[ShownBoard]
    overview: Picture | None = None


class ChipMap(NamedTuple):
    """A chip, with an error for each qubit that was probed."""

    title: str
    device: Device
    errors: Mapping[int, float]
    suspects: Collection[int]
    suspect_couplers: Collection[tuple[int, ...]]


Block = Heading | Paragraph | TextTable | Gallery | ChipMap

BLANK = Paragraph("")
"""An empty line, for the terminal. HTML has its margins."""


def plain(sentences: Iterable[str]) -> list[Paragraph]:
    return [Paragraph(sentence) for sentence in sentences]


def faint(sentences: Iterable[str]) -> list[Paragraph]:
    return [Paragraph(sentence, "faint") for sentence in sentences]


def spaced(tables: Iterable[TextTable]) -> list[Block]:
    return [block for table in tables for block in (BLANK, table)]
