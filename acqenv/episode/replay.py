"""Run a policy once over given rows."""

from __future__ import annotations

import inspect
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from acqenv.episode.illegal import choose
from acqenv.episode.policies import ScoringPolicy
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
    """Play one episode per row, in batches. The policy sees nothing that is hidden.

    The `unavailable` tests are not on offer.
    """
    check_policy(policy)
    states, predictions, player = [], [], Player(policy, rules, rng)
    for part in slices(len(rows), _BATCH_CELLS // rules.schema.layout.size):
        states.append(player.play_out(rows[part], micro_budgets[part], unavailable))
        if rules.terms.answers:
            predictions.append(np.eye(rules.schema.target.n_classes, dtype=np.float32)[states[-1].answer])
        else:
            predictions.append(answer(predictor, rules.schema, states[-1]))
    return Replay(State.joined(states), np.concatenate(predictions), player.n_illegal / player.n_actions)


def play_on(state: State, rules: Rules, rows: np.ndarray, pick: Callable[[State], np.ndarray]) -> Iterator[State]:
    """The one loop that plays a batch of episodes to their ends. It yields every state, `state` first."""
    yield state
    while not state.done.all():
        yield (state := rules.apply(state, pick(state), rows))


class Player:
    """Asks a policy for legal actions. It keeps a recurrent policy's state, and counts the illegal ones."""

    def __init__(self, policy: Any, rules: Rules, rng: np.random.Generator | None = None) -> None:
        self._policy, self._rules, self._rng = policy, rules, rng or np.random.default_rng(0)
        self._memory, self.n_actions, self.n_illegal = None, 0, 0

    def play_out(self, rows: np.ndarray, micro_budgets: np.ndarray, unavailable: Sequence[int] = ()) -> State:
        """A batch of new episodes, at their ends."""
        self._memory, start = None, self._rules.start(rows, micro_budgets, unavailable, uniform=self._rng.random)
        return deque(play_on(start, self._rules, rows, self), maxlen=1)[0]

    def __call__(self, state: State) -> np.ndarray:
        """An action for each episode. Our own policies read the state, and any other its packed observations."""
        # A recurrent state is tied to the whole batch. Other policies are asked only about running episodes.
        asked = ~state.done if self._memory is None else np.ones(len(state), dtype=bool)
        own, rules = state if asked.all() else state[asked], self._rules
        if isinstance(self._policy, ScoringPolicy):
            chosen = self._policy.legal_scores(own, rules).argmax(axis=1)
        elif rules.rounds and reads(self._policy) == rules.layout.size:  # it takes its favourites in turn
            chosen = self._ask_outsider(rules.without_rounds.observe(own))
            chosen = np.where(rules.rounds.is_full(own) & own.legal[:, -1], rules.stop, chosen)
        else:
            chosen = self._ask_outsider(rules.observe(own))
        actions = np.zeros(len(state), dtype=chosen.dtype)
        actions[asked] = chosen
        actions, illegal = choose(rules, state, actions, lambda _: self._rng)
        self.n_actions += int((~state.done).sum())
        self.n_illegal += int(illegal.sum())
        return actions

    def _ask_outsider(self, observations: np.ndarray) -> np.ndarray:
        reply = act(self._policy, observations, self._rules.layout, deterministic=True, state=self._memory)
        if not isinstance(reply, tuple) or len(reply) != 2 or np.shape(reply[0]) != (len(observations),):
            raise ValueError(
                f"{type(self._policy).__name__}.predict must return (actions, state), with one action for each of the "
                f"{len(observations)} observations it is given."
            )
        self._memory = reply[1]
        return np.asarray(reply[0])


def reads(policy: Any) -> int | None:
    """The length of the flat observations behind those that a policy was trained on, if it says."""
    space = getattr(policy, "observation_space", None)
    shape = getattr(getattr(space, "from_flat", space), "shape", None)
    return shape[-1] if shape else None


def as_trained(policy: Any, observation: np.ndarray) -> Any:
    """Flat observations in the form that a policy was trained on: flat, as dicts or as pictures."""
    form = getattr(getattr(policy, "observation_space", None), "from_flat", None)
    return observation if form is None else form(np.asarray(observation))


def act(policy: Any, observation: np.ndarray, layout: Layout, **arguments: Any) -> Any:
    """Call a policy with the masks, and with as many of Stable-Baselines3's `arguments` as it takes."""
    takes = inspect.signature(policy.predict).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in takes.values())
    given = {name: one for name, one in arguments.items() if one is not None and (takes_any or name in takes)}
    if "action_masks" in takes:  # without them, MaskablePPO is silently unmasked
        given["action_masks"] = layout.mask(layout.split(np.asarray(observation)).legal > 0)
    observation = as_trained(policy, observation)
    if (normalizer := getattr(policy, "get_vec_normalize_env", lambda: None)()) is not None:
        observation = normalizer.normalize_obs(observation)
    return policy.predict(observation, **given)
