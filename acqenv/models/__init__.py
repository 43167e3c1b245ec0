"""Predictors and generators for a task."""
