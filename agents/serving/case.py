"""One live case: the policy asks for a test, and the user answers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from acqenv.checks import listing
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.prediction import answer
from acqenv.episode.replay import Player
from acqenv.episode.summary import why_not_likeliest
from acqenv.problem.names import Names
from acqenv.problem.prices import MICRO, Test, to_micro
from acqenv.tables.columns.values import check_value
from acqenv.tables.stakes import check_stakes
from agents.serving import case_file
from agents.serving.exploring import CAVEAT, further_tests
from agents.serving.model import TrainedModel
from agents.serving.outlook import AT_RANDOM, with_whys
from agents.serving.reasons import Moves, Reason, case_reasons, moves
from agents.serving.request import Request
from generative.fitting.forward import softmax

STOP = "STOP"


class Case:
    """An episode on a real case, begun with :meth:`Acquirer.start`. A call that raises leaves it as it was.

    Values are raw, as in the user's table. Numbers may come as text, and labels in any case.

    Examples
    --------
    >>> import acqenv, agents
    >>> task = acqenv.load_task("Cube")
    >>> model = agents.train(task, "composite", 2, predictor=acqenv.default_predictor(task), progress=False)
    >>> case = model.start()
    >>> while request := case.next():
    ...     case.tell(dict.fromkeys(request.features, 0.5))
    >>> case.spent
    2.0
    """

    def __init__(
        self,
        model: TrainedModel,
        known: Mapping[str, Any],
        budget: float,
        unavailable: Iterable[str],
        have: Mapping[str, Any] | None = None,
        turns: Any = (),
    ) -> None:
        self._model, self._schema, self._budget = model, model.schema, budget
        prices = self._schema.prices
        self._features, self._tests = Names(prices.features), Names(test.name for test in prices.tests)
        free = [feature.name for feature in self._schema.known]
        self._known = self._checked(
            known, free, "known", "is bought, so give it when it is asked for, or under have. The known features are"
        )
        in_hand = self._checked({} if have is None else have, prices.features, "have", "")
        self._have = {name: value for name, value in in_hand.items() if value is not None}
        check_agree(self._known, self._have)
        self._unavailable = [self._tests.require("unavailable", name, "tests") for name in unavailable]
        self._history: list[dict[str, Any]] = []
        self._request: Request | None = None  # a test that needs no round
        self._player = Player(model.policy, model.rules)
        self._has_strayed = False  # a resumed case has a step that the policy would not take
        self._turns = np.array(turns if np.any(turns) else [0] * len(prices.tests), dtype=np.int32)  # of further tests
        self._n_own: int | None = None  # the steps after which the policy stopped, once it has
        self._orders: dict[str, Request] = {}  # of the current round, until each is told or skipped
        self._is_sent = False  # whether that round is complete, so that only its results are to come
        self._ended_by = ""  # why it was stopped, if not by the policy
        self._answered: tuple[Any, Any] = (None, None)  # a state, with its predictions and its answer
        self._moved: tuple[Any, Any] = (None, None)  # a state, with what moved its answer
        self._n_sent = 0  # the rounds before it, with any in which every test was refused

        refused = self._refused = [index for index, test in enumerate(prices.tests) if test.name in self._unavailable]
        if (name := self._schema.target.stakes) is not None:
            check_stakes(self._schema.features[prices.features.index(name)], np.array([self.values.get(name)], float))
        cap = np.array([prices.budget_range(budget).start])
        self._state = model.rules.start(self._row(self.values), cap, refused, in_hand=True)

    def next(self) -> Request | None:
        """The test to do now, or None when the policy stops. It stays the same until told or skipped."""
        return next(iter(self.next_round()), None)

    def next_round(self) -> list[Request]:
        """The tests to order now, together, but for those already told or skipped. It is empty when the policy stops.

        A model without rounds asks for one test at a time, and so does any for a test that has no delay.
        """
        if unexplained := [request for request in self._wanted() if not request.why]:
            explained = {one.test: one for one in with_whys(self._model, self._state, unexplained)}
            self._request = self._request and explained.pop(self._request.test)
            self._orders |= explained
        return self._wanted()

    def _wanted(self) -> list[Request]:
        """:meth:`next_round`, with no work spent on saying why."""
        rules = self._model.rules
        while self._request is None and not self._is_sent:
            action, reasons = self._choice()
            if action == rules.stop and not self._orders:
                return []
            if action == rules.stop:
                self._is_sent = True
            else:
                self._ask(action, **reasons)
        return [self._request] if self._request else list(self._orders.values())

    def _ask(self, action: int, **reasons: Any) -> None:
        """Make a test the request or, if its result takes time, a part of the round."""
        rules, test = self._model.rules, self._schema.prices.tests[action]
        price = rules.schema.prices.micro_asking(self._state.fees_paid)[0, action]
        request = Request(test.name, self._lacking(test), float(price / MICRO), **reasons)
        if rules.rounds is None or not rules.schema.prices.delays[action] or self._state.done[0]:
            self._request = request
        else:
            state = rules.rounds.with_orders(self._state, self._only(test.name))
            self._state, self._orders[test.name] = rules.rounds.settled(state, state.done), request

    def _choice(self) -> tuple[int, dict[str, Any]]:
        """The policy's action and its reasons or, once it has stopped, any further test."""
        rules, state, policy = self._model.rules, self._state, self._model.policy
        if state.done[0]:
            self._n_own = len(self._history) if self._n_own is None else self._n_own
            return int(further_tests(state, rules, self._turns[None], self._refused)[0]), {
                "at_random": True,
                "why": AT_RANDOM,
            }
        reasons: dict[str, Any] = {}
        if isinstance(policy, ScoringPolicy):
            preferences = softmax(policy.legal_scores(state, rules))[0]
            action, *others = (a for a in np.argsort(-preferences, kind="stable").tolist() if state.legal[0, a])
            reasons["preference"] = float(preferences[action])
            if others:
                reasons["runner_up"] = [*self._tests, STOP][others[0]]
                reasons["runner_up_preference"] = float(preferences[others[0]])
        else:
            action = int(self._player(state)[0])
        if action == rules.stop and not self._orders:
            self._state = rules.apply(state, np.array([action]), self._row({}))
            return self._choice()
        return action, reasons

    def tell(self, values: Mapping[str, Any]) -> None:
        """Pay for a requested test and give its values. None means that it was done but gave no result.

        The tests of a round may be told in any order, one at a time or several at once.
        """
        tests = {one: self._schema.prices.tests[self._schema.prices.index[one.test]] for one in self._pending()}
        asked = list(dict.fromkeys(name for test in tests.values() for name in test.features))
        results = self._checked(values, asked, "tell", "was not asked for. The request is for")
        told = [one for one in tests if results.keys() >= {*one.features}]
        unused = results.keys() - {name for one in told for name in tests[one].features}
        if unused or not told:
            request = next((one for one in tests if unused & {*tests[one].features}), next(iter(tests)))
            lacking = listing(name for name in request.features if name not in results)
            raise ValueError(f"The test {request.test!r} also gives {lacking}. Give None where there is no result.")
        for request in told:
            own = {name: one for name, one in results.items() if name in tests[request].features}
            self._advance(
                request.test, {name: one for name, one in own.items() if one is not None or name in request.features}
            )

    def skip(self, test: str | None = None) -> None:
        """Refuse a requested test, by default the first, at no charge. It is never asked for again."""
        asked = Names(request.test for request in self._pending())
        self._advance(next(iter(asked)) if test is None else asked.require("skip", test, "requests"), None)

    @property
    def done(self) -> bool:
        """Whether the policy wants nothing more."""
        return not self._wanted()

    @property
    def prediction(self) -> Any:
        """The answer from what is known so far: the user's own label, or a number in the target's units."""
        return self._final()[1].tolist()[0]

    @property
    def referred(self) -> bool:
        """Whether, from what is known so far, the case should go to a person. The prediction is then only a leaning."""
        return bool(self._schema.objective(self._state.values).refers(self._predict())[0])

    @property
    def probabilities(self) -> dict[Any, float] | None:
        """The probability of each label so far; None for regression."""
        classes = self._schema.target.classes
        return None if classes is None else dict(zip(classes, self._predict()[0].tolist(), strict=True))

    @property
    def reason(self) -> str | None:
        """Why the case is referred, or its prediction is not the likeliest class; else None."""
        purpose = ", to keep its guarantee" * self.guaranteed
        return why_not_likeliest(self._schema, self._state.values[0], self._predict()[0], purpose)

    @property
    def prior(self) -> float:
        """The probability of the present answer, or the number, before anything was known of the case."""
        return float(self._moves().prior[0])

    @property
    def reasons(self) -> list[Reason]:
        """What each known feature, each result in hand and each test did to the answer, in that order.

        Their changes add up from :attr:`prior` to the probability of the present answer, or to the number.
        """
        steps = [(entry["test"], entry["values"] is not None) for entry in self._history]
        return case_reasons(self._schema, self._moves(), self.prediction, self.values, steps, self._unavailable)

    def _moves(self) -> Moves:
        if self._moved[0] is not self._state:
            free = self._schema.prices.known | np.isin(self._schema.prices.features, list(self._have))
            self._moved = self._state, moves(self._model, self._state, self._predict(), free[None])
        return self._moved[1]

    @property
    def guaranteed(self) -> bool:
        """Whether the model has a guarantee, and this case has kept to its terms."""
        return self._model.guarantee is not None and self.caveat is None

    @property
    def caveat(self) -> str | None:
        """A sentence on how the case has left the terms of the model's guarantee. None if it has not, or if none is."""
        model, prices = self._model, self._schema.prices
        if model.guarantee is None:
            return None
        # What a test with no result looks like depends on the rule that the model was calibrated with.
        asked = [(entry["values"], prices.tests[prices.index[entry["test"]]]) for entry in self._history]
        was_skipped = any(values is None for values, _ in asked)
        was_empty = any(values and all(one is None for one in values.values()) for values, _ in asked)
        departures = {
            self._ended_by: self._ended_by,
            "it has results in hand": self._have.keys() - {feature.name for feature in self._schema.known},
            "a test was not on offer": self._unavailable and model.missing != "unavailable",
            "a test was refused": was_skipped and model.missing != "refund",
            "a test with no result was charged": was_empty and model.missing != "charge",
            "it has tests that this model would not have asked for at these prices": self._has_strayed,
            CAVEAT: self._n_own is not None and len(self._history) > self._n_own,
        }
        lacking = prices.reveals[[prices.index[test] for test in self._unavailable]].any(axis=0)
        (found,) = model._caveats(self._state, lacking, next((text for text, is_so in departures.items() if is_so), ""))
        return f"The guarantee does not cover this case: {found}." if found else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The range in which the target lies, at the level that the model was trained with; None if it has none."""
        if self._model.intervals is not None:
            self._wanted()  # the policy may stop here
        bounds = self._model.bounds(self._state, self._predict(), np.array([self.guaranteed]))
        return None if bounds is None else (float(bounds[0, 0]), float(bounds[0, 1]))

    @property
    def budget(self) -> float:
        """The cap on the bill; infinity if there is none."""
        return self._budget

    @property
    def cost_weight(self) -> float:
        """The cost weight that the policy acts on."""
        return self._model.cost_weight

    @property
    def spent(self) -> float:
        """The bill so far, for the tests that were told."""
        rounds = self._model.rules.rounds
        return float(self._state.micro_spent[0] - (rounds.micro_open(self._state)[0] if rounds else 0)) / MICRO

    @property
    def rounds(self) -> int:
        """How many rounds have brought all their results. It is 0 for a model without rounds."""
        return int(np.sum(self._state.n_rounds))

    @property
    def waited(self) -> float:
        """The lengths of those rounds, summed."""
        return float(np.sum(self._state.waited))

    @property
    def order(self) -> list[str]:
        """The tests asked for and answered so far, skipped ones included."""
        return [entry["test"] for entry in self._history]

    @property
    def values(self) -> dict[str, Any]:
        """Every value given so far, by feature."""
        return case_file.values_in(self._known | self._have, self._history)

    def to_json(self) -> str:
        """The case as JSON, for :meth:`Acquirer.resume`. It holds the values given so far."""
        return case_file.write(self)

    @classmethod
    def from_json(cls, model: TrainedModel, text: str | bytes) -> Case:
        """Undo :meth:`to_json`. The model may have been retrained, if its features and prices are the same."""
        return case_file.read(cls, model, text)

    def _redo(self, test: str, values: Mapping[str, Any] | None, micro_paid: int | None = None) -> None:
        """Repeat a step. It happened, so it stands even if the policy would now ask otherwise, or at another price."""
        action, before = self._schema.prices.index[test], self._state
        if before.done[0]:
            self._has_strayed |= self._n_own is None
        elif self._model.rules.rounds:
            self._has_strayed |= test not in [request.test for request in self._wanted()]
        elif self._model.guarantee or not isinstance(self._model.policy, ScoringPolicy):
            self._has_strayed |= bool(self._player(before)[0] != action)  # and a recurrent policy sees each state
        self._request = None
        if test not in self._orders:
            self._ask(action)
            self._is_sent |= self._request is None
        if micro_paid is not None and values is not None:
            change = micro_paid - to_micro((self._request or self._orders[test]).price)
            self._state = self._state.but(micro_spent=self._state.micro_spent + change)
            self._has_strayed |= bool(change)
        self.skip(test) if values is None else self.tell(values)

    def _end(self, caveat: str) -> None:
        """Stop here, whatever the policy would buy."""
        self._state, self._ended_by = self._state.but(done=np.ones(1, dtype=bool)), caveat

    def _only(self, test: str) -> np.ndarray:
        return np.array([[name == test for name in self._schema.prices.index]])

    def _lacking(self, test: Test) -> tuple[str, ...]:
        values = self.values
        return tuple(name for name in test.features if name not in values)

    def _pending(self) -> list[Request]:
        if not (requests := self._wanted()):
            raise ValueError("The case is finished: the policy asks for nothing more.")
        return requests

    def _advance(self, test: str, results: dict[str, Any] | None) -> None:
        rules, row = (
            self._model.rules.under(missing="refund" if results is None else "charge"),
            self._row(results or {}),
        )
        self._history.append(entry := dict[str, Any](test=test, values=results))
        if rules.rounds is None or self._orders.pop(test, None) is None:
            self._state = rules.apply_at_once(self._state, np.array([self._schema.prices.index[test]]), row)
            self._request = None
            return
        state, entry["round"] = rules.rounds.received(self._state, self._only(test), row), self._n_sent
        if not self._orders:  # nobody waits for a test that was refused
            done = [one["test"] for one in self._history if one.get("round") == self._n_sent and one["values"]]
            state = rules.rounds.counted(state, np.isin([list(self._schema.prices.index)], done))
            self._is_sent, self._n_sent = False, self._n_sent + 1
        self._state = rules.rounds.settled(state, state.done)

    def _checked(
        self, values: Mapping[str, Any], allowed: Sequence[str], argument: str, otherwise: str
    ) -> dict[str, Any]:
        if not hasattr(values, "items"):
            raise ValueError(f"{argument} takes a mapping from feature to value; got {values!r}.")
        features, checked = {feature.name: feature for feature in self._schema.features}, {}
        for written, value in values.items():
            name = self._features.require(argument, written, "features")
            if name in checked:
                raise ValueError(f"{argument} gives {name!r} twice, in different spellings.")
            if name not in allowed:
                raise ValueError(f"{name!r} {otherwise} {listing(allowed) or 'none'}.")
            checked[name] = check_value(features[name], value)
        return checked

    def _row(self, values: Mapping[str, Any]) -> np.ndarray:
        row = np.full((1, len(self._schema.features)), np.nan, dtype=np.float32)
        for position, feature in enumerate(self._schema.features):
            if values.get(feature.name) is not None:
                row[0, position] = feature.encode(np.array([values[feature.name]], dtype=object))[0]
        return row

    def _raw(self) -> np.ndarray:
        """(1, n_features): the numbers as they were given, and the indices of the categories."""
        raw, values = self._state.values.astype(float), self.values
        for place in self._schema.columns.numeric.tolist():
            raw[0, place] = np.float64(values.get(self._schema.features[place].name))
        return raw

    def _predict(self) -> np.ndarray:
        return self._final()[0]

    def _final(self) -> tuple[np.ndarray, np.ndarray]:
        if self._answered[0] is not self._state:
            predictions = answer(self._model.predictor, self._schema, self._state)
            self._answered = self._state, self._model.final(self._state, predictions, self._raw())
        return self._answered[1]

    def __repr__(self) -> str:
        return f"Case(order={self.order}, spent={self.spent:g}, prediction={self.prediction!r})"


def check_agree(known: Mapping[str, Any], have: Mapping[str, Any]) -> None:
    """Raise if the two give one feature different values."""
    if twice := [name for name, value in have.items() if len({value, known.get(name)} - {None}) > 1]:
        raise ValueError(f"known and have give different values for {twice[0]!r}.")
