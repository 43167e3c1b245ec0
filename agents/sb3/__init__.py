"""The glue to Stable-Baselines3."""
