"""The training loops, and weights as named arrays."""
