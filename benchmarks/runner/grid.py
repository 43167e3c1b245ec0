"""The benchmark: lay out the runs, do those that are not done yet, and write the tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from acqenv.checks import as_tuple, check_choice, check_count, listing, suggest
from acqenv.problem.prices import Budget
from acqenv.scoring.parts import OF_CLASSES, OF_NUMBERS, metrics_for
from agents import agent_names
from benchmarks.runner import published
from benchmarks.runner.competitors import label_of
from benchmarks.runner.completion import complete, tell
from benchmarks.runner.execution.pool import TIME_LIMIT
from benchmarks.runner.execution.store import Store
from benchmarks.runner.execution.work import OK, Result
from benchmarks.runner.jobs import Job
from benchmarks.runner.outputs import Benchmark, claim_folder, write_outputs
from benchmarks.runner.planning import labelled, lay_out
from benchmarks.runner.suites import entries_of
from benchmarks.runner.yardsticks import judged

_ADVICE = "To run one of ours here, name it among the agents."


def benchmark(
    tasks: Any,
    agents: Any,
    *,
    out: str | Path,
    seeds: int | Iterable[int] = 3,
    budgets: Iterable[Budget] = (),
    cost_weights: Iterable[float] = (),
    train_once: bool = False,
    settings: Mapping[str, Any] | None = None,
    n_jobs: int = -1,
    scheduler: str | None = None,
    progress: bool = True,
    suite: str | None = None,
    reference: str | None = None,
    predictor: Any = None,
    keep_models: bool = False,
    learning_curves: bool = False,
    time_limit: float = TIME_LIMIT,
    rounds: int | None = None,
    metric: str | None = None,
    rows: Iterable[str] = (),
) -> Benchmark:
    """Train every agent on every task, once per seed and per budget or cost weight, and score it on the test rows.

    Each run is saved when it ends, and calling this again with the same `out` does only what is missing or failed.

    Parameters
    ----------
    tasks : sequence, or mapping from label to task
        Each is a built-in name or a :class:`acqenv.Task`. A function from a seed to a task gives each seed other rows.
        With a `suite`, None or some of its tasks' names.
    agents : sequence, or mapping from label to agent
        Each is one of :func:`agents.agent_names`, a Stable-Baselines3 class, an :class:`acqenv.Agent` or its class, a
        function like its ``train``, or ``"module:name"`` for any of those. If an agent of yours has ``why_not(task)``,
        it skips the tasks for which that returns a reason.
    out : path
    seeds : int or sequence of int
        A number of seeds, or the seeds themselves.
    budgets, cost_weights : sequence
        Each value is one setting. With neither, there is one: no budget, at the task's default cost weight.
    train_once : bool
        Train each agent and seed once, for the range from the lowest budget to the highest, and score it at each.
    settings : mapping, optional
        By agent label: changes to its settings, or keywords for the user's class or function. A Stable-Baselines3
        class also takes ``total_timesteps``, ``n_envs``, ``policy``, and the env's arguments as ``env``. One of our
        agents takes further arguments of :func:`agents.train`, such as its `reward`, as ``train``.
    n_jobs : int
        Local processes; -1 is one per core.
    scheduler : str, optional
        The address of a Dask scheduler, to run on its workers instead.
    progress : bool
        Print a line per run on stderr.
    suite : {"quick", "standard", "afabench", "soft"}, optional
        Fixed tasks, rows, and budgets or cost weights. Our published runs on them join the tables, for the agents that
        are not run here. Like those, every agent is then trained once for all of a task's budgets.
    reference : str, optional
        The agent from which paired differences are given; by default ``static``. One of ours is run if it has to be.
    predictor : optional
        The shared predictor, in place of each task's default. Every agent then trains with it. It is a family's name, a
        predictor, a torch module, a scikit-learn model, a function from a task to one of those, or ``"module:name"``.
    keep_models : bool
        Save each trained model under ``models/``.
    learning_curves : bool
        Score each policy on the validation rows while it trains.
    time_limit : float
        Seconds after which a training counts as failed; by default six hours.
    rounds : int, optional
        How often a case may wait for results. An agent of your own gets it if it names `rounds`, and otherwise takes
        its favourite tests in turn. Our published runs have no rounds, so they are then left out.
    metric : str, optional
        What the tables and ranks go by, in place of each task's own: ``accuracy``, ``balanced_accuracy``, ``f1``,
        ``auroc``, ``log_loss``, ``mae`` or ``rmse``. A task to which it does not apply keeps its own. Published runs
        that do not hold what it needs are left out.
    rows : sequence of str
        The agents that the tables for a paper and the pictures show. By default the tables have all, and a picture few.

    Returns
    -------
    Benchmark

    Examples
    --------
    >>> benchmark(["Cube"], ["static", "dime"], budgets=[3, 5], out="runs/cube").summary  # doctest: +SKIP
    """
    competitors, seeds = labelled("agents", agents), seeds if isinstance(seeds, int) else as_tuple(seeds)
    check_choice("metric", metric, (None, *OF_CLASSES, *OF_NUMBERS))
    groups: list[tuple[Any, dict[str, Any]]] = [
        (tasks, {"budgets": budgets, "cost_weights": cost_weights, "train_once": train_once})
    ]
    if suite is not None:
        groups = _of_suite(suite, tasks, [*as_tuple(budgets), *as_tuple(cost_weights)])
    labels = [label_of(*competitor) for competitor in competitors]
    for name in (shown := as_tuple(rows)):
        check_choice(
            "Each of rows", name, dict.fromkeys([*labels, *(agent_names() if suite else filter(None, [reference]))])
        )
    options = [*labels, *agent_names()]
    if reference is not None and reference not in options:
        raise ValueError(
            f"reference must be one of {listing(options, 30)}; got {reference!r}.{suggest(reference, options)}"
        )
    keeps = frozenset(["purchases", *["model"] * keep_models, *["curve"] * learning_curves])
    how = {
        "settings": settings,
        "predictor": predictor,
        "keeps": keeps,
        "rounds": rounds if rounds is None else check_count("rounds", rounds),
    }
    added = [(reference, reference)] if reference is not None and reference not in labels else []
    jobs = [job for own, terms in groups for job in lay_out(own, [*competitors, *added], seeds, **terms, **how)]
    if metric is not None and not any(metric in metrics_for(job.task.target) for job in jobs):
        taken = listing(metrics_for(jobs[0].task.target))
        raise ValueError(f"The metric {metric!r} applies to none of the tasks, which take {taken}.")
    named = [job for job in jobs if job.competitor.label in labels]
    theirs, notice = _published(suite, named, metric) if suite else ([], None)
    scored = {one.record["task"] for one in theirs if one.record["agent"] == reference and not _lacks(one, "shared_")}
    if scored == {job.label for job in jobs} and reference not in (settings or {}):
        jobs = named  # the reference's published runs serve
    else:
        theirs = [one for one in theirs if one.record["agent"] != reference]
    keys, store = {job.key for job in jobs}, Store(Path(out, "results.csv"))
    claim_folder(Path(out))
    if progress and notice:
        tell(notice)
    if progress and (others := len(store.keys() - keys)):
        tell(f"{others} runs of other agents, settings or code stay stored in {out}. The tables leave them out.")
    results = complete(jobs, store, n_jobs=n_jobs, scheduler=scheduler, progress=progress, time_limit=time_limit)
    regime = "once for all of a task's budgets" if jobs[0].trained_for else "anew for each budget or cost weight"
    everything = [*(judged(result, job, metric) for result, job in zip(results, jobs, strict=True)), *theirs]
    return write_outputs(Path(out), results, everything, reference or "static", regime, shown)


def _published(suite: str, jobs: list[Job], metric: str | None) -> tuple[list[Result], str | None]:
    """The published runs that can be compared with `jobs`, and a sentence on any that cannot."""
    if jobs[0].rounds:
        return [], f"The published runs have no rounds, so they are left out. {_ADVICE}"
    runs = [judged(result, job, metric) for result, job in published.beside(suite, jobs)]
    lacking = listing(dict.fromkeys(one.record["task"] for one in runs if _lacks(one)))
    notice = f"On {lacking}, published runs that do not hold what {metric} needs are left out. {_ADVICE}"
    return [one for one in runs if not _lacks(one)], notice if lacking else None


def _lacks(result: Result, prefix: str = "") -> bool:
    return result.record["status"] == OK and prefix + result.record["metric"] not in result.arrays


def _of_suite(suite: str, names: Any, trades: list[Any]) -> list[tuple[Any, Any]]:
    """The suite's tasks, or those that are named, each with its terms."""
    entries = entries_of(suite)
    if trades:
        raise ValueError("A suite fixes its budgets, so it takes neither budgets nor cost weights.")
    for name in (chosen := as_tuple(names or tuple(entries))):
        check_choice(f"A task of the suite {suite!r}", name, entries)
    return [(entries[name].load(name), entries[name].terms) for name in dict.fromkeys(chosen)]
