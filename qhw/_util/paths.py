"""Where qhw keeps things."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """The folder of the store and the cache: QHW_HOME, or else the platform's place for a user's data."""
    return Path(os.environ.get("QHW_HOME") or platformdirs.user_data_dir("qhw", appauthor=False)).expanduser()


def cache_folder() -> Path:
    return home() / "cache"


def examples_folder() -> Path:
    """The folder with `circuits` and `configs`. It is inside the package in a wheel, and beside it in a clone."""
    package = Path(__file__).parent.parent
    return package / "examples" if (package / "examples").is_dir() else package.parent
