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
    say(f"{title}: {scores['n_rows']:,} {scores['split']} rows, cost weight {scores['cost_weight']:.3g}")
    columns = _columns(scores)
    keys = list(columns)
    lines = {
        "buy nothing": yardsticks["buy_nothing"],
        "this policy": scores,
        "buy everything": yardsticks["buy_everything"],
    }
    rows = [[name, *(_number(key, line.get(key)) for key in keys)] for name, line in lines.items()]
    print_table(["", *(columns[key] for key in keys)], rows, numbers=True)
    own, theirs = scores["predictor"], yardsticks["buy_nothing"]["predictor"]
    if own == theirs:
        say(f"All three are scored by {own} predictor.")
    else:
        say(f"The policy is scored by {own} predictor, and the other two by {theirs} predictor.")
    if found.judge.guaranteed:
        say(f"The other two are held to the policy's {found.judge.guaranteed}.")
    if target.n_classes == 2:
        counts = enumerate(zip(target.classes or (), scores["confusion"], strict=True))
        shares = (f"{own[k]:,} of {sum(own):,} with {target.name} = {show(label)}" for k, (label, own) in counts)
        say(f"It finds {', and '.join(shares)}.")


def print_folds(found: Mapping[str, Any]) -> None:
    """Print the scores of each fold, and how often each bought the commonest tests."""
    columns, folds = _columns(found["scores"]), {f"fold {n}": fold for n, fold in enumerate(found["folds"], 1)}
    say(f"Cross-validation: {found['scores']['n_rows']:,} rows, each scored by a model that did not see it")
    rows = [
        [name, *(_number(key, own[key]) for key in columns)] for name, own in (folds | {"all": found["scores"]}).items()
    ]
    print_table(["", *columns.values()], rows, numbers=True)
    if tests := sorted(found["tests"].items(), key=lambda pair: -max(pair[1]))[:_MOST_FINDINGS]:
        say()
        print_table(
            ["bought for", *folds], ([name, *(f"{one:.0%}" for one in shares)] for name, shares in tests), numbers=True
        )


def _columns(scores: Mapping[str, Any]) -> dict[str, str]:
    """The scores to show, with their headings. Those of a decision take the place of the general ones."""
    from acqenv.scoring.metrics import LABELS

    columns = LABELS | {"mean_width": "width", "mean_spent": "spent", "mean_features": "features"}
    columns |= {"mean_error_cost": "mistakes", "mean_total_cost": "total cost", "mean_return": "return"}
    is_decision = "sensitivity" in scores or "mean_total_cost" in scores
    hidden = ("balanced_accuracy", "log_loss", "ppv", "npv", "mean_return") if is_decision else ()
    return {key: label for key, label in columns.items() if key in scores and key not in hidden}


def print_examples(examples: Iterable[Example]) -> None:
    """Print a few episodes."""
    from acqenv.episode.summary import show

    for example in examples:
        steps = [str(finding) for finding in example.findings] or ["nothing bought"]
        if len(steps) > _MOST_FINDINGS:
            steps[_MOST_FINDINGS:] = [f"{len(steps) - _MOST_FINDINGS} more"]
        sure = "" if example.confidence is None else f" ({example.confidence:.0%})"
        say(f"  row {example.row}: {' > '.join(steps)}")
        sure += f" because {example.reason}" if example.reason else ""
        say(f"    spent {show(example.spent)}; predicts {show(example.prediction)}{sure}; truth {show(example.truth)}")


def _number(key: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:,.2f}" if key in ("mean_spent", "mean_features") or key.endswith("_cost") else f"{value:,.3f}"
