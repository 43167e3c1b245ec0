"""The ``acqenv`` command: argument parsing and printing. Heavy imports wait until a command needs them."""

from acqenv_cli.app import main

__all__ = ["main"]
