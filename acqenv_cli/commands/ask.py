"""``acqenv ask``."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from acqenv_cli import options, sources
from acqenv_cli.printing import complain, print_json, say

if TYPE_CHECKING:
    from acqenv.problem.encoding import Feature
    from agents import Acquirer, Case

_SKIP, _QUIT = "/skip", "/quit"  # the slash keeps them apart from categories of the same name


@options.with_group("changes", options.CHANGES)
def ask(
    folder: options.ModelFolder,
    known: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="A known feature, or the answer to a request, which is paid for when it is asked. ? is no result.",
        ),
    ] = None,
    have: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A result already in hand: free, and never asked for.")
    ] = None,
    skip: Annotated[list[str] | None, Option(metavar="TEST", help="A test to refuse when it is asked for.")] = None,
    budget: Annotated[float | None, Option(metavar="B", help="Cap on what this case may spend.")] = None,
    cost_weight: Annotated[
        float | None, Option(metavar="C", help="For a model of auto or lookahead: another cost weight.")
    ] = None,
    case_file: Annotated[
        Path | None, Option("--case", metavar="FILE", help="Keep the case in this file, and resume it if it exists.")
    ] = None,
    explore: options.Explore = 0.0,
    as_json: Annotated[bool, Option("--json", help="Do not prompt: print the next request as JSON.")] = False,
    *,
    changes: dict[str, Any],
) -> None:
    """Work through one case, a test at a time."""
    from acqenv.problem.names import Names
    from agents.serving.case import check_agree
    from agents.serving.stepping import NO_RESULT, reply
    from generative.fitting.files import write_whole

    model = sources.load_model(folder, **changes)
    if explore and as_json and case_file is None:
        raise ValueError("With --json, --explore needs --case FILE, which keeps the case's draw from call to call.")
    answers, in_hand = _values(model, "--known", known), _values(model, "--have", have)
    check_agree(answers, in_hand)
    refused = {
        Names(test.name for test in model.schema.prices.tests).require("--skip", name, "tests") for name in skip or ()
    }
    if not as_json:
        say(f"Type each value; {NO_RESULT} for no result, {_SKIP} if a test cannot be had, {_QUIT} to stop early.")
        stakes, is_new = model.schema.target.stakes, case_file is None or not case_file.exists()
        for feature in (one for one in model.schema.known if one.name == stakes and is_new):
            if feature.name not in answers | in_hand:  # no case can begin without it
                if (amount := _prompt(feature)) == _QUIT:
                    return None
                answers[feature.name] = None if amount == _SKIP else amount
    case, typed = _open(model, answers, in_hand, budget, cost_weight, case_file, explore)

    def keep() -> None:
        """The file also holds the values of a panel that is not yet complete."""
        if case_file is not None:
            waiting = {name: value for name, value in typed.items() if name not in case.values}
            write_whole(case_file, json.dumps(json.loads(case.to_json()) | {"pending": waiting}).encode())

    keep()  # a file that cannot be written should not cost an answer first
    for feature in () if as_json or case.order else model.schema.known:
        if feature.name not in case.values:
            if (value := _prompt(feature)) == _QUIT:
                break
            case = _knowing(model, case.to_json(), {feature.name: None if value == _SKIP else value})
            keep()
    else:
        _converse(model, case, answers, typed, refused, keep, prompt=not as_json)
    if unused := [name for name in answers if name not in case.values and not (case_file and name in typed)]:
        complain("warning", f"Not used, as the policy has not asked for it: {', '.join(unused)}.")
    if as_json:
        return print_json(reply(model.schema, case))
    say()
    _print_reasons(case)
    say(f"{'Prediction' if case.done else 'Stopped early. Prediction'}: {_belief(model, case)}")
    if promise := case.caveat or model.details.get("promise"):
        say(promise)


def _print_reasons(case: Case) -> None:
    from acqenv.episode.summary import show

    if reasons := case.reasons:
        before = f"the chance of {show(case.prediction)} was {case.prior:.0%}"
        before = before if case.probabilities else f"the answer was {show(case.prior)}"
        say(f"Before anything was known, {before}. Then:")
    for reason in reasons:
        say(f"  {reason}")


def _open(
    model: Acquirer,
    answers: dict[str, Any],
    have: dict[str, Any],
    budget: float | None,
    cost_weight: float | None,
    file: Path | None,
    explore: float,
) -> tuple[Case, dict[str, Any]]:
    """Resume the case in `file`, or start one. Also return the values that it holds for an unfinished panel."""
    from agents.serving.stepping import known_among

    known = known_among(model.schema, answers)
    if file is None or not file.exists():
        return model.start(known, budget, cost_weight=cost_weight, have=have, explore=explore), {}
    case = model.resume(text := file.read_bytes())
    for name, asked, fixed in (("budget", budget, case.budget), ("cost weight", cost_weight, case.cost_weight)):
        if asked not in (None, fixed):
            raise ValueError(f"The case in {file} has a {name} of {fixed:g}, which cannot be changed.")
    settled = (dict.fromkeys(known) if case.order else {}) | case.values
    if changed := [name for name, value in answers.items() if settled.get(name, value) != value]:
        raise ValueError(f"The case in {file} already has another value for {changed[0]!r}. Start a new file.")
    if changed := [name for name, value in have.items() if case.values.get(name) != value]:
        raise ValueError(f"The case in {file} began without that result in hand for {changed[0]!r}. Start a new file.")
    return _knowing(model, case.to_json(), known), json.loads(text).get("pending", {})


def _knowing(model: Acquirer, text: str, known: dict[str, Any]) -> Case:
    record = json.loads(text)
    return model.resume(json.dumps(record | {"known": record["known"] | known}))


def _converse(
    model: Acquirer,
    case: Case,
    answers: dict[str, Any],
    typed: dict[str, Any],
    refused: set[str],
    keep: Callable[[], None],
    *,
    prompt: bool,
) -> None:
    """Answer requests from the command line's `answers`, then from the user if `prompt`, gathering both in `typed`."""
    from acqenv.episode.summary import show
    from agents.serving.stepping import answer_from

    features = {feature.name: feature for feature in model.schema.features}
    while (request := answer_from(case, typed | answers, refused)) is not None:
        typed |= {name: answers[name] for one in case.next_round() for name in one.features if name in answers}
        keep()
        if not prompt:
            return
        say()
        say(f"So far: {_belief(model, case)}")
        if len(together := case.next_round()) > 1:
            say(f"Order together: {', '.join(one.test for one in together)}. Then give their results.")
        say(f"Next: {request.test}, price {show(request.price)}")
        say(f"  {request.why}")
        for name in [name for name in request.features if name not in typed]:
            if (value := _prompt(features[name])) == _QUIT:
                return
            if value == _SKIP:
                case.skip()
                break
            typed[name] = value
            keep()
    keep()


def _prompt(feature: Feature) -> Any:
    """Ask until the answer is a valid value or a command."""
    from acqenv.episode.summary import cut, show
    from agents.serving.stepping import read_answer

    unit = f", in {feature.notation.unit}" if feature.notation.unit else ""
    options = f"number{unit}" if feature.categories is None else cut(", ".join(map(show, feature.categories)), 60)
    while True:
        say(f"  {feature.name} [{options}]: ", end="")
        try:
            text = input().strip()
            if text:
                return text.lower() if text.lower() in (_SKIP, _QUIT) else read_answer(feature, text)
        except EOFError:
            return _QUIT
        except ValueError as error:
            complain("error", error)


def _values(model: Acquirer, flag: str, pairs: list[str] | None) -> dict[str, Any]:
    """The raw values in a flag's NAME=VALUE pairs."""
    from acqenv.problem.names import Names
    from agents.serving.stepping import read_answer

    features = {feature.name: feature for feature in model.schema.features}
    names = Names(features)
    values: dict[str, Any] = {}
    for written, text in (options.split_pair(flag, pair, names.find) for pair in pairs or ()):
        name = names.require(flag, written, "features")
        if values.setdefault(name, value := read_answer(features[name], text)) != value:
            raise ValueError(f"{flag} gives two values for {name!r}.")
    return values


def _belief(model: Acquirer, case: Case) -> str:
    from acqenv.episode.summary import show

    sure = "" if case.probabilities is None else f" ({case.probabilities[case.prediction]:.0%})"
    sure += f" because {case.reason}" if case.reason else ""
    sure += "" if case.interval is None else f" ({show(case.interval[0])} to {show(case.interval[1])})"
    start = "refer to a person; leaning to " * case.referred
    return f"{start}{model.schema.target.name} = {show(case.prediction)}{sure}, having spent {show(case.spent)}"
