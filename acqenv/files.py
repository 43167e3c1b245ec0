"""Where downloads and trained default models are kept, and how writers take turns."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """``ACQENV_CACHE`` if it is set, otherwise the user's cache folder."""
    return Path(os.environ.get("ACQENV_CACHE") or platformdirs.user_cache_dir("acqenv")).expanduser()


@contextmanager
def locked(lock_file: Path) -> Iterator[None]:
    """Wait for other threads and processes that hold `lock_file`. If it cannot be made, nor can anything else."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):
            lock_file.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(lock_file))
            stack.callback(_remove, lock_file)
        yield


def _remove(lock_file: Path) -> None:
    with suppress(OSError):  # Windows cannot while it is open
        lock_file.unlink()
