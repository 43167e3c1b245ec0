"""Run a policy once over given rows."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from acqenv.episode.prediction import answer
from acqenv.episode.protocols import Policy, Predictor
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.layout import Layout
from generative.data.rows import slices

_BATCH_CELLS = 2**19
RESCALED = "The policy was trained on observations rescaled by VecNormalize. Train it with norm_obs=False."


class Replay(NamedTuple):
    """How each row's episode ended."""

    state: State
    predictions: np.ndarray
    illegal_rate: float  # the share of the policy's actions that were illegal


def check_policy(policy: Any) -> None:
    """Raise unless `policy` can be asked for actions."""
    if not callable(getattr(policy, "predict", None)):
        raise ValueError(f"A policy must have a predict(observation, deterministic=...) method; got {policy!r}.")
    # A saved Stable-Baselines3 model loses its VecNormalize, but keeps the last observation that it was shown.
    last = getattr(policy, "_last_obs", None)
    layout = getattr(getattr(policy, "observation_space", None), "layout", None)
    if layout is None or not hasattr(policy, "_last_obs") or policy.get_vec_normalize_env() is not None:
        return
    if isinstance(last, np.ndarray) and not np.isin(layout.split(last[:, : layout.size]).legal, (0, 1)).all():
        raise ValueError(RESCALED)
    # Loading with an env forgets that observation. An on-policy model still shows that it had a VecNormalize.
    if last is None and hasattr(policy, "rollout_buffer") and policy._last_original_obs is not None:
        raise ValueError(
            "The policy may have been trained on observations rescaled by VecNormalize, and loading it with env= has "
            "lost what would tell. Load it without env=, or with force_reset=False."
        )


def replay(
    policy: Policy,
    rules: Rules,
    predictor: Predictor,
    rows: np.ndarray,
    micro_budgets: np.ndarray,
    rng: np.random.Generator,
    unavailable: Sequence[int] = (),
) -> Replay:
    """Play one episode per row, in batches. The policy sees observations and masks, nothing else.

    The `unavailable` tests are not on offer.
    """
    check_policy(policy)
    states, predictions, n_actions, n_illegal = [], [], 0, 0
    for part in slices(len(rows), _BATCH_CELLS // rules.schema.layout.size):
        state, asked, illegal = play_out(policy, rules, rows[part], micro_budgets[part], rng, unavailable)
        n_actions, n_illegal = n_actions + asked, n_illegal + illegal
        states.append(vars(state))
        predictions.append(answer(predictor, rules.schema.target, state))
    joined = State(**{name: np.concatenate([one[name] for one in states]) for name in states[0]})
    return Replay(joined, np.concatenate(predictions), n_illegal / n_actions)


def play_out(
    policy: Policy,
    rules: Rules,
    rows: np.ndarray,
    micro_budgets: np.ndarray,
    rng: np.random.Generator,
    unavailable: Sequence[int] = (),
) -> tuple[State, int, int]:
    """One batch of episodes at their ends, with the number of the policy's actions and of its illegal ones."""
    state, memory, n_actions, n_illegal = rules.start(rows, micro_budgets, unavailable, uniform=rng.random), None, 0, 0
    while not state.done.all():
        actions, memory = ask(policy, rules, state, memory)
        actions, illegal = rules.choose(state, actions, lambda _: rng)
        n_actions, n_illegal = n_actions + int((~state.done).sum()), n_illegal + int(illegal.sum())
        state = rules.apply(state, actions, rows)
    return state, n_actions, n_illegal


def act(policy: Any, observation: np.ndarray, layout: Layout, **arguments: Any) -> Any:
    """Call a policy with the masks, and with as many of Stable-Baselines3's `arguments` as it takes."""
    takes = inspect.signature(policy.predict).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in takes.values())
    given = {name: one for name, one in arguments.items() if one is not None and (takes_any or name in takes)}
    if "action_masks" in takes:  # without them, MaskablePPO is silently unmasked
        given["action_masks"] = layout.split(np.asarray(observation)).legal > 0
    if (normalizer := getattr(policy, "get_vec_normalize_env", lambda: None)()) is not None:
        observation = normalizer.normalize_obs(observation)
    return policy.predict(observation, **given)


def ask(policy: Any, rules: Rules, state: State, memory: Any) -> tuple[np.ndarray, Any]:
    """The actions for all episodes, and a recurrent policy's state."""
    # A recurrent state is tied to the whole batch. Other policies are asked only about running episodes.
    asked = ~state.done if memory is None else np.ones(len(state), dtype=bool)
    observations = rules.observe(state)[asked]
    reply = act(policy, observations, rules.schema.layout, deterministic=True, state=memory)
    if not isinstance(reply, tuple) or len(reply) != 2 or np.shape(reply[0]) != (len(observations),):
        raise ValueError(
            f"{type(policy).__name__}.predict must return (actions, state), with one action for each of the "
            f"{len(observations)} observations it is given."
        )
    chosen = np.asarray(reply[0])
    actions = np.zeros(len(state), dtype=chosen.dtype)
    actions[asked] = chosen
    return actions, reply[1]
