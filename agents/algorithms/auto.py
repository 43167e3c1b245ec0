"""``auto``: train the quick agents on one shared choice of predictor, and keep the best on the validation rows."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from functools import partial

from agents.algorithms.lookahead import Lookahead, LookaheadSettings
from agents.algorithms.static.agent import Static, StaticSettings
from agents.serving.acquirer import Acquirer
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from agents.training.settings import FamilySettings
from agents.training.spending import SpendTuner
from generative.checkpoints import first_as_good
from generative.threads import side_by_side

_SPEND_MARGIN = 0.1  # under a tolerance, static is kept unless it spends this share more


@dataclass(frozen=True, kw_only=True)
class AutoSettings(FamilySettings):
    """Settings of ``auto``, with those of each candidate. They share the families of models."""

    standard_errors: float = 1.5  # a more complex candidate has to win by this many, paired over the rows
    static: StaticSettings = field(default_factory=StaticSettings)
    lookahead: LookaheadSettings = field(default_factory=LookaheadSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("static", "lookahead"):
            for family, own in getattr(self, name).families.items():
                if own not in (type(own)(), getattr(self, family)):
                    raise ValueError(f"auto's candidates share one predictor. Set {family}, not {name}.{family}.")


class Auto(BuiltInAgent[AutoSettings]):
    """Trains static and lookahead, and keeps static unless adapting is clearly better."""

    settings_class = AutoSettings
    takes = ("generator", "mean_spend", "tolerance")

    def model(self, run: Run) -> Acquirer:
        """Train each candidate. The model's details say under ``chosen`` which was kept, and under ``summary`` why."""
        run = dataclasses.replace(run, predictor="auto" if run.predictor is None else run.predictor)
        shared = self.settings.families
        run.models(*shared.values()).predictor()  # before two agents ask for it at once
        run.candidates(*shared.values()).masks  # noqa: B018
        adaptive, fixed = side_by_side(
            partial(kind(dataclasses.replace(own, **shared)).fit, run)
            for kind, own in ((Lookahead, self.settings.lookahead), (Static, self.settings.static))
        )
        trained = {"static": fixed, "lookahead": adaptive}
        models = [
            Acquirer(run.task.schema, *parts, **run.rules, details={"chosen": name}) for name, parts in trained.items()
        ]
        kept, figures = self._by_goal(run, models) if run.goal else self._by_return(run, models)
        why = "adapting to each case was not" if kept.details["chosen"] == "static" else "it was"
        listed = ", ".join(f"{name} {figure}" for name, figure in zip(trained, figures, strict=True))
        kept.details["summary"] = [
            f"Kept {kept.details['chosen']}: {why} clearly better on the validation rows ({listed}).",
            *kept.details.get("summary", ()),
        ]
        return kept

    def _by_return(self, run: Run, models: list[Acquirer]) -> tuple[Acquirer, list[str]]:
        holdout = run.holdout(most_rows=5000)
        returns = [holdout.returns(model, model.predictor) for model in models]
        kept = models[first_as_good(returns, self.settings.standard_errors)]
        return kept, [f"returns {one.mean():.3f}" for one in returns]

    def _by_goal(self, run: Run, models: list[Acquirer]) -> tuple[Acquirer, list[str]]:
        tuner = SpendTuner(run.task, run.goal, models[0])
        static, adaptive = levels = [tuner.settle(model) for model in models]
        if run.goal.mean_spend is not None:
            enough = not first_as_good([level.merits for level in levels], self.settings.standard_errors)
        else:
            enough = static.spent <= (1 + _SPEND_MARGIN) * adaptive.spent
        kept = static if enough and tuner.meets(static) else tuner.best(levels)
        return tuner.adopt(kept), [f"spends {one.spent:.4g} for a merit of {one.merits.mean():.3f}" for one in levels]
