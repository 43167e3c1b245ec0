"""A benchmark's results as tables for a paper, in LaTeX and Markdown. Names stay text in both."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from acqenv.checks import printable
from acqenv.scoring.metrics import LABELS
from benchmarks.runner.execution.work import OK
from benchmarks.runner.results.comparison import main_measure

_LATEX = {char: rf"\{char}" for char in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}", "`": r"\`{}"}
_LATEX |= {
    char: rf"\text{name}{{}}"
    for char, name in zip("\\~^<>|", "backslash asciitilde asciicircum less greater bar".split(), strict=True)
}
_NUMBER = re.compile(r"[-+]?[\d.,]+( ± [\d.]+)?")


class Table(NamedTuple):
    """A caption, and lines of text by column. The first column holds names."""

    caption: str
    lines: list[dict[str, str]]


def paper_tables(summary: pd.DataFrame, areas: pd.DataFrame, ranks: pd.DataFrame, reference: str) -> Iterator[Table]:
    """For each task its scores and their differences from `reference`, and for several tasks the mean ranks."""
    note = " An agent with a * was not run here: these are its published runs." * bool(summary["published"].any())
    for task, rows in summary[summary["status"] == OK].groupby("task", sort=False):
        area, has_budgets = areas[areas["task"] == task], rows["budget"].notna().any()
        measure = main_measure(rows) if has_budgets else "mean_return"
        what, overall = (LABELS[measure], "area") if has_budgets else ("return", "mean")
        yield Table(
            f"{task}: {what} on the test rows, with 95% intervals over rows and seeds. "
            + "The area under the curve is divided by the range of the budgets. " * bool(has_budgets)
            + f"The last column has one predictor for all agents.{note}",
            _lines(rows, area, measure, overall, ".3f"),
        )
        if (name := f"{measure}_minus_{reference}") in rows and rows[name].notna().any():
            lines = _lines(rows[rows[name].notna()], area, name, overall, "+.3f")
            yield Table(f"{task}: {what} minus that of {reference}, with 95% intervals paired by row and seed.", lines)
    if (n := summary["task"].nunique()) > 1 and (
        lines := rank_lines(ranks, set(summary["agent"][summary["published"]]))
    ):
        yield Table(f"Mean ranks over {n} tasks, of the agents that ran on all. 1 is best.{note}", lines)


def rank_lines(ranks: pd.DataFrame, starred: Collection[str] = ()) -> list[dict[str, str]]:
    """The ranked agents, as lines of a table."""
    ranked = ranks.dropna(subset="mean_rank")[["agent", "mean_rank", "shared_mean_rank"]].to_numpy()
    return [
        {
            "agent": agent + " *" * (agent in starred),
            "mean rank": f"{own:.2f}",
            "with the shared predictor": "" if pd.isna(shared) else f"{shared:.2f}",
        }
        for agent, own, shared in ranked
    ]


def _lines(rows: pd.DataFrame, area: pd.DataFrame, name: str, overall: str, form: str) -> list[dict[str, str]]:
    lines, areas = [], {row["agent"]: row for row in area.to_dict("records")}
    for agent, own in rows.groupby("agent", sort=False):
        line = {"agent": agent + " *" * bool(own["published"].any())}
        line |= {row["trade"]: cell(row, name, form) for row in own.to_dict("records")}
        line |= {overall: cell(areas[agent], name, form)} if rows["trade"].nunique() > 1 else {}
        lines.append(line | {f"{overall}, shared": cell(areas[agent], f"shared_{name}", form)})
    return lines


def cell(row: Mapping[str, Any], name: str, form: str) -> str:
    """A mean, and the longer arm of its interval."""
    if pd.isna(row.get(name)):
        return ""
    return f"{row[name]:{form}} ± {max(row[name] - row[f'{name}_low'], row[f'{name}_high'] - row[name]):.3f}"


def _grid(lines: Sequence[Mapping[str, str]]) -> list[list[str]]:
    columns = list(dict.fromkeys(column for line in lines for column in line))
    return [columns, *([line.get(column, "") for column in columns] for line in lines)]


def markdown_grid(lines: Sequence[Mapping[str, str]]) -> str:
    """Lines whose text is already Markdown, as a table."""
    header, *rows = _grid(lines)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def markdown(tables: Sequence[Table]) -> str:
    """The tables, each under its caption."""

    def plain(text: str) -> str:
        escaped = re.sub(r"([\\`*_\[\]|#$!])", r"\\\1", printable(text).replace("&", "&amp;"))
        return escaped.replace("<", "&lt;").replace(">", "&gt;").replace("~", "&#126;")

    grids = ([{plain(key): plain(text) for key, text in line.items()} for line in table.lines] for table in tables)
    return "".join(
        f"Table: {plain(table.caption)}\n\n{markdown_grid(grid)}\n\n" for table, grid in zip(tables, grids, strict=True)
    )


def latex(tables: Sequence[Table]) -> str:
    """The tables as floats. They need the packages booktabs and graphicx."""

    def plain(text: str) -> str:
        return printable(text).translate(str.maketrans(_LATEX))

    def figure(text: str) -> str:
        return "${}$".format(text.replace("±", r"\pm")) if _NUMBER.fullmatch(text) else plain(text)

    parts = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        header, *rows = (" & ".join([plain(name), *map(figure, cells)]) + r" \\" for name, *cells in _grid(table.lines))
        parts += [
            "",
            r"\begin{table}[htbp]\centering\small",
            rf"\caption{{{plain(table.caption)}}}\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(_grid(table.lines)[0]) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(parts) + "\n"
