"""What a saved model holds: an :class:`agents.Acquirer` as a manifest and weights, and back."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import acqenv
from acqenv import Policy
from acqenv.models.choice import model_name
from acqenv.models.registry import FAMILIES, restore
from acqenv.problem.schema import Schema
from agents.serving import folder as storage
from agents.serving.adoption import AdoptedPolicy, adopt
from agents.serving.intervals import Intervals
from agents.serving.model import RULES, TrainedModel
from agents.serving.narrowed import Narrowed
from agents.serving.network_policy import NetworkPolicy
from generative.weights import pack, unpack


def write(model: TrainedModel, path: Path) -> None:
    """Do the work of :meth:`Acquirer.save`."""
    files, predictor, config, held = {}, model.predictor, None, {}
    if type(predictor) in FAMILIES.values():
        files["predictor"] = pack(*(state := predictor.state()))  # type: ignore[attr-defined]
        held = {id(array): key for key, array in state[1].items()}
    if getattr(model.policy, "holds_rows", False):
        warnings.warn(
            f"The model in {path} holds training rows, which this agent needs. Share it as you would the data.",
            stacklevel=3,
        )
    is_ours = isinstance(model.policy, NetworkPolicy | AdoptedPolicy) or model.details.get("agent") is not None
    if is_ours and (saved := model.policy.state()) is not None:  # type: ignore[attr-defined]
        # A policy may hold one of the predictor's members, which is then written only once.
        shared = {key: held[id(array)] for key, array in saved[1].items() if id(array) in held}
        own = {key: array for key, array in saved[1].items() if key not in shared}
        config, files["policy"] = saved[0], pack({"shared": shared}, own)
    body = {
        "acqenv_version": acqenv.__version__,
        "details": model.details,
        "rules": {name: getattr(model, name) for name in RULES},
        "predictor": model_name(predictor),
        "policy": config,
        "schema": model.schema.to_json(),
    }
    if model.intervals is not None:
        body["intervals"] = {name: value for name, value in vars(model.intervals).items() if name != "model"}
        files["spread"] = pack(*model.intervals.model.state())
    storage.write(path, body, files)


def read(folder: Path, restorers: Mapping[Any, Callable[..., Policy]], predictor: Any, policy: Any) -> dict[str, Any]:
    """The fields of the model in `folder`. `restorers` rebuild each agent's policy, unless the user gives one."""
    manifest, files = storage.read(folder)
    schema, details = Schema.from_json(manifest["schema"]), manifest["details"]
    schema = schema.with_missing(details.get("reading", {}).get("na_values", ()))  # where format 1 keeps them
    restorers = {**restorers, None: NetworkPolicy}  # for a model from Acquirer.from_policy
    agent = details.get("chosen", details.get("agent"))
    state = unpack(files["predictor"]) if "predictor" in files else ({}, {})
    if predictor is None:
        if "predictor" not in files:
            raise ValueError(
                f"The model in {folder} uses your own predictor ({manifest['predictor']}), which is not saved "
                "with it. Pass it again: agents.load(path, predictor=...)."
            )
        predictor = restore(*state)
    if policy is not None:
        policy = adopt(policy, schema)
        details = {key: value for key, value in details.items() if key not in ("agent", "chosen")}  # no longer theirs
    elif "policy" not in files:
        raise ValueError(
            f"The model in {folder} uses your own policy, which is not saved with it. "
            "Pass it again: agents.load(path, policy=...)."
        )
    elif agent not in restorers:
        raise ValueError(f"The model in {folder} is of the agent {agent!r}, which this acqenv lacks. Upgrade acqenv.")
    else:
        header, arrays = unpack(files["policy"])
        arrays |= {key: state[1][source] for key, source in header.get("shared", {}).items()}
        as_trained = schema.deciding(threshold=None)  # the threshold was set for the finished policy
        policy = Narrowed.restore(restorers[agent], manifest["policy"], arrays, as_trained, predictor)
    intervals = Intervals(restore(*unpack(files["spread"])), **manifest["intervals"]) if "spread" in files else None
    parts = {"schema": schema, "policy": policy, "predictor": predictor, "intervals": intervals}
    return {**parts, **manifest["rules"], "details": details}
