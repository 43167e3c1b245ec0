"""The agents by name: training one, and loading what it saved."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import acqenv
from acqenv import Policy, Predictor, Task
from acqenv.checks import check_choice, check_count, listing
from acqenv.episode.rewards import RewardLike, check_reward, resolve_reward
from acqenv.models.threads import using_threads
from acqenv.problem.folds import as_repeats
from acqenv.problem.prices import Budget
from acqenv.problem.terms import Terms
from agents.algorithms.auto import Auto
from agents.algorithms.baselines.aaco import Aaco
from agents.algorithms.baselines.bayes import Bayes
from agents.algorithms.baselines.cae import Cae
from agents.algorithms.baselines.composite import Composite
from agents.algorithms.baselines.dime import Dime
from agents.algorithms.baselines.dqn import Dqn
from agents.algorithms.baselines.eddi import Eddi
from agents.algorithms.baselines.gdfs import Gdfs
from agents.algorithms.baselines.random import Random
from agents.algorithms.baselines.sefa import Sefa
from agents.algorithms.baselines.stopping_rule import StoppingRule
from agents.algorithms.lookahead.agent import Lookahead
from agents.algorithms.odin.agent import Odin, OdinModelFree
from agents.algorithms.protocol.agent import Protocol
from agents.algorithms.static.agent import Static
from agents.serving import manifest
from agents.serving.acquirer import Acquirer, about_table
from agents.serving.rough_generator import give_generator
from agents.training import following
from agents.training.agent import BuiltInAgent
from agents.training.diagnosis import diagnose
from agents.training.guarantee import Wish
from agents.training.run import Goal, Run
from agents.training.settings import make_settings
from generative import Monitor

_USAGE_ROWS = 200  # show which features a policy reads most

AGENTS: dict[str, type[BuiltInAgent[Any]]] = {
    "odin": Odin,
    "odin-model-free": OdinModelFree,
    "random": Random,
    "static": Static,
    "composite": Composite,
    "eddi": Eddi,
    "dime": Dime,
    "gdfs": Gdfs,
    "sefa": Sefa,
    "cae": Cae,
    "aaco": Aaco,
    "dqn": Dqn,
    "lookahead": Lookahead,
    "auto": Auto,
    "bayes": Bayes,
    "protocol": Protocol,
    "stopping-rule": StoppingRule,
}


def agent_names() -> tuple[str, ...]:
    """The names that :func:`train` takes.

    Returns
    -------
    tuple of str

    Examples
    --------
    >>> "auto" in agent_names()
    True
    """
    return tuple(AGENTS)


def train(
    task: Task | str,
    agent: str = "auto",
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
    n_threads: int | None = None,
    progress: bool = True,
    log_dir: str | Path | None = None,
    positive: Any = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    interval: float | None = None,
    confidence: float = 0.95,
    outages: float = 0.0,
    callback: Callable[[Policy, int], Any] | None = None,
    rounds: int | None = None,
    wait_price: float = 0.0,
    agreement: float | None = None,
) -> Acquirer:
    """Train an agent on a task's training and validation rows. The test rows are not read.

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
        In place of a cost weight: the best policy that spends at most this on average.
    tolerance : float, optional
        In place of a cost weight: the cheapest policy whose held-out accuracy, weighted by any class weights, is
        within this of buying everything. For regression it is a share of that MAE.
        For a followed model that gives a number, it is a distance in that number's units: on average or, with
        `agreement` or `interval`, for that share of the cases. Both are for ``auto``, ``lookahead`` and ``static``.
    reward : str, Reward or function, optional
        By default the agent maximises the terminal return.
    predictor, generator : optional
        Use these in place of training new ones. Or name one, as in :class:`acqenv.AcquisitionEnv`.
    settings : optional
        The agent's settings, a dict of changes to the defaults, or the name of a preset such as ``"paper"``.
    device : str
        Where torch trains.
    n_threads : int, optional
        Run this many stages side by side; by default one per core, up to 4. The model is the same for any number.
    progress : bool
        Show a bar per stage on stderr.
    log_dir : path, optional
        Write TensorBoard logs of every stage here.
    positive : label, optional
        The class that a test is meant to find. Scores then include the sensitivity and the specificity.
    sensitivity, specificity : float, optional
        Guarantee one of them on new cases, with the chance `confidence`. A quarter or more of the training rows are
        set aside for that, except by ``auto`` and ``static`` on few rows. The result's ``guarantee`` has the terms.
    interval : float, optional
        For a numeric target: give every prediction an interval that holds the target in this share of new cases.
    confidence : float
    outages : float
        Refuse each test in this share of the training cases, so that the policy learns what to buy in its place.
    callback : function, optional
        Called with the policy so far and its number of env steps, each time that training looks at the validation rows.
        Only the agents that learn step by step call it: the ODINs, ``lookahead``, ``dime``, ``gdfs``, ``cae``,
        ``dqn``, and ``auto`` where it trains a network that looks ahead.
    rounds, wait_price
        As in :class:`acqenv.AcquisitionEnv`. ``auto``, ``lookahead``, ``static``, ``protocol`` and the ODINs plan
        their rounds. The others take their favourite tests in turn.
    agreement : float, optional
        On a task that follows a model: guarantee that model's own answer for this share of new cases, with the chance
        `confidence`, and spend no more than that takes.

    Returns
    -------
    Acquirer

    Warns
    -----
    UserWarning
        If the trained policy buys nothing, or the model mostly misses a class for the majority one.

    Examples
    --------
    >>> task = acqenv.load_task("Cube")
    >>> model = train(task, "composite", budget=2, predictor=acqenv.default_predictor(task), progress=False)
    >>> acqenv.evaluate(model, task, split="val")["mean_spent"]
    2.0
    """
    from joblib import cpu_count

    check_choice("agent", agent, AGENTS)
    task = acqenv.load_task(task) if isinstance(task, str) else task
    if not isinstance(task, Task):
        raise ValueError(f"task must be an acqenv.Task or a built-in task's name; got {type(task).__name__}.")
    # Every mistake should surface now, not after pretraining.
    settings = make_settings(AGENTS[agent].settings_class, settings)
    if (reason := AGENTS[agent].why_not(task)) is not None:
        raise ValueError(reason)
    guarantee = Wish(positive, sensitivity, specificity, interval, confidence, agreement).for_task(task, tolerance)
    guarantee = dataclasses.replace(guarantee, may_spend_less=cost_weight is None)
    if (goal := Goal(mean_spend, tolerance if guarantee.tolerance is None else None)) and guarantee.settles_spending:
        raise ValueError(
            "agreement settles how much is spent, so it rules out mean_spend, and a tolerance for classes."
        )
    if goal and (cost_weight is not None or not allow_stop):
        raise ValueError(
            "mean_spend and tolerance settle when to stop, so they rule out cost_weight and allow_stop=False."
        )
    optional = {"reward": reward, "generator": None if predictor == "pvae" else generator, **vars(goal)}
    asked: dict[str, Any] = {"missing": missing, "allow_stop": allow_stop, "outages": outages}
    asked |= {"rounds": rounds, "wait_price": wait_price}
    check_reward(reward, Terms(**asked))
    optional["agreement"] = guarantee.settles_spending or None
    optional["outages"] = Terms(**asked).outages or None
    for name, value in optional.items():
        if value is not None and name not in AGENTS[agent].takes:
            takers = [other for other, kind in AGENTS.items() if name in kind.takes]
            problem = (
                "cannot train for outages. Those that can"
                if name == "outages"
                else f"has no use for {'an' if name[0] == 'a' else 'a'} {name}. Those that take one"
            )
            raise ValueError(f"The agent {agent!r} {problem} are {listing(takers)}.")
    if device != "cpu":  # a table of few rows needs no torch, which is slow to import
        from generative.fitting.training import check_device

        check_device(device)
    learner, follows = AGENTS[agent](settings), task.schema.followed is not None
    if follows:
        cross_fits = following.settles(learner, predictor, generator) and following.cross_fits(task)
    else:
        cross_fits = generator is None and learner.cross_fits(task, predictor)
    task, calibration = guarantee.set_aside(task, check_count("seed", seed, low=0), device, cross_fits=cross_fits)
    terms = Terms.of(task, budget=budget, cost_weight=cost_weight, **asked)  # by default from the rows that are left
    run = Run(
        task=task if AGENTS[agent].weighs_rows else as_repeats(task),
        terms=terms if learner.plans_rounds else terms.without_rounds,
        reward=None if reward is None else resolve_reward(reward, task.schema, terms.cost_weight),
        predictor=predictor,
        generator=generator,
        seed=int(seed),
        device=device,
        monitor=Monitor(progress, log_dir),
        callback=callback,
        goal=goal,
        needs_folds=guarantee.asked is not None and calibration is None,
    )
    with using_threads(min(cpu_count(), 4) if n_threads is None else check_count("n_threads", n_threads)):
        trained = following.train_following(learner, run) if follows else learner.train(run)
        waiting = {"rounds": terms.rounds, "wait_price": terms.wait_price}
        model, *others = (
            dataclasses.replace(one, terms=one.terms.but(**waiting), agent=agent, details=dict(trained.details or {}))
            for one in (trained.model, *(own for own, _ in trained.folds))
        )
        folds = [(own, fold) for own, (_, fold) in zip(others, trained.folds, strict=True)]
        model = guarantee.calibrate(trained._replace(model=model, folds=folds), task, calibration, run.seed)
        give_generator(model, task)
        problems = diagnose(model, task, goal)
        if trained.sampled is not None:
            usage = model.replay(task.val.values[:_USAGE_ROWS]).state.observed.mean(axis=0) * ~task.prices.known
            model.details["fidelity"] = trained.sampled.details(dict(zip(task.prices.features, usage, strict=True)))
    model.details |= {"agent": agent, "task": task.name, "seed": run.seed, "settings": dataclasses.asdict(settings)}
    model.details |= {"outages": float(outages), **about_table(task)}
    model.details |= {"summary": list(trained.summary)} if trained.summary else {}
    model.details["warnings"] = problems
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return model


def load(
    path: str | Path, *, predictor: Predictor | None = None, policy: Policy | None = None, follow: Any = None
) -> Acquirer:
    """Open a folder written by :meth:`Acquirer.save`. No pickle is run.

    A predictor or policy of your own class is not in the folder, and nor is a followed model, so pass it again.

    Parameters
    ----------
    path : path
    predictor, policy : optional
        In place of those in the folder.
    follow : fitted model or function, optional
        The one that it was trained to follow. One that decides differently is refused.

    Returns
    -------
    Acquirer

    Examples
    --------
    >>> load("runs/demo").start().next()  # doctest: +SKIP
    """
    restorers = {name: agent.restore for name, agent in AGENTS.items() if agent.restore is not None}
    return Acquirer(**manifest.read(Path(path), restorers, predictor, policy, follow))
