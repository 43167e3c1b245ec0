"""The agents by name: training one, and loading what it saved."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import acqenv
from acqenv import Policy, Predictor, Task
from acqenv.checks import check_choice, check_count, listing
from acqenv.prices import Budget
from acqenv.rewards import RewardLike, resolve_reward
from acqenv.rules import Rules
from agents.acquirer import Acquirer
from agents.auto import Auto
from agents.baselines.aaco import Aaco
from agents.baselines.bayes import Bayes
from agents.baselines.composite import Composite
from agents.baselines.dime import Dime
from agents.baselines.dqn import Dqn
from agents.baselines.eddi import Eddi
from agents.baselines.random import Random
from agents.baselines.static import Static
from agents.diagnosis import diagnose
from agents.frontier import Settler
from agents.lookahead import Lookahead
from agents.network_policy import NetworkPolicy
from agents.odin import Odin, OdinModelFree
from agents.run import Goal, Run
from generative import Monitor
from generative.training import check_device

#: An agent class has a frozen `settings_class`, `fit(run)` giving (policy, predictor), and `restore`, which undoes
#: its policy's `state()`. The first line of its docstring describes it in `acqenv list`. It may list in `takes` the
#: optional arguments of `train` that it uses, and have `why_not(task)`, which gives a reason or None.
AGENTS: dict[str, Any] = {
    "odin": Odin,
    "odin-model-free": OdinModelFree,
    "random": Random,
    "static": Static,
    "composite": Composite,
    "eddi": Eddi,
    "dime": Dime,
    "aaco": Aaco,
    "dqn": Dqn,
    "lookahead": Lookahead,
    "auto": Auto,
    "bayes": Bayes,
}


def agent_names() -> tuple[str, ...]:
    """The names that :func:`train` takes."""
    return tuple(AGENTS)


def why_not(agent: str, task: Task) -> str | None:
    """Why an agent does not apply to a task, or None if it does."""
    return getattr(AGENTS[agent], "why_not", lambda task: None)(task)


def train(
    task: Task | str,
    agent: str = "odin",
    budget: Budget = None,
    cost_weight: float | None = None,
    seed: int = 0,
    *,
    mean_spend: float | None = None,
    tolerance: float | None = None,
    reward: RewardLike | None = None,
    missing: str = "charge",
    allow_stop: bool = True,
    predictor: Any = None,
    generator: Any = None,
    settings: Any = None,
    device: str = "cpu",
    progress: bool = True,
    log_dir: str | Path | None = None,
) -> Acquirer:
    """Train an agent on a task's training rows, choosing on its validation rows. The test rows are not read.

    Parameters
    ----------
    task : Task or str
        A task, or the name of a built-in one.
    agent : str
        One of :func:`agent_names`.
    budget, cost_weight, missing, allow_stop
        As in :class:`acqenv.AcquisitionEnv`.
    seed : int
        The same seed gives the same model on the same machine. Global random state is left as it was.
    mean_spend : float, optional
        In place of a cost weight: the best policy that spends at most this on average, on the validation rows.
    tolerance : float, optional
        In place of a cost weight: the cheapest policy whose validation accuracy is within this of buying everything.
        For regression it is a share of that MAE. Both are for ``auto``, ``lookahead`` and ``static``.
    reward : str, Reward or function, optional
        By default the agent maximises the terminal return.
    predictor, generator : optional
        Use these in place of training new ones. Or name one, as in :class:`acqenv.AcquisitionEnv`.
    settings : optional
        The agent's settings, a dict of changes to the defaults, or the name of a preset such as ``"paper"``.
    device : str
        Where torch trains.
    progress : bool
        Show a bar per stage on stderr.
    log_dir : path, optional
        Write TensorBoard logs of every stage here.

    Warns
    -----
    UserWarning
        If the trained policy buys nothing, or the model mostly misses a class for the majority one.
    """
    check_choice("agent", agent, AGENTS)
    task = acqenv.load_task(task) if isinstance(task, str) else task
    if not isinstance(task, Task):
        raise ValueError(f"task must be an acqenv.Task or a built-in task's name; got {type(task).__name__}.")
    # Every mistake should surface now, not after pretraining.
    settings = make_settings(AGENTS[agent].settings_class, settings)
    if (reason := why_not(agent, task)) is not None:
        raise ValueError(reason)
    if (goal := Goal(mean_spend, tolerance)) and (cost_weight is not None or not allow_stop):
        raise ValueError(
            "mean_spend and tolerance settle when to stop, so they rule out cost_weight and allow_stop=False."
        )
    for name, value in {
        "reward": reward,
        "generator": None if predictor == "pvae" else generator,
        **vars(goal),
    }.items():
        if value is not None and name not in getattr(AGENTS[agent], "takes", ()):
            takers = [other for other, kind in AGENTS.items() if name in getattr(kind, "takes", ())]
            raise ValueError(f"The agent {agent!r} has no use for a {name}. Those that take one are {listing(takers)}.")
    task.prices.budget_range(budget)
    Rules(task.schema, allow_stop, missing=missing)
    check_device(device)
    weight = task.resolve_cost_weight(cost_weight, budget)
    run = Run(
        task=task,
        budget=budget,
        cost_weight=weight,
        missing=missing,
        allow_stop=allow_stop,
        reward=None if reward is None else resolve_reward(reward, task.schema, weight),
        predictor=predictor,
        generator=generator,
        seed=check_count("seed", seed, low=0),
        device=device,
        monitor=Monitor(progress, log_dir),
        goal=goal,
    )
    model = _fit(AGENTS[agent](settings), run)
    model.details |= {"agent": agent, "task": task.name, "seed": run.seed, "settings": dataclasses.asdict(settings)}
    for selection in run.selections.values():
        model.details["predictor_losses"] = selection.losses
    if run.summary:
        model.details["summary"] = [*run.summary, *model.details.get("summary", ())]
    model.details["warnings"] = problems = diagnose(model, task, goal)
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return model


def _fit(agent: Any, run: Run) -> Acquirer:
    if isinstance(agent, Auto):
        return agent.choose(run)
    policy, predictor = agent.fit(run)
    model = Acquirer(run.task.schema, policy, predictor, **run.rules)
    if not run.goal:
        return model
    settler = Settler(run.task, run.goal, model)
    return settler.adopt(settler.settle(model))


def load(path: str | Path, *, predictor: Predictor | None = None, policy: Policy | None = None) -> Acquirer:
    """Open a folder written by :meth:`Acquirer.save`. No pickle is run.

    A predictor or policy of your own class is not in the folder, so pass it again.
    """
    restorers = {name: agent.restore for name, agent in AGENTS.items() if agent is not Auto} | {
        None: NetworkPolicy.restore
    }
    return Acquirer._open(Path(path), restorers, predictor, policy)


def make_settings(settings_class: Any, settings: Any) -> Any:
    """Settings from None, an instance, a preset's name, or a dict of changes that may name a ``preset``."""
    if isinstance(settings, settings_class):
        return settings
    if isinstance(settings, str):
        settings = {"preset": settings}
    if not isinstance(settings, Mapping | None):
        raise ValueError(f"settings must be a {settings_class.__name__}, a dict or a preset's name; got {settings!r}.")
    changes = dict(settings or {})
    preset = changes.pop("preset", "default")
    check_choice("The preset", preset, ("default", "paper") if hasattr(settings_class, "paper") else ("default",))
    return _changed(settings_class.paper() if preset == "paper" else settings_class(), changes)


def _changed(base: Any, changes: Mapping[str, Any]) -> Any:
    values = {}
    for name, value in changes.items():
        check_choice("A setting", name, [field.name for field in dataclasses.fields(base)])
        nested = dataclasses.is_dataclass(getattr(base, name)) and isinstance(value, Mapping)
        values[name] = _changed(getattr(base, name), value) if nested else value
    return dataclasses.replace(base, **values)
