"""A table of text, which the terminal, the page and a notebook each lay out in their own way."""

from collections.abc import Sequence
from typing import NamedTuple


class TextTable(NamedTuple):
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    remarks: Sequence[str] = ()
    left: int = 1  # how many columns are text, not figures
