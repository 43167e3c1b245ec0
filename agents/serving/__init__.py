"""Using a trained model. Nothing here imports torch or Stable-Baselines3."""
