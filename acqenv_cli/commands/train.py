"""``acqenv train`` and ``acqenv evaluate``."""

from __future__ import annotations

import dataclasses
import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from acqenv_cli import options, sources
from acqenv_cli.outputs import TrainingOutputs
from acqenv_cli.printing import complain, print_against, print_examples, print_folds, print_json, print_scores, say

_QUICK = ("auto", "static", "protocol", "stopping-rule")  # only these are cross-validated unasked
_REPEATS = 2


@options.with_group("table", options.TABLE | options.SPLITS | options.READING)
@options.with_group("guarantee", options.GUARANTEE)
def train(
    source: Annotated[str, Argument(metavar="SOURCE", help="A table's file, or a built-in task; see acqenv list.")],
    agent: Annotated[
        str | None,
        Option(metavar="NAME", help="See acqenv list; by default auto for a file, odin for a built-in task."),
    ] = None,
    budget: options.Budget = None,
    cost_weight: options.CostWeight = None,
    mean_spend: Annotated[
        float | None, Option(metavar="M", help="In place of a cost weight: spend at most this on average.")
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(
            metavar="T",
            help="In place of a cost weight: the cheapest within T of every test's accuracy, or of a followed number.",
        ),
    ] = None,
    seed: Annotated[int, Option(metavar="S", help="Seeds the training, and the split of a file.")] = 0,
    out: Annotated[Path | None, Option(metavar="DIR", help="The model's folder; by default runs/NAME-AGENT.")] = None,
    results: Annotated[
        Path | None,
        Option(metavar="DIR", help="For what is about single rows; by default the model's name + -results."),
    ] = None,
    reward: Annotated[str | None, Option(metavar="NAME", help="Train on the terminal, order or shaped reward.")] = None,
    missing: Annotated[
        str, Option(metavar="RULE", help="A test with no result: charge, refund or unavailable.")
    ] = "charge",
    task_option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An option of a built-in task, such as n_train=128.")
    ] = None,
    setting: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Such as total_timesteps=200000 or preset=paper.")
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="Where torch trains.")] = "cpu",
    generator: Annotated[
        str | None, Option(metavar="NAME", help="The family that samples rows; by default pvae.")
    ] = None,
    threads: Annotated[
        int | None, Option(metavar="N", help="Stages to run side by side; by default one per core, up to 4.")
    ] = None,
    error_cost: Annotated[
        list[str] | None, Option(metavar="LABEL=COST", help="What it costs to miss a class, in the prices' currency.")
    ] = None,
    cv: Annotated[
        int | None, Option(metavar="K", help="Score a file in K folds; 0 is one split. A small file gets 5.")
    ] = None,
    by: Annotated[list[str] | None, Option(metavar="COL", help="Also report on this column's subgroups.")] = None,
    outages: Annotated[
        float, Option(metavar="P", help="Train for each test being refused in this share of cases.")
    ] = 0.0,
    rounds: options.Rounds = None,
    wait_price: options.WaitPrice = None,
    as_json: options.Json = False,
    *,
    table: dict[str, Any],
    guarantee: dict[str, Any],
) -> None:
    """Train a policy, save it, and show how it does on rows that it has not seen."""
    cap, settings = options.parse_budget(budget), options.parse_pairs("--setting", setting)
    if error_cost:
        if "error_costs" in table:
            raise ValueError("Give either --error-cost or --error-costs, not both.")
        table["error_costs"] = dict(
            options.split_pair("--error-cost", pair, lambda label: label) for pair in error_cost
        )
    is_quick = agent in _QUICK if agent else reward is None
    own_options = options.parse_pairs("--task-option", task_option)
    task, origin, n_folds = sources.task_to_train(source, table, own_options, seed, cv if is_quick else cv or 0)

    import agents
    from agents.cross_validation import CrossValidation, refits
    from agents.storage import folder as storage
    from agents.training.sampled import about_samples
    from benchmarks.report import subgroups, summary
    from benchmarks.report.comparison import POLICY, Comparison

    if agent is None:  # only odin takes a reward, and it takes no goal
        wants_auto = task.options is None or mean_spend is not None or tolerance is not None
        agent = "auto" if wants_auto and reward is None else "odin"
    folder = out or Path("runs", f"{task.name}-{agent}")
    outputs = TrainingOutputs.claimed(folder, results, [source, *table.values()])
    for name in by or ():
        subgroups.subgroup_labels(task, name)  # a mistake should surface before training
    logs, started = folder / storage.LOG_FOLDER / time.strftime("%Y%m%d-%H%M%S"), time.process_time()
    how = {
        "agent": agent,
        "budget": cap,
        "cost_weight": cost_weight,
        "seed": seed,
        "mean_spend": mean_spend,
        **guarantee,
    }
    how |= {"tolerance": tolerance, "reward": reward, "missing": missing, "settings": settings}
    how |= {"device": device, "n_threads": threads, "outages": outages, "generator": generator}
    how |= {"rounds": rounds, "wait_price": wait_price or 0.0}
    model = agents.train(task, **how, log_dir=logs)
    parts = refits(task, n_folds, _REPEATS if is_quick and len(task.test) < 2000 else 1, **how) if n_folds else []
    folds, seconds = CrossValidation.of(parts) if parts else None, time.process_time() - started
    model.details |= origin | ({} if folds is None else {"cross_validation": folds.to_json()})
    checksum = outputs.save(model)
    try:
        found = Comparison(model, task, with_rivals=True, refits=parts)
    except Exception as error:
        raise OSError(f"The model was saved in {folder}, but its report failed: {error}") from error
    if found.refutation:
        model = found.model = model.without_guarantee()
        model.details["warnings"].append(f"{found.refutation} So the model makes no promise.")
        complain("warning", model.details["warnings"][-1])
        checksum, found.refutation = outputs.save(model), None
    written = outputs.describe(checksum, found, by or (), folds)
    scores, yardsticks, details = found.scores, found.yardsticks, model.details
    if as_json:
        about = {"task": task.name, "agent": agent, "seed": seed, "cpu_seconds": seconds, "out": str(folder)}
        about["scored_by"] = "cross-validation" if parts else "test rows"
        about |= {"chosen": details.get("chosen", agent), "summary": details.get("summary", [])}
        about |= {key: details[key] for key in ("guarantee", "cross_validation") if key in details}
        about["fidelity"] = {key: value for key, value in details.get("fidelity", {}).items() if key != "columns"}
        return print_json(
            {**scores, **about, "yardsticks": yardsticks, "notices": [*details["warnings"], *task.notices]}
        )
    say()
    print_scores(f"{agent} on {task.name}", found)
    if folds is not None:
        say()
        print_folds(details["cross_validation"])
        say()
    sampled = [about_samples(details["fidelity"])] if "fidelity" in details else []
    for sentence in filter(None, (details.get("promise"), *details.get("summary", ()), *sampled)):
        say(sentence)
    if examples := summary.examples(found.task, found.played[POLICY].result):
        say()
        say("Examples:")
        print_examples(examples, "your model says" if "follow" in table else "truth")
    say()
    say(f"Trained in {seconds:.0f} CPU seconds and saved in {folder}")
    further = [("training curves", f"tensorboard --logdir {logs.parent}")] * logs.exists()
    for title, what in (
        *written.items(),
        *further,
        ("try a case", f"acqenv ask {folder}{' --follow MODULE:NAME' * ('follow' in table)}"),
    ):
        say(f"  {title + ':':<19}{what}")


@options.with_group("reading", options.READING)
@options.with_group("changes", options.CHANGES)
def evaluate(
    folder: options.ModelFolder,
    data: Annotated[str, Option(metavar="SOURCE", help="A file of new rows, or the built-in task it was trained on.")],
    budget: options.Budget = None,
    cost_weight: options.CostWeight = None,
    split: Annotated[str, Option(metavar="NAME", help="The rows of a built-in task: train, val or test.")] = "test",
    rounds: options.Rounds = None,
    wait_price: options.WaitPrice = None,
    against: Annotated[
        Path | None, Option(metavar="DIR", help="Another model: say whether this one is better, on the same rows.")
    ] = None,
    empty: Annotated[
        str | None, Option(metavar="MEANING", help="not-ordered or no-result; by default as in training.")
    ] = None,
    as_json: options.Json = False,
    *,
    changes: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Score a saved model, beside current practice, buying nothing and buying everything."""
    from benchmarks.report.against import against as compare
    from benchmarks.report.comparison import POLICY, Comparison

    model = sources.load_model(folder, **changes)
    if waiting := {name: own for name, own in (("rounds", rounds), ("wait_price", wait_price)) if own is not None}:
        model = dataclasses.replace(model.without_guarantee(), terms=model.terms.but(**waiting))
    task = sources.task_to_score(model, data, split, reading, empty)
    if against is not None:
        other = sources.load_model(against, changes.get("prices"), without_guarantee=True, follow=changes.get("follow"))
        its_task = sources.task_to_score(other, data, split, reading, empty, like=model)
    cap = model.check_budget(None if budget is None else options.parse_budget(budget))
    found = Comparison(model, task, split=split, budget=cap, cost_weight=cost_weight)
    played, scores, yardsticks = found.played[POLICY], found.scores, found.yardsticks
    doubts = []
    if model.guarantee is not None and played.cost_weight != model.cost_weight and model.cost_weight_range:
        doubts.append(f"The model's guarantee holds only at its own cost weight of {model.cost_weight:g}.")
    elif found.refutation:
        doubts.append(found.refutation)
    for doubt in doubts:
        complain("warning", doubt)
    about: dict[str, Any] = {"task": task.name, "yardsticks": yardsticks, "notices": [*task.notices, *doubts]}
    if against is not None:
        how = {"split": split, "budget": None if budget is None else cap, "cost_weight": cost_weight, **waiting}
        about["against"] = compare(model, task, other, its_task, **how)
    if as_json:
        return print_json(scores | about)
    print_scores(f"{folder} on {task.name}", found)
    if against is not None:
        say()
        print_against(about["against"], against)
