"""``acqenv inspect``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from acqenv_cli import options
from acqenv_cli.printing import print_json, print_records, print_table, say

_MOST_LABELS = 6


@options.with_group("table", options.TABLE | options.READING)
def inspect(
    file: Annotated[
        Path, Argument(metavar="FILE", help="A text table, a workbook, Parquet, ARFF, SPSS, Stata or SAS.")
    ],
    as_json: options.Json = False,
    *,
    table: dict[str, Any],
) -> None:
    """Show how a file is read, without training."""
    from acqenv.episode.summary import show
    from acqenv.problem.prices import Test
    from acqenv.tables.files import inspect_file

    found = inspect_file(file, **{"target": None, **table})
    if as_json:
        return print_json(found)
    say(f"{file}: {found['n_rows']:,} rows, {len(found['features'])} features")
    if found["target"] is not None:
        say(f"Target {found['target']} ({found['kind']}): {_values(found['target_values'])}")
    say()
    print_table(
        ["feature", "type", "missing", "values"],
        ([one["name"], one["type"], f"{one['n_missing']:,}", _values(one["values"])] for one in found["features"]),
    )
    if "tests" in found:
        say()
        fees = [f"{show(test['fee'])} ({test['fee_group']})" if test["fee"] else "" for test in found["tests"]]
        rows = [
            [test.name, ", ".join(test.features), show(test.price), fee, "; ".join(map(str, test.requires))]
            for test, fee in zip(map(Test.from_json, found["tests"]), fees, strict=True)
        ]
        header = ["test", "features", "price", "shared fee", *["requires"] * any(row[-1] for row in rows)]
        print_table(header, (row[: len(header)] for row in rows))
    if found.get("records"):
        say()
        print_records(found["records"], found["target"])
    for number, notice in enumerate(found["notices"]):
        if not number:
            say()
        say(f"notice: {notice}")


def _values(values: dict[str, Any]) -> str:
    from acqenv.episode.summary import cut, show

    if "counts" not in values:
        return (
            ""
            if values["mean"] is None
            else f"{show(values['min'])} to {show(values['max'])}, mean {show(values['mean'])}"
        )
    labels = [f"{cut(label, 30)} ({count:,})" for label, count in values["counts"].items()]
    return ", ".join(labels[:_MOST_LABELS]) + (
        f" and {len(labels) - _MOST_LABELS} more" if len(labels) > _MOST_LABELS else ""
    )
