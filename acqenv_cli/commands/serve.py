"""``acqenv serve``."""

from __future__ import annotations

import socket
from typing import Annotated, Any

from typer import Option

from acqenv_cli import options, sources
from acqenv_cli.printing import complain, say

_GRACE_SECONDS = 2  # that open requests get when the server is told to end


@options.with_group("changes", options.CHANGES)
def serve(
    folder: options.ModelFolder,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. The default is this machine alone.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A further name that requests may call this server by; * is any.")
    ] = None,
    root_path: Annotated[str, Option(metavar="PATH", help="The path under which a proxy offers this server.")] = "",
    *,
    changes: dict[str, Any],
) -> None:
    """Serve a model over HTTP, with a page for working through one case."""
    import ipaddress

    import agents

    # A server that listens on every address is open to its whole network, by names that cannot be known here.
    name = f"[{host}]" if ":" in host else host
    hosts = [name, *(allow_host or ["*"] * (host in ("0.0.0.0", "::", "")))]
    try:
        app = agents.create_app(sources.load_model(folder, **changes), hosts=hosts)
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
        say(f"Serving {folder} at http://{name}:{port}/ until Ctrl-C")
        quiet: dict[str, Any] = {"log_level": "warning", "access_log": False, "server_header": False}
        config = uvicorn.Config(app, root_path=root_path, timeout_graceful_shutdown=_GRACE_SECONDS, **quiet)
        uvicorn.Server(config).run([listener])
