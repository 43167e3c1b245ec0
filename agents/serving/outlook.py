"""What a test could do to a case's answer, and what that is worth against its price."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from acqenv.episode.prediction import answer_given, settled
from acqenv.episode.state import State
from acqenv.episode.summary import show
from agents.serving.model import TrainedModel
from agents.serving.request import Request
from generative.data.noise import SharedNoise
from generative.data.rows import distinct, slices

AT_RANDOM = "It is a further test, chosen at random."
_DRAWS, _CHUNK_CELLS = 48, 2**19
_MEAN_PER_SPREAD = 0.8  # the mean size of a normal error, in standard deviations


def with_whys(model: TrainedModel, state: State, requests: Sequence[Request]) -> list[Request]:
    """The `requests` of one case, each with its `why`."""
    tests = np.array([[name == one.test for name in model.schema.prices.index] for one in requests])
    texts = whys(model, state[[0] * len(tests)], tests, np.array([one.price for one in requests]))
    return [replace(one, why=why) for one, why in zip(requests, texts, strict=True)]


def whys(model: TrainedModel, state: State, tests: np.ndarray, prices: np.ndarray) -> list[str]:
    """For each case, in a sentence or two: why to get its `tests` (B, n_tests) at its price.

    The model draws what they may show, and answers for each draw. Later tests are left out of account.
    """
    firsts, which = distinct(np.column_stack([state.values, state.observed, state.attempted, tests, prices]))
    parts = (firsts[part] for part in slices(len(firsts), _CHUNK_CELLS // (_DRAWS * model.schema.layout.size)))
    found = [text for own in parts if len(own) for text in _whys(model, state[own], tests[own], prices[own])]
    return [found[place] for place in which.tolist()]


def _whys(model: TrainedModel, state: State, tests: np.ndarray, prices: np.ndarray) -> list[str]:
    schema, target, money = model.schema, model.schema.target, model.schema.prices.money
    each = state[rows := np.repeat(np.arange(len(state)), _DRAWS)]
    if (drawn := model.imagine(each, SharedNoise(_DRAWS))) is None:
        return [f"It is the policy's choice, at a price of {money(price)}." for price in prices]
    new = schema.prices.features_in(tests)[rows]
    observed = each.observed | (new & ~np.isnan(drawn[0]))
    values = np.where(each.observed, each.values, np.where(observed, drawn[0], 0)).astype(np.float32)
    done = settled(schema, state)
    shown = zip((state.values, state.observed, done), (values, observed, done[rows] | new), strict=True)
    now, after = np.split(answer_given(model.predictor, target, *map(np.vstack, shown)), [len(state)])
    after = after.reshape(len(state), _DRAWS, *after.shape[1:])
    effects, gains, losses = (_on_classes if target.n_classes else _on_numbers)(model, state, now, after, drawn[1])
    opens = {one for gate in schema.gates.gates for one in schema.prices.openers(gate.condition)}
    texts = []
    for effect, gain, loss, price, own in zip(effects, gains.clip(0), losses, prices, tests, strict=True):
        if model.cost_weight:
            worth = f"it is worth about {money(float(f'{gain / model.cost_weight:.2g}'))}, against its price of"
        else:
            worth = f"it removes about {min(gain / max(loss, 1e-12), 1):.0%} of the doubt, for a price of"
        more = " Other tests require it." * bool(opens & {*np.flatnonzero(own).tolist()})
        texts.append(f"{effect} By itself {worth} {money(price)}.{more}")
    return texts


def _on_classes(
    model: TrainedModel, state: State, now: np.ndarray, after: np.ndarray, _: np.ndarray
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """What may change, the expected gain in merit, and the expected loss before it."""
    objective, labels = model.schema.objective(state.values), [*map(show, model.schema.target.classes or ())]
    by_draw, flat = objective.of_rows(np.repeat(np.arange(len(state)), _DRAWS)), after.reshape(-1, after.shape[2])
    labels.append("a referral")
    answers = np.where(by_draw.refers(flat), len(labels) - 1, by_draw.decide(flat)).reshape(len(state), -1)
    effects = []
    for own, present in zip(
        answers, np.where(objective.refers(now), len(labels) - 1, objective.decide(now)), strict=True
    ):
        if len(others := own[own != present]):
            to = f"{', most likely' * (len(np.unique(others)) > 1)} to {labels[np.bincount(others).argmax()]}"
            chance = max(round(20 * len(others) / _DRAWS) / 20, 0.02)
            effects.append(
                f"There is about a {chance:.0%} chance that it changes the answer from {labels[present]}{to}."
            )
        else:
            effects.append(f"It is unlikely to change the answer from {labels[present]}, but can make it surer.")
    losses = -objective.expected_merit(after.mean(axis=1))
    return effects, losses + by_draw.expected_merit(flat).reshape(len(state), -1).mean(axis=1), losses


def _on_numbers(
    model: TrainedModel, state: State, now: np.ndarray, after: np.ndarray, targets: np.ndarray
) -> tuple[list[str], np.ndarray, np.ndarray]:
    target, told = model.schema.target, after.var(axis=1)
    doubt = np.maximum(targets.reshape(len(state), -1).var(axis=1), told)
    losses, left = (own if target.loss == "squared" else _MEAN_PER_SPREAD * own**0.5 for own in (doubt, doubt - told))
    swings = np.abs(after - after.mean(axis=1, keepdims=True)).mean(axis=1) * target.span
    effects = [f"It is likely to move the answer by about {show(float(f'{one:.2g}'))}, up or down." for one in swings]
    return effects, losses - left, losses
