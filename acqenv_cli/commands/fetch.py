"""``acqenv fetch``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from acqenv_cli import options
from acqenv_cli.printing import complain, print_json, say


def fetch(
    tasks: Annotated[list[str] | None, Argument(metavar="[TASK]...", help="Built-in tasks; by default all.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to fill.")] = Path("acqenv-data"),
    as_json: options.Json = False,
) -> None:
    """Download the built-in tasks' data, for a machine with no network. The exit status is 1 if a file failed."""
    from acqenv.datasets import task_names
    from acqenv.datasets.download import DownloadError, export
    from acqenv.datasets.fetching import files_of

    written, failed = [], []
    for path, content in files_of(tasks or task_names()).items():
        try:
            written.append(str(export(path, content(), out.expanduser())))
        except DownloadError as error:
            complain("error", error)
            failed.append(path)
    if as_json:
        print_json({"out": str(out), "files": written, "failed": failed})
    else:
        say(f"Wrote {len(written)} file(s) in {out}. Copy that folder to the other machine, and set ACQENV_DATA to it.")
    if failed:
        raise Exit(1)
