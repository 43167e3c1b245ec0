"""Static selection: the same tests for everyone."""
