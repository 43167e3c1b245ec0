"""The application: its commands, and how their mistakes and warnings are shown."""

from __future__ import annotations

import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import typer

from acqenv_cli.commands import ask, benchmark, fetch, inspect, list_all, predict, reproduce, select, serve, train
from acqenv_cli.printing import complain

app = typer.Typer(
    help="Learn which costly feature to buy next, and when to stop and predict.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("train")(train.train)
app.command("evaluate")(train.evaluate)
app.command("ask")(ask.ask)
app.command("predict")(predict.predict)
app.command("serve")(serve.serve)
app.command("inspect")(inspect.inspect)
app.command("benchmark")(benchmark.benchmark)
app.command("reproduce")(reproduce.reproduce)
app.command("fetch")(fetch.fetch)
app.command("select")(select.select)
app.command("list")(list_all.list_all)

# Depending on its version, Typer raises click's exceptions or its own copies of them.
_UsageError: Any = typer.BadParameter.__base__


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command. A user's mistake is one line on stderr and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows a redirected stdout lacks most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: complain("warning", message)
        try:
            return app(arguments, prog_name="acqenv", standalone_mode=False) or 0
        except _UsageError as error:
            complain("error", f"{error.format_message()} See {getattr(error.ctx, 'command_path', 'acqenv')} --help.")
        except (ValueError, OSError) as error:
            complain("error", error)
        except ModuleNotFoundError as error:
            complain("error", f"This needs {error.name}, which is not installed. A full install of acqenv has it.")
        except (typer.Abort, KeyboardInterrupt):
            return 130
    return 2
