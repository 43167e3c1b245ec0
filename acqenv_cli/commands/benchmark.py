"""``acqenv benchmark``."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from acqenv_cli import options, sources
from acqenv_cli.outputs import check_outputs
from acqenv_cli.printing import print_json, print_table, say

if TYPE_CHECKING:
    import pandas as pd


@options.with_group("table", options.TABLE | options.READING)
def benchmark(
    tasks: Annotated[
        list[str] | None, Argument(metavar="[TASK]...", help="Built-in tasks, or files that share --target.")
    ] = None,
    agents: Annotated[
        str, Option(metavar="A,B", help="Names from acqenv list, or module:name for your own or an SB3 class.")
    ] = "static,dime,odin",
    seeds: Annotated[int, Option(metavar="N", help="Runs per agent, with seeds 0 to N - 1, on the same rows.")] = 3,
    budgets: Annotated[
        list[str] | None, Option("--budgets", "--budget", metavar="B,B", help="Caps on what one case may spend.")
    ] = None,
    cost_weights: Annotated[
        list[str] | None, Option("--cost-weights", "--cost-weight", metavar="C,C", help="Rewards lost per unit spent.")
    ] = None,
    train_once: Annotated[
        bool, Option("--train-once", help="Train once for the range of the budgets, and score at each.")
    ] = False,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write, or to resume.")] = Path("runs/benchmark"),
    jobs: options.Jobs = -1,
    scheduler: options.Scheduler = None,
    task_option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An option of the built-in tasks, such as n_train=128.")
    ] = None,
    setting: Annotated[
        list[str] | None, Option(metavar="AGENT.NAME=VALUE", help="Such as odin.total_timesteps=200000.")
    ] = None,
    suite: Annotated[
        str | None,
        Option(metavar="NAME", help="quick, standard, afabench or soft: fixed tasks, with our published runs."),
    ] = None,
    reference: Annotated[
        str, Option(metavar="AGENT", help="Give paired differences from this agent; by default static.")
    ] = "",
    predictor: Annotated[
        str | None, Option(metavar="NAME", help="The predictor that all agents share: a family, or module:name.")
    ] = None,
    keep_models: Annotated[bool, Option("--keep-models", help="Save each trained model.")] = False,
    learning_curves: Annotated[
        bool, Option("--learning-curves", help="Score each policy on the validation rows while it trains.")
    ] = False,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="After this, a training counts as failed.")] = 21_600,
    rounds: options.Rounds = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="Such as f1 or auroc, in place of each task's own.")
    ] = None,
    rows: Annotated[
        list[str] | None, Option(metavar="A,B", help="The agents that the paper's tables and the plots show.")
    ] = None,
    as_json: options.Json = False,
    *,
    table: dict[str, Any],
) -> None:
    """Compare agents on tasks. Run it again to resume; the exit status is 1 if a run failed."""
    labels, weights = _items([agents]), [_number("--cost-weights", text) for text in _items(cost_weights)]
    caps = [options.parse_budget(text) for text in _items(budgets)]
    changes = _by_agent(setting or [], [*labels, *filter(None, [reference])])
    task_options = options.parse_pairs("--task-option", task_option)
    if suite is None and not tasks:
        raise ValueError("Name at least one task, or a --suite. acqenv list has the built-in tasks.")
    if suite is not None and (table or task_options):
        raise ValueError("A suite fixes its rows, so it takes no options for tasks or files.")

    import benchmarks

    written = [out / f"{name}.csv" for name in ("results", "summary", "areas", "ranks", "learning_curves")]
    check_outputs(written, [*(tasks or ()), *table.values()])
    found = benchmarks.benchmark(
        tasks if suite else _loaded(tasks or [], table, task_options),
        labels,
        out=out,
        seeds=seeds,
        budgets=caps,
        cost_weights=weights,
        train_once=train_once,
        settings=changes,
        n_jobs=jobs,
        scheduler=scheduler,
        suite=suite,
        reference=reference or None,
        predictor=predictor,
        keep_models=keep_models,
        learning_curves=learning_curves,
        time_limit=time_limit,
        rounds=rounds,
        metric=metric,
        rows=_items(rows),
    )
    n_failed = int(found.summary["n_failed"].sum())
    if as_json:
        tables = {
            name: json.loads(getattr(found, name).to_json(orient="records")) for name in ("summary", "areas", "ranks")
        }
        print_json({"out": str(out), "n_runs": len(found.results), "n_failed": n_failed, **tables})
    else:
        for (task, trade), own in found.summary.groupby(["task", "trade"], sort=False):
            say()
            say(f"{task}, {trade}")
            _print_rows(own.dropna(axis=1, how="all"), reference or "static")
        if found.areas["task"].nunique() > 1 and len(ranks := found.ranks.dropna(subset="shared_mean_rank")):
            say()
            print_table(
                ["agent", "mean rank"],
                ([one["agent"], f"{one['shared_mean_rank']:.2f}"] for one in ranks.to_dict("records")),
                numbers=True,
            )
        say()
        say("Means over seeds on the test rows, with 95% intervals, by one predictor for all. Own: by each agent's.")
        if "static" not in set(found.summary["agent"]) and not reference:
            say("Add static to the agents to see whether adapting was worth it.")
        say(f"Wrote results.csv, summary.csv, summary.tex, summary.md and {len(found.pictures)} picture(s) in {out}")
    if n_failed:
        raise Exit(1)


def _loaded(tasks: list[str], table: dict[str, Any], task_options: dict[str, Any]) -> Any:
    """The tasks, labelled by their sources if their own names do not tell them apart."""
    import acqenv

    # Options for files and for built-in tasks may stand side by side, each going to the tasks that it is for.
    built_in = [name in acqenv.task_names() for name in tasks]
    mixed = any(built_in) and not all(built_in)
    loaded = [
        sources.task_to_train(
            name, {} if mixed and known else table, {} if mixed and not known else task_options, 0, 0
        )[0]
        for name, known in zip(tasks, built_in, strict=True)
    ]
    distinct = len({task.name for task in loaded}) == len(loaded)
    return loaded if distinct else dict(zip(tasks, loaded, strict=True))


def _items(texts: list[str] | None) -> list[str]:
    return [item.strip() for text in texts or () for item in text.split(",") if item.strip()]


def _number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{flag} takes numbers with commas between them; got {text!r}.") from None


def _by_agent(pairs: list[str], labels: list[str]) -> dict[str, Any]:
    """Sort AGENT.NAME=VALUE pairs. An agent's label may itself hold dots."""
    own: dict[str, list[str]] = {}
    for pair in pairs:
        if not (owners := [label for label in labels if pair.startswith(f"{label}.")]):
            raise ValueError(f"--setting takes AGENT.NAME=VALUE, with AGENT as in --agents; got {pair!r}.")
        label = max(owners, key=len)
        own.setdefault(label, []).append(pair.removeprefix(f"{label}."))
    return {label: options.parse_pairs("--setting", texts) for label, texts in own.items()}


def _print_rows(rows: pd.DataFrame, reference: str) -> None:
    from acqenv.scoring.metrics import LABELS

    measure = f"shared_{(metric := rows['metric'].iloc[0])}"
    regret = "regret" if rows["cost_weight"].any() else f"{metric}_regret"  # whichever bayes maximises
    columns = {
        measure: (LABELS[metric], ".3f"),
        f"{measure}_minus_{reference}": (f"minus {reference}", "+.3f"),
        metric: ("own", ".3f"),
        "mean_spent": ("spent", ",.2f"),
        "shared_mean_return": ("return", ".3f"),
        regret: (f"own {regret}".replace("_", " "), ".3f"),
        "cpu_seconds": ("CPU s", ",.0f"),
    }
    shown = {name: column for name, column in columns.items() if name in rows}

    def cell(row: dict[str, Any], name: str, form: str) -> str:
        if math.isnan(row[name]):
            return ""
        with_interval = name in (measure, f"{measure}_minus_{reference}", regret)
        ends = f" ({row[f'{name}_low']:{form}} to {row[f'{name}_high']:{form}})" if with_interval else ""
        return f"{row[name]:{form}}{ends}"

    def note(row: dict[str, Any]) -> str:
        if row["n_failed"]:
            return f"{row['n_failed']} failed"
        marks = ["published"] * row["published"] + ["fewer rows"] * row["is_partial"]
        return ", ".join(marks) if row["n_seeds"] else row["status"]

    lines = [
        [row["agent"], *(cell(row, name, form) for name, (_, form) in shown.items()), note(row)]
        for row in rows.to_dict("records")
    ]
    print_table(["agent", *(title for title, _ in shown.values()), ""], lines, numbers=True)
