"""The predictor's output as part of what a policy reads."""

import numpy as np

_LOG_FLOOR = -8.0


def with_belief(observations: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Append the predicted mean, or the probabilities and the log of the doubt about the likeliest class."""
    if predictions.ndim == 1:
        extra = [np.clip(predictions, 0, 1)[:, None]]
    else:
        # On a log scale 0.99 and 0.999 are far apart, and whether a cheap test pays depends on the difference.
        doubt = np.log(np.maximum(1 - predictions.T.copy().max(axis=0)[:, None], np.exp(_LOG_FLOOR)))
        extra = [np.clip(predictions, 0, 1), doubt / _LOG_FLOOR]
    return np.concatenate([observations, *extra], axis=1, dtype=np.float32)
