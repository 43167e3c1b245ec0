"""``acqenv predict``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from acqenv_cli import options, sources
from acqenv_cli.outputs import check_outputs
from acqenv_cli.printing import complain, print_json, say

_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".tsv", ".gz", ".zip")


@options.with_group("reading", options.READING)
@options.with_group("changes", options.CHANGES)
def predict(
    folder: options.ModelFolder,
    data: Annotated[Path, Option(metavar="FILE", help="The rows, with or without the target.")],
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    id: Annotated[
        str | None, Option(metavar="COL", help="A column to copy; by default those that look like ids.")
    ] = None,
    budget: Annotated[float | None, Option(metavar="B", help="Cap on what each row may spend.")] = None,
    next_test: Annotated[
        bool,
        Option("--next", help="Write each row's next test. Filled cells were bought, empty ones are not yet done."),
    ] = False,
    skip: Annotated[list[str] | None, Option(metavar="TEST", help="A test that cannot be had for any row.")] = None,
    have: Annotated[
        list[str] | None, Option(metavar="COL", help="With --next: a column whose results came free.")
    ] = None,
    explore: options.Explore = 0.0,
    seed: Annotated[int | None, Option(metavar="S", help="Settles which rows explore.")] = None,
    total_budget: Annotated[
        float | None, Option(metavar="B", help="Cap on what all the rows spend together; it goes where it saves most.")
    ] = None,
    as_json: options.Json = False,
    *,
    changes: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Answer for every row of a file, or write tomorrow's work list."""
    from acqenv.tables.logs import unescaped
    from acqenv.tables.reading.options import ReadOptions
    from acqenv.tables.reading.reader import open_table
    from acqenv.tables.writing import write_table
    from agents.serving.tables.batch import Batch

    reading = {"skip_footer": 0} | reading if next_test else reading  # there, a row with a lone name is a new case
    model, out, how = sources.load_model(folder, **changes), out.expanduser(), ReadOptions(**reading)
    if out.suffix.lower() in _NOT_CSV or out.is_dir():
        raise ValueError(f"--out takes the name of a CSV file; got {out}.")
    check_outputs([out], [data, *changes.values()])
    model.schema, cap = model.schema.with_missing(how.na_values), model.check_budget(budget)
    hints = [*model.schema.prices.features[:1], *filter(None, [id])]
    table = unescaped(open_table(data, how, hints))
    batch = Batch(model, table, float(cap), id, next_test, skip or (), have or (), explore, seed, total_budget)  # type: ignore[arg-type]
    for notice in batch.notices:
        complain("warning", notice)
    out.resolve().parent.mkdir(parents=True, exist_ok=True)
    write_table(out, (part if batch.has_ids else part.reset_index() for part in batch.parts(progress=True)))
    if as_json:
        return print_json({"out": str(out), "n_rows": len(batch), "notices": batch.notices})
    say(f"Wrote {len(batch):,} rows to {out}")
