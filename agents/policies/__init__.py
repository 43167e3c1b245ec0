"""Trained policies, in NumPy."""
