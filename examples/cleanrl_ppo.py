"""Masked PPO in one file, in the manner of CleanRL: collect, compute advantages, update.

Run it by itself on Cube, or as an agent: acqenv benchmark --suite quick --agents cleanrl_ppo:train --learning-curves
"""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import torch
from torch import nn

import acqenv


@dataclass
class Args:
    total_timesteps: int = 400_000
    num_envs: int = 512  # episodes side by side, in one batched env
    num_steps: int = 8  # per env between two updates
    learning_rate: float = 4e-3  # falls to 0
    gamma: float = 1.0  # the merit comes at the end and is negative, so a discount would pay for putting it off
    gae_lambda: float = 0.8
    num_minibatches: int = 4
    update_epochs: int = 3
    clip_coef: float = 0.2
    ent_coef: float = 0.01
    vf_coef: float = 0.5
    max_grad_norm: float = 0.5
    transitions: str = "data"  # or "pvae", to train on sampled rows


def mlp(n_inputs, n_outputs, last_gain):
    layers = [nn.Linear(n_inputs, 128), nn.Linear(128, 64), nn.Linear(64, n_outputs)]
    for layer, gain in zip(layers, (2**0.5, 2**0.5, last_gain), strict=True):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])


class Agent(nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.layout = layout
        self.actor, self.critic = mlp(layout.size, layout.n_tests + 1, 0.01), mlp(layout.size, 1, 1.0)

    def choice(self, observations):
        """The mask is part of the observation, so the updates see the same one as the roll-outs did."""
        logits = self.actor(observations).masked_fill(self.layout.split(observations).legal == 0, -1e9)
        return torch.distributions.Categorical(logits=logits, validate_args=False)

    @torch.no_grad()
    def predict(self, observation, deterministic=True):
        """This makes it a policy, which acqenv.evaluate and the benchmark can score."""
        choice = self.choice(torch.as_tensor(observation))
        return (choice.logits.argmax(dim=-1) if deterministic else choice.sample()).numpy(), None


def train(task, *, seed=0, budget=None, cost_weight=None, predictor=None, callback=None, **settings):
    args = Args(**settings)
    torch.manual_seed(seed)
    problem = {"task": task, "budget": budget, "cost_weight": cost_weight, "predictor": predictor}
    how = {"transitions": args.transitions, "reward": "shaped", "autoreset_mode": "SameStep"}
    envs = gym.make_vec("acqenv:FeatureAcquisition-Tabular-v1", args.num_envs, **problem, **how)
    agent = Agent(task.layout)
    optimizer = torch.optim.Adam(agent.parameters(), lr=args.learning_rate, eps=1e-5)

    shape = (args.num_steps, args.num_envs)
    observations, actions = torch.zeros(*shape, task.layout.size), torch.zeros(shape, dtype=torch.long)
    log_probs, rewards, dones, values, advantages = torch.zeros(5, *shape)
    batch_size = int(np.prod(shape))
    num_iterations = max(args.total_timesteps // batch_size, 1)
    observation = torch.as_tensor(envs.reset(seed=seed)[0])

    for iteration in range(num_iterations):
        optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - iteration / num_iterations)

        with torch.no_grad():
            # Collect. With same-step autoreset, an ended episode's observation is already that of the next.
            for step in range(args.num_steps):
                choice = agent.choice(observation)
                observations[step], actions[step] = observation, choice.sample()
                log_probs[step], values[step] = choice.log_prob(actions[step]), agent.critic(observation).squeeze(1)
                observation, rewards[step], dones[step] = map(torch.as_tensor, envs.step(actions[step].numpy())[:3])

            # Generalised advantage estimation. Episodes are never truncated, so an end has the value 0.
            later_value, later_advantage = agent.critic(observation).squeeze(1), 0.0
            for step in reversed(range(args.num_steps)):
                goes_on = args.gamma * (1 - dones[step])
                delta = rewards[step] + goes_on * later_value - values[step]
                advantages[step] = later_advantage = delta + goes_on * args.gae_lambda * later_advantage
                later_value = values[step]

        # Update.
        batch = [part.flatten(0, 1) for part in (observations, actions, log_probs, advantages, advantages + values)]
        for _ in range(args.update_epochs):
            for rows in torch.randperm(batch_size).chunk(args.num_minibatches):
                seen, taken, old_log_prob, advantage, returns = (part[rows] for part in batch)
                choice, advantage = agent.choice(seen), (advantage - advantage.mean()) / (advantage.std() + 1e-8)
                ratio = (choice.log_prob(taken) - old_log_prob).exp()
                clipped = ratio.clamp(1 - args.clip_coef, 1 + args.clip_coef)
                policy_loss = -torch.min(advantage * ratio, advantage * clipped).mean()
                value_loss = 0.5 * (agent.critic(seen).squeeze(1) - returns).square().mean()
                optimizer.zero_grad()
                (policy_loss + args.vf_coef * value_loss - args.ent_coef * choice.entropy().mean()).backward()
                nn.utils.clip_grad_norm_(agent.parameters(), args.max_grad_norm)
                optimizer.step()

        if callback is not None and iteration % 8 == 0:
            callback(agent, (iteration + 1) * batch_size)
    return agent


if __name__ == "__main__":
    cube = acqenv.load_task("Cube")
    print(acqenv.evaluate(train(cube, transitions="pvae"), cube))
