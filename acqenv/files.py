"""Where downloads and trained default models are kept, and how any file is written."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs

DRAFT = ".saving-"  # with the process's id, the name of a file while it is being written


def cache_dir() -> Path:
    """``ACQENV_CACHE`` if it is set, otherwise the user's cache folder."""
    return Path(os.environ.get("ACQENV_CACHE") or platformdirs.user_cache_dir("acqenv")).expanduser()


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that it is either as it was or complete."""
    draft = path.with_name(f"{DRAFT}{os.getpid()}")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
