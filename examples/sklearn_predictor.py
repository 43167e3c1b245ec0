"""A scikit-learn model in place of the PointNet: it labels the rewards in training, and answers in the end."""

from sklearn.neural_network import MLPClassifier

import acqenv
import agents

task = acqenv.load_task("Cube")
classifier = MLPClassifier((128,), learning_rate_init=5e-3, early_stopping=True, n_iter_no_change=3, random_state=0)
predictor = acqenv.SklearnPredictor(classifier).fit(task)  # on rows with features hidden at random

model = agents.train(task, "odin-model-free", predictor=predictor, settings={"total_timesteps": 150_000, "n_envs": 128})

print(acqenv.evaluate(model, task))
