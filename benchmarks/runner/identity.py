"""What a user's agent is made of, so that a benchmark notices when it has changed."""

from __future__ import annotations

import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

_OURS = ("generative", "acqenv", "theory", "agents", "benchmarks")


def is_users(module: ModuleType | None) -> bool:
    """Whether a module is a script, a notebook or a file outside the installed packages."""
    if module is None or module.__name__.partition(".")[0] in _OURS:
        return False
    if (file := getattr(module, "__file__", None)) is None:
        return module.__name__ == "__main__"
    return not any(Path(file).is_relative_to(sysconfig.get_path(kind)) for kind in ("purelib", "platlib", "stdlib"))


def users_modules(recipe: Any) -> list[ModuleType]:
    """The importable modules of the user's that define `recipe`, or anything that it refers to."""
    modules = {part.__name__: part for part in _parts(recipe, {}) if isinstance(part, ModuleType)}
    return list(modules.values())


def digest(recipe: Any) -> str:
    """A hash of the code as it is loaded, the values that it refers to, and its modules' files."""
    total = hashlib.sha256()
    for part in _parts(recipe, {}):
        if isinstance(part, ModuleType):
            file = Path(str(part.__file__))
            part = file.read_bytes() if file.is_file() else part.__name__
        total.update(hashlib.sha256(part if isinstance(part, bytes) else part.encode()).digest())
    return total.hexdigest()


def stable_repr(value: Any) -> str:
    """A `repr` that is the same in every process."""
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[str | bytes | ModuleType]:
    if isinstance(value, str | bytes | int | float | None):
        yield repr(value)
    elif id(value) not in seen:
        seen[id(value)] = value  # kept alive, so that its id is not given to another
        if isinstance(value, ModuleType):
            yield value if is_users(value) and value.__name__ != "__main__" else value.__name__
        elif isinstance(value, np.ndarray) and value.dtype != object:
            yield from (repr((value.shape, value.dtype)), value.tobytes())
        else:
            for child in _children(value):
                yield from _parts(child, seen)


def _children(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [*value.keys(), *value.values()]
    if isinstance(value, list | tuple | np.ndarray):
        return [len(value), *value]
    if isinstance(value, set | frozenset):
        return sorted(map(stable_repr, value))
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod | property):
        return [getattr(value, "__func__", None), getattr(value, "fget", None)]
    named = value if inspect.isclass(value) or inspect.isroutine(value) else type(value)
    if not is_users(module := sys.modules.get(getattr(named, "__module__", None) or "")):
        return [stable_repr(value)]
    if inspect.isfunction(value):
        used = {name: value.__globals__[name] for name in sorted(_names(value.__code__)) if name in value.__globals__}
        cells = inspect.getclosurevars(value).nonlocals
        return [module, value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
    own = {name: part for name, part in getattr(value, "__dict__", {}).items() if callable(part) or name[:2] != "__"}
    return [module, named.__qualname__, own, value.__bases__ if inspect.isclass(value) else named]


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))
