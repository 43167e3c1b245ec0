"""A task without its rows: all that a trained model needs to keep."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np

from acqenv.layout import Layout
from acqenv.problem.encoding import Decision, Feature, Target
from acqenv.problem.followed import Followed
from acqenv.problem.gates import Gates, Unjudged
from acqenv.problem.notation import Notation
from acqenv.problem.objective import Objective
from acqenv.problem.prices import Condition, PriceList, Test
from generative import Columns


@dataclass(frozen=True)
class Schema:
    """The encoding of the features and the target, the prices, the tests that the records cannot judge, and any
    model of the user's whose answer the target is.
    """

    features: tuple[Feature, ...]
    target: Target
    prices: PriceList
    unjudged: tuple[Unjudged, ...] = field(default=(), compare=False)
    followed: Followed | None = field(default=None, compare=False, repr=False)

    @cached_property
    def columns(self) -> Columns:
        """The column types, as models read them."""
        return Columns(tuple(len(feature.categories or ()) for feature in self.features))

    @cached_property
    def layout(self) -> Layout:
        """The layout of an observation."""
        return Layout(self.columns, len(self.prices.tests), len(self.prices.fee_groups))

    @cached_property
    def gates(self) -> Gates:
        """What the tests require."""
        return Gates(self.features, self.prices, self.unjudged)

    @cached_property
    def known(self) -> tuple[Feature, ...]:
        """The features that are observed from the start."""
        return tuple(feature for feature, free in zip(self.features, self.prices.known, strict=True) if free)

    def objective(self, values: np.ndarray) -> Objective:
        """The objective of these encoded rows, each at its own stakes."""
        if (name := self.target.stakes) is None:
            return self.target.objective
        place = self.prices.features.index(name)
        stakes = self.features[place].unscaled(values[:, place]).clip(0)
        return dataclasses.replace(self.target.objective, stakes=stakes)

    def raw(self, values: np.ndarray, observed: Any = False) -> np.ndarray:
        """Encoded rows as a followed model is asked about them. Among whole numbers, a drawn one is rounded."""
        raw = np.column_stack([feature.raw(column) for feature, column in zip(self.features, values.T, strict=True)])
        return np.where(self.is_whole & ~np.asarray(observed), raw.round() + 0.0, raw)

    @cached_property
    def is_whole(self) -> np.ndarray:
        """(n_features,) bool: a followed model's inputs that hold whole numbers alone."""
        inputs = self.followed.inputs if self.followed else ()
        return np.isin(range(len(self.features)), [one.place for one in inputs if one.is_whole])

    @cached_property
    def fingerprint(self) -> str:
        """A short hash of the encoding and the prices."""
        return _hash(self.to_json(whole=False))

    @cached_property
    def terms(self) -> str:
        """A short hash of the names and the prices alone, which training on other rows leaves the same."""
        return _hash([self.prices.features, self.target.name, self.to_json()["tests"]])

    @cached_property
    def price_checksum(self) -> str:
        """A short hash of the tests and their prices."""
        return _hash([test.to_json() for test in self.prices.tests])

    def narrowed(self, tests: Sequence[int]) -> tuple[Schema, np.ndarray]:
        """The schema with only these tests, in order, and the known features. Also the numbers of its features."""
        kept = np.flatnonzero(self.prices.shown_by(tests))
        features = tuple(self.features[index] for index in kept)
        own = [self.prices.tests[test] for test in tests]
        names = {test.name for test in own}

        def kept_of(condition: Condition) -> Iterable[Condition]:
            """A test that is left out has come in a bundle, so its features stand for it."""
            is_kept = condition.relation or condition.name in names
            return [condition] if is_kept else map(Condition, self.prices.features_of(condition))

        own = [dataclasses.replace(test, requires=tuple(chain(*map(kept_of, test.requires)))) for test in own]
        delays = tuple(self.prices.delays[list(tests)].tolist())
        prices = PriceList(tuple(one.name for one in features), tuple(own), self.prices.currency, own_delays=delays)
        unjudged = (one for one in self.unjudged if one.test in names)
        unjudged = (one for one in unjudged if one.where is None or one.where.name in prices.features)
        return Schema(features, self.target, prices, tuple(unjudged)), kept

    def to_json(self, *, whole: bool = True) -> dict[str, Any]:
        """Plain data that :meth:`from_json` reads. Unless `whole`, only what equal schemas share."""
        *features, target = columns = [*map(dataclasses.asdict, self.features), dataclasses.asdict(self.target)]
        for column in () if whole else columns:
            del column["notation"]
        for feature in (one for one in features if not one["is_unbounded"]):
            del feature["is_unbounded"]
        if not whole:
            del target["decision"], target["floor"]
        for name in ("loss", "error_costs", "referral_cost", "stakes", "mean_stakes"):  # unused, they change no hash
            if target[name] == getattr(Target, name):
                del target[name]
        found: dict[str, Any] = {
            "features": features,
            "target": target,
            "tests": [test.to_json() for test in self.prices.tests],
        }
        if whole:
            found |= {"currency": self.prices.currency, "always_ordered": list(self.prices.always_ordered)}
            found |= {"delays": list(self.prices.own_delays)} if self.prices.own_delays else {}
            found["unjudged"] = [[test, where and dataclasses.asdict(where)] for test, where in self.unjudged]
            found |= {"followed": self.followed.to_json()} if self.followed else {}
        return found

    @cached_property
    def smooth(self) -> Schema:
        """The schema whose objective is the ``smooth`` one of this."""
        target, smooth = self.target, self.target.objective.smooth
        if target.error_costs is None:
            return self
        return dataclasses.replace(self, target=Target(target.name, target.classes, smooth.weights))

    def deciding(self, **changes: Any) -> Schema:
        """The same schema, with changes to its target's :class:`Decision`."""
        decision = dataclasses.replace(self.target.decision, **changes)
        return dataclasses.replace(self, target=dataclasses.replace(self.target, decision=decision))

    def with_missing(self, values: Iterable[Any]) -> Schema:
        """The same schema, in which these spellings mean "missing" too."""
        added = Notation.of_missing(values)

        def extended(column: Any) -> Any:
            own = column.notation
            notation = dataclasses.replace(own, missing=own.missing + added.missing, codes=own.codes + added.codes)
            return dataclasses.replace(column, notation=notation)

        if not added.missing:
            return self
        return dataclasses.replace(self, features=tuple(map(extended, self.features)), target=extended(self.target))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Undo :meth:`to_json`."""
        features = tuple(Feature(**_with_tuples(feature)) for feature in data["features"])
        tests = tuple(map(Test.from_json, data["tests"]))
        prices = PriceList(
            tuple(feature.name for feature in features),
            tests,
            data.get("currency", ""),
            tuple(data.get("always_ordered", ())),
            tuple(data.get("delays", ())),
        )
        unjudged = (Unjudged(test, where and Condition.from_json(where)) for test, where in data.get("unjudged", ()))
        followed = Followed.from_json(data["followed"]) if "followed" in data else None
        return cls(features, Target(**_with_tuples(data["target"])), prices, tuple(unjudged), followed)


def _hash(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]


def _with_tuples(record: dict[str, Any]) -> dict[str, Any]:
    def frozen(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {"notation": Notation, "decision": Decision}[key](**_with_tuples(value))
        return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

    return {key: frozen(value, key) for key, value in record.items()}
