"""The piecewise-linear network."""
