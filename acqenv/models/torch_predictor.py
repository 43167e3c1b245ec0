"""A trained torch module as a predictor of partial rows."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from acqenv.checks import check_choice
from generative.data.masks import as_mask


class TorchPredictor:
    """Calls ``module(values, observed)`` in evaluation mode, with no gradients, on the module's own device.

    Both inputs are float tensors of shape (B, n_features). `values` is in the task's encoding, with a category as its
    index and 0 where unseen. `observed` is 1 where a value has been seen. Train it on ``task.restored.train``.

    Parameters
    ----------
    module : torch.nn.Module
    outputs : {"logits", "probabilities", "values"}
        What the module gives: one number per class, or for two classes one number for the second; or, with "values",
        a numeric target on the scale of ``task.train.targets``.

    Examples
    --------
    >>> import torch
    >>> class Undecided(torch.nn.Module):
    ...     def forward(self, values, observed):
    ...         return torch.zeros(len(values), 2)
    >>> TorchPredictor(Undecided()).predict(np.zeros((1, 3)), np.ones((1, 3), bool)).tolist()
    [[0.5, 0.5]]
    """

    def __init__(self, module: Any, outputs: str = "logits") -> None:
        check_choice("outputs", outputs, ("logits", "probabilities", "values"))
        if not is_module(module):
            raise ValueError(f"module must be a torch.nn.Module; got {module!r}.")
        self.module, self.outputs, self.name = module, outputs, f"torch {type(module).__name__}"

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or scaled means (B,)."""
        import torch

        observed = as_mask(observed)
        like = next(self.module.parameters(), torch.zeros(0))
        modes = [(part, part.training) for part in self.module.modules()]
        try:
            with torch.no_grad():
                inputs = (
                    like.new_tensor(np.asarray(one, np.float32)) for one in (np.where(observed, values, 0), observed)
                )
                output = self.module.eval()(*inputs).reshape(len(values), -1).float()
        finally:
            for part, is_training in modes:
                part.training = is_training
        if self.outputs == "values":
            return output.squeeze(1).cpu().numpy()
        if self.outputs == "logits":
            output = output.softmax(dim=1) if output.shape[1] > 1 else output.sigmoid()
        return (output if output.shape[1] > 1 else torch.cat([1 - output, output], dim=1)).cpu().numpy()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # Gymnasium copies an env's arguments several times


def is_module(model: Any) -> bool:
    """Whether `model` is a torch module, without importing torch."""
    return not isinstance(model, type) and hasattr(model, "state_dict") and callable(model)
