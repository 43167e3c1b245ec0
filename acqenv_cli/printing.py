"""Everything that the commands print. Users' text is never read as markup or as terminal codes."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from benchmarks.report.comparison import Comparison
    from benchmarks.report.summary import Example

_MOST_FINDINGS = 12


def say(text: str = "", end: str = "\n") -> None:
    """Print one line on stdout."""
    from acqenv.checks import printable

    print(printable(text), end=end, flush=True)


def complain(kind: str, message: object) -> None:
    """Print one line on stderr."""
    from acqenv.checks import printable

    print(f"{kind}: {printable(' '.join(str(message).splitlines()))}", file=sys.stderr)


def print_json(data: Mapping[str, Any]) -> None:
    """Print one JSON object on stdout."""
    print(json.dumps(data, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, numbers: bool = False) -> None:
    """Print aligned columns. With `numbers`, all but the first are aligned right and never wrap."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from acqenv.checks import printable

    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, name in enumerate(header):
        table.add_column(Text(printable(name)), justify="right" if numbers and position else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(highlight=False, width=200 if numbers else None).print(table)


def print_scores(title: str, found: Comparison) -> None:
    """Print a policy's scores between those of the yardsticks."""
    from acqenv.episode.summary import show

    scores, yardsticks, target = found.scores, found.yardsticks, found.task.target
    rows: Any = "rows, by cross-validation" if found.refits else f"{scores['split']} rows"
    say(f"{title}: {scores['n_rows']:,} {rows}, cost weight {scores['cost_weight']:.3g}")
    columns = _columns(scores, found.task.metric == "f1")
    keys = list(columns)
    names = {"current practice": "current_practice", "buy nothing": "buy_nothing", "best fixed set": "fixed_set"}
    names |= {"this policy": "policy", "buy everything": "buy_everything", "plain regression": "regression"}
    lines = {name: own for name, key in names.items() if (own := (yardsticks | {"policy": scores}).get(key))}
    rows = [[name, *(_number(key, line.get(key)) for key in keys)] for name, line in lines.items()]
    print_table(["", *(columns[key] for key in keys)], rows, numbers=True)
    if found.true_loss is not None:
        say(found.true_loss)
    own, theirs = scores["predictor"], yardsticks["buy_nothing"]["predictor"]
    if found.task.schema.followed is not None:
        say("These scores are against the followed model's own answers.")
    elif own == theirs:
        say(f"All {'three' if len(lines) == 3 else 'four'} are scored by {own} predictor.")
    else:
        but = f", and current practice {yardsticks['current_practice']['predictor']}" if len(lines) > 5 else ""
        say(f"Each of the others has {theirs}{but}. The plain regression buys everything.")
    if share := scores["restored_share"]:
        say(f"These are estimates: {share:.0%} of the policy's tests were not ordered, so their results are drawn.")
    if found.judge.guaranteed:
        say(f"The others are held to the policy's {found.judge.guaranteed}.")
    if target.n_classes == 2:
        counts = enumerate(zip(target.classes or (), scores["confusion"], strict=True))
        shares = (f"{own[k]:,} of {sum(own):,} with {target.name} = {show(label)}" for k, (label, own) in counts)
        start = "Of the cases that it answers, it" if "referral_rate" in scores else "It"
        say(f"{start} finds {', and '.join(shares)}.")


def print_records(lines: Sequence[Mapping[str, Any]], target: str) -> None:
    """Print each test's empty cells by their kind, and how being ordered goes with the target."""
    keys = ("with_result", "not_ordered", "no_result", "does_not_apply")
    rows = (
        [
            line["test"],
            *(f"{line[key]:,}" for key in keys),
            ", ".join(f"{share:.0%} of {label}" for label, share in line["ordered_for"].items()),
        ]
        for line in lines
    )
    heads = ("full result", "not ordered", "no or part result", "does not apply")
    print_table(["test", *heads, f"ordered, by {target}"], rows, numbers=True)
    if any(line["not_ordered"] for line in lines):
        say("A test whose cells are all empty counts as not ordered. If it gave no result, set --empty no-result.")


def print_against(found: Mapping[str, Any], other: object) -> None:
    """Print how far a model is ahead of another."""
    say(f"Against {other}, on {found['scores']['n_rows']:,} rows that are new to both:")
    rows = (
        [name, f"{one['value']:+,.4g}", f"{one['low']:+,.4g} to {one['high']:+,.4g}", one["verdict"]]
        for name, one in found["differences"].items()
    )
    print_table(["", "difference", "95% interval", "this model is"], rows, numbers=True)
    verdicts = {"mixed": "better in one way and worse in another", "not clear": "not clearly better or worse"}
    say(f"This model is {verdicts.get(found['verdict'], found['verdict'])}.")


def print_folds(found: Mapping[str, Any]) -> None:
    """Print how far the refits differ: in their scores, and in the tests that they choose."""
    columns, n = _columns(found["scores"]), len(found["folds"])
    say(f"The {n} refits:")
    each = {key: [fold[key] for fold in found["folds"] if fold[key] is not None] for key in columns}
    rows = [
        [name, *(_number(key, end(each[key])) for key in columns)] for name, end in (("lowest", min), ("highest", max))
    ]
    print_table(["", *columns.values()], rows, numbers=True)
    if chosen := list(found["times_chosen"].items())[:_MOST_FINDINGS]:
        say(f"Of the {n}, so many chose each test: {', '.join(f'{name} {times}' for name, times in chosen)}.")


def _columns(scores: Mapping[str, Any], with_f1: bool = False) -> dict[str, str]:
    """The scores to show, with their headings. Those of a decision take the place of the general ones."""
    from acqenv.scoring.metrics import LABELS

    columns = LABELS | {"mean_width": "width", "mean_spent": "spent", "mean_features": "features"}
    columns |= {"mean_rounds": "rounds", "mean_wait": "wait", "referral_rate": "referred"}
    columns |= {"mean_error_cost": "mistakes", "mean_total_cost": "total cost", "mean_return": "return"}
    columns |= {"accuracy": "agreement"} if "agreement" in scores else {}
    is_decision = "sensitivity" in scores or "mean_total_cost" in scores
    hidden: tuple[str, ...] = ("balanced_accuracy", "log_loss", "ppv", "npv", "mean_return") if is_decision else ()
    hidden += ("f1",) * (not with_f1)
    hidden += ("balanced_accuracy", "auroc", "log_loss", "mean_return") * ("agreement" in scores)
    return {key: label for key, label in columns.items() if key in scores and key not in hidden}


def print_examples(examples: Iterable[Example], truth: str = "truth") -> None:
    """Print a few episodes."""
    from acqenv.episode.summary import show

    for example in examples:
        steps = [str(finding) for finding in example.findings] or ["nothing bought"]
        if len(steps) > _MOST_FINDINGS:
            steps[_MOST_FINDINGS:] = [f"{len(steps) - _MOST_FINDINGS} more"]
        sure = "" if example.confidence is None else f" ({example.confidence:.0%})"
        say(f"  row {example.row}: {' > '.join(steps)}")
        verb = "refers, leaning to" if example.referred else "predicts"
        sure += f" because {example.reason}" if example.reason else ""
        say(f"    spent {show(example.spent)}; {verb} {show(example.prediction)}{sure}; {truth} {show(example.truth)}")


def _number(key: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:,.2f}" if key.startswith("mean_") and key not in ("mean_return", "mean_width") else f"{value:,.3f}"
