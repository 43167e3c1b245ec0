"""From a user's prices, as a mapping or a table, to a checked price list."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from acqenv.checks import check_number, listing, suggest
from acqenv.problem.encoding import Feature
from acqenv.problem.names import Names, name_key
from acqenv.problem.prices import MICRO, PriceList, Test, to_micro
from acqenv.problem.records import NO_RESULT, NOT_ORDERED, meaning_of_empty
from acqenv.tables.conditions import ConditionReader, check_no_circle

FIELDS = ("price", "test", "fee_group", "fee", "requires", "empty", "delay")
_MAX_PRICE = 1e9  # thousands of such prices still add up within int64


def parse_prices(
    prices: Any, features: Sequence[Feature], *, ignore: Sequence[str] = (), empty: str = NOT_ORDERED
) -> PriceList:
    """Build from `prices` as :meth:`Task.from_frame` takes it. Entries for columns in `ignore` are skipped."""
    by_name = {feature.name: feature for feature in features}
    entries = _by_feature(prices, list(by_name), ignore)
    if unpriced := [name for name in by_name if name not in entries]:
        raise ValueError(
            f"The price list leaves out {listing(unpriced)}. "
            "Give each feature a price (0 if it is known from the start), or drop it."
        )
    tests = _gather(entries, by_name)
    free = [test for test in tests if not (test.price or test.fee or test.requires)]
    known, done = {name for test in free for name in test.features}, {test.name for test in free}
    kept = [
        dataclasses.replace(test, features=own, fee_group=test.fee_group if test.fee else None)
        for test in tests
        if (own := tuple(name for name in test.features if name not in known))
    ]
    done |= {test.name for test in tests} - {test.name for test in kept}
    _check_not_all_free(kept)
    kept = [
        dataclasses.replace(test, requires=tuple(one for one in test.requires if one.relation or one.name not in done))
        for test in kept
    ]
    said = _by_test(entries, "empty", meaning_of_empty)
    always_ordered = tuple(test.name for test in kept if said.get(test.name, empty) == NO_RESULT)
    delays = _by_test(entries, "delay", check_number)
    own_delays = tuple(float(delays.get(test.name, 1)) for test in kept if delays)
    check_no_circle(price_list := PriceList(tuple(by_name), tuple(kept), _currency(prices), always_ordered, own_delays))
    return price_list


def parse_new_prices(
    prices: Any, features: Sequence[Feature], old: PriceList, *, ignore: Sequence[str] = ()
) -> PriceList:
    """The tests of `old` at other prices and fees. A fee that is not named stays, and a free test stays a test."""
    by_name = {feature.name: feature for feature in features}
    entries = _by_feature(prices, list(by_name), ignore)
    given = {test.name: test for test in _gather(entries, by_name)}
    known = {name for name, free in zip(old.features, old.known, strict=True) if free}
    tests, names, delays = [], Names(given), _by_test(entries, "delay", check_number)
    fees = {name_key(test.fee_group): test.fee for test in given.values() if test.fee_group is not None}
    for test in old.tests:
        if (name := names.find(test.name)) is None:
            raise ValueError(f"The new prices leave out the test {test.name!r}. They must be for the same tests.")
        new = given.pop(name)
        requires = tuple(one for one in new.requires if one in test.requires or one.relation or one.name in old.index)
        differences = {
            "features": set(new.features) - known != set(test.features),
            "fee_group": bool(new.fee) and Names([new.fee_group or ""]).find(test.fee_group or "") is None,
            "requires": bool(requires) and requires != test.requires,
            "delay": name in delays and delays[name] != old.delays[old.index[test.name]],
        }
        if changed := [field for field, differs in differences.items() if differs]:
            raise ValueError(
                f"The new prices change the {changed[0]} of the test {test.name!r}. That needs new training."
            )
        tests.append(dataclasses.replace(test, price=new.price, fee=fees.get(name_key(test.fee_group), test.fee)))
    if charged := [test for test in given.values() if (test.price or test.fee) and known.issuperset(test.features)]:
        raise ValueError(f"The new prices charge for {charged[0].name!r}, which the model takes as known.")
    if added := [test.name for test in given.values() if not known.issuperset(test.features)]:
        raise ValueError(f"The new prices add the test {listing(added)}. They must be for the same tests.")
    _check_not_all_free(tests)
    return dataclasses.replace(old, tests=tuple(tests), currency=_currency(prices) or old.currency)


def priced_names(prices: Any) -> list[str]:
    """The features that a user's price list names, as it spells them."""
    return [] if prices is None else [name for name, _ in _entries(prices)]


def _by_test(
    entries: Mapping[str, list[Mapping[str, Any]]], field: str, read: Callable[[str, Any], Any]
) -> dict[str, Any]:
    """A field that one entry may give for its whole test."""
    said: dict[str, Any] = {}
    for name, entry in ((name, entry) for name, own in entries.items() for entry in own if field in entry):
        test, value = str(entry.get("test", name)), read(f"The {field} of {name!r}", entry[field])
        if said.setdefault(test, value) != value:
            raise ValueError(f"The features of the test {test!r} disagree on its {field}.")
    return said


def _currency(prices: Any) -> str:
    return getattr(prices, "attrs", {}).get("currency", "")


def _entries(prices: Any) -> list[tuple[str, Mapping[str, Any]]]:
    """One record per feature and test, from a mapping, a Series or a DataFrame with the price file's columns."""
    if hasattr(prices, "columns"):
        records = prices.astype(object).where(prices.notna(), None).to_dict("records")
        pairs = [(record.pop("feature"), record) for record in records]
    elif hasattr(prices, "items"):
        pairs = [(name, one) for name, own in prices.items() for one in (own if isinstance(own, list) else [own])]
    else:
        raise ValueError(f"prices must be a mapping from feature to price, or a DataFrame; got {prices!r}.")
    return [(str(name), entry if isinstance(entry, Mapping) else {"price": entry}) for name, entry in pairs]


def _by_feature(prices: Any, features: list[str], ignore: Sequence[str]) -> dict[str, list[Mapping[str, Any]]]:
    """The entries of the priced features, in the order of the features."""
    columns, entries = Names([*features, *ignore]), dict[str, list[Mapping[str, Any]]]()
    for written, entry in _entries(prices):
        if (name := columns.find(written)) is None:
            raise ValueError(f"The price list names {written!r}, which matches no feature.{suggest(written, features)}")
        entries.setdefault(name, []).append({key: one for key, one in entry.items() if one is not None and one != ""})
    return {name: entries[name] for name in features if name in entries}


def _single(feature: str, entry: Mapping[str, Any]) -> Test:
    """One entry, as a test of that feature alone."""
    if extra := [key for key in entry if key not in FIELDS]:
        raise ValueError(
            f"The price of {feature!r} has the unknown field {extra[0]!r}; "
            f"the fields are {listing(FIELDS)}.{suggest(extra[0], FIELDS)}"
        )
    price = _amount(f"The price of {feature!r}", entry.get("price"))
    fee = _amount(f"The fee of {feature!r}", entry.get("fee", 0))
    group = entry.get("fee_group")
    if fee and group is None:
        raise ValueError(f"{feature!r} has a fee but no fee_group to share it with.")
    if group is not None and "fee" not in entry:
        raise ValueError(f"{feature!r} is in the fee group {group!r} but has no fee.")
    return Test(str(entry.get("test", feature)), (feature,), price, None if group is None else str(group), fee)


def _amount(what: str, value: Any) -> float:
    amount = check_number(what, value, high=_MAX_PRICE)
    if amount and not to_micro(amount):
        raise ValueError(f"{what} is {amount:g}, below the smallest amount of 0.000001. Use smaller units.")
    return to_micro(amount) / MICRO


def _gather(entries: Mapping[str, list[Mapping[str, Any]]], features: Mapping[str, Feature]) -> list[Test]:
    """Merge each panel's entries, and check that they agree. One entry may give the requirements for all."""
    singles = [(_single(name, entry), entry.get("requires", ())) for name, own in entries.items() for entry in own]
    _check_fees([single for single, _ in singles])
    tests, reader = dict[str, Test](), ConditionReader(features, Names(single.name for single, _ in singles))
    for single, written in singles:
        single, (feature,) = dataclasses.replace(single, requires=reader.read(single.name, written)), single.features
        if (panel := tests.setdefault(single.name, single)) is single:
            continue
        if feature in panel.features:
            raise ValueError(
                f"The price list names {feature!r} twice. To sell it in two tests, give each its own name."
            )
        for field in ("price", "fee_group", *["requires"] * bool(panel.requires and single.requires)):
            first, second = (
                "; ".join(map(str, test.requires)) if field == "requires" else getattr(test, field)
                for test in (panel, single)
            )
            if first != second:
                raise ValueError(
                    f"The features of the test {single.name!r} disagree on its {field}: {panel.features[0]!r} "
                    f"has {first!r} and {feature!r} has {second!r}."
                )
        whole = {"features": (*panel.features, feature), "requires": panel.requires or single.requires}
        tests[single.name] = dataclasses.replace(panel, **whole)  # type: ignore[arg-type]
    return list(tests.values())


def _check_fees(tests: Sequence[Test]) -> None:
    firsts: dict[str, Test] = {}
    for test in tests:
        if test.fee_group is not None and (other := firsts.setdefault(test.fee_group, test)).fee != test.fee:
            raise ValueError(
                f"The fees of the group {test.fee_group!r} disagree: "
                f"{other.features[0]!r} has {other.fee:g} and {test.features[0]!r} has {test.fee:g}."
            )


def _check_not_all_free(tests: Sequence[Test]) -> None:
    if not any(test.price or test.fee for test in tests):
        raise ValueError("Every feature has price 0 or is set aside, so there is nothing to buy.")
