"""Options and commands as a shell user types them."""

import shlex
from collections.abc import Mapping, Sequence

from qhw._util.advice import Spelling


class ShellSpelling(Spelling):
    """The spelling that `qhw._util.advice` uses while the command line runs."""

    def option(self, name: str, value: object) -> str:
        flag = name.replace("_", "-")
        if value is None or value is True:
            return f"--{flag}"
        if isinstance(value, Mapping):  # the keys of a game
            return " ".join(f"--set {shlex.quote(f'{key}={each}')}" for key, each in value.items())
        if value is False:
            return f"--no-{flag}"
        return f"--{flag} {shlex.quote(str(value))}"

    def call(self, command: str, arguments: Sequence[object], options: Mapping[str, object]) -> str:
        words = ["qhw", command, *(shlex.quote(str(argument)) for argument in arguments)]
        return " ".join(words + [self.option(name, value) for name, value in options.items()])
