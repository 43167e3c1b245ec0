"""``acqenv list``."""

from __future__ import annotations

from acqenv_cli import options
from acqenv_cli.printing import print_json, print_table, say


def list_all(as_json: options.Json = False) -> None:
    """List the built-in tasks and the agents."""
    from acqenv.datasets import describe, task_names
    from acqenv.envs.registration import env_id
    from agents.registry import AGENTS

    tasks = [{**describe(name), "env_id": env_id(name)} for name in task_names()]
    agents = [{"name": name, "description": agent.__doc__.split("\n")[0]} for name, agent in AGENTS.items()]
    if as_json:
        return print_json({"tasks": tasks, "agents": agents})
    print_table(
        ["task", "data", "description"], ([task["name"], task["origin"], task["description"]] for task in tasks)
    )
    say(f"Each is the Gymnasium env {env_id('NAME')}.")
    say()
    print_table(["agent", "description"], ([agent["name"], agent["description"]] for agent in agents))
