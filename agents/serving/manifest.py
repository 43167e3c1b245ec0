"""What a saved model holds: an :class:`agents.Acquirer` as a manifest and weights, and back."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import acqenv
from acqenv import Policy
from acqenv.models.choice import model_name
from acqenv.models.registry import FAMILIES, restore
from acqenv.problem.prices import PriceList, Test
from acqenv.problem.schema import Schema
from agents.serving import folder as storage
from agents.serving.adoption import AdoptedPolicy, adopt
from agents.serving.intervals import Intervals
from agents.serving.model import RULES, TrainedModel
from agents.serving.narrowed import Narrowed
from agents.serving.network_policy import NetworkPolicy
from agents.serving.repriced import Repriced
from generative.weights import Saved, pack, unpack

_SPARE = "spare"  # how the names of the spare model's files begin


def write(model: TrainedModel, path: Path) -> None:
    """Do the work of :meth:`Acquirer.save`."""
    policy: Any = model.policy.trained if isinstance(model.policy, Repriced) else model.policy
    if getattr(policy, "holds_rows", False):
        warnings.warn(
            f"The model in {path} holds training rows, which this agent needs. Share it as you would the data.",
            stacklevel=3,
        )
    is_ours = isinstance(policy, NetworkPolicy | AdoptedPolicy) or model.details.get("agent") is not None
    config, files = _packed(policy.state() if is_ours else None, model.predictor)
    body = {
        "acqenv_version": acqenv.__version__,
        "details": model.details,
        "rules": {name: getattr(model, name) for name in RULES},
        "predictor": model_name(model.predictor),
        "policy": config,
        "schema": model.schema.to_json(),
    }
    if policy is not model.policy:
        body["trained_tests"] = [test.to_json() for test in model.trained_prices.tests]
    if (spare := model.spare) is not None:
        config, own = _packed(spare.policy.state(), spare.predictor)  # type: ignore[attr-defined]
        body["spare"] = {"policy": config, "cost_weight": spare.cost_weight}
        files |= {_SPARE + role: content for role, content in own.items()}
    if model.intervals is not None:
        body["intervals"] = {name: value for name, value in vars(model.intervals).items() if name != "model"}
        files["spread"] = pack(*model.intervals.model.state())
    storage.write(path, body, files)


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


def read(folder: Path, restorers: Mapping[Any, Callable[..., Policy]], predictor: Any, policy: Any) -> dict[str, Any]:
    """The fields of the model in `folder`. `restorers` rebuild each agent's policy, unless the user gives one."""
    manifest, files = storage.read(folder)
    schema, details = Schema.from_json(manifest["schema"]), manifest["details"]
    schema = schema.with_missing(details.get("reading", {}).get("na_values", ()))  # where format 1 keeps them
    old = PriceList(schema.prices.features, tuple(map(Test.from_json, manifest.get("trained_tests", ()))))
    # The threshold was set for the finished policy.
    as_trained = dataclasses.replace(schema.deciding(threshold=None), prices=old if old.tests else schema.prices)
    restorers = {**restorers, None: NetworkPolicy}  # for a model from Acquirer.from_policy
    agent, spare = details.get("chosen", details.get("agent")), None

    def unpacked(prefix: str, agent: Any, config: Any) -> tuple[Any, Any]:
        """The saved policy and predictor, or in the place of either the user's."""
        state = unpack(files[f"{prefix}predictor"]) if f"{prefix}predictor" in files else ({}, {})
        own = restore(*state) if predictor is None else predictor
        if policy is not None:
            return adopt(policy, schema), own
        header, arrays = unpack(files[f"{prefix}policy"])
        arrays |= {key: state[1][source] for key, source in header.get("shared", {}).items()}
        return Narrowed.restore(restorers[agent], config, arrays, as_trained, own), own

    if predictor is None and "predictor" not in files:
        raise ValueError(
            f"The model in {folder} uses your own predictor ({manifest['predictor']}), which is not saved "
            "with it. Pass it again: agents.load(path, predictor=...)."
        )
    if policy is not None:
        details = {key: value for key, value in details.items() if key not in ("agent", "chosen")}  # no longer theirs
    elif "policy" not in files:
        raise ValueError(
            f"The model in {folder} uses your own policy, which is not saved with it. "
            "Pass it again: agents.load(path, policy=...)."
        )
    elif agent not in restorers:
        raise ValueError(f"The model in {folder} is of the agent {agent!r}, which this acqenv lacks. Upgrade acqenv.")
    elif (record := manifest.get("spare")) is not None:
        rules = manifest["rules"] | {"cost_weight": record["cost_weight"]}
        spare = TrainedModel(as_trained, *unpacked(_SPARE, "lookahead", record["policy"]), **rules)
    acting, answering = unpacked("", agent, manifest["policy"])
    intervals = Intervals(restore(*unpack(files["spread"])), **manifest["intervals"]) if "spread" in files else None
    parts = {"policy": Repriced(schema, old, acting) if old.tests else acting, "predictor": answering, "spare": spare}
    return {"schema": schema, **parts, "intervals": intervals, **manifest["rules"], "details": details}
