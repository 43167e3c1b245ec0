"""The single environment."""

from __future__ import annotations

from typing import Any, Unpack

import gymnasium as gym
import numpy as np

from acqenv.checks import check_choice
from acqenv.envs.attributes import Attributes
from acqenv.envs.episodes import EnvArguments, Episodes
from acqenv.envs.rendering import RENDER_METADATA, render
from acqenv.episode.step import Step
from acqenv.problem.task import Task

_LANE = np.array([0])


class AcquisitionEnv(Attributes, gym.Env):
    """Buy tests on one hidden row, then stop and predict.

    This is the core, whose reward is always 0. ``gym.make`` wraps it in the reward chosen with ``reward=``.

    Description
    -----------
    Each episode hides one row of a :class:`acqenv.Task`. A test reveals one feature, or a panel of several,
    at its price plus any shared fee not yet paid. At the end the predictor answers from what was seen.

    Actions
    -------
    ``Discrete(n_tests + 1)``. Action *i* buys test *i*, once; the last is STOP. A test is legal while it is
    untried, fits the budget, has what it requires, and would reveal something new. An action outside the space
    raises a ValueError.

    Observations
    ------------
    A flat float32 ``Box``: encoded values (0 where unseen), observed bits, attempted bits, fee-paid bits,
    legal-action bits, and the budget left as a share of the total price. :class:`acqenv.Layout` splits it.
    On a task of pictures, ``gym.make(..., observation="image")`` gives four uint8 planes in its place.

    Start
    -----
    Only the known features are observed. ``reset(options={"budget": 3, "row": 17})`` sets one episode's
    budget, and replays a real row of the split.

    Rewards
    -------
    See :class:`acqenv.TerminalReward`, :class:`acqenv.OrderSensitiveReward` and :class:`acqenv.ShapedReward`.

    Episode end
    -----------
    ``terminated`` at STOP, or when no legal test is left. It is never ``truncated``.

    Info
    ----
    ``action_mask`` (int8), and after a step ``illegal_action``. At the end also ``spent``, ``n_acquired``
    (features obtained by buying), ``prediction`` and ``target`` (class indices, or numbers in the target's
    units) and, for classification, ``probabilities``. Rounds add ``rounds`` and ``waited``, and a referral cost
    adds ``referred``.

    Arguments
    ---------
    task : Task or str
        With a built-in name, further keywords go to :func:`acqenv.load_task`.
    split : {"train", "val", "test"}
        The last two always replay real rows.
    transitions : {"pvae", "pvae-stepwise", "data"}
        Sample a row at reset, sample each value when it is bought, or replay real rows.
    real_fraction : float
        The share of real rows among the sampled ones.
    labels : {"predictor", "generator"}
        Which model labels sampled rows.
    cost_weight : float, optional
        Reward lost per unit spent. :meth:`Task.resolve_cost_weight` gives the default.
    budget : float or (float, float), optional
        A hard cap on each episode's bill, or a range to draw it from.
    allow_stop : bool
        If False, STOP is legal only when nothing else is.
    illegal : {"stop", "random", "raise"}
        An illegal action ends the episode, buys a random legal test, or raises. Without STOP, "stop" acts
        as "random".
    missing : {"charge", "refund", "unavailable"}
        A test for which the row has no value is paid for, is free, or is illegal from the start.
    outages : float
        Each test cannot be had in this share of the episodes. It is illegal there from the start.
    rounds : int, optional
        How often a case may wait for results. An action then only orders a test, STOP sends the open orders and
        reveals them, and STOP with none open ends the episode. A test whose ``delay`` is 0 answers at once.
        The observation gains a bit for each open order, and the share of the rounds that is left.
    wait_price : float
        What one unit of the price list's ``delay`` costs. It brings rounds too, each as long as its slowest test.
    answers : bool
        One action per class takes the place of STOP, and only such an answer ends the episode. A wrong one earns -1,
        or minus its class weight or error cost. The rule "stop" then acts as "random".
    predictor, generator : optional
        In place of the task's defaults. Either may be ``"pvae"`` for the Partial VAE or ``"mixture"`` for a mixture of
        low-rank Gaussians. ``predictor="auto"`` tries several and chooses on the validation rows.
        The env shows the two under the same names.
    device : str
        Where default models are trained, if they have to be.
    render_mode : {"ansi", "rgb_array"}, optional

    Version history
    ---------------
    Each task has one id, whose default predictor and generator ship with the package. Cube-v0 has a PointNet and a
    Gaussian Partial VAE. All others have a piecewise-linear network and a binned Partial VAE, but that of Syn1 to Syn3
    is Gaussian too.

    Examples
    --------
    >>> env = AcquisitionEnv("Cube", budget=2)
    >>> observation, info = env.reset(seed=0)
    >>> [env.step(test)[2] for test in (3, 7)]
    [False, True]
    """

    metadata = RENDER_METADATA

    def __init__(
        self, task: Task | str | None = None, *, render_mode: str | None = None, **arguments: Unpack[EnvArguments]
    ) -> None:
        check_choice("render_mode", render_mode, (None, *RENDER_METADATA["render_modes"]))
        self._episodes = Episodes(1, task, **arguments)
        self.task = self._episodes.task
        self.metadata = dict(self.metadata)
        self.render_mode = render_mode
        self.observation_space, self.action_space = self._episodes.spaces()
        self.last_step: Step | None = None  # what reward wrappers score

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode."""
        super().reset(seed=seed)
        if self._episodes.rngs.get(0) is not self.np_random:
            self._episodes.seed(0, self.np_random)
        self._episodes.reset(_LANE, options)
        self.last_step = None
        return self._episodes.observe()[0], {"action_mask": self.action_masks().astype(np.int8)}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Buy a test or stop."""
        if self._running().state.done[0]:
            raise gym.error.ResetNeeded("The episode has ended. Call reset() before the next step().")
        self.last_step = step = self._episodes.step(np.asarray(action).ravel())
        done = bool(step.after.done[0])
        info = {"action_mask": self._episodes.masks()[0].astype(np.int8), "illegal_action": bool(step.illegal[0])}
        if done:
            outcome = self._episodes.outcome(step)
            info |= {key: values[0] if values.ndim > 1 else values.item() for key, values in outcome.items()}
        return self._episodes.observe()[0], 0.0, done, False, info

    def action_masks(self) -> np.ndarray:
        """Which actions are legal, as booleans."""
        return self._running().masks()[0].copy()

    def render(self) -> Any:
        """Show what was bought and the belief so far, as text or as an image."""
        return None if self.render_mode is None else render(self._running(), 0, self.render_mode)

    def _running(self) -> Episodes:
        if not self._episodes.started:
            raise gym.error.ResetNeeded("Call reset() first.")
        return self._episodes
