"""Mixtures, whose conditionals are exact."""
