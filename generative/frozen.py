"""The bases of fitted models: what they can do, their saved form, and the checks of their input."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from generative.columns import Columns
from generative.data.masks import Shown, as_mask
from generative.data.rows import Rows, loss_by_row
from generative.fitting.files import write_whole
from generative.fitting.forward import Layers, SetEncoder
from generative.fitting.weights import Saved, pack, unpack

_FORMAT_VERSION = 1


class FrozenModel:
    """A model that is fitted once and never changes afterwards.

    A family of models is a subclass with a `name`, a `settings_class`, a class method ``fit``, and
    ``predict(values, observed)``, which answers in the precision of `values`. :mod:`generative.protocols` has what else
    it may do.

    A model's `work` is about how many multiplications a prediction takes.
    """

    name: ClassVar[str]
    settings_class: ClassVar[type]
    work: Any = 0
    holds_cells: ClassVar[tuple[str, ...]] = ()  # weights that are training values; :meth:`state` leaves them out

    def __init__(self, columns: Columns, n_classes: int, settings: Any, weights: Mapping[str, np.ndarray]):
        self.columns = columns
        self.n_classes = n_classes
        self.settings = settings
        # A file may hold weights in half precision, in which NumPy computes slowly.
        self._weights: dict[str, np.ndarray] = {
            key: one.astype(np.float32) if one.dtype == np.float16 else one for key, one in weights.items()
        }

    @staticmethod
    def suits(train: Rows, columns: Columns, n_classes: int, settings: Any) -> bool:
        """Whether the family is worth trying on such a table."""
        return True

    @property
    def n_rows(self) -> int | None:
        """How many training rows it was fitted to, for a family that may leave some out."""
        return int(self._weights["n_rows"][0]) if "n_rows" in self._weights else None

    @property
    def loss(self) -> str:
        """The error of a numeric target that it was fitted to keep small: "absolute" or "squared"."""
        return "squared" if "squared" in self._weights else "absolute"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`, as a trained model's folder holds them."""
        config = {
            **self._header(),
            "cardinalities": self.columns.cardinalities,
            "n_classes": self.n_classes,
            "settings": dataclasses.asdict(self.settings),
        }
        return config, {key: array for key, array in self._weights.items() if key not in self.holds_cells}

    @classmethod
    def restore(cls, config: dict[str, Any], weights: Mapping[str, np.ndarray]) -> Self:
        """Undo :meth:`state`."""
        settings = cls.settings_class(**config["settings"])
        return cls(Columns(config["cardinalities"]), config["n_classes"], settings, weights)

    def _header(self) -> dict[str, Any]:
        return {"format_version": _FORMAT_VERSION, "model": type(self).__name__}

    def to_bytes(self) -> bytes:
        """Serialise as safetensors, with the settings as JSON in the header."""
        config, arrays = self.state()
        return pack(config, arrays | {key: self._weights[key] for key in self.holds_cells if key in self._weights})

    def save(self, path: str | Path) -> None:
        """Write one safetensors file."""
        write_whole(Path(path), self.to_bytes())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file written by :meth:`save`. No pickle is involved."""
        try:
            config, weights = unpack(Path(path).read_bytes())
            found = config["model"], config["format_version"]
        except (KeyError, ValueError) as error:
            raise ValueError(f"{path} is not a saved {cls.__name__}: {error}") from error
        kinds = {kind.__name__: kind for kind in (cls, *cls.__subclasses__())}
        if found[0] not in kinds or found[1] != _FORMAT_VERSION:
            raise ValueError(f"{path} holds a {found[0]} in format {found[1]}, not a {cls.__name__} in format 1.")
        return kinds[found[0]].restore(config, weights)

    @staticmethod
    def _check_rows(columns: Columns, n_classes: int, **splits: Rows) -> None:
        for name, rows in splits.items():
            if not len(rows):
                raise ValueError(f"Fitting needs at least one row in `{name}`.")
            columns.check(rows.values, f"The `{name}` rows")
            if np.isnan(rows.targets).any():
                raise ValueError(f"A row of `{name}` has no target.")
            Columns((n_classes,)).check(rows.targets[:, None], f"The `{name}` targets")

    def _checked(self, values: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Check the shapes, and count a NaN as not observed. Only values in double precision stay so."""
        values, observed = np.asarray(values), as_mask(observed)
        values = values if values.dtype == np.float64 else values.astype(np.float32, copy=False)
        if values.shape[1:] != (len(self.columns),) or observed.shape != values.shape:
            raise ValueError(
                f"`values` and `observed` must both have shape (n, {len(self.columns)}), "
                f"got {values.shape} and {observed.shape}."
            )
        return values, observed & ~np.isnan(values)

    def _standardise(self, targets: np.ndarray) -> np.ndarray:
        return (np.asarray(targets, np.float32) - self._weights["target_mean"]) / self._weights["target_std"]

    def _unstandardise(self, targets: np.ndarray) -> np.ndarray:
        return targets * self._weights["target_std"] + self._weights["target_mean"]


class PointPredictor(FrozenModel):
    """A predictor that has no density of its own for a numeric target, so takes its errors to be Laplace."""

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C), or point predictions (B,) in the scaled target's units."""
        raise NotImplementedError

    def log_prob(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return log p(target | observed values), (B,)."""
        scale = 1.0 if self.n_classes else float(self._weights["error_scale"][0])
        losses = loss_by_row(self.predict(values, observed), np.asarray(targets))
        return -losses if self.n_classes else -losses / scale - np.log(2 * scale)

    def _loss(self, shown: Shown) -> float:
        return float(loss_by_row(self.predict(shown.values, shown.observed), shown.targets, self.loss).mean())

    def _measured(self, held_out: Shown) -> Self:
        """The last step of fitting: record the size of the errors."""
        if not self.n_classes:
            errors = loss_by_row(self.predict(held_out.values, held_out.observed), held_out.targets)
            self._weights["error_scale"] = np.array([max(float(errors.mean()), 1e-4)])
        return self


def loss_mark(loss: str) -> dict[str, np.ndarray]:
    """The weights by which a fitted model knows its `loss`."""
    return {"squared": np.ones(1, np.float32)} if loss == "squared" else {}


class FrozenNetwork(FrozenModel):
    """A fitted :class:`generative.fitting.networks.MaskedNetwork`."""

    @cached_property
    def _variables(self) -> Columns:
        return self.columns

    @cached_property
    def _set(self) -> SetEncoder:
        return SetEncoder(self._variables, self._weights["lines"])

    @cached_property
    def _layers(self) -> dict[str, Layers]:
        return {name: Layers(self._weights, name) for name in ("encoder", "shortcut", "decoder", "target")}

    def _head(self, code: np.ndarray) -> np.ndarray:
        output = self._layers["encoder"](code)
        return output + self._layers["shortcut"](code) if self.settings.shortcut else output
