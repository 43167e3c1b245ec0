"""An agent of your own. Run it beside ours: acqenv benchmark --suite quick --agents my_agent:Neighbours"""

import numpy as np


class Neighbours:
    """Buys the test that best separates the classes among the training rows that are nearest so far."""

    def __init__(self, n_neighbours=150):
        self.n_neighbours = n_neighbours

    def train(self, task, *, seed, budget, cost_weight):
        self.layout, self.reveals = task.layout, task.prices.reveals
        self.rows, y = np.nan_to_num(task.train.values[:2000]), task.train.targets[:2000]
        labels = y if task.target.n_classes else np.digitize(y, np.quantile(y, [0.25, 0.5, 0.75]))
        self.classes = np.eye(labels.max() + 1)[labels]
        return self

    def predict(self, observation, deterministic=True):
        worth = [self._worth(*row) for row in zip(*self.layout.features(observation), strict=True)]
        legal = self.layout.split(observation).legal > 0
        return np.where(legal, np.pad(worth, ((0, 0), (0, 1))), -np.inf).argmax(axis=1), None  # STOP is last

    def _worth(self, values, observed):
        distances = np.square(self.rows[:, observed] - values[observed]).sum(axis=1)
        near = distances <= np.sort(distances)[: self.n_neighbours][-1]
        rows, classes = self.rows[near] - self.rows[near].mean(axis=0), self.classes[near]
        between = (np.square(classes.T @ rows) / (classes.sum(axis=0)[:, None] + 1)).sum(axis=0)
        return self.reveals @ (between / (np.square(rows).sum(axis=0) + 1))
