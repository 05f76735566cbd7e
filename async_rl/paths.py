"""Paths as users type them."""

import os
from pathlib import Path


def user_path(text: str | Path) -> Path:
    """With `~` expanded as a shell does it: `~nobody` stays as it is, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(text))  # noqa: PTH111
