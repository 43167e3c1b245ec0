"""TorchRL's PPO on the natively batched env, with the mask from a Dict observation."""

import gymnasium as gym
import numpy as np
import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import ExplorationType, GymWrapper, set_exploration_type
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import acqenv

torch.manual_seed(0)
task = acqenv.load_task("Cube")
# TorchRL refuses Gymnasium's default, the reset at the next step.
envs = gym.make_vec("FeatureAcquisition-Cube-v0", num_envs=256, reward="shaped", autoreset_mode="SameStep")
# It also copies the info, whose int8 action_mask would overwrite a boolean mask of the same name.
env = GymWrapper(acqenv.DictObservation(envs, mask_key="mask", mask_dtype=bool), categorical_action_encoding=True)
env.set_seed(0)

logits = MLP(task.layout.size, len(task.tests) + 1, num_cells=[64, 64])
actor = ProbabilisticActor(
    TensorDictModule(logits, in_keys=["observations"], out_keys=["logits"]),
    in_keys={"logits": "logits", "mask": "mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
    default_interaction_type=ExplorationType.RANDOM,
)
critic = ValueOperator(MLP(task.layout.size, 1, num_cells=[64, 64]), in_keys=["observations"])
advantage = GAE(gamma=1.0, lmbda=0.5, value_network=critic, average_gae=True)
objective = ClipPPOLoss(actor, critic)
optimizer = torch.optim.Adam(objective.parameters(), lr=5e-3)

collector = Collector(env, actor, frames_per_batch=2048, total_frames=2048 * 40, auto_register_policy_transforms=False)
for batch in collector:
    with torch.no_grad():
        steps = advantage(batch).reshape(-1)
    for rows in torch.cat([torch.randperm(len(steps)) for _ in range(3)]).split(512):
        losses = objective(steps[rows])
        optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimizer.step()


class Greedy:
    """The actor behind the `predict` that acqenv.evaluate calls."""

    def predict(self, observation: np.ndarray, deterministic: bool = True) -> tuple[np.ndarray, None]:
        inputs = {"observations": observation, "mask": task.layout.split(observation).legal > 0}
        with torch.no_grad(), set_exploration_type(ExplorationType.MODE):
            return actor(TensorDict(inputs, len(observation)))["action"].numpy(), None


print(acqenv.evaluate(Greedy(), task))
