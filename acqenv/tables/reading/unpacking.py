"""A file's bytes, unpacked if it is compressed. It is measured first, so that one past the limits is never held."""

from __future__ import annotations

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from acqenv.checks import listing, suggest
from acqenv.tables.reading.options import check_size, flag, parsing
from acqenv.tables.reading.text import width_of

_OPENERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_BLOCK = 2**20
_TRIAL_BYTES = 2**25  # once so much is unpacked, the whole is estimated from it
_MOST_RATIO = 1000
_MARGIN = 1.05  # an estimate has to be this far past a limit


def read_bytes(path: Path, member: str | None, is_text: Callable[[bytes], bool]) -> bytes:
    """The content of a plain, gzip, bzip2 or xz file, or of one file in a zip. A workbook stays packed."""
    check_size(size=(packed := path.stat().st_size), what="The file")
    with parsing("archive or workbook"):
        with _opened(path, member) as (stream, raw):
            size, ends, width = 0, [0, 0], 0
            while block := stream.read(_BLOCK):
                if counts_lines := is_text(block) if not size else width > 0:
                    width = width or max(width_of(block), 1)
                    ends = [n + block.count(end) for n, end in zip(ends, (b"\n", b"\r"), strict=True)]
                size, rows = size + len(block), (ends[0] or ends[1]) - 1 if counts_lines else 0
                what = "The table" if stream is raw else "The unpacked file"
                check_size(size=size, rows=rows, columns=width, what=what)
                if size >= _TRIAL_BYTES and stream is not raw:
                    if size > _MOST_RATIO * packed:
                        raise ValueError(f"The file unpacks to over {_MOST_RATIO:,} times its size, above the limit.")
                    scale, what = packed / raw.tell() / _MARGIN, "By its start, the unpacked file"
                    check_size(size=int(size * scale), rows=int(rows * scale), columns=width, what=what)
        with _opened(path, member) as (stream, _):
            return stream.read()


@contextmanager
def _opened(path: Path, member: str | None) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The unpacked stream, and the file beneath it."""
    with path.open("rb") as raw:
        magic = raw.peek(8)
        opener = next((opener for start, opener in _OPENERS.items() if magic.startswith(start)), None)
        if opener is not None and (opener is not bz2.open or magic[4:6] in (b"1A", b"\x17r")):
            with opener(raw) as stream:
                yield stream, raw
        elif magic.startswith(b"PK\x03\x04") and (chosen := _member(archive := zipfile.ZipFile(raw), member)):
            check_size(size=chosen.file_size, what="The unpacked file")
            with archive.open(chosen) as stream:
                yield stream, raw
        else:
            raw.seek(0)
            yield raw, raw


def _member(archive: zipfile.ZipFile, wanted: str | None) -> zipfile.ZipInfo | None:
    """The file that is meant, or None if the zip is a workbook."""
    if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()):
        return None
    files = {
        one.filename: one
        for one in archive.infolist()
        if not one.is_dir()
        and not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(one.filename).parts)
    }
    tables = [name for name in files if not PurePosixPath(name).name.lower().startswith(("readme", "licen"))]
    if wanted in files or len(tables) == 1:
        return files[wanted if wanted in files else tables[0]]
    raise ValueError(
        f"The zip holds {listing(files) or 'no file'}. Choose one with {flag('sheet')}."
        f"{suggest(wanted, files) if wanted else ''}"
    )
