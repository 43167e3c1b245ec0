"""A batch of running episodes: the hidden rows behind the single env and the vector env."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
from gymnasium.spaces import Box, Discrete

from acqenv.checks import check_choice
from acqenv.datasets import load_task
from acqenv.envs.sources import LABELS, REAL_FRACTION, RowSource
from acqenv.episode.illegal import choose
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.episode.step import Belief, Step
from acqenv.models.choice import Models
from acqenv.models.fitting import VAEGenerator
from acqenv.models.samples import with_gaps
from acqenv.problem.prices import Budget, draw_budgets
from acqenv.problem.task import Task
from acqenv.problem.terms import TERM_NAMES, Terms

_QUEUE_CELLS = 4096  # per lane; bounds the queue's memory on wide tables


class EnvArguments(TypedDict, total=False):
    """What both envs take, as :class:`acqenv.AcquisitionEnv` explains it."""

    split: str
    transitions: str
    real_fraction: float
    labels: str
    cost_weight: float | None
    budget: Budget
    allow_stop: bool
    illegal: str
    missing: str
    outages: float
    rounds: int | None
    wait_price: float
    answers: bool
    predictor: Any
    generator: Any
    device: str
    # With a built-in name, these and the task's own options go to load_task.
    n_train: int
    n_val: int
    missing_rate: float
    missing_by: str
    seed: int
    error_costs: Any
    referral_cost: float


class Episodes:
    """Runs `n` episodes side by side, each in a *lane*. The arguments are those of :class:`acqenv.AcquisitionEnv`.

    Each lane has its own random generator and draws its coming rows a queue at a time. That keeps the
    generator's calls batched, and makes a lane's episodes depend on its seed alone, not on `n`.
    """

    def __init__(
        self,
        n: int,
        task: Task | str | None,
        /,
        *,
        split: str = "train",
        transitions: str = "pvae",
        real_fraction: float = REAL_FRACTION,
        labels: str = LABELS,
        illegal: str = "stop",
        predictor: Any = None,
        generator: Any = None,
        device: str = "cpu",
        **others: Any,
    ) -> None:
        given = {name: others.pop(name) for name in TERM_NAMES if name in others}
        task = _resolve_task(task, others)
        if split == "test" and task.test.needs_restoring:
            task = replace(task, test=task.restorations(split)[0])
        self.task = task = task.restored
        self.models = Models(task, predictor, generator, device=device)
        self.source = RowSource(task, self.models, split, transitions, real_fraction, labels)
        self.rules = Rules(task.schema, terms := Terms.of(task, **given), illegal)
        self.terms, self._budgets = terms, task.prices.budget_range(terms.budget)  # a curriculum may change them

        n_features, dtype = len(task.features), task.train.targets.dtype
        depth = int(np.clip(_QUEUE_CELLS // n_features, 8, 128))
        self.rngs: dict[int, np.random.Generator] = {}
        self._queued_values = np.empty((n, depth, n_features), dtype=np.float32)
        self._queued_targets = np.empty((n, depth), dtype=dtype)
        self._queued_sampled = np.empty((n, depth), dtype=bool)
        self._queued_budgets = np.empty((n, depth), dtype=np.int64)
        self._cursor = np.full(n, depth)
        self._values = np.zeros((n, n_features), dtype=np.float32)
        self._targets = np.zeros(n, dtype=dtype)
        self._sampled = np.zeros(n, dtype=bool)
        blank = self.rules.start(self._values, np.zeros(n, dtype=np.int64))
        self.belief = self._start = Belief(blank, task.target, self.models.predictor())
        self.started = False
        # Any training happens now, so that no step waits for it.
        if self.source.samples and isinstance(own := self.models.generator(), VAEGenerator) and own.complaint:
            advice = "To train on real rows, use transitions='data'."
            if generator is None and task.options is None:  # a built-in id keeps its dynamics
                self.source = replace(self.source, transitions="data")
                advice = "So this env takes real rows. To sample all the same, pass generator='pvae'."
            warnings.warn(f"{own.complaint} {advice}", stacklevel=3)

    @property
    def state(self) -> State:
        """What each episode has seen so far."""
        return self.belief.state

    def seed(self, lane: int, rng: np.random.Generator) -> None:
        """Give a lane a new random generator, and forget the rows drawn with the old one."""
        self.rngs[lane] = rng
        self._cursor[lane] = self._queued_targets.shape[1]

    def set_budget(self, budget: Budget) -> None:
        """Give later episodes another budget. The rows that were drawn ahead under the old one are dropped."""
        self.terms, self._budgets = self.terms.but(budget=budget), self.task.prices.budget_range(budget)
        self._cursor[:] = self._queued_targets.shape[1]

    def reset(self, lanes: np.ndarray, options: Mapping[str, Any] | None = None) -> None:
        """Start new episodes. `options` may hold a ``budget`` and a ``row``, for all lanes or one per lane."""
        rows, budgets = self._read_options(options or {}, lanes)
        for lane in lanes[self._cursor[lanes] == self._queued_targets.shape[1]].tolist():
            self._refill(lane)
        slot = (lanes, self._cursor[lanes])
        self._cursor[lanes] += 1
        if rows is None:
            self._values[lanes], self._targets[lanes] = self._queued_values[slot], self._queued_targets[slot]
            self._sampled[lanes] = self._queued_sampled[slot]
        else:
            real = self.task.rows(self.source.split)[rows]
            self._values[lanes], self._targets[lanes], self._sampled[lanes] = real.values, real.targets, False
        fresh = self.rules.start(
            self._values[lanes],
            self._queued_budgets[slot] if budgets is None else budgets,
            uniform=lambda shape: np.stack([self.rngs[lane].random(shape[1]) for lane in lanes.tolist()]),
        )
        everyone = len(lanes) == len(self.state)  # lanes come in order
        self.belief = self.belief.moved_to(fresh if everyone else self.state.with_rows(lanes, fresh), lanes)
        self._start = self._start.moved_to(fresh if everyone else self._start.state.with_rows(lanes, fresh), lanes)
        self.started = True

    def step(self, actions: Any) -> Step:
        """Carry out one action per lane. A lane whose episode has ended stays as it is."""
        before = self.belief
        actions, illegal = choose(self.rules, before.state, actions, self.rngs.__getitem__)
        buying = self.rules.buys(actions)
        if self.rules.rounds:  # a round that is sent brings results too
            buying |= before.state.ordered.any(axis=1)
        if self.source.stepwise:
            self._redraw(np.flatnonzero(buying & self._sampled))
        self.belief = before.moved_to(self.rules.apply(before.state, actions, self._values), buying)
        return Step(
            action=actions,
            illegal=illegal,
            target=self._targets.copy(),
            cost_weight=self.terms.cost_weight,
            schema=self.rules.schema,
            _rules=self.rules,
            _start=self._start,
            _before=before,
            _after=self.belief,
        )

    def end(self, lanes: np.ndarray) -> None:
        """Mark episodes as over that have not stopped, so that no further step changes them."""
        if lanes.any():
            state = self.state.but(done=self.state.done | lanes)
            self.belief = self.belief.moved_to(state, np.zeros_like(lanes))

    def observe(self) -> np.ndarray:
        """Fresh observations."""
        return self.rules.observe(self.state)

    def masks(self, state: State | None = None) -> np.ndarray:
        """(n, n_actions) bool, read-only: the legal actions, now or in another `state`."""
        return self.rules.layout.mask((self.state if state is None else state).legal)

    def spaces(self) -> tuple[Box, Discrete]:
        """One lane's observation space and action space."""
        layout = self.rules.layout
        return layout.space(self.rules.observation_size - layout.size), Discrete(layout.n_tests + layout.n_answers)

    def outcome(self, step: Step) -> dict[str, np.ndarray]:
        """The closing info of the episodes that `step` ended, one entry per such episode."""
        target, done, predictions = self.task.target, step.done, step.final_predictions
        info = {"spent": step.after.spent[done], "n_acquired": self.rules.n_acquired(step.after)[done]}
        if self.rules.rounds:
            info |= {"rounds": step.after.n_rounds[done], "waited": step.after.waited[done]}
        if target.referral_cost is not None:
            info["referred"] = self.task.schema.objective(step.after.values[done]).refers(predictions)
        if target.n_classes:
            answers = step.after.answer[done] if self.terms.answers else target.objective.decide(predictions)
            return {**info, "prediction": answers, "target": step.target[done], "probabilities": predictions}
        return {**info, "prediction": target.decode(predictions), "target": target.decode(step.target[done])}

    def _refill(self, lane: int) -> None:
        rng, depth = self.rngs[lane], self._queued_targets.shape[1]
        self._queued_values[lane], self._queued_targets[lane], self._queued_sampled[lane] = self.source.draw(depth, rng)
        self._queued_budgets[lane] = draw_budgets(self._budgets, depth, rng)
        self._cursor[lane] = 0

    def _redraw(self, lanes: np.ndarray) -> None:
        if len(lanes):
            state, rngs = self.state, [self.rngs[lane] for lane in lanes.tolist()]
            drawn = self.source.redraw(state.values[lanes], state.observed[lanes], self._targets[lanes], rngs)
            self._values[lanes] = with_gaps(self.task, drawn, self._values[lanes])

    def _read_options(
        self, options: Mapping[str, Any], lanes: np.ndarray
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        for key in options:
            check_choice("A reset option", key, ("budget", "row"))
        rows = budgets = None
        if options.get("row") is not None:
            rows, size = self._per_lane("row", options["row"])[lanes], len(self.task.rows(self.source.split))
            if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= size:
                raise ValueError(
                    f"row must be from 0 to {size - 1} on the {self.source.split} split; got {options['row']!r}."
                )
        if "budget" in options:
            if isinstance(options["budget"], tuple):
                raise ValueError("The reset option budget takes a number, or a list with one per env, not a range.")
            amounts = self._per_lane("budget", options["budget"])[lanes].tolist()
            budgets = np.array([self.task.prices.budget_range(amount).start for amount in amounts])
        return rows, budgets

    def _per_lane(self, name: str, value: Any) -> np.ndarray:
        if np.shape(value) not in ((), self._cursor.shape):
            raise ValueError(
                f"The reset option {name} takes one value, or one per env ({len(self._cursor)}); got {value!r}."
            )
        return np.broadcast_to(value, self._cursor.shape)


def _resolve_task(task: Task | str | None, options: dict[str, Any]) -> Task:
    if isinstance(task, str):
        return load_task(task, **options)
    if not isinstance(task, Task):
        raise ValueError(
            f"task must be an acqenv.Task, such as Task.from_frame(...), or a built-in name; got {task!r}."
        )
    if options:
        raise ValueError(f"The environment has no argument {next(iter(options))!r}.")
    return task
