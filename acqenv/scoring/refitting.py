"""The final predictor of the built-in agents, for any policy."""

from __future__ import annotations

from typing import Any

from acqenv.checks import check_count
from acqenv.episode.protocols import Policy, Predictor
from acqenv.episode.replay import check_policy
from acqenv.models.cache import default_predictor
from acqenv.models.choice import Models
from acqenv.models.refitting import refit
from acqenv.models.selection import Candidates, stage_seeds
from acqenv.models.threads import using_threads
from acqenv.problem.task import Task
from acqenv.scoring.evaluation import Trained, rules_for


def refit_predictor(policy: Policy, task: Task, *, seed: int = 0, device: str = "cpu", **terms: Any) -> Predictor:
    """Fit a predictor to the tests that a policy buys, as ``auto`` and ODIN do for theirs.

    The policy plays the training and validation rows. Each family of models is fitted or tuned to the masks at which
    it stops, and the validation rows weigh them in a blend. The test rows are not used.

    Parameters
    ----------
    policy : Policy
    task : Task
    seed : int
    device : str
    **terms
        Those under which the policy will be used, as in :func:`evaluate`: `budget`, `allow_stop`, `rounds` and so on.

    Returns
    -------
    Predictor
        For ``evaluate(policy, task, predictor=...)`` or ``agents.Acquirer.from_policy``.

    Examples
    --------
    >>> predictor = refit_predictor(policy, task, budget=5)  # doctest: +SKIP
    >>> acqenv.evaluate(policy, task, budget=5, predictor=predictor)  # doctest: +SKIP
    """
    check_policy(policy)
    if not isinstance(task, Task):
        raise ValueError(f"refit_predictor takes a Task, such as env.unwrapped.task; got {task!r}.")
    rules, (first, second, last) = rules_for(policy, task, terms), stage_seeds(check_count("seed", seed, low=0))
    if task.schema.followed is not None:
        return default_predictor(task)  # the followed model answers, whatever was bought
    with using_threads():
        models = Models(task, "auto", candidates=Candidates(task, seeds=(first, second), device=device))
        return refit(models, [policy.policy if isinstance(policy, Trained) else policy], rules, last).predictor
