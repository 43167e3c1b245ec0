"""The trained model: encoding, prices, predictor and policy together."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from acqenv import Task
from acqenv.checks import as_tuple
from acqenv.episode.policies import ScoringPolicy, best_actions
from acqenv.episode.replay import act, reads
from acqenv.episode.rules import Rules
from acqenv.models.choice import Models
from acqenv.problem.names import Names
from acqenv.problem.prices import MICRO, Budget
from acqenv.problem.terms import Terms
from agents.policies.adoption import adopt
from agents.serving import manifest
from agents.serving.calibration import calibrated, to_calibrate_on
from agents.serving.case import Case
from agents.serving.exploring import check_alone, draw_turns, own_stream
from agents.serving.model import TrainedModel
from agents.serving.rough_generator import give_generator
from agents.serving.tables.drift import training_profile
from agents.serving.trace import Sources, Trace, acquire

if TYPE_CHECKING:
    import pandas as pd


class Acquirer(TrainedModel):
    """A trained policy with all it needs, from :func:`agents.train`, :func:`agents.load` or :meth:`from_policy`.

    It is itself a policy, so :func:`acqenv.evaluate` takes it.

    Attributes
    ----------
    schema : Schema
        The encoding and the prices.
    policy, predictor
    budget, cost_weight, missing, allow_stop, rounds, wait_price
        What it was trained with.
    guarantee : Guarantee or None
        What it promises, and under which terms.
    details : dict
        JSON data on where it came from: the agent, the task, the seed and the settings.

    Examples
    --------
    >>> import acqenv, agents
    >>> task = acqenv.load_task("Cube")
    >>> model = agents.train(task, "composite", 2, predictor=acqenv.default_predictor(task), progress=False)
    >>> model.start().next().price
    1.0
    """

    @classmethod
    def from_policy(
        cls,
        task: Task,
        policy: Any,
        predictor: Any = None,
        *,
        budget: Budget = None,
        cost_weight: float | None = None,
        missing: str = "charge",
        allow_stop: bool = True,
        rounds: int | None = None,
        wait_price: float = 0.0,
    ) -> Self:
        """Wrap a policy that was trained on `task`'s env with the given arguments.

        A Stable-Baselines3 model takes its best *legal* action from then on. `predictor` defaults to the task's.
        """
        details = {"agent": None, "task": task.name, **about_table(task)}
        others: dict[str, Any] = {
            "missing": missing,
            "allow_stop": allow_stop,
            "rounds": rounds,
            "wait_price": wait_price,
        }
        terms = Terms.of(task, budget=budget, cost_weight=cost_weight, **others)
        if reads(policy) == task.layout.size_with_rounds and not terms.has_rounds:
            raise ValueError("The policy was trained on an env with rounds. Give the same rounds and wait_price.")
        policy, predictor = adopt(policy, task.schema), Models(task, predictor).predictor()
        give_generator(model := cls(task.schema, policy, predictor, terms, details), task)
        return model

    def _asked_at(self, cost_weight: float | None) -> Self:
        model, span = self if cost_weight is None else self._at(cost_weight), self.cost_weight_range
        if model is not self and self.guarantee is not None:
            warnings.warn(
                f"The model was calibrated at a cost weight of {self.cost_weight:g}, "
                "and its guarantee may not hold at another.",
                stacklevel=3,
            )
        if model is not self and span is not None and model.cost_weight and not span[0] <= model.cost_weight <= span[1]:
            warnings.warn(
                f"The policy was trained with cost weights of 0 and from {span[0]:.3g} to {span[1]:.3g}, "
                f"so at {cost_weight:g} it may buy poorly.",
                stacklevel=3,
            )
        return model

    def start(
        self,
        known: Mapping[str, Any] | None = None,
        budget: float | None = None,
        *,
        cost_weight: float | None = None,
        unavailable: Iterable[str] = (),
        have: Mapping[str, Any] | None = None,
        explore: float = 0.0,
        seed: int | None = None,
    ) -> Case:
        """Begin a live case.

        Parameters
        ----------
        known : mapping, optional
            Raw values of the known features. One that is not given is missing.
        budget : float, optional
            By default the highest it was trained with; ``math.inf`` is no cap.
        cost_weight : float, optional
            For ``auto`` and ``lookahead``, in place of the one it was trained with.
        unavailable : iterable of str
            Tests that are not on offer for this case.
        have : mapping, optional
            Results that are already in hand. They cost nothing and are never asked for. A missing value is not in hand.
        explore : float
            With this chance the case goes on once the policy stops, and asks for the other tests in a random order, as
            far as its budget goes. The logs of such cases show the worth of tests that the policy does not buy.
        seed : int, optional
            Settles that draw. Without it, each case has its own.
        """
        model, cap = self._asked_at(cost_weight), self._one_budget(budget)
        if doubt := self._doubt_about(tests := as_tuple(unavailable)):
            warnings.warn(doubt, stacklevel=2)
        (turns,) = draw_turns(1, len(self.schema.prices.tests), explore, own_stream(seed))
        return Case(model, {} if known is None else known, cap, tests, have, turns)

    def with_cost_weight(self, cost_weight: float, *, calibrate: Any = None) -> Self:
        """The same ``auto`` or ``lookahead`` model at another cost weight, which it also keeps when saved.

        `calibrate` is as in :meth:`with_prices`.
        """
        return self._changed(self._at(cost_weight), "another cost weight", calibrate, may_spend_less=False)

    def _changed(self, model: Self, change: str, rows: Any, *, may_spend_less: bool = True) -> Self:
        """`model`, which is this one after a `change`, with its guarantee set anew on `rows`."""
        if rows is None and (model is self or self.guarantee is None):
            return model
        if self.guarantee is None:
            raise ValueError("calibrate is for a model with a guarantee, and this one has none.")
        if rows is None:
            raise ValueError(
                f"The model's guarantee would not hold at {change}. Give rows that it was not trained on, with their "
                "targets, as calibrate= (--calibrate). Or give it up first: without_guarantee() (--without-guarantee)."
            )
        from acqenv.scoring.held_out import task_to_score

        task = task_to_score(self.schema, rows, self.details.get("origin"))
        for notice in task.notices:
            warnings.warn(notice, stacklevel=3)
        own, groups = to_calibrate_on(self.schema, task.test), task.groups.get("test")
        return calibrated(model, self.guarantee, own, groups, may_spend_less=may_spend_less)

    def with_prices(self, prices: Any, *, calibrate: Any = None) -> Self:
        """The same model at new prices, which it also keeps when saved. Nothing is trained.

        Parameters
        ----------
        prices : path, mapping or DataFrame
            A price list as for training, with the same tests. It may leave out the known features and ``requires``.
        calibrate : DataFrame or path, optional
            Rows with targets that the model was not trained on, to set its guarantee anew. Of the whole training table,
            the test rows are taken. A model with a guarantee needs them, or else :meth:`without_guarantee`.

        Warns
        -----
        UserWarning
            If the policy cannot choose anew, and is only billed at the new prices.
        """
        from acqenv.tables.price_file import price_table
        from acqenv.tables.price_list import parse_new_prices

        schema, notices = self.schema, list[str]()
        table, unused = (
            price_table(prices, Names(schema.prices.features), None, notices),
            self.details.get("other_columns", ()),
        )
        new = parse_new_prices(table, schema.features, schema.prices, ignore=[schema.target.name, *unused])
        model = self if (new, new.currency) == (schema.prices, schema.prices.currency) else self._repriced(new)
        if model is not self and not (isinstance(model.policy, ScoringPolicy) and model.policy.heeds_prices):
            notices.append(
                f"The policy of {self.details.get('agent') or 'this model'} cannot choose anew. It is billed at the "
                "new prices and keeps to the budget, but prefers the same tests as before. Train again, or use auto."
            )
        model = self._changed(model, "new prices", calibrate)
        for notice in notices:
            warnings.warn(notice, stacklevel=2)
        return model

    def resume(self, text: str | bytes) -> Case:
        """Go on with a case from :meth:`Case.to_json`."""
        return Case.from_json(self, text)

    def acquire(
        self,
        frame: pd.DataFrame,
        budget: float | None = None,
        *,
        cost_weight: float | None = None,
        sources: Sources | None = None,
        on_error: str = "raise",
        explore: float = 0.0,
        seed: int | None = None,
        total_budget: float | None = None,
    ) -> Trace:
        """Run every row of `frame` as a case, reading only the cells that the policy buys.

        Parameters
        ----------
        frame : DataFrame
            Raw values, by column name. An empty cell is a test with no result.
        budget, cost_weight : float, optional
            As in :meth:`start`.
        sources : mapping, optional
            A function per test, to use in place of its columns. It is called with a row of `frame`, and only
            when that test is bought. It returns the value, a mapping for a panel, or None for no result.
        on_error : {"raise", "skip"}
            With "skip", a source that fails is a refused test: it is not charged, the case goes on, and the trace's
            ``errors`` record it.
        explore, seed
            As in :meth:`start`: that share of the rows gets further tests.
        total_budget : float, optional
            For ``auto`` and ``lookahead``: a cap on the bills of all the rows together, spent where it saves most.

        Raises
        ------
        SourceError
            If a source fails. Its ``cases`` keep everything that was paid for until then.
        """
        check_alone(explore, total_budget)
        turns = partial(draw_turns, n_tests=len(self.schema.prices.tests), share=explore, rng=own_stream(seed))
        return acquire(
            self._asked_at(cost_weight), frame, self._one_budget(budget), sources, on_error, turns, total_budget
        )

    def predict_table(
        self,
        rows: Any,
        budget: float | None = None,
        *,
        id: str | None = None,
        next_test: bool = False,
        unavailable: Iterable[str] = (),
        progress: bool = False,
        have: Iterable[str] = (),
        explore: float = 0.0,
        seed: int | None = None,
        total_budget: float | None = None,
    ) -> pd.DataFrame:
        """The table that ``acqenv predict`` writes: a row for each of `rows`, in their order.

        After the answers come the values that were known or bought, and any target, so that it can train a new model.

        Parameters
        ----------
        rows : DataFrame
        budget, unavailable
            As in :meth:`start`, for every row.
        id : str, optional
            A column to copy. By default the columns that look like ids are copied.
        next_test : bool
            Make a work list. Filled cells were bought, at list prices, and empty ones are not yet done. A test that
            gave nothing has the text ``no result``. The columns ``next_test`` and ``next_price`` say what to get next.
        progress : bool
            Show a bar on stderr.
        have : iterable of str
            In a work list, columns whose results came free.
        explore, seed
            As in :meth:`start`. In a work list the draw follows from a row's id, so that it is the same every day.
        total_budget : float, optional
            As in :meth:`acquire`. In a work list it includes what the filled cells have cost.

        Warns
        -----
        UserWarning
            If columns have drifted from the training rows.
        """
        import pandas as pd

        from agents.serving.tables.batch import Batch

        batch = Batch(
            self,
            rows,
            self._one_budget(budget),
            id,
            next_test,
            as_tuple(unavailable),
            as_tuple(have),
            explore,
            seed,
            total_budget,
        )
        for notice in batch.notices:
            warnings.warn(notice, stacklevel=2)
        return pd.concat(batch.parts(progress))

    def check_budget(self, budget: Budget) -> Budget:
        """Return `budget`, or for None the highest trained one. Warn if it is outside the trained range."""
        if budget is None:
            return self.highest_budget
        asked, trained = map(self.schema.prices.budget_range, (budget, self.budget))
        if self.guarantee is not None and {asked[0] / MICRO, asked[-1] / MICRO} - {*self.guarantee.budgets}:
            warnings.warn(
                f"The guarantee was set under a budget of {self.highest_budget:g}, and may not hold under {budget}.",
                stacklevel=4,
            )
        if self.cost_weight_range is None and (asked[0] < trained[0] or asked[-1] > trained[-1]):
            how = "no budget" if self.budget is None else f"a budget of {self.budget}"
            warnings.warn(
                f"The policy was trained with {how}, so under {budget} it may buy poorly. The cap still holds. "
                "To serve several budgets, train with a range of them.",
                stacklevel=4,
            )
        return budget

    def _one_budget(self, budget: float | None) -> float:
        if isinstance(budget, tuple | list):
            raise ValueError(f"A case's budget is one number; got {budget!r}.")
        return float(self.check_budget(budget))  # type: ignore[arg-type]

    def predict(
        self, observation: np.ndarray, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation or each of a batch, with Stable-Baselines3's signature."""
        if np.shape(observation)[-1] == self.schema.layout.size and self.terms.has_rounds:
            raise ValueError("The model has rounds, so it needs an env with the same rounds and wait_price.")
        if isinstance(self.policy, ScoringPolicy) or self.trained_prices is not None:
            seen = self.rules.state_of(np.atleast_2d(np.asarray(observation, dtype=np.float32)))
            if isinstance(self.policy, ScoringPolicy):
                actions = best_actions(self.policy.legal_scores(seen, self.rules), deterministic)
                return actions.reshape(np.shape(observation)[:-1]), None
            observation = self.rules.observe(seen).reshape(np.shape(observation))
        arguments = {"state": state, "episode_start": episode_start, "deterministic": deterministic}
        return act(self.policy, observation, self.schema.layout, **arguments)

    def rules_on(self, task: Task) -> Rules:
        """The rules by which :func:`acqenv.evaluate` plays this model on `task`, unless it is given others."""
        as_trained = dataclasses.replace(self.schema, prices=self.trained_prices or self.schema.prices)
        if task.schema not in (self.schema, as_trained):
            raise ValueError(
                f"The model was trained on another encoding or price list than that of {task!r}. "
                "Evaluate it on the task it was trained on: the same rows, options and seed."
            )
        return self.rules

    def save(self, path: str | Path) -> None:
        """Write a folder that :func:`agents.load` opens. It holds no training rows, unless the agent is ``aaco``.

        An earlier model there is replaced in one step. A folder with other contents is refused.
        """
        manifest.write(self, Path(path))

    def __repr__(self) -> str:
        source = f"agent={self.details.get('agent')!r}, task={self.details.get('task')!r}"
        return f"Acquirer({source}, budget={self.budget}, cost_weight={self.cost_weight:g})"


def about_table(task: Task) -> dict[str, Any]:
    """What a model keeps in its details, to check later rows and price lists against its training table."""
    others = [] if task.test_table is None else list(task.test_table.columns)
    return {
        "profile": training_profile(task.schema, task.restored.train),
        "other_columns": others,
        "origin": task.origin,
    }
