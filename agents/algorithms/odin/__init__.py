"""ODIN: its settings, the agent, and its use of Stable-Baselines3."""
