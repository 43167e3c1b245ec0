"""The user's own model, whose answer a task is to reach."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from acqenv.checks import listing
from acqenv.problem.encoding import Target

if TYPE_CHECKING:
    import pandas as pd

_LARGEST = 1e30  # scikit-learn's trees refuse what a float32 cannot hold


def ask(model: Any, frame: pd.DataFrame) -> np.ndarray:
    """(n,): what a fitted model or a function answers for raw rows."""
    import pandas as pd

    if not callable(predict := getattr(model, "predict", model)) or isinstance(model, type):
        raise ValueError(f"follow takes a fitted model with predict, or a function of a DataFrame; got {model!r}.")
    try:
        answers = np.asarray(predict(frame))
    except Exception as error:
        raise ValueError(
            f"The followed model failed on a DataFrame with the columns {listing(frame.columns)}: "
            f"{type(error).__name__}: {error}"
        ) from error
    if answers.shape not in ((len(frame),), (len(frame), 1)):
        raise ValueError(f"The followed model must give one answer a row; for {len(frame)} it gave {answers.shape}.")
    if pd.isna(answers).any() or (answers.dtype.kind == "f" and np.isinf(answers).any()):
        raise ValueError(
            "The followed model gave no answer (NaN, None or infinity) for some rows. It needs one for any mix of the "
            "values in the table, its empty cells included."
        )
    return answers.ravel()


@dataclass(frozen=True)
class Input:
    """A column that the model is given, and how the user's table holds it."""

    label: Any  # its name there
    place: int  # among the features
    dtype: str
    cells: Sequence[Any] | None = None  # each category, as it is written there
    gaps: Sequence[Any] = ()  # what an empty cell holds, if the table has one
    is_whole: bool = False
    levels: Sequence[Any] | None = None  # of a pandas categorical
    is_ordered: bool = False

    def column(self, raw: np.ndarray) -> Any:
        """From numbers or indices of categories, with NaN for an empty cell."""
        import pandas as pd

        dtype = self.dtype if self.levels is None else pd.CategoricalDtype(self.levels, self.is_ordered)
        gap = np.nan if not self.gaps or self.gaps[0] is None else self.gaps[0]
        if self.cells is not None:
            cells = pd.Series([*self.cells, *[gap] * len(self.gaps)], dtype=object).astype(dtype)
            return cells.take(np.nan_to_num(raw, nan=-1).astype(np.intp)).reset_index(drop=True)
        numbers = np.where(np.isnan(raw), gap, raw.clip(-_LARGEST, _LARGEST)) if self.gaps else raw
        if "int" not in self.dtype.lower():
            return numbers.clip(-_LARGEST, _LARGEST) if self.dtype == "float64" else pd.Series(numbers).astype(dtype)
        span = np.iinfo(self.dtype.lower().partition("[")[0])  # a new row may hold what the table's dtype cannot
        fits = not ((numbers % 1 > 0) | (numbers < span.min) | (numbers > span.max)).any()
        return pd.Series(numbers).astype(dtype) if fits else numbers


@dataclass(frozen=True, eq=False)
class Followed:
    """Asks the model about rows in a task's encoding. It is None in a saved schema, until it is given again."""

    inputs: tuple[Input, ...]
    model: Any = None

    @property
    def places(self) -> list[int]:
        """The features that the model is given."""
        return [one.place for one in self.inputs]

    def can_answer(self, raw: np.ndarray) -> np.ndarray:
        """(n,) bool: the rows that are empty only in inputs that were so in the training table too."""
        return ~np.isnan(raw[:, [one.place for one in self.inputs if not one.gaps]]).any(axis=1)

    def answers(self, raw: np.ndarray) -> np.ndarray:
        """The model's own labels or numbers. `raw` is (n, n_features): numbers, and indices of categories."""
        import pandas as pd

        columns = {one.label: one.column(raw[:, one.place]) for one in self.inputs}
        return ask(self.model, pd.DataFrame(columns))

    def targets(self, target: Target, raw: np.ndarray) -> np.ndarray:
        """The same, encoded."""
        return encoded_answers(target, self.answers(raw))

    def to_json(self) -> list[dict[str, Any]]:
        """All but the model, as plain data."""
        return list(map(dataclasses.asdict, self.inputs))

    @classmethod
    def from_json(cls, data: list[dict[str, Any]]) -> Self:
        """Undo :meth:`to_json`."""
        return cls(tuple(Input(**one) for one in data))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def encoded_answers(target: Target, answers: np.ndarray) -> np.ndarray:
    """A model's answers as targets."""
    import pandas as pd

    if target.classes is None:
        return target.encode(answers)
    codes, labels = pd.factorize(answers)
    if unknown := [label for label in labels.tolist() if label not in target.classes]:
        raise ValueError(
            f"The followed model answers {listing(unknown)}, which is not among its classes {listing(target.classes)}. "
            "Add a row with that answer to the table or, if the answers are quantities, set kind= (--kind) to "
            "'regression'."
        )
    return target.encode(labels)[codes]
