"""Options that several commands share, and their parsing."""

from __future__ import annotations

import json
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Budget = Annotated[
    str | None,
    typer.Option(metavar="B", help="Cap on what one case may spend: a number, inf, or a range LOW:HIGH."),
]
CostWeight = Annotated[float | None, typer.Option(metavar="C", help="Reward lost per unit spent.")]


def parse_budget(text: str | None) -> Any:
    """None, a number or (low, high)."""
    if text is None:
        return None
    try:
        low, *high = map(float, text.split(":", 1))
    except ValueError:
        raise ValueError(f"--budget takes a number or a range LOW:HIGH; got {text!r}.") from None
    return (low, *high) if high else low


def split_pair(flag: str, pair: str) -> tuple[str, str]:
    """The two sides of NAME=VALUE."""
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
