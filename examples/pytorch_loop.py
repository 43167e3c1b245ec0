"""A one-step actor-critic in plain PyTorch, on the natively batched env."""

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import acqenv


class ActorCritic(nn.Module):
    """Any object with such a `predict` method is a policy."""

    def __init__(self, layout: acqenv.Layout) -> None:
        super().__init__()
        self.layout = layout
        self.layers = nn.Sequential(nn.Linear(layout.size, 128), nn.ReLU(), nn.Linear(128, layout.n_tests + 2))

    def forward(self, observations: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = torch.as_tensor(observations)
        outputs, legal = self.layers(inputs), self.layout.split(inputs).legal  # the mask is part of the observation
        return outputs[:, :-1].masked_fill(legal == 0, -1e9), outputs[:, -1]

    def predict(self, observation: np.ndarray, deterministic: bool = True) -> tuple[np.ndarray, None]:
        return self(observation)[0].argmax(dim=1).numpy(), None


torch.manual_seed(0)
task = acqenv.load_task("Cube")
envs = gym.make_vec("FeatureAcquisition-Cube-v0", num_envs=512, reward="shaped", autoreset_mode="SameStep")
network = ActorCritic(task.layout)
optimizer = torch.optim.Adam(network.parameters(), lr=5e-3)

observations, _ = envs.reset(seed=0)
for _ in range(800):
    logits, values = network(observations)
    choice = torch.distributions.Categorical(logits=logits)
    actions = choice.sample()
    observations, rewards, terminated, _, _ = envs.step(actions.numpy())
    with torch.no_grad():
        later = network(observations)[1] * torch.as_tensor(~terminated)
    errors = torch.as_tensor(rewards, dtype=torch.float32) + later - values
    loss = errors**2 - errors.detach() * choice.log_prob(actions) - 0.01 * choice.entropy()
    optimizer.zero_grad()
    loss.mean().backward()
    optimizer.step()

print(acqenv.evaluate(network, task))
