"""A model's settings and arrays as the bytes of one safetensors file, with a checksum. No pickle is involved."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

Arrays = dict[str, np.ndarray]
#: JSON data and arrays.
Saved = tuple[dict[str, Any], Arrays]

_RELEASED_KEYS = {"format_version", "model", "cardinalities", "n_classes", "settings", "members"}


def arrays_of(network: Any) -> Arrays:
    """A copy of a torch module's weights."""
    return {key: value.cpu().numpy().copy() for key, value in network.state_dict().items()}


def nested(name: object, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The arrays of a part of a model, under keys that cannot clash with those of the rest."""
    return {f"{name}/{key}": array for key, array in arrays.items()}


def part_of(name: object, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """Undo :func:`nested`."""
    return {key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{name}/")}


def pack(config: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> bytes:
    """The file's content. `config` goes into its header."""
    arrays = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    return safetensors.numpy.save(arrays, {"config": json.dumps({**config, "checksum": _checksum(config, arrays)})})


def unpack(content: bytes) -> Saved:
    """Undo :func:`pack`. The first release wrote no checksum, and for some models no config."""
    try:
        arrays = safetensors.numpy.load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        config = json.loads(header.get("__metadata__", {}).get("config", "{}"))
    except (safetensors.SafetensorError, ValueError) as error:
        raise ValueError(f"it is not a whole safetensors file ({error}).") from error
    if (config.keys() - _RELEASED_KEYS) and config.pop("checksum", None) != _checksum(config, arrays):
        raise ValueError("it was altered after saving.")
    return config, arrays


def _checksum(config: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    content = [(key, a.dtype.str, a.shape, hashlib.sha256(a.tobytes()).hexdigest()) for key, a in arrays.items()]
    return hashlib.sha256(json.dumps([config, sorted(content)]).encode()).hexdigest()
