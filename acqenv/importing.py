"""A user's own object, named on a command line."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

from acqenv.checks import suggest


def import_object(what: str, spec: str) -> Any:
    """The object behind ``module:name``. As with ``python -m``, the module may be in the current folder."""
    module_name, _, name = spec.partition(":")
    if not module_name or not name:
        raise ValueError(f"The {what} must be given as module:name, such as scoring:model; got {spec!r}.")
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)  # last, so that a folder called agents/ there does not hide ours
    try:
        importlib.invalidate_caches()
        module = importlib.import_module(module_name)
    except Exception as error:
        raise ValueError(f"The module of the {what} {spec!r} cannot be imported: {error!r}.") from error
    if not hasattr(module, name):
        raise ValueError(f"The module {module_name!r} has no {name!r}.{suggest(name, dir(module))}")
    return getattr(module, name)
