"""Copying the example games, configs and strategies to where the user can edit them."""

import os
from pathlib import Path

from qhw._util.paths import examples_folder
from qhw.files.writing import write_text

_EXAMPLES = ("circuits/**/*.yaml", "configs/**/*.yaml", "strategies/*.py")


def write_examples(folder: Path) -> tuple[list[Path], list[Path]]:
    """Write the examples into a folder. Returns the files that were written, and those that were there already."""
    root = examples_folder()
    written, kept = [], []
    for example in (path for pattern in _EXAMPLES for path in sorted(root.glob(pattern))):
        target = folder / example.relative_to(root)
        if os.path.lexists(target):
            kept.append(target)
        else:
            write_text(target, example.read_text(encoding="utf-8"))
            written.append(target)
    return written, kept
