"""Train a selector by gradients that flow through the task's predictor and a soft mask."""

import numpy as np
import torch
from torch import nn

import acqenv

BUDGET = 5


class Selector(nn.Module):
    """Scores every feature from those seen so far."""

    def __init__(self, layout: acqenv.Layout) -> None:
        super().__init__()
        self.layout, n = layout, layout.n_tests
        self.layers = nn.Sequential(nn.Linear(2 * n, 128), nn.ReLU(), nn.Linear(128, n))

    def forward(self, values: torch.Tensor, observed: torch.Tensor) -> torch.Tensor:
        return self.layers(torch.cat([values * observed, observed], dim=1)) - 1e6 * observed

    def predict(self, observation: np.ndarray, deterministic: bool = True) -> tuple[np.ndarray, None]:
        values, observed = (torch.tensor(part, dtype=torch.float32) for part in self.layout.features(observation))
        return self(values, observed).argmax(dim=1).numpy(), None


torch.manual_seed(0)
task = acqenv.load_task("Cube")
predictor, selector = acqenv.torch_predictor(task), Selector(task.layout)
optimizer = torch.optim.Adam(selector.parameters(), lr=5e-3)
rows, classes = torch.tensor(task.train.values), torch.tensor(task.train.targets)

for temperature in np.geomspace(1.0, 0.2, 600):
    batch = torch.randint(len(rows), (128,))
    values, observed, loss = rows[batch], torch.zeros(128, task.layout.n_tests), 0
    for _ in range(BUDGET):
        scores = selector(values, observed)
        soft = nn.functional.gumbel_softmax(scores, tau=temperature)
        loss += nn.functional.cross_entropy(predictor(values, torch.maximum(observed, soft)), classes[batch])
        observed = observed + nn.functional.one_hot(scores.argmax(dim=1), task.layout.n_tests)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

print(acqenv.evaluate(selector, task, budget=BUDGET, cost_weight=0.05))
