"""SEFA's model: a stochastic encoding of each feature by itself, and one network from all of them to the classes."""
