"""A task: a table, split and encoded, with its prices."""

from __future__ import annotations

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from acqenv.checks import check_choice, check_number
from acqenv.layout import Layout
from acqenv.problem.encoding import Feature, Target
from acqenv.problem.picture import Picture
from acqenv.problem.prices import Budget, PriceList, Test
from acqenv.problem.records import restorations
from acqenv.problem.schema import Schema
from generative import Rows
from generative.data.rows import slices

if TYPE_CHECKING:
    import pandas as pd

SPLITS = ("train", "val", "test")
N_RESTORATIONS = 8
#: The default predictor and Partial VAE, and those of Cube and of the first version of the ids that have two.
FAMILIES = ("network", "binned-pvae")


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """An immutable acquisition problem. See :func:`acqenv.load_task`, :meth:`from_frame`, :meth:`from_file`.

    Attributes
    ----------
    name : str
    schema : Schema
        The encoding and the prices.
    train, val, test : Rows
        Encoded rows: ``.values`` is (n, n_features) with NaN where missing, and ``.targets`` is (n,).
        ``.unordered`` marks the cells whose test was not ordered; see :attr:`restored`.
    published_cost_weight : float or None
        The cost weight that the ODIN paper uses on this task, if it does.
    notices : tuple of str
        What was set aside, guessed or found suspicious in the table. Each was also given as a warning.
    options : mapping or None
        For a built-in task, those of its own options that were given. None for a user's table.
    picture : Picture or None
        For a built-in task whose rows are images, where each feature lies.
    families : (str, str)
        The families of its default predictor and of its Partial VAE.
    test_table : DataFrame or None
        For a user's table, the test rows' columns that are no features. Its index holds their lines in the file, or
        their labels in the DataFrame.
    groups : mapping
        By split, where its rows are not independent: a number for each row, which the rows of one group share.
    times : mapping
        By split, where the rows were split by time: a number for each row that grows with its time.
    origin : mapping or None
        For a user's table, how it was split and a checksum by which ``acqenv evaluate`` knows it again.
    metric : str
        The key of :func:`acqenv.evaluate` by which a benchmark ranks methods on it.
    posteriors : ndarray or None
        On a synthetic task, each test row's true class probabilities given all its features. No policy can expect more.

    Examples
    --------
    >>> import acqenv
    >>> acqenv.load_task("Cube").train.values.shape
    (2000, 20)
    """

    name: str
    schema: Schema
    train: Rows
    val: Rows
    test: Rows
    published_cost_weight: float | None = None
    notices: tuple[str, ...] = ()
    options: Mapping[str, Any] | None = None
    picture: Picture | None = None
    families: tuple[str, str] = FAMILIES
    test_table: Any = None
    groups: Mapping[str, np.ndarray] = field(default_factory=dict)
    times: Mapping[str, np.ndarray] = field(default_factory=dict)
    origin: Mapping[str, Any] | None = None
    metric: str = ""
    posteriors: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "metric", self.metric or ("accuracy" if self.target.n_classes else "mae"))

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        target: str | None = None,
        *,
        prices: Mapping[str, Any] | pd.DataFrame | None = None,
        val: pd.DataFrame | None = None,
        test: pd.DataFrame | None = None,
        drop: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
        keep: str | Sequence[str] | bool = (),
        kind: str | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        na_values: Any = (),
        seed: int = 0,
        name: str = "Tabular",
        numeric: str | Sequence[str] = (),
        not_missing: Any = (),
        decimal: str | None = None,
        split_copies: bool = False,
        group: str | None = None,
        time: str | None = None,
        error_costs: Any = None,
        time_format: str | None = None,
        loss: str | None = None,
        empty: str | None = None,
        referral_cost: float | None = None,
        stakes: str | None = None,
        follow: Any = None,
    ) -> Self:
        """Make a task from a table with one row per case.

        Parameters
        ----------
        frame : DataFrame
            All rows, or the training rows if `val` and `test` are given. Polars and Arrow tables serve too.
        target : str, optional
            The column to predict. Rows that lack it are left out, with a warning. With `follow` it is not needed, and
            holds true labels that the answers are compared with.
        prices : mapping or DataFrame, optional
            A price per feature; by default each costs 1. In place of a number, give a dict with the keys
            ``price``, ``test`` (a panel's name), ``fee_group``, ``fee``, ``requires``, ``empty`` and ``delay``, or a
            list of such entries for a feature that is sold in several tests. Or give one DataFrame with those
            columns and ``feature``. A feature of price 0 with no fee or requirement is known from the start.
        val, test : DataFrame, optional
            Each one that is not given is a stratified fifth of `frame`.
        drop : str or sequence of str
            Columns that are not features.
        categorical : str or sequence of str
            Columns of numbers to treat as categories. Text, booleans and 0/1 columns always are.
        keep : str, sequence of str or True
            Columns to use although they look like ids, dates, free text or constants. True keeps every column,
            and also turns off the warnings about leaks and rare classes.
        kind : {"classification", "regression"}, optional
            By default a target is a class unless it is fractional, or has more than 20 different numbers
            or one per three rows.
        class_weight : "balanced" or mapping, optional
            How much each class counts in rewards and in the choice of answer. Classes left out weigh 1.
        na_values : value or sequence
            Cell values that mean "missing", beside NaN and None.
        seed : int
            Decides the split.
        name : str
            Shown in reports.
        numeric : str or sequence of str
            Columns of quantities that would be taken for codes.
        not_missing : value or sequence
            Values such as -999 that are real, although they look like codes for "missing".
        decimal : {".", ","}, optional
            Settles text such as ``1,234``.
        split_copies : bool
            Let identical rows fall into different splits.
        group : str, optional
            A column such as a patient's id. No group spans two splits, and the column is no feature.
        time : str, optional
            A column of dates or numbers, which is no feature. The latest rows are the test rows.
        error_costs : mapping or path, optional
            What a mistake costs, in the currency of the prices: ``{true class: cost of missing it}`` or
            ``{true class: {answer: cost}}``. Policy and answer then minimise the bill plus the expected mistakes.
        time_format : str, optional
            How the `time` column is written, in the codes of ``strptime``, such as ``"%d%m%Y"``.
        loss : {"absolute", "squared"}, optional
            For a numeric target, the error to keep small. The answer is then the median or the mean. By default it
            is absolute, unless most targets are one value.
        empty : {"not ordered", "no result"}
            What it means that all cells of a priced test are empty. One that was not ordered would have given a value,
            which is drawn for training and scoring. That is the default, but with `follow`. The price list's ``empty``
            says it for single tests.
        referral_cost : float, optional
            With error costs: what it costs to hand a case to a person, which is then one more answer.
        stakes : str, optional
            With error costs: a known feature, such as a loan's amount, by which each case's are multiplied.
        follow : fitted model or function, optional
            Your own model, whose answer is the one to reach. It, or its ``predict``, takes a DataFrame of raw rows.

        Examples
        --------
        >>> import pandas as pd
        >>> frame = pd.DataFrame({"age": range(30, 70), "ecg": [0.5, 1.5, 1, 1] * 10, "ill": ["no", "yes"] * 20})
        >>> Task.from_frame(frame, target="ill", prices={"age": 0, "ecg": 15.5})
        Task('Tabular', classification, 2 features, 1 tests, rows 24/8/8)
        """
        from acqenv.tables.files import preparation_of

        columns = {"drop": drop, "categorical": categorical, "numeric": numeric, "keep": keep}
        cells = {"na_values": na_values, "not_missing": not_missing, "decimal": decimal, "empty": empty}
        rows: dict[str, Any] = {"kind": kind, "class_weight": class_weight, "seed": seed, "split_copies": split_copies}
        rows |= {"group": group, "time": time, "error_costs": error_costs, "time_format": time_format, "loss": loss}
        rows |= {"referral_cost": referral_cost, "stakes": stakes, "follow": follow}
        preparation = preparation_of(target=target, prices=prices, **columns, **cells, **rows)
        return cls._prepared(name, preparation.run({"train": frame, "val": val, "test": test}))

    @classmethod
    def from_arrays(
        cls, X: Any, y: Any, prices: Any = None, feature_names: Sequence[str] | None = None, **options: Any
    ) -> Self:
        """Make a task from arrays. Every column of `X` is a feature, and NaN is a missing value.

        Parameters
        ----------
        X : array of shape (n, n_features)
        y : array of shape (n,)
        prices : sequence, mapping or DataFrame, optional
            One price per column in order, or a price list as in :meth:`from_frame`.
        feature_names : sequence of str, optional
            By default ``x0``, ``x1`` and so on.
        **options
            As in :meth:`from_frame`, but `val` and `test` are pairs ``(X, y)``, `group` and `time` are arrays with one
            value per row, and `categorical` and `numeric` may also hold the numbers of columns.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(50, 3))
        >>> Task.from_arrays(X, X[:, 0] > 0, prices=[0, 1, 5])
        Task('Tabular', classification, 3 features, 2 tests, rows 30/10/10)
        """
        from acqenv.tables.arrays import frame_arguments

        return cls.from_frame(**frame_arguments(X, y, prices, feature_names, options))

    @classmethod
    def from_file(
        cls,
        path: str | Path,
        target: str | None = None,
        *,
        prices: str | Path | Mapping[str, Any] | pd.DataFrame | None = None,
        val: str | Path | None = None,
        test: str | Path | None = None,
        name: str | None = None,
        **options: Any,
    ) -> Self:
        """Make a task from a text table, a workbook, or a Parquet, ARFF, SPSS, Stata or SAS file, packed or not.

        It takes the arguments of :meth:`from_frame`, with `prices`, `val` and `test` as files too. Where a file
        is ambiguous, the error or notice names the option that settles it: `separator`, `decimal`, `encoding`,
        `header`, `header_rows`, `skip_rows`, `skip_footer`, `sheet`, `na_values`, `not_missing` or `match_case`.
        """
        from acqenv.tables.files import opened, preparation_of

        preparation = preparation_of(target=target, prices=prices, **options)
        tables = {split: opened(preparation, one) for split, one in zip(SPLITS, (path, val, test), strict=True)}
        return cls._prepared(name or Path(path).stem, preparation.run(tables))

    @classmethod
    def _prepared(cls, name: str, prepared: Any) -> Self:
        """A task from a :class:`Preparation` under its name, once its notices are given."""
        for notice in prepared.notices:
            warnings.warn(notice, stacklevel=3)
        return cls(name, *(getattr(prepared, one.name) for one in fields(prepared)[1:]))

    @property
    def features(self) -> tuple[Feature, ...]:
        """The features, in the table's column order."""
        return self.schema.features

    @property
    def target(self) -> Target:
        """The column to predict."""
        return self.schema.target

    @property
    def kind(self) -> str:
        """``"classification"`` or ``"regression"``."""
        return self.target.kind

    @property
    def prices(self) -> PriceList:
        """The tests, fees and known features."""
        return self.schema.prices

    @property
    def tests(self) -> tuple[Test, ...]:
        """What each action buys. The action after the last of them is STOP."""
        return self.prices.tests

    @property
    def layout(self) -> Layout:
        """The layout of an observation."""
        return self.schema.layout

    def rows(self, split: str) -> Rows:
        """The rows of ``"train"``, ``"val"`` or ``"test"``."""
        check_choice("split", split, SPLITS)
        return getattr(self, split)

    @property
    def without_test_rows(self) -> Task:
        """The task as an agent is handed it."""
        groups, times = ({split: key[split] for split in key if split != "test"} for key in (self.groups, self.times))
        return replace(self, test=self.test[:0], test_table=None, posteriors=None, groups=groups, times=times)

    @property
    def restored(self) -> Task:
        """The task to learn from: its training and validation rows have a drawn value where a test was not ordered."""
        return self._restored if self.train.needs_restoring or self.val.needs_restoring else self

    @cached_property
    def _restored(self) -> Task:
        (rows,) = restorations(self.schema, [self.train, self.val], 1)
        return replace(self, train=rows[: len(self.train)], val=rows[len(self.train) :])

    def restorations(self, split: str) -> list[Rows]:
        """The rows to score on: those of a split, several times, with other draws wherever a test was not ordered.

        None of the draws is one that :attr:`restored` has. Rows with no such cell come once, as they are.
        """
        if not (rows := self.rows(split)).needs_restoring:
            return [rows]
        others = [own for own in (self.train, self.val) if own is not rows]
        return [own[: len(rows)] for own in restorations(self.schema, [rows, *others], N_RESTORATIONS)]

    def resolve_cost_weight(self, cost_weight: float | None = None, budget: Budget = None) -> float:
        """Return `cost_weight`, or its default.

        That is 1 with error costs, 0 under a budget, the paper's value on the paper's tasks, and elsewhere the
        weight at which buying everything costs half the loss of predicting blind, whatever the currency.
        Where a model is followed it is a tenth of the last, with a budget too, so that a case stops once it is settled.
        """
        if cost_weight is not None:
            return check_number("cost_weight", cost_weight)
        if self.target.error_costs is not None:
            return 1.0
        if self.schema.followed is not None:
            return 0.05 * self.blind_loss / self.prices.total
        if budget is not None and budget != np.inf:
            return 0.0
        if self.published_cost_weight is not None:
            return self.published_cost_weight
        return 0.5 * self.blind_loss / self.prices.total

    @cached_property
    def blind_loss(self) -> float:
        """Minus the mean merit, on the training rows, of the best prediction that sees no feature."""
        targets, n_classes = self.train.targets, self.target.n_classes
        targets = targets if n_classes else targets.clip(0, 1)  # a few far-off ones do not set the scale
        centre = self.target.objective.centre
        blind = np.bincount(targets, minlength=n_classes) / len(targets) if n_classes else centre(targets)
        predictions = np.broadcast_to(blind, (len(targets), *blind.shape))
        return float(-self.schema.objective(self.train.values).merit(predictions, targets).mean())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a predictor or generator learns from: the encoded training and validation rows."""
        digest = hashlib.sha256(repr((self.schema.columns.cardinalities, self.target.n_classes)).encode())
        for rows in (self.train, self.val):
            digest.update(repr((len(rows), len(self.features) + 1)).encode())
            for part in (rows[chunk] for chunk in slices(len(rows), 1024)):
                cells = np.nan_to_num(np.column_stack([part.values, part.targets]).astype(np.float64), nan=-1e3)
                # Rounded, because the last bits of the scaling differ between processors.
                digest.update(np.round(cells * 1e4).astype("<i8").tobytes())
            digest.update(b"" if rows.weights is None else rows.weights.tobytes())
        return digest.hexdigest()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # Gymnasium copies an env's arguments several times

    def __repr__(self) -> str:
        sizes = f"{len(self.features)} features, {len(self.tests)} tests"
        return f"Task({self.name!r}, {self.kind}, {sizes}, rows {len(self.train)}/{len(self.val)}/{len(self.test)})"
