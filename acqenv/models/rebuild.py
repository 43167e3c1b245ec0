"""Rebuild the models that ship for Cube: ``python -m acqenv.models.rebuild [FOLDER]``.

They are part of the definition of ``FeatureAcquisition-Cube-v0``. Once that id is released, different
weights need a new version of it.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

from acqenv.datasets import load_task
from acqenv.models.cache import SHIPPED
from acqenv.models.fitting import fit_generator, fit_predictor
from generative import Monitor


def rebuild(folder: Path) -> None:
    """Train both models with the default settings and seed 0, and write them into `folder`."""
    task, monitor = load_task("Cube"), Monitor(progress=True)
    folder.mkdir(parents=True, exist_ok=True)
    for model in (fit_predictor(task, monitor=monitor), fit_generator(task, monitor=monitor).vae):
        model.save(folder / f"{model.name}.safetensors")
    (folder / "task.json").write_text(json.dumps({"task": task.name, "fingerprint": task.fingerprint}) + "\n")


if __name__ == "__main__":
    rebuild(Path(sys.argv[1]) if len(sys.argv) > 1 else SHIPPED)
