"""What a result was made from, so that a benchmark notices any change. When in doubt, the run is done again."""

from __future__ import annotations

import hashlib
import io
import json
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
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
    "/proc",
    "/sys",
    "/dev",
]
_LIBRARIES = ("torch", "stable-baselines3", "gymnasium", "numpy", "scikit-learn")
_opened: list[list[str]] = []  # a list of paths for each `noting_files` in force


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
    """A hash of all that a worker would be sent: the code as it is loaded, and every value that it refers to."""
    try:
        return hashlib.sha256(pickled(value, _StablePickler)).hexdigest()
    except Exception:  # then it cannot be sent either, and its run fails with the reason
        return "unpicklable"


class _StablePickler(cloudpickle.Pickler):
    """Leaves out what differs between processes: addresses, the order of sets, shared strings and class ids."""

    def __init__(self, file: Any) -> None:
        super().__init__(file, protocol=0)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and "__slotnames__" in vars(value):  # a cache that pickling an instance leaves
            with suppress(TypeError, AttributeError):
                delattr(value, "__slotnames__")
        return super().reducer_override(value)

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, torch.Tensor):
            content = value.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8).numpy().tobytes()
            value = f"{value.shape} {value.dtype}".encode() + content
        elif isinstance(value, set | frozenset):
            value = " ".join(sorted(map(digest, value)))
        elif type(value) is str and value in cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID:
            value = ""
        if type(value) not in (str, bytes):
            return None
        return hashlib.sha256(value.encode(errors="replace") if isinstance(value, str) else value).hexdigest()


def file_hash(path: str | Path) -> str | None:
    """The SHA-256 of a file, or None if it cannot be read."""
    with suppress(OSError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


@contextmanager
def noting_files(modules: list[str]) -> Iterator[dict[str, str | None]]:
    """At the end, the yielded dict has the hashes of `modules`, and of the user's files that were read meanwhile."""
    hashes: dict[str, str | None] = {}
    _listen()
    _opened.append(list(modules))
    try:
        yield hashes
    finally:
        paths = {Path(path).absolute() for path in _opened.pop()} | set(map(Path, users_files()) if modules else ())
        hashes |= {str(p): file_hash(p) for p in paths if p.suffix != ".pyc" and p.is_file() and _is_users(p)}


def users_files() -> list[str]:
    """The files of the user's modules that are loaded."""
    return [str(module.__file__) for module in users_modules()]


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _opened and isinstance(arguments[0], str | Path) and arguments[1] in ("r", "rb"):
            _opened[-1].append(str(arguments[0]))

    sys.addaudithook(note)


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
