"""Pictures of what a policy does."""

from __future__ import annotations

import base64
import io
import textwrap
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from acqenv import Task
from acqenv.checks import printable
from acqenv.episode.replay import Replay
from acqenv.episode.summary import cut, show
from acqenv.fonts import fit_fonts, make_legible
from acqenv.problem.picture import draw_seen
from acqenv.scoring.intervals import Interval, mean_interval, of_rows
from benchmarks.report.comparison import EVERYTHING, FIXED, FULL, NOTHING, POLICY, PRACTICE, REGRESSION
from benchmarks.report.curves import Curve, reliability
from benchmarks.report.judge import Point
from benchmarks.report.summary import groups

# A "$" in a user's name is not the start of a formula.
plain_text = rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})

_LEAST_TESTS, _MOST_TESTS = 8, 25
_MOST_GROUPS = 12
_MOST_POINTS = 5000
_BLUE, _GREEN, _ORANGE = "#2b6cb0", "#2f855a", "#c05621"
_ALL_TESTS = (EVERYTHING, REGRESSION)
_LOOKS = {NOTHING: ("s", "#718096"), POLICY: ("o", _BLUE), EVERYTHING: ("D", _ORANGE)}
_LOOKS |= {FIXED: ("^", "#805ad5"), FULL: ("*", "black"), REGRESSION: ("x", "#b83280"), PRACTICE: ("P", "#975a16")}
_FAR = 1.6  # buying everything gets a panel of its own if it costs this many times what any other marked way does


def panels(n_columns: int, n_rows: int = 1) -> tuple[Figure, np.ndarray]:
    """A figure and its axes, row by row."""
    figure = Figure(figsize=(max(6.5, 4.0 * n_columns), 0.8 + 2.9 * n_rows), dpi=100, layout="constrained")
    grid = figure.subplots(n_rows, n_columns, squeeze=False).ravel()
    for axes in grid:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


@plain_text
def purchases_by_class(task: Task, result: Replay, repeats: int = 1) -> Figure:
    """A heat map of how often each test is bought for each true class. Each case is in `repeats` test rows."""
    bought = result.state.attempted
    by_name = groups(task, task.test.targets)
    largest = set(sorted(by_name, key=lambda name: -len(by_name[name]))[:_MOST_GROUPS])
    shown = {name: rows for name, rows in by_name.items() if name in largest}
    shares = np.array([bought[rows].mean(axis=0) for rows in shown.values()]).T
    labels = [f"{textwrap.fill(cut(name, 26), 13)}\nn = {len(rows) // repeats:,}" for name, rows in shown.items()]
    target = cut(printable(task.target.name), 40)
    axis = f"true {target}" + (f" (the {len(shown)} largest classes)" if len(shown) < len(by_name) else "")
    return _heat_map(task, shares, labels, axis, f"{cut(printable(task.name), 30)}: how often each test is bought")


def _heat_map(task: Task, shares: np.ndarray, labels: list[str], axis: str, title: str) -> Figure:
    """One row per test, in the table's order; with many tests, only those bought most."""
    n_shown = np.clip((shares.max(axis=1) > 0).sum(), _LEAST_TESTS, _MOST_TESTS)
    tests = np.sort(np.argsort(-shares.max(axis=1), kind="stable")[:n_shown])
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
    hidden = f"\nthe {len(tests)} most bought of {len(task.tests)}" if len(tests) < len(task.tests) else ""
    axes.set_ylabel(f"test (price){hidden}")
    figure.suptitle(title)
    return figure


def _test_label(task: Task, index: int) -> str:
    test, money = task.tests[index], task.prices.money
    return f"{cut(printable(test.name), 28)} ({money(test.price)}{f' + {money(test.fee)} fee' if test.fee else ''})"


@plain_text
def to_files(figure: Figure, *formats: str) -> list[bytes]:
    """Draw a figure in each format. A PDF embeds TrueType fonts, since publishers refuse those of Type 3."""
    make_legible(figure)
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    contents = []
    with rc_context({"pdf.fonttype": 42}):
        for name in formats:
            figure.savefig(buffer := io.BytesIO(), format=name, metadata=undated.get(name))
            contents.append(buffer.getvalue())
    return contents


def to_png(figure: Figure) -> bytes:
    """Draw a figure."""
    return to_files(figure, "png")[0]


@plain_text
def to_data_urls(figure: Figure) -> tuple[str, str | None]:
    """A figure for a web page, as PNG. If no font here has its characters, also as SVG, for the browser to draw."""
    svg, buffer = None, io.BytesIO()
    if fit_fonts(figure):
        with warnings.catch_warnings(), rc_context({"svg.fonttype": "none"}):
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            figure.savefig(buffer, format="svg", metadata={"Date": None})
        svg = "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
    return "data:image/png;base64," + base64.b64encode(to_png(figure)).decode(), svg


@plain_text
def purchases_by_step(task: Task, result: Replay) -> Figure:
    """A heat map of how often each test is the first purchase, the second, and so on."""
    position = result.state.position
    last = int(np.clip(position.max(), 1, _MOST_GROUPS))
    shares = np.array([(np.minimum(position, last) == step).mean(axis=0) for step in range(1, last + 1)]).T
    labels = [*map(str, range(1, last)), f"{last}+" if position.max() > last else str(last)]
    return _heat_map(task, shares, labels, "step", "Share of the cases that get a test at each step")


@plain_text
def purchases_in_pictures(task: Task, result: Replay) -> Figure:
    """For each class of an image task: its first test row, the pixels bought there, and how often each is bought."""
    assert task.picture is not None
    picture, state, shown = task.picture, result.state, list(groups(task, task.test.targets).items())[:_MOST_GROUPS]
    answers = task.target.decode(task.target.objective.decide(result.predictions))
    figure = Figure(figsize=(0.5 + 1.05 * len(shown), 4.1), dpi=110, layout="constrained")
    grid = figure.subplots(3, len(shown), squeeze=False)
    for (whole, bought, often), (name, rows) in zip(grid.T, shown, strict=True):
        first = task.test[rows[:1]]
        draw_seen(whole, picture.ink(task.schema, first.values[0], first.present[0]))
        draw_seen(bought, picture.ink(task.schema, state.values[rows[0]], state.observed[rows[0]]))
        often.imshow(picture.spread(state.observed[rows].mean(axis=0)), cmap="Blues", vmin=0, vmax=1)
        often.set(xticks=[], yticks=[])
        whole.set_title(cut(name, 12), fontsize=9)
        bought.set_xlabel(f"→ {cut(show(answers[rows[0]]), 11)}", fontsize=8)
    for axes in grid.ravel():
        axes.spines[:].set(visible=True, color="#cbd5e0")
    for axes, label in zip(grid[:, 0], ("one row", "bought there", "how often"), strict=True):
        axes.set_ylabel(label, fontsize=9)
    return figure


@plain_text
def quality_against_spend(points: Mapping[str, Point], curve: Curve, measure: str, label: str, currency: str) -> Figure:
    """Each way to buy by one measure, and the policy at other levels of spending."""
    figure, everything = Figure(figsize=(5.0, 4.3), dpi=110, layout="constrained"), points[EVERYTHING]
    reach = 1.35 * max(point.spent.high for name, point in points.items() if name not in _ALL_TESTS)
    is_far = 0 < _FAR * reach < 1.35 * everything.spent.value
    axes, *beside = figure.subplots(1, 1 + is_far, sharey=True, width_ratios=[6, 1][: 1 + is_far], squeeze=False)[0]
    lines = (
        ([points[NOTHING], *curve.capped, points[POLICY]], _BLUE, "this policy under lower caps"),
        (curve.swept, _GREEN, "this policy at other levels"),
    )
    for line, color, name in (one for one in lines if one[0]):
        spent, value, low, high = np.array(sorted((point.spent.value, *point.quality[measure]) for point in line)).T
        axes.fill_between(spent, low, high, color=color, alpha=0.12, linewidth=0)
        axes.plot(spent, value, ".-", color=color, linewidth=1, label=name)
    for name, point in points.items():
        (marker, color), x, y = _LOOKS[name], point.spent, point.quality[measure]
        own = beside[0] if beside and name in _ALL_TESTS else axes
        own.errorbar(
            x.value, y.value, _arms([y]), _arms([x]) * (own is axes), marker, color=color, capsize=3, label=name
        )
    for own in (axes, *beside):
        own.axhline(everything.quality[measure].value, color=_ORANGE, linewidth=0.6, linestyle=":")
    for own in beside:
        axes.set_xlim(-0.04 * reach, reach)
        own.set_xticks([everything.spent.value], [f"{everything.spent.value:,.{0 if reach > 20 else 2}f}"])
        own.spines["left"].set_visible(False)
        own.tick_params(left=False)
    axes.set(xlabel=f"average spend a case{f' ({currency})' if currency else ''}", ylabel=label)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


@plain_text
def calibration(task: Task, result: Replay, single_rows: bool = True) -> Figure:
    """Observed against predicted: frequencies for classes, and for a number its rows or else their means."""
    target, truths, predictions = task.target, task.test.targets, result.predictions
    figure = Figure(figsize=(4.8, 4.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    sets = task.groups.get("test")
    if target.classes is None:
        name, x, y = cut(printable(target.name), 30), target.decode(predictions), target.decode(truths)
        bins, labels = reliability(x, y, sets), (f"predicted {name}", f"{'' if single_rows else 'mean '}true {name}")
        axes.axline((x.mean(), x.mean()), slope=1, color="gray", linewidth=0.8, linestyle="--")
        if single_rows:
            axes.scatter(x[:_MOST_POINTS], y[:_MOST_POINTS], s=12, color=_BLUE, alpha=0.5, linewidths=0)
            axes.set(xlabel=labels[0], ylabel=labels[1])
            return figure
    else:
        chosen = np.full(len(truths), _rarer_class(task)) if target.n_classes == 2 else predictions.argmax(axis=1)
        event = cut(show(target.classes[chosen[0]]), 24) if target.n_classes == 2 else "the likeliest class"
        bins = reliability(predictions[np.arange(len(truths)), chosen], truths == chosen, sets)
        labels = (f"predicted probability of {event}", "observed frequency")
        axes.plot([0, 1], [0, 1], color="gray", linewidth=0.8, linestyle="--")
    observed = [one.observed for one in bins]
    axes.errorbar(
        [one.predicted for one in bins],
        [one.value for one in observed],
        _arms(observed),
        fmt="o",
        color=_BLUE,
        capsize=3,
    )
    axes.set(xlabel=labels[0], ylabel=labels[1])
    return figure


@plain_text
def real_beside_sampled(columns: list[dict[str, Any]]) -> Figure:
    """A pair of histograms for each of the columns in a model's ``details["fidelity"]``."""
    width = min(len(columns), 4)
    height = -(-len(columns) // width)
    figure = Figure(figsize=(max(4.0, 2.2 * width), 0.4 + 1.8 * height), dpi=110, layout="constrained")
    for index, column in enumerate(columns, 1):
        axes, places = figure.add_subplot(height, width, index), np.arange(len(column["labels"]))
        axes.bar(places - 0.2, column["real"], 0.4, color=_BLUE, label="real rows")
        axes.bar(places + 0.2, column["sampled"], 0.4, color="#ed8936", label="samples")
        marked = places[:: 1 if column["type"] == "categorical" else 5]
        slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if len(marked) > 3 else {}
        axes.set_xticks(marked, [cut(column["labels"][place], 8) for place in marked], **slant)
        axes.set_title(cut(printable(column["name"]), 24), fontsize=9)
        axes.yaxis.set_major_formatter("{x:.0%}")
        axes.tick_params(labelsize=8)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


@plain_text
def bills(result: Replay) -> Figure:
    """How many cases run up each bill."""
    figure, spent = Figure(figsize=(6.0, 2.6), dpi=110, layout="constrained"), result.state.spent
    axes, (amounts, counts) = figure.subplots(), np.unique(spent, return_counts=True)
    if len(amounts) <= _MOST_TESTS:
        axes.bar(amounts, counts / len(spent), max(spent.max(), 1e-6) / 40, color=_BLUE)
    else:
        axes.hist(spent, _MOST_TESTS, weights=np.full(len(spent), 1 / len(spent)), color=_BLUE)
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.set(xlabel="bill for one case", ylabel="share of the cases")
    return figure


@plain_text
def operating_point(task: Task, result: Replay) -> Figure | None:
    """The ROC curve of the positive class, or of the rarer of two, and where the model's answers lie on it."""
    from sklearn.metrics import roc_curve

    target, positive = task.target, task.target.decision.positive
    if positive is None and target.n_classes == 2:
        positive = _rarer_class(task)
    if positive is None or len(np.unique(truly := task.test.targets == positive)) < 2:
        return None
    said = target.objective.decide(result.predictions) == positive
    figure = Figure((4.8, 4.2), 110, layout="constrained")
    axes, (x, y) = (
        figure.subplots(),
        (mean_interval(said[rows], of_rows(task.groups.get("test"), rows)) for rows in (~truly, truly)),
    )
    axes.plot(*roc_curve(truly, result.predictions[:, positive])[:2], color=_BLUE, label="at other thresholds")
    axes.errorbar(
        x.value, y.value, _arms([y]), _arms([x]), "o", color=_ORANGE, capsize=3, label="this policy", zorder=3
    )
    axes.plot([0, 1], [0, 1], color="gray", linewidth=0.8, linestyle="--")
    name = cut(show(target.decode(np.array([positive]))[0]), 20)
    axes.set(
        xlabel="false alarms (1 - specificity)", ylabel=f"sensitivity for {cut(printable(target.name), 20)} = {name}"
    )
    axes.legend(loc="lower right", frameon=False)
    return figure


def _rarer_class(task: Task) -> int:
    return int(np.bincount(task.train.targets, minlength=2).argmin())


def _arms(intervals: list[Interval]) -> np.ndarray:
    value, low, high = np.array(intervals).T
    return np.maximum([value - low, high - value], 0)
