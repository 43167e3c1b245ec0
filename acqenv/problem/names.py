"""Matching names and labels as a person would: whatever their case and spacing."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from acqenv.checks import listing, suggest


def label_key(label: object, *, fold: bool = True) -> str:
    """What two spellings of one label have in common."""
    text = " ".join(unicodedata.normalize("NFKC", str(label)).split())
    return text.casefold() if fold else text


def name_key(name: object) -> str:
    """What two spellings of one column name have in common. Underscores count as spaces."""
    return label_key(str(name).replace("_", " "))


def find_label(value: Any, labels: Sequence[Any]) -> int | None:
    """The index of the label that `value` is, or is another spelling of: "Yes " for "yes", "2.0" or "02" for 2."""
    exact, by_spelling = _indices(tuple(labels))
    return exact[value] if value in exact else by_spelling.get(_spelling(value))


@lru_cache(maxsize=256)
def _indices(labels: tuple[Any, ...]) -> tuple[dict[Any, int], dict[str, int | None]]:
    by_spelling: dict[str, int | None] = {}
    for index, key in enumerate(map(_spelling, labels)):
        by_spelling[key] = None if key in by_spelling else index
    return {label: index for index, label in enumerate(labels)}, by_spelling


def _spelling(label: Any) -> str:
    key = re.sub(r"^(-?)0*(\d+)(?:[.,]0*|([.,]\d*[1-9])0*)?$", r"\1\2\3", label_key(label))
    return {"true": "1", "false": "0"}.get(key, key)


class Names:
    """Column names, found by their exact spelling or else by their key, if that is unambiguous."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    @cached_property
    def _by_key(self) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for name in self._names:
            found[name_key(name)] = None if name_key(name) in found else name
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def find(self, name: object) -> str | None:
        """The name as the table spells it, or None."""
        return str(name) if str(name) in self._names else self._by_key.get(name_key(name))

    def require(self, argument: str, name: object, among: str = "columns") -> str:
        """The same, or an error that says which argument holds the unknown name."""
        if (found := self.find(name)) is None:
            raise ValueError(
                f"{argument} names {name!r}, which is not among the {among} {listing(self)}.{suggest(name, self)}"
            )
        return found
