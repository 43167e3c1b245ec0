"""What the tables need beside a run's own scores: its task's metric, any bound, and the quality of buying nothing."""

from __future__ import annotations

import numpy as np

from acqenv.scoring.parts import metrics_for, of_answers, parts
from benchmarks.runner.execution.work import OK, Result
from benchmarks.runner.jobs import Job


def judged(result: Result, job: Job, metric: str | None = None) -> Result:
    """A run on the task and under the terms of `job`, ready to be compared. `metric` serves where it applies."""
    task, record, arrays = job.task, dict(result.record), dict(result.arrays)
    record["metric"] = metric = metric if metric in metrics_for(task.target) else task.metric
    if record["status"] != OK:
        return result._replace(record=record)
    target, targets = task.target, task.test.targets
    record["is_partial"] = record["n_rows"] < len(targets)
    if record["agent"] == "bayes":
        record["is_optimum"] = (task.options or {}).get("noise", 0) <= _BAYES_NOISE
    # A published run keeps only whether each answer was right, from which these follow.
    follows = metric == "balanced_accuracy" or (metric == "f1" and target.n_classes == 2)
    for prefix in ("", "shared_") if follows and not record["is_partial"] else ():
        if prefix + metric not in arrays and prefix + "accuracy" in arrays:
            answers = np.where(arrays[f"{prefix}accuracy"] > 0.5, targets, (targets + 1) % target.n_classes)
            arrays[prefix + metric] = of_answers(metric, target, answers, targets)
    if job.front_to is not None:
        shares = np.bincount(task.train.targets, minlength=target.n_classes) / len(task.train)
        record |= {
            "front_to": job.front_to,
            "blind": parts(metric, target, np.tile(shares, (len(targets), 1)), targets).mean(),
        }
    return result._replace(record=record, arrays=arrays | _bounds(job, metric))


def _bounds(job: Job, metric: str) -> dict[str, np.ndarray]:
    """The parts of the true model with every feature seen, which no policy can expect to pass.

    Its return is charged the cheapest test, unless buying nothing earns more than that leaves.
    """
    task, weight = job.task, job.rules["cost_weight"]
    if (posteriors := task.posteriors) is None or task.target.error_costs is not None:
        return {}
    targets, merit = task.test.targets, task.target.objective.merit
    blind = merit(np.tile(posteriors.mean(axis=0), (len(targets), 1)), targets)
    best = {"mean_return": max(merit(posteriors, targets) - weight * task.prices.cheapest, blind, key=np.mean)}
    best |= {name: parts(name, task.target, posteriors, targets) for name in ("accuracy", metric) if name in _BOUNDED}
    return {f"bound_{name}": own for name, own in best.items()}


_BAYES_NOISE = 0.1  # above it, the bins of bayes are too coarse to measure regret from
_BOUNDED = ("accuracy", "auroc", "log_loss")  # the true model's answers need not be the best for any other
