"""Where qhw keeps things."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    return Path(os.environ.get("QHW_HOME") or platformdirs.user_data_dir("qhw", appauthor=False)).expanduser()


def cache_folder() -> Path:
    return home() / "cache"


def examples_folder() -> Path:
    """It holds `circuits` and `configs`: within the package in a wheel, and beside it in a clone."""
    package = Path(__file__).parent.parent
    return package / "examples" if (package / "examples").is_dir() else package.parent
