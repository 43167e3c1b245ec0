"""Score any policy on a task's real rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from acqenv.checks import check_choice
from acqenv.episode.protocols import Policy, Predictor
from acqenv.episode.replay import Replay, replay
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.models.choice import Models, model_name
from acqenv.problem.prices import Budget, draw_budgets
from acqenv.problem.records import unordered_tests
from acqenv.problem.schema import Schema
from acqenv.problem.task import Task
from acqenv.problem.terms import TERM_NAMES, Terms
from acqenv.scoring.from_env import from_env
from acqenv.scoring.intervals import members_of, restored_groups
from acqenv.scoring.metrics import by_row, confusion, coverage, metrics
from generative.data.rows import joined


@runtime_checkable
class Trained(Protocol):
    """A policy that brings its own predictor and rules, as a model from ``agents.train`` does."""

    policy: Policy
    predictor: Predictor

    def rules_on(self, task: Task) -> Rules:
        """Its rules, if it can be played on this task."""

    def bounds(self, state: State, predictions: np.ndarray) -> np.ndarray | None:
        """(B, 2): each case's interval, if it gives any."""


class Played(NamedTuple):
    """The episodes of one evaluation, with what is needed to score them."""

    result: Replay
    rules: Rules
    targets: np.ndarray
    split: str
    cost_weight: float
    predictor: str
    intervals: np.ndarray | None = None  # (n, 2), in the target's units
    groups: np.ndarray | None = None  # of the rows, if they are not independent
    repeats: int = 1  # how often each row was played, by different models or with other restorations
    unordered: np.ndarray | None = None  # (n, n_tests): the tests whose values were restored
    labels: np.ndarray | None = None  # beside a followed model's answers: the true ones, encoded or NaN


def evaluate(
    policy: Policy,
    task: Task | Any,
    *,
    split: str | None = None,
    budget: Budget = None,
    cost_weight: float | None = None,
    predictor: Any = None,
    missing: str | None = None,
    allow_stop: bool | None = None,
    illegal: str | None = None,
    seed: int = 0,
    outages: float | None = None,
    rounds: int | None = None,
    wait_price: float | None = None,
    answers: bool | None = None,
) -> dict[str, Any]:
    """Run each row of a split once, with the policy's deterministic actions.

    The scores are those to expect in use. So where the records lack a test because it was not ordered, the policy gets
    a drawn value, and the scores are means over several draws.

    The arguments mean what they do in :class:`acqenv.AcquisitionEnv`. For a model from ``agents.train``, those
    left as None are the ones it was trained with, its predictor included; ``budget=math.inf`` lifts its cap.
    An ``auto`` or ``lookahead`` model acts on a new `cost_weight`; any other is only scored by it.
    `seed` matters only for a range of budgets, for `outages` and for ``illegal="random"``.

    Parameters
    ----------
    policy : Policy
    task : Task or Env
        Of an env, or a vector of them, it takes the task, the terms, `illegal`, the predictor and the form of the
        observations. Other libraries' wrappers that change observations or actions are refused.
    split : {"train", "val", "test"}, optional
        By default the test rows or, with an env of the validation rows, those.
    budget, cost_weight, predictor, missing, allow_stop, illegal, seed, outages, rounds, wait_price
        See above. A policy that was trained without rounds takes its favourite tests in turn until a round is full.
    answers : bool, optional
        Whether the policy's last actions are answers. By default its ``action_space`` tells, if it has one.

    Returns
    -------
    dict
        ``accuracy``, ``balanced_accuracy``, ``f1`` (of the positive class or, of two, the rarer; else averaged),
        ``auroc`` (one class against the rest, averaged; None if the split
        has a single class) and ``log_loss``, or ``mae`` and ``rmse`` in the target's units. Then ``mean_spent``,
        ``mean_features``, ``restored_share`` (of the purchases, that the records lack), ``illegal_rate`` (per action)
        and ``mean_return``, which is always the undiscounted terminal return.
        ``predictor`` says whose predictor was scored, beside ``split``, ``n_rows`` and
        ``cost_weight``. Classification also has ``confusion``, a row of counts per true class with a column per
        answer, in the order of ``task.target.classes``. A model with a positive class adds ``sensitivity``,
        ``specificity``, ``ppv`` and ``npv``, error costs add ``mean_error_cost`` and ``mean_total_cost``, and
        intervals add ``coverage`` and ``mean_width``. Rounds add ``mean_rounds`` and ``mean_wait``. A referral cost
        adds ``referral_rate``, and the accuracies, rates and ``confusion`` are then of the cases that were answered.
        Where a model is followed, all these are against its answers, and classes add ``agreement``. True labels add
        ``true_accuracy`` and ``followed_true_accuracy``, or the same for ``mae``.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> class Stop:
    ...     def predict(self, observation, deterministic=True):
    ...         return np.full(len(observation), 20), None
    >>> evaluate(Stop(), task, split="val")["mean_spent"]
    0.0
    """
    given = {"budget": budget, "cost_weight": cost_weight, "predictor": predictor, "missing": missing}
    given |= {
        "allow_stop": allow_stop,
        "outages": outages,
        "rounds": rounds,
        "wait_price": wait_price,
        "answers": answers,
        "split": split,
        "illegal": illegal,
    }
    of_env: dict[str, Any] = {}
    if not isinstance(task, Task):
        policy, task, of_env = from_env(task, policy, isinstance(policy, Trained))
    given = of_env | {name: value for name, value in given.items() if value is not None}
    return summarise(play(policy, task, seed=seed, **given))


def play(
    policy: Policy, task: Task, *, split: str = "test", illegal: str = "stop", seed: int = 0, **arguments: Any
) -> Played:
    """The first half of :func:`evaluate`, with the same arguments: run the episodes."""
    given = {name: value for name, value in arguments.items() if value is not None}
    model = policy if isinstance(policy, Trained) else None
    rules = replace(rules_for(policy, task, {k: v for k, v in given.items() if k != "predictor"}), illegal=illegal)
    terms, rng = rules.terms, np.random.default_rng(seed)
    rows, groups = task.rows(split), task.groups.get(split)
    if (repeats := len(each := task.restorations(split))) > 1:
        rows, groups = joined(*each), restored_groups(members_of(len(rows), groups), repeats)
    budgets = draw_budgets(rules.schema.prices.budget_range(terms.budget), len(rows), rng)
    scorer = Models(task, given.get("predictor", model and model.predictor)).predictor()
    result = replay(policy if model is None else model.policy, rules, scorer, rows.values, budgets, rng)
    if model is not None and "predictor" not in given:
        whose, bounds = "the model's own", model.bounds(*result[:2])
    else:
        whose, bounds = "the task's default" if isinstance(given.get("predictor", ""), str) else "the caller's", None
    name = "the policy's own answers" if terms.answers else f"{whose} {model_name(scorer)}"
    unordered = None if rows.unordered is None else unordered_tests(task.schema, rows)
    return Played(
        result,
        rules,
        rows.targets,
        split,
        terms.cost_weight,
        name,
        bounds,
        groups,
        repeats,
        unordered,
        labels_of(task, split),
    )


def rules_for(policy: Policy, task: Task, given: dict[str, Any]) -> Rules:
    """The rules under the `given` terms, and otherwise under those that the policy was trained with."""
    for name in given:
        check_choice("A term", name, TERM_NAMES)
    own = policy.rules_on(task) if isinstance(policy, Trained) else Rules(task.schema)
    used = dict(vars(own.terms) if isinstance(policy, Trained) else {})
    used |= {name: one for name, one in given.items() if one is not None}
    if getattr(getattr(policy, "action_space", None), "n", 0) == len(task.tests) + max(task.target.n_classes, 2):
        used.setdefault("answers", True)
    return replace(own, terms=Terms.of(task, **{name: used[name] for name in TERM_NAMES if name in used}))


def labels_of(task: Task, split: str) -> np.ndarray | None:
    """The true labels of the test rows, where a model is followed and its table has some."""
    own = getattr(task.test_table, "attrs", {}).get("labels") if split == "test" else None
    return None if own is None or np.isnan(own).all() else np.array(own)


def summarise(played: Played) -> dict[str, Any]:
    """The second half of :func:`evaluate`: its report."""
    result, rules, rest = played.result, played.rules, answered(played.rules.schema, played.result)
    return {
        **metrics(rules.schema.target, result.predictions, played.targets, rest),
        **({"auroc": None, "log_loss": None} if rules.terms.answers else {}),
        **_decisions(played, rest),
        **_following(played),
        "mean_spent": float(result.state.spent.mean()),
        "mean_features": float(played.rules.n_acquired(result.state).mean()),
        "restored_share": restored_share(result.state, played.unordered),
        "illegal_rate": result.illegal_rate,
        "mean_return": float(terminal_returns(played).mean()),
        "predictor": played.predictor,
        "split": played.split,
        "n_rows": len(played.targets) // played.repeats,
        "cost_weight": played.cost_weight,
    }


def restored_share(state: State, unordered: np.ndarray | None) -> float:
    """The share of the purchases that are of `unordered` tests (n, n_tests)."""
    return 0.0 if unordered is None else float((state.attempted & unordered).sum() / max(state.attempted.sum(), 1))


def answered(schema: Schema, result: Replay) -> np.ndarray:
    """(n,) bool: the cases that were not referred."""
    return ~schema.objective(result.state.values).refers(result.predictions)


def _decisions(played: Played, rest: np.ndarray) -> dict[str, Any]:
    (state, predictions, _), rules, found = played.result, played.rules, dict[str, Any]()
    if (target := rules.schema.target).n_classes:
        counts = confusion(target, predictions[rest], played.targets[rest])
        found["confusion"] = np.diff((counts.cumsum(axis=1) / played.repeats).round(), prepend=0).astype(int).tolist()
    if target.referral_cost is not None:
        found["referral_rate"] = float(1 - rest.mean())
    if target.error_costs is not None:
        found["mean_error_cost"] = cost = float(
            -rules.schema.objective(state.values).merit(predictions, played.targets).mean()
        )
        found["mean_total_cost"] = cost + float(rules.outlay(state).mean())
    if rules.rounds:
        found |= {"mean_rounds": float(state.n_rounds.mean()), "mean_wait": float(state.waited.mean())}
    if played.intervals is not None:
        holds, widths = coverage(target, played.intervals, played.targets)
        found |= {"coverage": float(holds.mean()), "mean_width": float(widths.mean())}
    return found


def against_labels(played: Played) -> tuple[str, np.ndarray, np.ndarray, np.ndarray]:
    """The main measure by the true labels, the rows that have one, and their parts in it: ours and the model's."""
    target, labels = played.rules.schema.target, np.array(played.labels)
    own = ~np.isnan(labels)
    truths, theirs = labels[own].astype(played.targets.dtype), played.targets[own]
    name, ours = by_row(target, played.result.predictions[own], truths)
    return name, own, ours, theirs == truths if target.n_classes else by_row(target, theirs, truths)[1]


def _following(played: Played) -> dict[str, float]:
    schema, found = played.rules.schema, {}
    if schema.followed is not None and schema.target.n_classes:
        found["agreement"] = float(by_row(schema.target, played.result.predictions, played.targets)[1].mean())
    if played.labels is not None:
        name, _, ours, theirs = against_labels(played)
        found |= {f"true_{name}": float(ours.mean()), f"followed_true_{name}": float(theirs.mean())}
    return found


def terminal_returns(played: Played) -> np.ndarray:
    """Each episode's sum of terminal rewards."""
    (state, predictions, _), objective = played.result, played.rules.schema.objective(played.result.state.values)
    outlay = played.cost_weight * played.rules.outlay(state)
    if played.rules.terms.answers:
        return -objective.error_cost(state.answer, played.targets) - outlay
    return objective.reward(predictions, played.targets) - outlay
