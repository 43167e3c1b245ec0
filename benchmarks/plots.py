"""Pictures of what a policy does."""

from __future__ import annotations

import io
import textwrap
import warnings

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from acqenv import Task
from acqenv.checks import printable
from acqenv.replay import Replay
from acqenv.story import cut, show
from benchmarks.summary import groups

# A "$" in a user's name is not the start of a formula.
plain_text = rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})

_MOST_TESTS = 25
_MOST_GROUPS = 12


@plain_text
def purchases_by_class(task: Task, result: Replay) -> Figure:
    """A heat map of how often each test is bought for each true class of the test rows."""
    bought = result.state.attempted
    by_name = groups(task, task.test.targets)
    largest = set(sorted(by_name, key=lambda name: -len(by_name[name]))[:_MOST_GROUPS])
    shown = {name: rows for name, rows in by_name.items() if name in largest}
    shares = np.array([bought[rows].mean(axis=0) for rows in shown.values()]).T
    labels = [f"{textwrap.fill(cut(name, 26), 13)}\nn = {len(rows):,}" for name, rows in shown.items()]
    target = cut(printable(task.target.name), 40)
    axis = f"true {target}" + (f" (the {len(shown)} largest classes)" if len(shown) < len(by_name) else "")
    return _heat_map(
        task, shares, labels, axis, f"{cut(printable(task.name), 30)}: how often each test is bought"
    )


def _heat_map(task: Task, shares: np.ndarray, labels: list[str], axis: str, title: str) -> Figure:
    """One row per test, in the table's order; with many tests, only those bought most."""
    tests = np.sort(np.argsort(-shares.max(axis=1), kind="stable")[:_MOST_TESTS])
    widest = max(len(line) for label in labels for line in label.split("\n"))
    size = (max(6.0, 3.0 + len(labels) * max(0.6, 0.1 * widest)), 1.7 + 0.26 * len(tests))
    figure = Figure(figsize=size, dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares[tests], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares[tests]):
        if share >= 0.005:
            color = "white" if share > 0.55 else "black"
            axes.text(column, row, f"{share:.0%}", ha="center", va="center", fontsize=8, color=color)
    axes.set_xticks(range(len(labels)), labels, fontsize=9)
    axes.set_yticks(range(len(tests)), [_test_label(task, index) for index in tests], fontsize=9)
    axes.set_xlabel(axis)
    hidden = f"; the {len(tests)} most bought of {len(task.tests)}" if len(tests) < len(task.tests) else ""
    axes.set_ylabel(f"test (price){hidden}")
    figure.suptitle(title)
    return figure


def _test_label(task: Task, index: int) -> str:
    test = task.tests[index]
    return f"{cut(printable(test.name), 28)} ({show(test.price)}{f' + {show(test.fee)} fee' if test.fee else ''})"


@plain_text
def to_png(figure: Figure) -> bytes:
    """Draw a figure."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from"
        )  # shown as a box; nothing the user can mend
        figure.savefig(buffer, format="png")
    return buffer.getvalue()
