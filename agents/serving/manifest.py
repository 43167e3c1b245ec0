"""What a saved model holds: an :class:`agents.Acquirer` as a manifest and weights, and back."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import acqenv
from acqenv import Policy
from acqenv.episode.policies import ScoringPolicy
from acqenv.models.choice import model_name
from acqenv.models.completions import Completions
from acqenv.models.registry import FAMILIES, restore
from acqenv.problem.prices import PriceList, Test
from acqenv.problem.schema import Schema
from acqenv.problem.terms import Terms
from agents.policies.adoption import AdoptedPolicy, adopt
from agents.policies.narrowed import Narrowed
from agents.policies.network import NetworkPolicy
from agents.serving.guarantee import Guarantee
from agents.serving.intervals import Intervals
from agents.serving.model import TrainedModel
from agents.serving.probes import check_same, probes_of
from agents.storage import folder as storage
from generative.fitting.weights import Saved, pack, unpack

_PROBES = 64
_FALLBACK = "spare"  # how the names of the fallback model's files begin


def write(model: TrainedModel, path: Path) -> str:
    """Do the work of :meth:`Acquirer.save`, and return the checksum."""
    if isinstance(model.policy, ScoringPolicy) and model.policy.holds_rows:
        warnings.warn(
            f"The model in {path} holds training rows, which this agent needs. Share it as you would the data.",
            stacklevel=3,
        )
    return storage.write(path, *_contents(model))


def fingerprint(model: TrainedModel) -> str:
    """A short hash of all that decides what a model asks for, charges and answers."""
    body, files = _contents(model)
    deciding = {key: value for key, value in body.items() if key not in ("acqenv_version", "details")}
    digest = hashlib.sha256(b"".join([json.dumps(deciding, sort_keys=True).encode(), *files.values()]))
    if "policy" not in files or not (
        "predictor" in files or isinstance(model.predictor, Completions)
    ):  # a part of the user's own is known only by what it does
        rng, sizes = np.random.default_rng(0), np.array(model.schema.columns.cardinalities)
        shape = (_PROBES, len(sizes))
        rows = np.where(sizes, np.floor(rng.random(shape) * sizes), rng.normal(size=shape)).astype(np.float32)
        state, predictions, _ = model.replay(rows)
        digest.update(state.position.tobytes() + predictions.round(3).tobytes())
    return digest.hexdigest()[:16]


def _contents(model: TrainedModel) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest's body, and the files."""
    policy: Any = model.policy
    is_ours = isinstance(policy, NetworkPolicy | AdoptedPolicy) or model.agent is not None
    is_following = isinstance(model.predictor, Completions)
    learned = model.predictor.learned if is_following else model.predictor  # type: ignore[attr-defined]
    config, files = _packed(policy.state() if is_ours else None, learned)
    body = {
        "acqenv_version": acqenv.__version__,
        "details": model.details,
        "agent": model.agent,
        "rules": vars(model.terms),
        "predictor": model_name(model.predictor),
        "policy": config,
        "schema": model.schema.to_json(),
        "guarantee": model.guarantee and model.guarantee.to_json(),
    }
    if model.trained_prices is not None:
        body["trained_tests"] = [test.to_json() for test in model.trained_prices.tests]
    if (fallback := model.fallback) is not None:
        config, own = _packed(fallback.policy.state(), fallback.predictor)  # type: ignore[attr-defined]
        body["spare"] = {"policy": config, "cost_weight": fallback.cost_weight}
        files |= {_FALLBACK + role: content for role, content in own.items()}
    if model.intervals is not None:
        body["intervals"] = {name: value for name, value in vars(model.intervals).items() if name != "model"}
        files |= {"spread": pack(*model.intervals.model.state())} if model.schema.followed is None else {}
    if isinstance(generator := model.generator, Completions):
        files |= {"generator": pack(*generator.copula.state()), "probes": pack({}, probes_of(generator))}
    elif generator is not None:
        files["generator"] = pack(*generator.state())
    return body, files


def _packed(policy: Saved | None, predictor: Any) -> tuple[Any, dict[str, bytes]]:
    """The policy's JSON data, and the files of those of the two that can be saved."""
    files, held = {}, {}
    if type(predictor) in FAMILIES.values():
        files["predictor"] = pack(*(state := predictor.state()))
        held = {id(array): key for key, array in state[1].items()}
    if policy is None:
        return None, files
    # A policy may hold one of the predictor's members, which is then written only once.
    shared = {key: held[id(array)] for key, array in policy[1].items() if id(array) in held}
    own = {key: array for key, array in policy[1].items() if key not in shared}
    return policy[0], files | {"policy": pack({"shared": shared}, own)}


def read(
    folder: Path, restorers: Mapping[Any, Callable[..., Policy]], predictor: Any, policy: Any, follow: Any
) -> dict[str, Any]:
    """The fields of the model in `folder`. `restorers` rebuild each agent's policy, unless the user gives one."""
    manifest, files = storage.read(folder)
    schema, details = _following(Schema.from_json(manifest["schema"]), follow, files, folder), manifest["details"]
    generator: Any = restore(*unpack(files["generator"])) if "generator" in files else None
    generator = generator if schema.followed is None else Completions(schema, generator)
    is_following = schema.followed is not None and manifest["predictor"] == Completions.name
    terms = Terms(**manifest["rules"])
    old = PriceList(schema.prices.features, tuple(map(Test.from_json, manifest.get("trained_tests", ()))))
    # The threshold was set for the finished policy.
    as_trained = dataclasses.replace(schema.deciding(threshold=None), prices=old if old.tests else schema.prices)
    restorers = {**restorers, None: NetworkPolicy}  # for a model from Acquirer.from_policy
    agent, fallback = manifest["agent"], None

    def unpacked(prefix: str, agent: Any, config: Any) -> tuple[Any, Any]:
        """The saved policy and predictor, or in the place of either the user's."""
        state = unpack(files[f"{prefix}predictor"]) if f"{prefix}predictor" in files else ({}, {})
        if is_following:
            generator.learned = restore(*state) if state[0] else None
            own, read_by_policy = generator if predictor is None else predictor, generator.learned or generator
        else:
            own = read_by_policy = restore(*state) if predictor is None else predictor
        if policy is not None:
            return adopt(policy, schema), own
        header, arrays = unpack(files[f"{prefix}policy"])
        arrays |= {key: state[1][source] for key, source in header.get("shared", {}).items()}
        return Narrowed.restore(restorers[agent], config, arrays, as_trained, read_by_policy), own

    if predictor is None and "predictor" not in files and not is_following:
        raise ValueError(
            f"The model in {folder} uses your own predictor ({manifest['predictor']}), which is not saved "
            "with it. Pass it again: agents.load(path, predictor=...)."
        )
    if policy is not None:
        agent, details = None, {key: value for key, value in details.items() if key not in ("agent", "chosen")}
    elif "policy" not in files:
        raise ValueError(
            f"The model in {folder} uses your own policy, which is not saved with it. "
            "Pass it again: agents.load(path, policy=...)."
        )
    elif agent not in restorers:
        raise ValueError(f"The model in {folder} is of the agent {agent!r}, which this acqenv lacks. Upgrade acqenv.")
    elif (record := manifest.get("spare")) is not None:
        own = terms.but(cost_weight=record["cost_weight"])
        fallback = TrainedModel(as_trained, *unpacked(_FALLBACK, "lookahead", record["policy"]), own, agent="lookahead")
    acting, answering = unpacked("", agent, manifest["policy"])
    spread = restore(*unpack(files["spread"])) if "spread" in files else generator
    intervals = Intervals(spread, **manifest["intervals"]) if "intervals" in manifest else None
    parts: dict[str, Any] = {"fallback": fallback, "agent": agent, "trained_prices": old if old.tests else None}
    model = TrainedModel(schema, acting, answering, terms, details, intervals, generator=generator, **parts)
    record = manifest["guarantee"]
    model.guarantee = Guarantee.from_json(record) if record else None
    if record and any(
        given is not None and (role in files or is_following)
        for role, given in (("predictor", predictor), ("policy", policy))
    ):
        warnings.warn(f"The guarantee of the model in {folder} was for its own parts, so it is gone.", stacklevel=3)
        record = None
    model = model if record else model.without_guarantee()
    return {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}


def _following(schema: Schema, follow: Any, files: Mapping[str, bytes], folder: Path) -> Schema:
    """The schema with the user's model, once that has shown itself to be the one that was followed."""
    if schema.followed is None and follow is not None:
        raise ValueError(f"The model in {folder} follows none of yours, so it takes no follow= (--follow).")
    if schema.followed is None:
        return schema
    if follow is None:
        raise ValueError(
            f"The model in {folder} follows one of yours, which is not saved with it. "
            "Give that again: agents.load(path, follow=...), or --follow module:name."
        )
    schema = dataclasses.replace(schema, followed=dataclasses.replace(schema.followed, model=follow))
    check_same(schema, unpack(files["probes"])[1], folder)
    return schema
