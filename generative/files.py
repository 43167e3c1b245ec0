"""How any file is written."""

from __future__ import annotations

import os
import shutil
import uuid
from pathlib import Path

DRAFT = ".saving-"  # how the name of a file begins while it is being written


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that it is either as it was or complete. It keeps its permissions, and a link stays a link."""
    real = path.resolve()
    draft = real.with_name(DRAFT + uuid.uuid4().hex)
    try:
        with draft.open("xb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
    except OSError as error:
        if draft.exists():
            draft.unlink()
        raise type(error)(f"{path} cannot be written: {error.strerror}.") from error
