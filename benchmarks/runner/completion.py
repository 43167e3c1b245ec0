"""Do the runs that a store lacks, and save each as it ends."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real

from acqenv.checks import check_count, printable
from acqenv.scoring.metrics import LABELS
from benchmarks.runner.execution import pool
from benchmarks.runner.execution.store import Store
from benchmarks.runner.execution.work import FAILED, NOT_APPLICABLE, OK, Result, Work
from benchmarks.runner.jobs import Job, Training, trainings
from benchmarks.runner.simulation import Simulation


def complete(
    runs: Sequence[Job | Simulation],
    store: Store,
    *,
    n_jobs: int,
    scheduler: str | None,
    progress: bool,
    time_limit: float = pool.TIME_LIMIT,
) -> list[Result]:
    """The result of each run, in their order. Those that had failed are tried again."""
    if n_jobs != -1:
        check_count("n_jobs", n_jobs)
    if not isinstance(time_limit, Real) or not float(time_limit) > 0:
        raise ValueError(f"time_limit must be a number of seconds above 0; got {time_limit!r}.")
    stored = ((run, store.read(run.key)) for run in runs)
    results = {
        run.key: result
        for run, result in stored
        if result is not None
        and result.record["status"] == OK
        and (not isinstance(run, Job) or run.is_served_by(result, store.table.parent))
    }
    for run in runs:
        if isinstance(run, Job) and (reason := run.competitor.why_not(run.task)) is not None:
            results[run.key] = run.unfinished(NOT_APPLICABLE, reason)
    waiting, failures = [run for run in runs if run.key not in results], []
    report = tell if progress else (lambda text: None)
    report(f"{len(runs)} runs, of which {len(waiting)} are still to do.")

    def ordered() -> list[Result]:
        return [results[run.key] for run in runs if run.key in results]

    if waiting:
        with pool.workers(n_jobs, scheduler) as workers:
            store.write_table(ordered())  # a folder that cannot be written should not cost a run first
            pieces: list[Work] = [*trainings(run for run in waiting if isinstance(run, Job))]
            pieces += [run for run in waiting if isinstance(run, Simulation)]
            for number, (work, new) in enumerate(pool.run_all(pieces, workers, time_limit), 1):
                store.write(new)
                results |= {result.key: result._replace(outputs={}) for result in new}
                with suppress(PermissionError):  # on Windows, while a spreadsheet has it open
                    store.write_table(ordered())
                line = f"{work.title}: {_outcome(new[-1], work)}"
                failures += [line for result in new if result.record["status"] == FAILED]
                report(f"[{number}/{len(pieces)}] {line}")
    store.write_table(ordered())
    if failures:
        warnings.warn(
            f"{len(failures)} of {len(runs)} runs failed, and {store.table} has their errors. "
            f"The first is {failures[0]}",
            stacklevel=3,
        )
    return ordered()


def tell(text: str) -> None:
    """Print a line of progress on stderr."""
    print(printable(text), file=sys.stderr, flush=True)


def _outcome(result: Result, work: Work) -> str:
    record = result.record
    if record["status"] != OK:
        return f"{record['status']}: {record['error'].strip().splitlines()[-1]}"
    metric = work.jobs[0].task.metric if isinstance(work, Training) else ""
    scores = [f"{LABELS[metric]} {record[metric]:.3f}"] if record.get(metric) is not None else []
    scores += [f"spent {record['mean_spent']:.2f}"] if "mean_spent" in record else []
    return ", ".join([*scores, f"{record['cpu_seconds']:.0f} CPU s"])
