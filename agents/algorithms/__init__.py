"""The agents, one module or folder each."""
