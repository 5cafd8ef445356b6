"""Users' text, made safe to show, and the small phrases that messages share."""

import difflib
import os
import re
import sys
import unicodedata
from collections.abc import Iterable

_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot drive a terminal or reorder a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def path_text(path: str | os.PathLike[str]) -> str:
    """A path as text that can be stored. Bytes that are not UTF-8 are spelt out."""
    return os.fspath(path).encode(errors="surrogateescape").decode(errors="backslashreplace")


def quoted(value: object) -> str:
    """A user's value as it goes into a message: short, printable and in quotes."""
    text = str(value)
    return f'"{printable(text if len(text) <= 60 else text[:57] + "...")}"'


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that this one is probably a typo for, if any."""
    return next(iter(difflib.get_close_matches(word[:60], list(known), n=1)), None)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the likely typo, or else all the known words."""
    choices = list(known)
    near = nearest(word, choices)
    return f'did you mean "{near}"?' if near else f"expected {one_of(choices)}"


def one_of(words: Iterable[object], joiner: str = "or") -> str:
    """Join words as in a sentence: "a, b or c"."""
    *rest, last = map(str, words)
    return f"{', '.join(rest)} {joiner} {last}" if rest else last


def counted(number: int, noun: str) -> str:
    """A number with its noun: "1 shot", "4,096 shots", "2 branches"."""
    if number == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{ending}"


def sentence(text: str) -> str:
    """A message with its capital and its full stop, to stand among others."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")


def roughly(count: float) -> str:
    """An expected number of things, which may be far below 1."""
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"


def percent(share: float) -> str:
    """Format a share, so that only exactly 0 reads as 0.0% and only exactly 1 as 100.0%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def keyword(text: str, joiner: str = "_") -> str:
    """Normalise a key or a choice, so that "Feed-Forward" and "feed forward" both give "feed_forward"."""
    return re.sub(r"[\s_\-\u2010-\u2015]+", joiner, unicodedata.normalize("NFKC", text).strip().casefold())


def file_stems(names: Iterable[str]) -> list[str]:
    """A file name for each name: distinct on any file system, within the locale, and unable to leave its folder."""
    stems: dict[str, str] = {}
    encoding = sys.getfilesystemencoding()
    for name in names:
        encodable = name.encode(encoding, errors="replace").decode(encoding)
        base = re.sub(r"[^\w.+-]+", "_", encodable).encode()[:120].decode(errors="ignore").strip(".-") or "game"
        stem = base = f"_{base}" if _WINDOWS_DEVICES.fullmatch(base) else base
        copies = 1
        while stem.casefold() in stems:
            copies += 1
            stem = f"{base}-{copies}"
        stems[stem.casefold()] = stem
    return list(stems.values())
