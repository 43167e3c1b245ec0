"""The built-in tasks."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from acqenv.checks import check_choice, check_count, check_number, listing, suggest
from acqenv.datasets import anomaly, bundled, california, fashion, medical, ordering, switching, synthetic, uci
from acqenv.datasets._table import Table
from acqenv.datasets.credits import CREDITS
from acqenv.problem.records import NO_RESULT
from acqenv.problem.splits import split_rows, stratified_order
from acqenv.problem.task import SPLITS, Task

if TYPE_CHECKING:
    import pandas as pd

#: Each builder's first docstring line describes its task, and its keyword arguments are the task's options.
BUILDERS: dict[str, Callable[..., Table]] = {
    "Cube": synthetic.cube,
    "CubeOrdered": synthetic.cube_ordered,
    "CubeContext": synthetic.cube_context,
    "Indicator": synthetic.indicator,
    "Anomaly": anomaly.anomaly,
    "Syn1": switching.syn1,
    "Syn2": switching.syn2,
    "Syn3": switching.syn3,
    "BreastCancer": bundled.breast_cancer,
    "Diabetes": bundled.diabetes,
    "Digits": bundled.digits,
    "Boston": uci.boston,
    "Energy": uci.energy,
    "Heart": medical.heart,
    "Thyroid": medical.thyroid,
    "Hepatitis": medical.hepatitis,
    "Liver": medical.liver,
    "Spambase": uci.spambase,
    "Actg175": uci.actg175,
    "Bank": uci.bank,
    "PhysioNet": medical.physionet,
    "Letter": uci.letter,
    "Splice": uci.splice,
    "California": california.california,
    "California4": california.california4,
    "Fashion20": fashion.fashion20,
    "Fashion": fashion.fashion,
    "FashionPatches": fashion.fashion_patches,
}
_ORIGINS = {**{one.__name__: "synthetic" for one in (synthetic, anomaly, switching)}, bundled.__name__: "scikit-learn"}
_COMMON = ("n_train", "n_val", "missing_rate", "missing_by", "seed")


def task_names() -> tuple[str, ...]:
    """The names that :func:`load_task` takes.

    Returns
    -------
    tuple of str

    Examples
    --------
    >>> task_names()[0]
    'Cube'
    """
    return tuple(BUILDERS)


def describe(name: str) -> dict[str, Any]:
    """A built-in task's origin, description, credit and options, without loading it."""
    builder, (source, licence) = BUILDERS[name], CREDITS.get(name, ("synthetic", None))
    own = [key for key, option in inspect.signature(builder).parameters.items() if option.kind is option.KEYWORD_ONLY]
    return {
        "name": name,
        "origin": _ORIGINS.get(builder.__module__, "download"),
        "description": (builder.__doc__ or "").split("\n")[0],
        "source": source,
        "licence": licence,
        "options": [*_COMMON, *own],
    }


def load_task(
    name: str,
    *,
    n_train: int | None = None,
    n_val: int | None = None,
    missing_rate: float = 0.0,
    missing_by: str | None = None,
    seed: int = 0,
    error_costs: Any = None,
    referral_cost: float | None = None,
    **options: Any,
) -> Task:
    """Load a built-in task, downloading its data if need be.

    Parameters
    ----------
    name : str
        One of :func:`task_names`.
    n_train, n_val : int, optional
        Use this many training and validation rows: a stratified subset, or on a synthetic task also more than
        usual. Given `n_train` alone, `n_val` is at most half of it. The test rows stay the same.
    missing_rate : float
        Blank this share of the training and validation cells at random, as tests with no result. The test rows stay
        whole.
    missing_by : {"random", "seen", "label", "value"}, optional
        Blank that share of the tests instead, as not ordered. Orders then go by chance alone, by what everyone has, by
        that and the true target, or by the test's own value. With "seen" and "label", a task with no known feature
        keeps the cheapest fifth of its tests for everyone.
    seed : int
        Decides synthetic rows, the blanks, and the split unless it is a published one.
    error_costs, referral_cost : optional
        As in :meth:`Task.from_frame`.
    **options
        The task's own: `n_test` on synthetic tasks, `noise` on Cube and CubeContext, and `m`, `r`, `n` and `eta`
        on Anomaly.

    Returns
    -------
    Task

    Examples
    --------
    >>> load_task("Cube", n_train=128)
    Task('Cube', classification, 20 features, 20 tests, rows 128/64/10000)
    """
    check_choice("The task", name, BUILDERS)
    allowed = describe(name)["options"]
    if unknown := [option for option in options if option not in allowed]:
        raise ValueError(
            f"{unknown[0]!r} is not an option of {name}, whose options are {listing(allowed)}."
            f"{suggest(unknown[0], allowed)}"
        )
    check_number("missing_rate", missing_rate, high=0.99)
    check_choice("missing_by", missing_by, (None, *ordering.RULES))
    if missing_by and not missing_rate:
        raise ValueError("missing_by says which tests are blanked, so it needs a missing_rate above 0.")
    sizes = {key: check_count(f"n_{key}", n) for key, n in (("train", n_train), ("val", n_val)) if n is not None}
    table = BUILDERS[name](np.random.default_rng(check_count("seed", seed, low=0)), **options)

    rng = np.random.default_rng([seed, 1])
    whole = table.frames["train"]
    parts = split_rows(
        whole[table.target].to_numpy(), table.kind == "classification", table.frames, table.held_out, rng
    )
    frames = {**table.frames, **{split: whole.iloc[rows] for split, rows in parts.items()}}
    if n_train is not None:
        sizes.setdefault("val", min(len(frames["val"]), max(1, n_train // 2)))
    for split, size in sizes.items():
        frames[split] = _resize(frames[split], size, table, split, rng)
    if missing_rate and not missing_by:
        for split in ("train", "val"):
            blank = (rng.random(frames[split].shape) < missing_rate) & (frames[split].columns != table.target)
            frames[split] = frames[split].mask(blank)
    from acqenv.tables.preparation import Preparation

    costs: dict[str, Any] = {"error_costs": error_costs, "referral_cost": referral_cost}
    preparation = Preparation(
        target=table.target, prices=table.prices, keep=True, kind=table.kind, empty=NO_RESULT, **costs
    )
    task = Task._prepared(name, preparation.run_as_split({split: frames[split] for split in SPLITS}))
    about: dict[str, Any] = {"options": options, "picture": table.picture, "families": table.families}
    about |= {"metric": table.metric, "posteriors": table.posterior and table.posterior(frames["test"])}
    for split in ("train", "val") if missing_by else ():
        chances = ordering.ordering_chances(task.schema, task.rows(split), missing_rate, str(missing_by))
        about[split] = ordering.as_ordered(task.schema, task.rows(split), rng.random(chances.shape) < chances)
    return dataclasses.replace(task, published_cost_weight=table.cost_weight, test_table=None, **about)


def _resize(frame: pd.DataFrame, size: int, table: Table, split: str, rng: np.random.Generator) -> pd.DataFrame:
    import pandas as pd

    if size <= len(frame):
        order = stratified_order(frame[table.target].to_numpy(), table.kind == "classification", rng)
        return frame.iloc[np.sort(order[:size])]
    if table.draw is None:
        raise ValueError(f"n_{split} is {size}, but this task has only {len(frame)} such rows.")
    return pd.concat([frame, table.draw(size - len(frame), rng)], ignore_index=True)
