"""How any file is written."""

from __future__ import annotations

import io
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

DRAFT = ".saving-"  # how the name of a file begins while it is being written
_STALE_SECONDS = 600
_PAUSES = (0.01, 0.03, 0.1, 0.3)


@contextmanager
def writing_whole(path: Path) -> Iterator[BinaryIO]:
    """Open a file that ends up either as it was or complete. Until then it has no name, so a kill leaves nothing."""
    with _explained(path), tempfile.TemporaryFile(dir=_plain_file(path).parent) as spool:
        yield spool
        spool.seek(0)
        _replace(path, spool)


def write_whole(path: Path, content: bytes) -> None:
    """Write a file in one step. It keeps its permissions, and a link stays a link."""
    with _explained(path):
        _replace(path, io.BytesIO(content))


def _replace(path: Path, content: BinaryIO) -> None:
    real = _plain_file(path)
    for old in real.parent.glob(f"{DRAFT}{'[0-9a-f]' * 32}"):  # left by a writer that was killed just here
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _STALE_SECONDS:
                old.unlink()
    draft = real.with_name(DRAFT + uuid.uuid4().hex)
    try:
        with draft.open("xb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        for pause in _PAUSES:  # Windows cannot replace a file while a reader has it open
            with suppress(PermissionError):
                draft.replace(real)
                return
            time.sleep(pause)
        draft.replace(real)
    finally:
        if draft.exists():
            draft.unlink()


def _plain_file(path: Path) -> Path:
    if (real := path.resolve()).exists() and not real.is_file():
        raise OSError(None, "it is not a plain file")
    return real


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = " If another program has it open, close it there." if isinstance(error, PermissionError) else ""
        raise type(error)(f"{path} cannot be written: {error.strerror}.{advice}") from error
