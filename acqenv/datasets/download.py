"""Find a data file on disk or download it, and check its hash."""

from __future__ import annotations

import gzip
import hashlib
import io
import os
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acqenv.files import cache_dir
from generative.fitting.files import write_whole

if TYPE_CHECKING:
    import pandas as pd

UCI = "https://archive.ics.uci.edu/static/public"
_TIMEOUT = 30


class DownloadError(OSError):
    """A data file is not on disk and could not be downloaded, or is not the expected file."""


def own_copy(path: str) -> Path | None:
    """The file at `path` under ``ACQENV_DATA``, if there is one."""
    folder = os.environ.get("ACQENV_DATA")
    return own if folder and (own := Path(folder, path).expanduser()).is_file() else None


def export(path: str, content: bytes, folder: Path) -> Path:
    """Save a file's content where :func:`own_copy` finds it, once ``ACQENV_DATA`` names `folder`."""
    (file := folder / path).parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, gzip.compress(content, 1, mtime=0) if file.suffix == ".gz" else content)
    return file


@dataclass(frozen=True)
class DataFile:
    """A published file.

    Attributes
    ----------
    path : str
        Its place under ``ACQENV_DATA`` or the cache.
    url : str
        The file itself, its gzip, or a zip with a member of the same name, which may lie in a zip within.
    sha256 : str
        The hash of the file's content. That of a zip or gzip around it may change when the publisher repacks it.
    """

    path: str
    url: str
    sha256: str

    def read(self, **options: Any) -> pd.DataFrame:
        """Parse the file with ``pandas.read_csv``."""
        import pandas as pd

        return pd.read_csv(self.fetch(), na_values="?", **options)

    def content(self) -> bytes:
        """The file's bytes, unpacked if it is a ``.gz``."""
        return self._verified(path := own_copy(self.path) or self._retrieved(), str(path), path.suffix == ".gz")

    def fetch(self) -> Path:
        """The file's path: under ``ACQENV_DATA`` if it is there, else in the cache, downloaded if need be."""
        if (own := own_copy(self.path)) is None:
            return self._retrieved()
        self._verified(own, str(own), own.suffix == ".gz")
        return own

    def _retrieved(self) -> Path:
        import pooch

        cached = cache_dir() / "data" / self.path.removesuffix(".gz")
        try:
            return Path(pooch.retrieve(self.url, self.sha256, cached.name, cached.parent, downloader=self._download))
        except (OSError, zipfile.BadZipFile) as error:
            packed = self.url.endswith((".zip", ".gz"))
            source = f"Take {cached.name} out of {self.url}" if packed else f"Fetch {self.url}"
            reason = str(error) if isinstance(error, DownloadError) else f"{type(error).__name__}."
            raise DownloadError(
                f"Could not download {cached.name}: {reason} {source} and save it as {cached}, "
                f"or set ACQENV_DATA to a folder that holds {self.path}."
            ) from error

    def _download(self, url: str, output: str, _: Any) -> None:
        """pooch's downloader, which also unpacks and checks, since the hash is that of the file within."""
        import pooch

        pooch.HTTPDownloader(timeout=_TIMEOUT)(url, output, None)
        if url.endswith(".zip"):
            if (content := _member(Path(output).read_bytes(), Path(self.path).name)) is None:
                raise DownloadError("the zip has no member of that name.")
            Path(output).write_bytes(content)
        Path(output).write_bytes(self._verified(Path(output), "the download", url.endswith(".gz")))

    def _verified(self, file: Path, what: str, packed: bool) -> bytes:
        try:
            content = gzip.decompress(file.read_bytes()) if packed else file.read_bytes()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DownloadError(f"{what} is not the published file: it is no whole gzip file.") from error
        if (found := hashlib.sha256(content).hexdigest()) != self.sha256:
            raise DownloadError(f"{what} is not the published file: its SHA-256 is {found}, not {self.sha256}.")
        return content


def _member(packed: bytes, name: str, depth: int = 1) -> bytes | None:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        if members := [own for own in archive.namelist() if Path(own).name == name]:
            return archive.read(min(members, key=len))
        inner = (own for own in archive.namelist() if own.endswith(".zip") and depth)
        return next(filter(None, (_member(archive.read(own), name, depth - 1) for own in inner)), None)
