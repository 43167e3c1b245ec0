"""A saved model's folder: a JSON manifest and safetensors files.

Each weights file is named after its hash, and the manifest is replaced last, in one step. So a save that is
killed at any moment leaves the earlier model whole, and a save touches no file but the earlier model's own
and the pages that describe it.
Saves to one folder take turns. A load starts again if a save has just removed the weights that it wanted.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from acqenv.files import locked
from agents.storage.migrations import upgraded_manifest
from generative.fitting.files import DRAFT, write_whole

FORMAT = "acqenv-model"
FORMAT_VERSION = 3
MANIFEST = "manifest.json"
LOG_FOLDER = "tensorboard"  # training may have written it before the first save
PAGES = ("report.html", "protocol.html", "purchases.png")  # they describe one model, and go when it does
_TRIES = 100
_LOCK = ".saving.lock"
_OWN_FILE = re.compile(rf"[a-z]+-[0-9a-f]{{16}}\.safetensors|{re.escape(DRAFT)}[0-9a-f]+|{re.escape(_LOCK)}")


def header(folder: Path) -> dict[str, Any]:
    """The format's version and the checksum of the model in `folder`, or nothing if it holds none of ours."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (manifest := json.loads((folder / MANIFEST).read_bytes()))["format"] == FORMAT:
            return {key: manifest[key] for key in ("format_version", "checksum")}
    return {}


def is_part(path: Path) -> bool:
    """Whether a file belongs to a saved model."""
    return bool((path.name.lower() in (MANIFEST, *PAGES) or _OWN_FILE.fullmatch(path.name)) and header(path.parent))


def check_destination(folder: Path) -> None:
    """Raise unless `folder` is new, empty or a saved model."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise FileExistsError(f"{folder} is a file. A model is saved as a folder.")
    if header(folder):
        return
    if foreign := [p.name for p in folder.iterdir() if p.name != LOG_FOLDER and not _OWN_FILE.fullmatch(p.name)]:
        raise FileExistsError(
            f"{folder} is not a saved model and is not empty (it holds {min(foreign)!r}). Choose another folder."
        )


def write(folder: Path, body: dict[str, Any], files: Mapping[str, bytes]) -> str:
    """Save `body` as the manifest, with one weights file per entry of `files`. Return its checksum."""
    hashes = {role: hashlib.sha256(content).hexdigest() for role, content in files.items()}
    manifest = json.loads(json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION, **body, "files": hashes}))
    text = json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=1, allow_nan=False)
    names = {_file_name(role, digest): files[role] for role, digest in hashes.items()}
    with locked(folder / _LOCK):
        check_destination(folder)
        for name, content in names.items():
            write_whole(folder / name, content)
        if header(folder).get("checksum") != _checksum(manifest):
            for path in filter(Path.exists, map(folder.joinpath, PAGES)):
                path.unlink()
        write_whole(folder / MANIFEST, f"{text}\n".encode())
        for path in folder.iterdir():
            if _OWN_FILE.fullmatch(path.name) and path.name not in (*names, _LOCK):
                with suppress(PermissionError):  # Windows cannot while it is being read; the next save will
                    path.unlink()
    return _checksum(manifest)


def attach(folder: Path, checksum: str, files: Mapping[Path, bytes]) -> None:
    """Write files that describe the model with this checksum, unless another has taken its place in `folder`."""
    with locked(folder / _LOCK):
        if header(folder).get("checksum") != checksum:
            raise FileExistsError(f"another model has been saved in {folder} since")
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, content)


def read(folder: Path) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Return the manifest, in the newest format, and the content of each weights file, after checking all hashes."""
    for _ in range(_TRIES):
        manifest, files = _manifest(folder), {}
        try:
            for role, digest in manifest["files"].items():
                files[role] = (folder / (name := Path(_file_name(role, digest)).name)).read_bytes()
                if hashlib.sha256(files[role]).hexdigest() != digest:
                    raise ValueError(f"The model in {folder} is damaged: {name} was truncated or altered.")
            return upgraded_manifest(manifest), files
        except FileNotFoundError:
            continue
    raise ValueError(f"The model in {folder} is damaged: {name} is missing.")


def _manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        problem = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise FileNotFoundError(f"{folder} is not a saved model: {problem}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except ValueError as error:
        raise ValueError(f"The model in {folder} is damaged: {MANIFEST} is not valid JSON ({error}).") from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError(f"{folder} is not a saved model: its {MANIFEST} is of something else.")
    if isinstance(version := manifest.get("format_version"), int) and version > FORMAT_VERSION:
        raise ValueError(
            f"The model in {folder} has format version {version}, and this acqenv reads up to {FORMAT_VERSION}. "
            "Upgrade acqenv."
        )
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise ValueError(f"The model in {folder} is damaged: {MANIFEST} was altered after saving.")
    return manifest


def _file_name(role: str, digest: str) -> str:
    return f"{role}-{digest[:16]}.safetensors"


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
