"""Naming an option or a command in a message, in the words of whoever will read it.

Code below the front ends cannot know whether its user is in a shell or in Python. So it builds such words here: by
default they come out as Python, and the command line puts its own spelling in place while it runs.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Protocol

from qhw._util.text import sentence

_SHELL_ONLY = {"login", "play", "serve"}


class Placeholder(str):
    """A value that the user has to fill in, such as SECONDS."""


class Spelling(Protocol):
    """How one kind of user writes an option and a command."""

    def option(self, name: str, value: object) -> str: ...

    def call(self, command: str, arguments: Sequence[object], options: Mapping[str, object]) -> str: ...

    def way_out(self, words: str) -> str:
        return f"; {words}"

    def fault_in(self, source: str, line: int, reason: str) -> str:
        return f"{source}:{line}: {reason}" if line else f"{source}: {reason}"

    def how_to_add_rules(self) -> str:
        return "pass its rules to qhw.register"


class _PythonSpelling(Spelling):
    def option(self, name: str, value: object) -> str:
        return name if value is None else f"{name}={_literal(value)}"

    def call(self, command: str, arguments: Sequence[object], options: Mapping[str, object]) -> str:
        if command in _SHELL_ONLY:
            return " ".join(["qhw", command, *map(str, arguments)])
        words = [*map(_literal, arguments), *(self.option(name, value) for name, value in options.items())]
        return f"qhw.{command}({', '.join(words)})"


class BrowserSpelling(_PythonSpelling):
    """A visitor to a page can give no option and no command, so advice to do so is left out."""

    def way_out(self, words: str) -> str:
        return ""

    def fault_in(self, source: str, line: int, reason: str) -> str:
        """The visitor has sent one file, and its name here is the server's own."""
        opening = f"Line {line} of the file has a fault" if line else "The file cannot be used"
        return f"{opening}. {sentence(reason)}"


_spelling: Spelling = _PythonSpelling()


def option(name: str, value: object = None) -> str:
    """Spell an option, with or without a value: `shots=100` in Python."""
    return _spelling.option(name, value)


def way_out(words: str) -> str:
    """End a message with advice that takes an option or a command, if its reader can give one."""
    return _spelling.way_out(words)


def fault_in(source: str, reason: str, *, line: int = 0) -> str:
    """Say what is wrong with a file, or with one of its lines."""
    return _spelling.fault_in(source, line, reason)


def how_to_add_rules() -> str:
    return _spelling.how_to_add_rules()


class Call:
    """A command that the user could give next. It is spelt when it is turned into text."""

    def __init__(self, command: str, *arguments: object, **options: object) -> None:
        self.command, self.arguments, self.options = command, arguments, options

    def with_options(self, **options: object) -> "Call":
        return Call(self.command, *self.arguments, **self.options | options)

    def __str__(self) -> str:
        return _spelling.call(self.command, self.arguments, self.options)


def current_spelling() -> Spelling:
    return _spelling


def adopt_spelling(spelling: Spelling) -> None:
    """Let a spawned worker spell as its parent does, for as long as it lives."""
    global _spelling
    _spelling = spelling


@contextmanager
def use_spelling(spelling: Spelling) -> Iterator[None]:
    """Spell options and commands this way in the whole process, so that threads and forked workers agree."""
    global _spelling
    usual, _spelling = _spelling, spelling
    try:
        yield
    finally:
        _spelling = usual


def _literal(value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if isinstance(value, str) and not isinstance(value, Placeholder):
        return json.dumps(value, ensure_ascii=False)
    return str(value)
