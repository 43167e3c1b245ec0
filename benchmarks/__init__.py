"""The benchmark runner, the papers' experiments, and reports on trained models."""

import lazy_loader

# The names are in __init__.pyi. Each is imported at its first use, so that a report does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
