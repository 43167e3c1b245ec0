"""``acqenv select``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from acqenv_cli import options
from acqenv_cli.printing import complain, print_json, print_table, say

_MOST_SHOWN = 30
_LEAST_SHOWN = 10


def _column(text: str) -> Any:
    return Option(metavar="COL", help=text)


@options.with_group("reading", options.READING)
def select(
    file: Annotated[Path, Argument(metavar="FILE", help="Counts: a row per sequence, or per sequence and symbol.")],
    sequence: Annotated[str | None, _column("Names each sequence.")] = None,
    symbol: Annotated[str | None, _column("In a long table, names the symbol.")] = None,
    count: Annotated[str | None, _column("In a long table, the count; without one, each row counts once.")] = None,
    group: Annotated[str | None, _column("Labels each sequence, for --null and --anomalous.")] = None,
    null: Annotated[
        str, Option(metavar="LABEL", help="The group of normal sequences; or pooled, or uniform.")
    ] = "pooled",
    anomalous: Annotated[
        list[str] | None, Option(metavar="LABEL", help="A group to select on; by default all but the null.")
    ] = None,
    top: Annotated[int | None, Option(metavar="R", help="Select the R best symbols.")] = None,
    alpha: Annotated[
        float | None, Option(metavar="A", help="Select at this family-wise error rate; the default rule, with 0.05.")
    ] = None,
    eta: Annotated[float | None, Option(metavar="E", help="Select symbols whose probability departs by E.")] = None,
    tolerance: Annotated[float, Option(metavar="T", help="An irrelevant symbol may depart by this much.")] = 0.0,
    statistic: Annotated[str, Option(metavar="NAME", help="paper or unbiased.")] = "paper",
    as_json: options.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Find the symbols on which anomalous sequences depart from normal ones."""
    import numpy as np

    from acqenv.tables.reading.options import ReadOptions
    from theory import CompositeHypothesisSelector
    from theory.tables import read_counts

    if sum(rule is not None for rule in (top, alpha, eta)) > 1:
        raise ValueError("Give only one of --top, --alpha and --eta.")
    table = read_counts(file, ReadOptions(**reading), sequence=sequence, symbol=symbol, count=count, group=group)
    for notice in table.notices:
        complain("warning", notice)
    reference, counts = table.divide(null, anomalous or [])
    rule: dict[str, Any] = {"eta": eta, "n_features": top, "alpha": alpha, "tolerance": tolerance}
    selector = CompositeHypothesisSelector(reference, statistic=statistic, **rule).fit(counts)

    support, shares = selector.get_support(), counts.sum(axis=0) / counts.sum()
    # The selected symbols, and the best of the others for comparison.
    listed = [j for rank, j in enumerate(selector.ranking_.tolist()) if support[j] or (rank < _LEAST_SHOWN and not top)]
    rows = [
        {
            "symbol": table.symbols[j],
            "score": float(selector.scores_[j]),
            "threshold": float(np.broadcast_to(selector.threshold_, support.shape)[j]),
            "null": float(selector.null_[j]),
            "share": float(shares[j]),
            "selected": bool(support[j]),
        }
        for j in listed
    ]
    selected = [row["symbol"] for row in rows if row["selected"]]
    if as_json:
        sizes = {"n_sequences": counts.shape[0], "n_symbols": counts.shape[1], "statistic": statistic}
        return print_json({**sizes, "selected": selected, "ranking": rows})
    say(f"{len(selected):,} of {counts.shape[1]:,} symbols selected, on {counts.shape[0]:,} sequences.")
    say()
    numbers = ("score", "threshold", "null", "share")
    shown = rows[: top or _MOST_SHOWN]
    lines = ([row["symbol"], *(f"{row[n]:.3g}" for n in numbers), "yes" if row["selected"] else "no"] for row in shown)
    print_table(["symbol", "score", "threshold", "share in null", "share here", "selected"], lines, numbers=True)
    if len(rows) > len(shown):
        say(f"... and {len(rows) - len(shown):,} more; --json lists all.")
