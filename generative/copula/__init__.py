"""A mixture of Gaussian copulas, which completes a partial row hundreds of times at once."""
