"""The agents to compare with, one module each."""
