"""The attributes that the single env and the vector env share. A curriculum may set two; the others refuse."""

from __future__ import annotations

from typing import Any

from acqenv.checks import check_number
from acqenv.envs.episodes import Episodes
from acqenv.episode.protocols import Generator, Predictor
from acqenv.problem.prices import Budget


def _fixed(part: str, name: str) -> Any:
    def refuse(_: Any, value: Any) -> None:
        raise AttributeError(f"An env's {name} cannot be changed; only cost_weight and budget can. Make another env.")

    return property(lambda env: getattr(getattr(env._episodes, part), name), refuse, doc="The argument of this name.")


class Attributes:
    """What an env shows of its episodes' models and terms."""

    _episodes: Episodes

    split, transitions = _fixed("source", "split"), _fixed("source", "transitions")
    real_fraction, labels = _fixed("source", "real_fraction"), _fixed("source", "labels")
    allow_stop, illegal = _fixed("terms", "allow_stop"), _fixed("rules", "illegal")
    missing, outages = _fixed("terms", "missing"), _fixed("terms", "outages")
    rounds, wait_price, answers = _fixed("terms", "rounds"), _fixed("terms", "wait_price"), _fixed("terms", "answers")

    @property
    def cost_weight(self) -> float:
        """Reward lost per unit spent. Setting it takes effect at the next step."""
        return self._episodes.terms.cost_weight

    @cost_weight.setter
    def cost_weight(self, value: float) -> None:
        self._episodes.terms = self._episodes.terms.but(cost_weight=check_number("cost_weight", value))

    @property
    def budget(self) -> Budget:
        """The cap on a bill, or a range of caps. Setting it takes effect with the next episode."""
        return self._episodes.terms.budget

    @budget.setter
    def budget(self, value: Budget) -> None:
        self._episodes.set_budget(value)

    @property
    def predictor(self) -> Predictor:
        """The model that answers at the end of an episode."""
        return self._episodes.models.predictor()

    @property
    def generator(self) -> Generator:
        """The model that samples rows."""
        return self._episodes.models.generator()
