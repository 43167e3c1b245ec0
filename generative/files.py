"""How any file is written."""

from __future__ import annotations

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

DRAFT = ".saving-"  # how the name of a file begins while it is being written
_PAUSES = (0.01, 0.03, 0.1, 0.3)


@contextmanager
def writing_whole(path: Path) -> Iterator[BinaryIO]:
    """Open a file that ends up either as it was or complete. It keeps its permissions, and a link stays a link."""
    real = path.resolve()
    if real.exists() and not real.is_file():
        raise OSError(f"{path} cannot be written: it is not a plain file.")
    draft = real.with_name(DRAFT + uuid.uuid4().hex)
    try:
        with draft.open("xb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        for pause in _PAUSES:  # Windows cannot replace a file while a reader has it open
            with suppress(PermissionError):
                draft.replace(real)
                return
            time.sleep(pause)
        draft.replace(real)
    except OSError as error:
        advice = " If another program has it open, close it there." if isinstance(error, PermissionError) else ""
        raise type(error)(f"{path} cannot be written: {error.strerror}.{advice}") from error
    finally:
        if draft.exists():
            draft.unlink()


def write_whole(path: Path, content: bytes) -> None:
    """Write a file in one step, as :func:`writing_whole` does."""
    with writing_whole(path) as file:
        file.write(content)
