"""``acqenv serve``."""

from __future__ import annotations

import socket
from typing import Annotated

from typer import Option

from acqenv_cli import options, sources
from acqenv_cli.printing import complain, say


def serve(
    folder: options.ModelFolder,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. The default is this machine alone.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    prices: options.NewPrices = None,
) -> None:
    """Serve a model over HTTP, with a page for working through one case."""
    import ipaddress

    import agents

    try:
        app = agents.create_app(sources.load_model(folder, prices))
    except ModuleNotFoundError as error:
        raise ValueError(error) from error
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise OSError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or --port."
        ) from error
    with listener:
        import uvicorn

        address, port = listener.getsockname()[:2]
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not ipaddress.ip_address(address).is_loopback:
            complain("warning", "The server has no login and no encryption. On a network, put a proxy in front of it.")
        say(f"Serving {folder} at http://{f'[{host}]' if ':' in host else host}:{port}/ until Ctrl-C")
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, server_header=False)).run([listener])
