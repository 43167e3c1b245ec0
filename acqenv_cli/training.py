"""``acqenv train`` and ``acqenv evaluate``."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acqenv_cli import options
from acqenv_cli.printing import print_examples, print_json, print_scores, say

PICTURE = "purchases.png"


def train(
    source: Annotated[str, Argument(metavar="SOURCE", help="A built-in task; see acqenv list.")],
    agent: Annotated[str, Option(metavar="NAME", help="The agent to train; see acqenv list.")] = "odin",
    budget: options.Budget = None,
    cost_weight: options.CostWeight = None,
    seed: Annotated[
        int, Option(metavar="S", help="Seeds the training. A built-in task's rows stay the same.")
    ] = 0,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The model's folder.  [default: runs/SOURCE-AGENT]")
    ] = None,
    reward: Annotated[
        str | None, Option(metavar="NAME", help="Train on the terminal, order or shaped reward.")
    ] = None,
    missing: Annotated[
        str, Option(metavar="RULE", help="A test with no result: charge, refund or unavailable.")
    ] = "charge",
    task_option: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="An option of a built-in task, such as n_train=128."),
    ] = None,
    setting: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="A setting of the agent, such as total_timesteps=200000 or preset=paper.",
        ),
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="Where torch trains.")] = "cpu",
    as_json: options.Json = False,
) -> None:
    """Train a policy, save it, and show how it does on the test rows."""
    import acqenv
    import agents
    from agents import storage
    from benchmarks import plots, summary

    folder = out or Path("runs", f"{source}-{agent}")
    storage.check_destination(folder)
    task_options = options.parse_pairs("--task-option", task_option)
    task = acqenv.load_task(source, **task_options)
    logs = folder / storage.LOG_FOLDER / time.strftime("%Y%m%d-%H%M%S")
    started = time.process_time()
    model = agents.train(
        task,
        agent,
        options.parse_budget(budget),
        cost_weight,
        seed,
        reward=reward,
        missing=missing,
        settings=options.parse_pairs("--setting", setting),
        device=device,
        log_dir=logs,
    )
    seconds = time.process_time() - started
    model.details["task_options"] = task_options
    model.save(folder)

    scores, yardsticks = (
        acqenv.evaluate(model, task, budget=model.highest_budget),
        summary.yardsticks(model, task),
    )
    result = model.replay(task.test.values)
    storage.write_whole(folder / PICTURE, plots.to_png(plots.purchases_by_class(task, result)))
    if as_json:
        about = {"task": task.name, "agent": agent, "seed": seed, "cpu_seconds": seconds, "out": str(folder)}
        return print_json({**scores, **about, "yardsticks": yardsticks})
    say()
    print_scores(f"{agent} on {task.name}", scores, yardsticks)
    say()
    say("Examples:")
    print_examples(summary.examples(task, result))
    say()
    say(f"Trained in {seconds:.0f} CPU seconds and saved in {folder}")
    say(f"  which tests are bought for whom: {folder / PICTURE}")
    say(f"  training curves: tensorboard --logdir {logs.parent}")


def evaluate(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder written by acqenv train.")],
    data: Annotated[str, Option(metavar="SOURCE", help="The built-in task that it was trained on.")],
    budget: options.Budget = None,
    cost_weight: options.CostWeight = None,
    split: Annotated[
        str, Option(metavar="NAME", help="The rows of a built-in task: train, val or test.")
    ] = "test",
    as_json: options.Json = False,
) -> None:
    """Score a saved model, beside buying nothing and buying everything."""
    import acqenv
    import agents
    from benchmarks import summary

    model = agents.load(folder)
    task = acqenv.load_task(
        data, **(model.details.get("task_options", {}) if data == model.details["task"] else {})
    )
    cap = model.highest_budget if budget is None else options.parse_budget(budget)
    scores = acqenv.evaluate(model, task, split=split, budget=cap, cost_weight=cost_weight)
    yardsticks = summary.yardsticks(model, task, split, cost_weight)
    if as_json:
        return print_json({**scores, "task": task.name, "yardsticks": yardsticks})
    print_scores(f"{folder} on {task.name}", scores, yardsticks)
