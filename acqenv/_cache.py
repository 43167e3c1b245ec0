"""Where downloads and trained default models are kept."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """``ACQENV_CACHE`` if it is set, otherwise the user's cache folder."""
    return Path(os.environ.get("ACQENV_CACHE") or platformdirs.user_cache_dir("acqenv")).expanduser()
