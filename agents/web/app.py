"""The routes."""

from __future__ import annotations

import base64
import hashlib
import json
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

import anyio
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

import acqenv
from agents.serving import manifest
from agents.serving.acquirer import Acquirer
from agents.web import checking, messages
from agents.web.steps import Steps, blaming

_BODY_BYTES, _BYTES_PER_FEATURE = 65_536, 256
_LOCAL = ("localhost", "127.0.0.1", "[::1]", "testserver")  # the last is what Starlette's test client calls it
_MOST_MISTAKES = 200
_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"}
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


def build(model: Acquirer, hosts: Sequence[str]) -> FastAPI:
    """Do the work of :func:`agents.create_app`."""
    # FastAPI's pages about the API load scripts from other hosts, and its telemetry may record a body's values.
    app = FastAPI(title="acqenv", version=acqenv.__version__, docs_url=None, redoc_url=None, telemetry=_NO_TELEMETRY)
    limit = _BODY_BYTES + _BYTES_PER_FEATURE * len(model.schema.features)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=limit)
    if wrong := [host for host in hosts if "*" in host.removeprefix("*.") and host != "*"]:
        raise ValueError(f"A host is a name, *.example.org or *; got {wrong[0]!r}.")
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[*_LOCAL, *hosts], www_redirect=False)
    steps, description, (page, policy) = Steps(model), _describe(model), _page()
    target = model.schema.target  # a step is taken now, so that the first client does not wait for imports
    steps.take(messages.Step(known={target.stakes: target.mean_stakes} if target.stakes else None))
    refusals: Any = {422: {"model": messages.Mistakes}, 413: {"description": f"The body has over {limit:,} bytes."}}
    refusals[409] = {"model": messages.Mistakes, "description": "The fingerprint is not that of this model."}

    @app.exception_handler(RequestValidationError)
    async def refuse(_: Any, error: RequestValidationError) -> Response:
        found = [{key: one[key] for key in ("loc", "msg", "type")} for one in error.errors()[:_MOST_MISTAKES]]
        return _Json({"detail": found}, 422, _PRIVATE)

    @app.exception_handler(HTTPException)
    async def refuse_alike(_: Any, error: HTTPException) -> Response:
        is_unreadable = error.status_code == 400  # FastAPI's answer to a body that is not UTF-8
        found = {
            "loc": ["body"] * is_unreadable,
            "msg": error.detail,
            "type": "json_invalid" if is_unreadable else "http",
        }
        return _Json(
            {"detail": [found]}, 422 if is_unreadable else error.status_code, {**_PRIVATE, **(error.headers or {})}
        )

    # Steps take turns, so no two threads are ever in the model, and the other routes answer meanwhile.
    turn = anyio.CapacityLimiter(1)

    @app.post("/step", response_model=messages.Reply, responses=refusals, dependencies=[Depends(_check_keys)])
    async def step(body: messages.Step | None = None) -> Response:
        """Replay a case from its values, and say what to do next."""
        body = body or messages.Step()
        if body.fingerprint not in (None, description["fingerprint"]):
            raise HTTPException(409, "The case was begun with another model, or at other prices.")
        return _Json(await anyio.to_thread.run_sync(steps.take, body, limiter=turn), headers=_PRIVATE)

    @app.get("/model", response_model=messages.Model)
    async def describe() -> Response:
        """The features, the tests and their prices."""
        return _Json(description, headers=_PRIVATE)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is ready."""
        return {"status": "ok"}

    @app.get("/", response_class=HTMLResponse)
    async def home() -> Response:
        """A page for working through one case."""
        return HTMLResponse(page, headers=_PRIVATE | {"Content-Security-Policy": policy})

    return app


async def _check_keys(request: Request) -> None:
    """JSON readers keep the last of two equal keys."""

    def check(pairs: list[tuple[str, Any]]) -> None:
        if twice := [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]:
            with blaming():
                raise ValueError(f"{twice[0][:100]!r} is given twice.")

    with suppress(ValueError):  # a body that is no JSON is refused in its turn
        json.loads(await request.body(), object_pairs_hook=check)


class _Json(JSONResponse):
    """In ASCII, since a name that is sent back in an error may be no valid Unicode."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


def _describe(model: Acquirer) -> dict[str, Any]:
    schema, prices = model.schema, model.schema.prices
    opens: dict[int, dict[str, None]] = {}
    for gate in schema.gates.gates:
        for opener in prices.openers(gate.condition):
            opens.setdefault(opener, {})[prices.tests[gate.test].name] = None
    return {
        "fingerprint": manifest.fingerprint(model),
        "agent": model.details.get("agent"),
        "target": {"name": schema.target.name, "kind": schema.target.kind, "classes": schema.target.classes}
        | {"unit": schema.target.notation.unit},
        "features": [
            {"name": one.name, "type": one.type, "known": known, "categories": one.categories}
            | {key: getattr(one.notation, key) for key in ("unit", "low", "high")}
            | {"usual": checking.usual(one), "is_date": one.notation.date_format is not None}
            for one, known in zip(schema.features, prices.known.tolist(), strict=True)
        ],
        "tests": [
            test.to_json() | {"requires": list(map(str, test.requires)), "opens": list(opens.get(index, ()))}
            for index, test in enumerate(prices.tests)
        ],
        "budget": None if math.isinf(model.highest_budget) else model.highest_budget,
        "stakes": schema.target.stakes,
        "currency": prices.currency,
        "decimals": prices.decimals,
        "promise": None if model.guarantee is None else f"{model.guarantee}.",
        "coverage": None if model.intervals is None else model.intervals.level,
    }


def _page() -> tuple[str, str]:
    """The page with its style and script inside, and the content security policy that allows just those."""
    page, allowed = files(__package__).joinpath("page.html").read_text("utf-8"), []
    for tag, name in (("style", "page.css"), ("script", "page.js")):
        text = files(__package__).joinpath(name).read_text("utf-8")
        page = page.replace(f"<{tag}></{tag}>", f"<{tag}>{text}</{tag}>")
        allowed.append(f"{tag}-src 'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'")
    forbidden = (f"{what} 'none'" for what in ("default-src", "base-uri", "form-action", "frame-ancestors"))
    return page, "; ".join([*forbidden, "connect-src 'self'", "img-src data:", *allowed])
