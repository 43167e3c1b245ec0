"""Agents that learn which tests to buy, and the trained model that they return."""

import lazy_loader

# The names are in __init__.pyi. Each is imported at its first use, so that a live case does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
