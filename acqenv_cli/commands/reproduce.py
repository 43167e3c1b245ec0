"""``acqenv reproduce``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from acqenv_cli import options
from acqenv_cli.printing import print_json, print_table, say


def reproduce(
    names: Annotated[list[str], Argument(metavar="FIGURE...", help="Experiments from acqenv list, or all.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write, or to resume.")] = Path("runs/reproduce"),
    quick: Annotated[bool, Option("--quick", help="A small form that checks the machinery and shows nothing.")] = False,
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Run the papers' experiments or the leaderboard. Run it again to resume; the exit status is 1 if a run failed."""
    from benchmarks.reproductions import experiments
    from benchmarks.runner.execution.work import FAILED

    chosen = list(dict.fromkeys(one for name in names for one in (experiments.NAMES if name == "all" else [name])))
    descriptions = {name: experiments.experiment(name).__doc__ for name in chosen}  # a typo should not wait for hours
    replies = {}
    for name in chosen:
        found = experiments.reproduce(name, out=out, quick=quick, n_jobs=jobs, scheduler=scheduler)
        replies[name] = {
            "n_runs": len(found.results),
            "n_failed": int((found.results["status"] == FAILED).sum()),
            "tables": found.tables,
            "picture": found.picture and str(found.picture),
        }
        if as_json or found.picture is None:
            continue
        say(f"{name}: {descriptions[name]}")
        for title, lines in found.tables.items():
            if title:
                say(title)
            print_table(list(lines[0]), ([line.get(column, "") for column in lines[0]] for line in lines), numbers=True)
            say()
        if quick:
            say("This was the quick form, whose numbers mean nothing.")
        say(f"Wrote {found.picture.with_suffix('.csv')} and {found.picture}")
    if as_json:
        print_json({"out": str(out), "quick": quick, "experiments": replies})
    if any(reply["n_failed"] for reply in replies.values()):
        raise Exit(1)
