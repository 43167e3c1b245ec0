"""What a result was made from, so that a benchmark notices any change. When in doubt, the run is done again."""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, suppress
from functools import cache
from importlib.metadata import distributions, version
from pathlib import Path
from platform import python_version
from types import ModuleType
from typing import Any

import cloudpickle
import torch

import acqenv
from acqenv.files import cache_dir

_ROOT = Path(acqenv.__file__).parents[1]
_OURS = [_ROOT / name for name in ("generative", "acqenv", "theory", "agents", "benchmarks", "acqenv_cli")]
_NOT_THE_USERS: list[Any] = [
    *_OURS,
    *map(sysconfig.get_path, ("purelib", "platlib", "stdlib")),
]
_LIBRARIES = ("torch", "stable-baselines3", "gymnasium", "numpy", "scikit-learn")


@cache
def versions() -> dict[str, str]:
    """The columns that say what ran. `commit` is empty outside a checkout, and ends in + if the code was edited."""
    found = {"acqenv": acqenv.__version__, "python": python_version()} | {name: version(name) for name in _LIBRARIES}
    commit = ""
    with suppress(OSError, subprocess.CalledProcessError):
        git = ("git", f"--git-dir={_ROOT / '.git'}", f"--work-tree={_ROOT}")
        commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True, stderr=subprocess.DEVNULL)[:12]
        commit += "+" * bool(subprocess.check_output([*git, "status", "--porcelain", "--", *_OURS]))
    return {f"{name}_version": value for name, value in found.items()} | {"commit": commit}


def key_of(*parts: Any) -> str:
    """A hash of all that decides a result: `parts`, our own code, and the libraries' versions."""
    return hashlib.sha256(as_json([*parts, _our_code(), versions() | {"commit": ""}]).encode()).hexdigest()[:24]


@cache
def _our_code() -> list[str | None]:
    return [file_hash(path) for folder in _OURS for path in sorted(folder.rglob("*.py"))]


def as_json(data: Any) -> str:
    """JSON that is the same in every process, also for objects that have no JSON form."""
    return json.dumps(data, sort_keys=True, default=lambda value: re.sub(r" at 0x[0-9a-f]+", "", repr(value)))


def pickled(value: Any, pickler: type = cloudpickle.Pickler) -> bytes:
    """`value` as bytes. The user's own modules travel in them, so a worker need not be able to import those."""
    registered, buffer = cloudpickle.list_registry_pickle_by_value(), io.BytesIO()
    with ExitStack() as stack:
        for module in users_modules():
            if module.__name__ not in registered:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        pickler(buffer).dump(value)
    return buffer.getvalue()


def digest(value: Any) -> str:
    """A hash of all that a worker would be sent: the code as it is loaded, the values and the files that it names."""
    try:
        return hashlib.sha256(pickled(value, _StablePickler)).hexdigest()
    except Exception:  # then it cannot be sent either, and its run fails with the reason
        return "unpicklable"


class _StablePickler(cloudpickle.Pickler):
    """Leaves out what differs between processes: addresses, the order of sets, shared strings and class ids."""

    def __init__(self, file: Any) -> None:
        super().__init__(file, protocol=0)
        self._folders = sorted({Path.cwd(), *(Path(module).parent for module in users_files())})

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and "__slotnames__" in vars(value):  # a cache that pickling an instance leaves
            with suppress(TypeError, AttributeError):
                delattr(value, "__slotnames__")
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple):  # a class that travels gets a random id
            arguments = (one for one in reduced[1] if not (isinstance(one, str) and re.fullmatch("[0-9a-f]{32}", one)))
            return reduced[0], tuple(arguments), *reduced[2:]
        return reduced

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, torch.Tensor):
            content = value.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8).numpy().tobytes()
            value = f"{value.shape} {value.dtype}".encode() + content
        elif isinstance(value, set | frozenset):
            value = " ".join(sorted(map(digest, value)))
        elif type(value) is str or isinstance(value, Path):
            value = f"{value}{[file_hash(path) for path in _named_by(str(value), self._folders)]}"
        if type(value) not in (str, bytes):
            return None
        return hashlib.sha256(value.encode(errors="replace") if isinstance(value, str) else value).hexdigest()


def _named_by(text: str, folders: list[Path]) -> list[Path]:
    """The user's files that `text` names from any of the `folders`."""
    paths = (folder / text for folder in folders if "." in text)
    return [path for path in dict.fromkeys(paths) if os.path.isfile(path) and _is_users(path)]  # noqa: PTH113 (it never raises)


def file_hash(path: str | Path) -> str | None:
    """The SHA-256 of a file, or None if it cannot be read."""
    with suppress(OSError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def users_files() -> list[str]:
    """The files of the user's modules that are loaded."""
    return [str(module.__file__) for module in users_modules()]


def _is_users(path: Path) -> bool:
    return not any(path.is_relative_to(folder) for folder in (*_NOT_THE_USERS, *_installed(*sys.path), cache_dir()))


@cache
def _installed(*folders: str) -> list[Path]:
    """What pip has put into other folders on the path, as with ``--user`` or ``--target``."""
    others = [folder for folder in folders if folder and folder not in _NOT_THE_USERS]
    wheels = (one for one in distributions(path=others) if one.read_text("RECORD"))
    tops = {Path(str(one.locate_file(file.parts[0]))) for one in wheels for file in one.files or ()}
    return [top.absolute() for top in tops if top.name != ".."]


def users_modules() -> list[ModuleType]:
    """The user's own modules that are loaded."""
    loaded = (
        (name, module, getattr(module, "__dict__", {}).get("__file__")) for name, module in sys.modules.copy().items()
    )
    return [module for name, module, file in loaded if _is_users_file(file) and name == module.__name__ != "__main__"]


@cache
def _is_users_file(file: Any) -> bool:
    return isinstance(file, str) and Path(file).is_absolute() and _is_users(Path(file))
