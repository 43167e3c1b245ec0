"""``acqenv list``."""

from __future__ import annotations

from acqenv_cli import options
from acqenv_cli.printing import print_json, print_table, say


def list_all(as_json: options.Json = False) -> None:
    """List the built-in tasks, the agents and the experiments."""
    from acqenv.datasets import describe, task_names
    from acqenv.envs.registration import env_id
    from agents.registry import AGENTS
    from benchmarks.reproductions.experiments import NAMES, experiment

    tasks = [{**describe(name), "env_id": env_id(name)} for name in task_names()]
    agents = [{"name": name, "description": str(agent.__doc__).split("\n")[0]} for name, agent in AGENTS.items()]
    experiments = [{"name": name, "description": str(experiment(name).__doc__)} for name in NAMES]
    if as_json:
        return print_json({"tasks": tasks, "agents": agents, "experiments": experiments})
    print_table(
        ["task", "env", "data", "description"],
        ([task["name"], task["env_id"].rpartition("-")[2], task["origin"], task["description"]] for task in tasks),
    )
    say(f"Each is a Gymnasium env of that version, such as {env_id('Cube')} or {env_id('Heart')}.")
    for title, entries in (("agent", agents), ("experiment", experiments)):
        say()
        print_table([title, "description"], ([entry["name"], entry["description"]] for entry in entries))
