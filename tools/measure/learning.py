"""How well the models learn. Every figure is a mean over three seeds."""

from __future__ import annotations

import shlex
import tempfile

import numpy as np

import acqenv
from tools.measure.harness import SEEDS, header, row, run_python, spread


def training(*sources: str) -> None:
    """`acqenv train` with default settings, on the test rows: quality, CPU time and memory."""
    header("source", "quality", "AUROC", "spend", "features", "return", "CPU s", "peak MB")
    for source in sources or ("Cube", "Thyroid", "Boston"):
        runs = []
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as out:
                runs.append(
                    run_python(
                        "-m", "acqenv_cli", "train", *shlex.split(source), "--seed", seed, "--out", out, "--json"
                    )
                )
        quality = f"MAE {spread(runs, 'mae', 2)}" if "mae" in runs[0] else f"accuracy {spread(runs, 'accuracy', 3)}"
        digits = {"auroc": 3, "mean_spent": 2, "mean_features": 2, "mean_return": 3, "cpu_seconds": 0, "peak_mb": 0}
        row(source, quality, *(spread(runs, key, n) if key in runs[0] else "" for key, n in digits.items()))


def generator() -> None:
    """Test accuracy on Cube of an MLP trained on 20,000 sampled rows alone."""
    from sklearn.neural_network import MLPClassifier

    from generative import VAESettings

    task = acqenv.load_task("Cube")
    makers = {
        "the shipped Partial VAE": lambda seed: acqenv.default_generator(task),
        "trained afresh, default settings": lambda seed: acqenv.fit_generator(task, seed=seed),
        "trained afresh, the paper's plain model": lambda seed: acqenv.fit_generator(
            task, VAESettings.paper(), seed=seed
        ),
    }
    header("generator", "accuracy")
    for name, make in makers.items():
        runs = []
        for seed in SEEDS:
            model = MLPClassifier(
                (128,), learning_rate_init=3e-3, early_stopping=True, n_iter_no_change=5, random_state=seed
            )
            model.fit(*make(seed).sample(20_000, np.random.default_rng(seed)))
            runs.append({"accuracy": model.score(task.test.values, task.test.targets)})
        row(name, spread(runs, "accuracy", 3))


def predictors(*names: str) -> None:
    """Validation loss under its masks of each candidate behind predictor="auto", with seed 0."""
    from acqenv.models.selection import Candidates

    columns = ("linear", "histograms", "network", "mixture")
    header("task", "training rows", *columns, "chosen", "its loss")
    for name in names or ("Cube", "Heart", "BreastCancer", "Energy", "Spambase", "Letter", "California"):
        name, _, n_train = name.partition(":")
        task = acqenv.load_task(name, n_train=int(n_train) if n_train else None)
        found = Candidates(task).selection
        losses = (f"{found.losses[column]:.3f}" if column in found.losses else "" for column in columns)
        row(
            name,
            f"{len(task.train):,}",
            *losses,
            " + ".join(found.members),
            f"{found.losses[' + '.join(found.members)]:.3f}",
        )
