"""The HTTP app and its page. It needs the extra ``serve``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from acqenv.checks import as_tuple
from agents.serving.acquirer import Acquirer

if TYPE_CHECKING:
    from fastapi import FastAPI


def create_app(model: Acquirer, *, hosts: str | Sequence[str] = ()) -> FastAPI:
    """An ASGI app that serves `model`, as ``acqenv serve`` does. It keeps no state, and logs no values.

    Parameters
    ----------
    model : Acquirer
    hosts : str or sequence of str
        Names by which requests may call the server, beside those of this machine itself. ``"*"`` allows any. Others are
        refused, so that a web page cannot reach a local server through a name of its own.

    Returns
    -------
    fastapi.FastAPI

    Raises
    ------
    ModuleNotFoundError
        If acqenv was installed without its extra ``serve``.

    Examples
    --------
    >>> uvicorn.run(create_app(agents.load("model")), host="127.0.0.1")  # doctest: +SKIP
    """
    if not isinstance(model, Acquirer):
        raise ValueError(f"model must be an agents.Acquirer, as from agents.load; got {type(model).__name__}.")
    try:
        from agents.web.app import build
    except ModuleNotFoundError as error:
        advice = f"Serving needs {error.name}. Install acqenv with its extra: pip install '.[serve]'."
        raise ModuleNotFoundError(advice, name=error.name) from error
    return build(model, as_tuple(hosts))
