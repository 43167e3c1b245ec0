"""``auto``: train the quick agents on one shared choice of predictor, and keep the best on the validation rows."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from acqenv.models.threads import side_by_side
from agents.algorithms.lookahead.agent import Lookahead
from agents.algorithms.lookahead.settings import LookaheadSettings
from agents.algorithms.static.agent import Static, StaticSettings
from agents.serving.acquirer import Acquirer
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from agents.training.settings import FamilySettings
from agents.training.shortlist import on_shortlist
from agents.training.spending import SpendTuner
from agents.training.two_stage import TrainedPolicy
from generative.fitting.checkpoints import first_as_good

_SPEND_MARGIN = 0.1  # under a tolerance, static is kept unless it spends this share more
# Where static's loss is this many times lookahead's, beyond doubt, no predictor of its own would save it.
_SETTLED_RATIO, _SETTLED_ERRORS = 1.08, 3.0


@dataclass(frozen=True, kw_only=True)
class AutoSettings(FamilySettings):
    """Settings of ``auto``, with those of each candidate. They share the families of models."""

    standard_errors: float = 0.5  # a more complex candidate has to win by this many, paired over the rows
    static: StaticSettings = field(default_factory=StaticSettings)
    lookahead: LookaheadSettings = field(default_factory=LookaheadSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("static", "lookahead"):
            for family, own in getattr(self, name).families.items():
                if own not in (getattr(FamilySettings(), family), getattr(self, family)):
                    raise ValueError(f"auto's candidates share one predictor. Set {family}, not {name}.{family}.")


class Auto(BuiltInAgent[AutoSettings]):
    """Trains static and lookahead, and keeps static unless adapting does better."""

    settings_class = AutoSettings
    takes = ("generator", "mean_spend", "tolerance", "outages")

    def model(self, run: Run) -> Acquirer:
        """Train each candidate. The model's details say under ``chosen`` which was kept, and under ``summary`` why."""
        return on_shortlist(run, self.settings.max_tests, self._best)

    def _best(self, run: Run) -> Acquirer:
        settings, shared = self.settings, self.settings.families
        run.models(settings, usual="auto").predictor()  # before two agents ask for it at once
        candidates: dict[str, Static | Lookahead] = {
            "static": Static(dataclasses.replace(settings.static, **shared)),
            "lookahead": Lookahead(dataclasses.replace(settings.lookahead, **shared)),
        }
        if run.terms.outages:
            model = candidates["lookahead"].model(run)
            summary = ["Kept lookahead: a fixed set has no answer to outages.", *model.details.get("summary", ())]
            model.details |= {"chosen": "lookahead", "summary": summary}
            return model
        policies = side_by_side(partial(agent.fit_policy, run) for agent in candidates.values())
        models = [
            Acquirer(run.task.schema, trained.policy, trained.predictor, run.terms, details={"chosen": name})
            for name, trained in zip(candidates, policies, strict=True)
        ]
        kept, figures = (self._by_goal if run.goal else self._by_return)(run, models, policies)
        why = "was not clearly" if kept.details["chosen"] == "static" else "was"
        listed = ", ".join(f"{name} {figure}" for name, figure in zip(candidates, figures, strict=True))
        kept.details["summary"] = [
            f"Kept {kept.details['chosen']}: adapting to each case {why} better on the validation rows ({listed}).",
            *kept.details.get("summary", ()),
        ]
        return kept

    def _by_return(self, run: Run, models: list[Acquirer], policies: list[TrainedPolicy]) -> tuple[Acquirer, list[str]]:
        holdout = run.holdout(most_rows=5000)
        bonus = run.accuracy_bonus(self.settings.lookahead.accuracy_weight)
        states = side_by_side(partial(holdout.ends, model.policy) for model in models)

        def returns(bonus: float) -> list[np.ndarray]:
            return [holdout.returns_at(state, one.predictor, bonus) for state, one in zip(states, models, strict=True)]

        fixed, adaptive = shown = returns(0)
        if np.array_equal(states[0].observed, states[1].observed):  # lookahead does not adapt
            kept = 0
            _finish(models[:1], policies[:1])
        elif first_as_good(shown, _SETTLED_ERRORS) and fixed.mean() < _SETTLED_RATIO * adaptive.mean():
            kept = 1
            _finish(models[1:], policies[1:])
        else:
            _finish(models, policies)
            kept = first_as_good(shown := returns(bonus), self.settings.standard_errors)
        means = [float(one.mean()) for one in shown]  # with enough digits to show the difference that decided
        digits = next((n for n in range(3, 9) if not kept or round(means[0], n) != round(means[1], n)), 9)
        return _with_fallback(models[kept], models[1]), [f"scores {mean:.{digits}f}" for mean in means]

    def _by_goal(self, run: Run, models: list[Acquirer], policies: list[TrainedPolicy]) -> tuple[Acquirer, list[str]]:
        _finish(models, policies)
        tuner = SpendTuner(run.task, run.goal, models[0])
        static, adaptive = levels = [tuner.settle(model) for model in models]
        if run.goal.mean_spend is not None:
            enough = not first_as_good([level.merits for level in levels], self.settings.standard_errors)
        else:
            enough = static.spent <= (1 + _SPEND_MARGIN) * adaptive.spent
        kept = static if enough and tuner.meets(static) else tuner.best(levels)
        return _with_fallback(tuner.adopt(kept), adaptive.model), [
            f"spends {one.spent:.4g} for a merit of {one.merits.mean():.3f}" for one in levels
        ]


def _with_fallback(kept: Acquirer, adaptive: Acquirer) -> Acquirer:
    """A fixed set cannot heed new prices, so it keeps lookahead for then, with the predictor that knows every test."""
    if kept.details["chosen"] == "static":
        kept.fallback = dataclasses.replace(adaptive, predictor=adaptive.policy.predictor, agent="lookahead")  # type: ignore[attr-defined]
    return kept


def _finish(models: list[Acquirer], policies: list[TrainedPolicy]) -> None:
    for model, predictor in zip(models, side_by_side(trained.finish for trained in policies), strict=True):
        model.predictor = predictor
