"""``acqenv ask``."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from acqenv_cli import options
from acqenv_cli.printing import complain, print_json, say

if TYPE_CHECKING:
    from acqenv.problem.encoding import Feature
    from agents import Acquirer, Case

_NO_RESULT = "?"
_SKIP, _QUIT = "/skip", "/quit"  # the slash keeps them apart from categories of the same name


def ask(
    folder: options.ModelFolder,
    known: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="A known feature, or the answer to a request, which is paid for when it is asked. ? is no result.",
        ),
    ] = None,
    skip: Annotated[list[str] | None, Option(metavar="TEST", help="A test to refuse when it is asked for.")] = None,
    budget: Annotated[float | None, Option(metavar="B", help="Cap on what this case may spend.")] = None,
    cost_weight: Annotated[
        float | None, Option(metavar="C", help="For a lookahead model: another cost weight.")
    ] = None,
    case_file: Annotated[
        Path | None, Option("--case", metavar="FILE", help="Keep the case in this file, and resume it if it exists.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Do not prompt: print the next request as JSON.")] = False,
) -> None:
    """Work through one case, a test at a time."""
    import agents
    from acqenv.files import write_whole
    from acqenv.problem.names import Names

    model = agents.load(folder)
    features = {feature.name: feature for feature in model.schema.features}
    pairs = [options.split_pair("--known", pair) for pair in known or ()]
    texts = {Names(features).require("--known", name, "features"): text for name, text in pairs}
    answers = {name: _parse(features[name], text) for name, text in texts.items()}
    refused = {
        Names(test.name for test in model.schema.prices.tests).require("--skip", name, "tests") for name in skip or ()
    }
    if not as_json:
        say(f"Type each value; {_NO_RESULT} for no result, {_SKIP} if a test cannot be had, {_QUIT} to stop early.")
    case = _open(model, answers, budget, cost_weight, case_file, prompt=not as_json)

    def keep() -> None:
        if case_file is not None:
            write_whole(case_file, case.to_json().encode())

    _converse(model, case, answers, refused, keep, prompt=not as_json)
    if unused := [name for name in answers if name not in case.values]:
        complain("warning", f"Not used, as the policy has not asked for it: {', '.join(unused)}.")
    if as_json:
        request = case.next()
        asked = None if request is None else dataclasses.asdict(request)
        outcome = {"prediction": case.prediction, "probabilities": case.probabilities, "spent": case.spent}
        return print_json({"request": asked, "done": request is None, **outcome, "order": case.order})
    say()
    say(f"{'Prediction' if case.done else 'Stopped early. Prediction'}: {_belief(model, case)}")


def _open(
    model: Acquirer,
    answers: dict[str, Any],
    budget: float | None,
    cost_weight: float | None,
    file: Path | None,
    *,
    prompt: bool,
) -> Case:
    """Resume the case in `file`, or start one."""
    if file is not None and file.exists():
        case = model.resume(file.read_bytes())
        if budget is not None and budget != case.budget:
            raise ValueError(f"The case in {file} has a budget of {case.budget:g}, which cannot be changed.")
        if cost_weight is not None and cost_weight != case.cost_weight:
            raise ValueError(f"The case in {file} has a cost weight of {case.cost_weight:g}, which cannot be changed.")
        settled = {feature.name: None for feature in model.schema.known} | case.values
        if changed := [name for name, value in answers.items() if settled.get(name, value) != value]:
            raise ValueError(f"The case in {file} already has another value for {changed[0]!r}. Start a new file.")
        return case
    for feature in model.schema.known:
        if prompt and feature.name not in answers:
            reply = _prompt(feature)
            answers[feature.name] = None if reply in (_SKIP, _QUIT) else reply
    return model.start(
        {feature.name: answers.get(feature.name) for feature in model.schema.known}, budget, cost_weight=cost_weight
    )


def _converse(
    model: Acquirer, case: Case, answers: dict[str, Any], refused: set[str], keep: Callable[[], None], *, prompt: bool
) -> None:
    """Answer requests from the command line's values, and then from the user if `prompt`."""
    from acqenv.episode.summary import show

    features = {feature.name: feature for feature in model.schema.features}
    keep()
    while (request := case.next()) is not None:
        values = {name: answers[name] for name in request.features if name in answers}
        reply = _SKIP if request.test in refused else None
        if reply is None and len(values) < len(request.features):
            if not prompt:
                return
            say()
            say(f"So far: {_belief(model, case)}")
            say(f"Next: {request.test}, price {show(request.price)} ({request.why})")
            for name in [name for name in request.features if name not in values]:
                values[name] = reply = _prompt(features[name])
                if reply in (_SKIP, _QUIT):
                    break
        if reply == _QUIT:
            return
        case.skip() if reply == _SKIP else case.tell(values)
        keep()


def _prompt(feature: Feature) -> Any:
    """Ask until the answer is a valid value or a command."""
    from acqenv.episode.summary import cut, show

    options = "number" if feature.categories is None else cut(", ".join(map(show, feature.categories)), 60)
    while True:
        say(f"  {feature.name} [{options}]: ", end="")
        try:
            text = input().strip()
            if text:
                return text.lower() if text.lower() in (_SKIP, _QUIT) else _parse(feature, text)
        except EOFError:
            return _QUIT
        except ValueError as error:
            complain("error", error)


def _parse(feature: Feature, text: str) -> Any:
    from acqenv.tables.values import check_value

    return None if text.strip() in ("", _NO_RESULT) else check_value(feature, text)


def _belief(model: Acquirer, case: Case) -> str:
    from acqenv.episode.summary import show

    sure = "" if case.probabilities is None else f" ({case.probabilities[case.prediction]:.0%})"
    return f"{model.schema.target.name} = {show(case.prediction)}{sure}, having spent {show(case.spent)}"
