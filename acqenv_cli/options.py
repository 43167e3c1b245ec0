"""Options that several commands share, and their parsing."""

from __future__ import annotations

import functools
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Budget = Annotated[
    str | None, typer.Option(metavar="B", help="Cap on what one case may spend: a number, inf, or a range LOW:HIGH.")
]
CostWeight = Annotated[float | None, typer.Option(metavar="C", help="Reward lost per unit spent.")]

Jobs = Annotated[int, typer.Option(metavar="N", help="Local processes; -1 is one per core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")]
ModelFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder written by acqenv train.")]


def _option(kind: Any, metavar: str | None, text: str, *flags: str) -> Any:
    return Annotated[kind | None, typer.Option(*flags, metavar=metavar, help=text, show_default=False)]


EMPTY = _option(str, "MEANING", "A test whose cells are all empty: not-ordered (the default) or no-result.")
Explore = Annotated[
    float, typer.Option(metavar="P", help="Give this share of the cases further tests at random, for retraining.")
]
Rounds = _option(int, "N", "A case waits for results at most this often; tests of a round are ordered together.")
WaitPrice = _option(float, "W", "What waiting costs, for each unit of the price list's delay.")
FOLLOW = _option(str, "MODULE:NAME", "Your own model, whose answer is the one to reach: a fitted one, or a function.")
#: What to make of a table. These, and those below, are the keywords of Task.from_file.
TABLE = {
    "target": _option(list[str], "COL", "The column to predict."),
    "follow": FOLLOW,
    "prices": _option(
        Path, "FILE", "The price list: feature, price, and optionally test, fee_group, fee, requires, empty, delay."
    ),
    "drop": _option(list[str], "COL", "A column that is not a feature."),
    "categorical": _option(list[str], "COL", "A column of numbers that are categories."),
    "numeric": _option(list[str], "COL", "A column of quantities that would be taken for codes."),
    "keep": _option(list[str], "COL", "A column to use although it would be set aside."),
    "kind": _option(str, "KIND", "classification or regression."),
    "loss": _option(str, "LOSS", "For a numeric target: absolute (answer the median) or squared (the mean)."),
    "class_weight": _option(str, "balanced", "Make every class count alike."),
    "error_costs": _option(Path, "FILE", "What mistakes cost: label, cost; or true, answered, cost."),
    "referral_cost": _option(float, "COST", "What it costs to hand a case to a person; needs error costs."),
    "stakes": _option(str, "COL", "A known column, such as an amount, that multiplies each case's error costs."),
    "empty": EMPTY,
    "group": _option(str, "COL", "Rows that share it, such as a patient's, stay in one split."),
    "time": _option(str, "COL", "The latest rows by this column are the test rows."),
    "time_format": _option(str, "FORMAT", "How that column is written, such as %d%m%Y."),
    "split_copies": _option(bool, None, "Let identical rows fall into different splits.", "--split-copies"),
}
#: The user's own splits.
SPLITS = {
    "val": _option(Path, "FILE", "Your own validation rows."),
    "test": _option(Path, "FILE", "Your own test rows."),
}
#: The keywords of agents.train that ask for a guarantee.
GUARANTEE = {
    "positive": _option(str, "LABEL", "The class that a test is meant to find."),
    "sensitivity": _option(float, "S", "Guarantee that at least this share of the positive cases is found."),
    "specificity": _option(float, "S", "Guarantee that at least this share of the others raises no alarm."),
    "agreement": _option(float, "A", "With --follow: guarantee that model's answer for this share of the cases."),
    "confidence": _option(float, "C", "The chance that the guarantee holds; 0.95 by default."),
    "interval": _option(float, "P", "For a numeric target: intervals that hold it in this share of cases."),
}
#: What a saved model is given again, and changes to it.
CHANGES = {
    "follow": FOLLOW,
    "prices": _option(Path, "FILE", "New prices for the same tests."),
    "calibrate": _option(Path, "FILE", "Rows with targets, new to the model, on which to set its guarantee anew."),
    "without_guarantee": _option(bool, None, "Give up the model's guarantee.", "--without-guarantee"),
}
#: How to read its file.
READING = {
    "na_values": _option(list[str], "TEXT", "Another spelling of a missing value."),
    "not_missing": _option(list[str], "TEXT", "A spelling such as NA or -999 that is a real value."),
    "separator": _option(str, "CHAR", "One character, tab or whitespace."),
    "decimal": _option(str, "CHAR", "The decimal mark, . or , for numbers such as 1,234."),
    "encoding": _option(str, "NAME", "Such as utf-8 or cp1251."),
    "header": _option(bool, None, "Whether the table's first row names the columns.", "--header/--no-header"),
    "skip_rows": _option(int, "N", "Lines above the table."),
    "header_rows": _option(int, "N", "Rows that the header takes up."),
    "skip_footer": _option(int, "N", "Rows of notes or totals below the table."),
    "sheet": _option(str, "NAME", "The workbook's sheet, or the file within a zip."),
    "match_case": _option(bool, None, "Keep labels apart that differ only in case.", "--match-case"),
}


def with_group(parameter: str, group: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add a group of options to a command, which gets those that were given as one dict in `parameter`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: value for name in group if (value := arguments.pop(name)) not in (None, [])}
            if "target" in given:
                given["target"], *others = dict.fromkeys(given["target"])
                if others:
                    raise ValueError(f"--target takes one column; got {given['target']!r} and {others[0]!r}.")
            if "follow" in given:
                from acqenv.importing import import_object

                given["follow"] = import_object("followed model", given["follow"])
            command(**arguments, **{parameter: given})

        own = [one for one in inspect.signature(command, eval_str=True).parameters.values() if one.name != parameter]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in group.items()
        ]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {one.name: one.annotation for one in (*own, *added)}
        return run

    return decorate


def parse_budget(text: str | None) -> Any:
    """None, a number or (low, high)."""
    if text is None:
        return None
    try:
        low, *high = map(float, text.split(":", 1))
    except ValueError:
        raise ValueError(f"--budget takes a number or a range LOW:HIGH; got {text!r}.") from None
    return (low, *high) if high else low


def split_pair(flag: str, pair: str, is_name: Callable[[str], Any] = lambda _: False) -> tuple[str, str]:
    """The two sides of NAME=VALUE. A name may hold "=" itself: the longest one that `is_name` knows is taken."""
    for end in reversed(range(len(pair))):
        if pair[end] == "=" and is_name(pair[:end]):
            return pair[:end], pair[end + 1 :]
    name, equals, text = pair.partition("=")
    if not equals or not name:
        raise ValueError(f"{flag} takes NAME=VALUE; got {pair!r}.")
    return name, text


def parse_pairs(flag: str, pairs: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE pairs as a dict. Values are JSON where they can be, and ``a.b=1`` nests."""
    parsed: dict[str, Any] = {}
    for pair in pairs or ():
        name, text = split_pair(flag, pair)
        *parents, last = name.split(".")
        place = parsed
        for parent in parents:
            if not isinstance(place := place.setdefault(parent, {}), dict):
                raise ValueError(f"{flag} gives both {parent} and {name}.")
        try:
            place[last] = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            place[last] = text
    return parsed
