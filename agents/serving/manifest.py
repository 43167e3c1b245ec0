"""What a saved model holds: an :class:`agents.Acquirer` as a manifest and weights, and back."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors.numpy

import acqenv
from acqenv import Policy
from acqenv.models.choice import predictor_name
from acqenv.models.cube_posterior import CubePosterior
from acqenv.problem.schema import Schema
from agents.serving import folder as storage
from agents.serving.network_policy import NetworkPolicy, adopt
from generative import GaussianMixture, PartialVAE, PointNetModel
from generative.ensemble import Ensemble

if TYPE_CHECKING:
    from agents.serving.acquirer import Acquirer

_STORED_PREDICTORS: dict[str, Any] = {
    model.name: model for model in (PointNetModel, PartialVAE, GaussianMixture, Ensemble, CubePosterior)
}


def write(model: Acquirer, path: Path) -> None:
    """Do the work of :meth:`Acquirer.save`."""
    files, predictor = {}, model.predictor
    if type(predictor) in _STORED_PREDICTORS.values():
        files["predictor"] = predictor.to_bytes()  # type: ignore[attr-defined]
    config = None
    if getattr(model.policy, "holds_rows", False):
        warnings.warn(
            f"The model in {path} holds training rows, which this agent needs. Share it as you would the data.",
            stacklevel=3,
        )
    if isinstance(model.policy, NetworkPolicy) or model.details.get("agent") is not None:
        config, arrays = model.policy.state() or (None, None)  # type: ignore[attr-defined]
        if arrays is not None:
            files["policy"] = safetensors.numpy.save(arrays)
    body = {
        "acqenv_version": acqenv.__version__,
        "details": model.details,
        "rules": {name: getattr(model, name) for name in ("budget", "cost_weight", "missing", "allow_stop")},
        "predictor": predictor_name(predictor),
        "policy": config,
        "schema": model.schema.to_json(),
    }
    storage.write(path, body, files)


def read(folder: Path, restorers: Mapping[Any, Callable[..., Policy]], predictor: Any, policy: Any) -> dict[str, Any]:
    """The fields of the model in `folder`. `restorers` rebuild each agent's policy, unless the user gives one."""
    manifest, files = storage.read(folder)
    schema, details = Schema.from_json(manifest["schema"]), manifest["details"]
    restorers = {**restorers, None: NetworkPolicy.restore}  # for a model from Acquirer.from_policy
    agent = details.get("chosen", details.get("agent"))
    if predictor is None:
        if "predictor" not in files:
            raise ValueError(
                f"The model in {folder} uses your own predictor ({manifest['predictor']}), which is not saved "
                "with it. Pass it again: agents.load(path, predictor=...)."
            )
        predictor = _STORED_PREDICTORS[manifest["predictor"]].load(files["predictor"])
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
        policy = restorers[agent](manifest["policy"], safetensors.numpy.load_file(files["policy"]), schema, predictor)
    return {"schema": schema, "policy": policy, "predictor": predictor, **manifest["rules"], "details": details}
