"""A benchmark's results as tables for a paper, in LaTeX and Markdown. Names stay text in both."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from acqenv.checks import printable
from acqenv.scoring.metrics import LABELS
from acqenv.scoring.parts import LOWER_IS_BETTER
from benchmarks.runner.execution.work import FAILED, OK
from benchmarks.runner.results.areas import BY_RETURN, ranked_by

_LATEX = {char: rf"\{char}" for char in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}", "`": r"\`{}"}
_LATEX |= {
    char: rf"\text{name}{{}}"
    for char, name in zip("\\~^<>|", "backslash asciitilde asciicircum less greater bar".split(), strict=True)
}
_AREAS = {
    "budgets": "The area under the curve is divided by the range of the budgets. ",
    "front": "The area is the mean height of the front of quality against spend, up to a spend of {front_to:g}. ",
}
_STRETCHED = " On a task that some agents lack, the places are stretched over the whole field."
_NUMBER = re.compile(r"[-+]?[\d.,]+( ± [\d.]+)?")


class Table(NamedTuple):
    """A caption, and lines of text by column. The first column holds names."""

    caption: str
    lines: list[dict[str, str]]


class Bold(str):
    """The best figure of a column."""


def paper_tables(
    summary: pd.DataFrame, areas: pd.DataFrame, ranks: pd.DataFrame, reference: str, regime: str
) -> Iterator[Table]:
    """All tasks by all agents, and then each task's scores and their differences from `reference`.

    `regime` says how often each agent was trained.
    """
    note = f" Every agent was trained {regime}, and saw no test row."
    note += " An agent with a * was not run here: these are its published runs." * bool(summary["published"].any())
    note += " One with a (p) was scored on a random part of the test rows." * bool(summary["is_partial"].any())
    if (lines := overview_lines(areas, ranks)) and summary["task"].nunique() > 1:
        what = "the area under each task's curve with one predictor for all agents, and the mean rank by it (1 is best)"
        stretched = _STRETCHED * any("" in line.values() for line in lines)
        yield Table(f"All tasks: {what}.{stretched} The best of a column is bold.{note}", lines)
    for task, rows in summary[summary["status"] == OK].groupby("task", sort=False):
        area = areas[areas["task"] == task]
        measure, kind = ranked_by(area.iloc[0]), area["trade"].iloc[0]
        what, overall = LABELS.get(measure, "return"), "mean" if kind == BY_RETURN else "area"
        sign = -1 if measure in LOWER_IS_BETTER else 1
        about = _AREAS.get(kind, "").format(front_to=rows.get("front_to", pd.Series([0])).max())
        about *= rows["trade"].nunique() > 1
        yield Table(
            f"{task}: {what} on the test rows with one predictor for all agents, with 95% intervals over rows and "
            f"seeds. {about}The last column has each agent's own predictor.{note}",
            _lines(rows, area, measure, overall, sign),
        )
        if kind == "front":
            yield Table(f"{task}: the mean spend of the same runs.", _spends(rows))
        name = f"{measure}_minus_{reference}"
        if len(others := rows[rows.filter([name, f"shared_{name}"]).notna().any(axis=1)]):
            caption = f"{task}: {what} minus that of {reference}, with 95% intervals paired by row."
            yield Table(caption, _lines(others, area, name, overall, None))


def overview_lines(areas: pd.DataFrame, ranks: pd.DataFrame) -> list[dict[str, str]]:
    """A line for each agent that has a score by the shared predictor, with a column for each task."""
    done, places = areas[areas["status"] == OK], ranks.set_index("agent")["shared_mean_rank"]
    lines = {agent: _start(own) for agent in ranks["agent"] if len(own := done[done["agent"] == agent])}
    for task, rows in areas[areas["task"].isin(done["task"])].groupby("task", sort=False):
        measure, records = ranked_by(rows.iloc[0]), {row["agent"]: row for row in rows.to_dict("records")}
        texts = [cell(records.get(agent, {}), f"shared_{measure}", ".3f").partition(" ")[0] for agent in lines]
        for agent, text in zip(lines, _bold(texts, -1 if measure in LOWER_IS_BETTER else 1), strict=True):
            has_failed = records.get(agent, {}).get("status") == FAILED
            lines[agent][f"{task} ({LABELS.get(measure, 'return')})"] = FAILED if has_failed else text
    texts = ["" if pd.isna(places[agent]) else f"{places[agent]:.2f}" for agent in lines]
    return [line | {"mean rank": text} for line, text in zip(lines.values(), _bold(texts, -1), strict=True)]


def _start(rows: pd.DataFrame) -> dict[str, str]:
    marks = " *" * bool(rows["published"].any()) + " (p)" * bool(rows["is_partial"].any())
    return {"agent": rows["agent"].iloc[0] + marks, "seeds": str(rows["n_seeds"].min())}


def _lines(rows: pd.DataFrame, area: pd.DataFrame, name: str, overall: str, sign: int | None) -> list[dict[str, str]]:
    """Without a `sign` of what is better, they are differences."""
    lines, areas, form = [], {row["agent"]: row for row in area.to_dict("records")}, ".3f" if sign else "+.3f"
    trades, is_front = rows["trade"].unique().tolist(), area["trade"].iloc[0] == "front"
    totals = {overall: f"shared_{name}", f"{overall}, own predictor": name} if trades[1:] else {"own predictor": name}
    for agent, own in rows.groupby("agent", sort=False):
        line, by_trade = _start(own), {row["trade"]: row for row in own.to_dict("records")}
        line |= {trade: cell(by_trade.get(trade, {}), f"shared_{name}", form) for trade in trades}
        lines.append(line | {title: cell(areas[agent], measure, form) for title, measure in totals.items()})
    # On a front a run may buy its quality with a higher spend, so only the areas can be compared.
    for column in [*([] if is_front else trades), *totals] if sign else ():
        for line, text in zip(lines, _bold([line.get(column, "") for line in lines], sign or 1), strict=True):
            line[column] = text
    return lines


def _spends(rows: pd.DataFrame) -> list[dict[str, str]]:
    return [
        _start(own) | dict(zip(own["trade"], own["mean_spent"].map("{:.2f}".format), strict=True))
        for _, own in rows.groupby("agent", sort=False)
    ]


def _bold(texts: list[str], sign: int) -> list[str]:
    """Figures that tie as they are printed are all bold."""
    figures = [sign * float(text.partition(" ")[0]) if text else None for text in texts]
    best = max((one for one in figures if one is not None), default=0) if len(texts) > 1 else None
    return [Bold(text) if text and figure == best else text for text, figure in zip(texts, figures, strict=True)]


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
    rows = [[f"**{text}**" if isinstance(text, Bold) else text for text in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def markdown(tables: Sequence[Table]) -> str:
    """The tables, each under its caption."""

    def plain(text: str) -> str:
        escaped = re.sub(r"([\\`*_\[\]|#$!])", r"\\\1", printable(text).replace("&", "&amp;"))
        return type(text)(escaped.replace("<", "&lt;").replace(">", "&gt;").replace("~", "&#126;"))

    grids = ([{plain(key): plain(text) for key, text in line.items()} for line in table.lines] for table in tables)
    return "".join(
        f"Table: {plain(table.caption)}\n\n{markdown_grid(grid)}\n\n" for table, grid in zip(tables, grids, strict=True)
    )


def latex(tables: Sequence[Table]) -> str:
    """The tables as floats. They need the packages booktabs and graphicx."""

    def plain(text: str) -> str:
        return printable(text).translate(str.maketrans(_LATEX))

    def figure(text: str) -> str:
        if not _NUMBER.fullmatch(text):
            return plain(text)
        return (r"$\mathbf{{{}}}$" if isinstance(text, Bold) else "${}$").format(text.replace("±", r"\pm"))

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
