"""The routes."""

from __future__ import annotations

import base64
import hashlib
import json
import math
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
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
from acqenv.problem.names import Names
from agents.serving.acquirer import Acquirer
from agents.serving.case import check_agree
from agents.serving.stepping import answer_from, known_among, read_answer, reply
from agents.web import messages

_BODY_BYTES, _BYTES_PER_FEATURE = 65_536, 256
_LOCAL = ("localhost", "127.0.0.1", "[::1]", "testserver")  # the last is what Starlette's test client calls it
_MOST_MISTAKES = 20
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
    steps, description, (page, policy) = _Steps(model), _describe(model), _page()
    steps.take(messages.Step())  # so that the first client does not wait for imports
    refusals: Any = {422: {"model": messages.Mistakes}, 413: {"description": f"The body has over {limit:,} bytes."}}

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
        return _Json(
            await anyio.to_thread.run_sync(steps.take, body or messages.Step(), limiter=turn), headers=_PRIVATE
        )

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
            with _blaming():
                raise ValueError(f"{twice[0][:100]!r} is given twice.")

    with suppress(ValueError):  # a body that is no JSON is refused in its turn
        json.loads(await request.body(), object_pairs_hook=check)


class _Json(JSONResponse):
    """In ASCII, since a name that is sent back in an error may be no valid Unicode."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


class _Steps:
    def __init__(self, model: Acquirer) -> None:
        self._model, self._features = model, {feature.name: feature for feature in model.schema.features}
        self._names, self._tests = Names(self._features), Names(model.schema.prices.index)

    def take(self, body: messages.Step) -> dict[str, Any]:
        with warnings.catch_warnings(action="ignore"):  # they quote values, and would go to the log
            values, have = self._values("known", body.known or {}), self._values("have", body.have or {})
            with _blaming("skip"):
                refused = {self._tests.require("skip", name, "tests") for name in body.skip or ()}
            with _blaming("have"):
                check_agree(values, have)
                case = self._model.start(known_among(self._model.schema, values), body.budget, have=have)
            answer_from(case, values, refused)
            return reply(self._model.schema, case)

    def _values(self, field: str, given: Mapping[str, Any]) -> dict[str, Any]:
        values = {}
        for written, value in given.items():
            with _blaming(field, written):
                name = self._names.require(field, written, "features")
                if name in values:
                    raise ValueError(f"{name!r} is given twice, in different spellings.")
                values[name] = read_answer(self._features[name], value)
        return values


@contextmanager
def _blaming(*field: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise RequestValidationError([{"loc": ("body", *field), "msg": str(error), "type": "value_error"}]) from None


def _describe(model: Acquirer) -> dict[str, Any]:
    schema, prices = model.schema, model.schema.prices
    opens: dict[int, dict[str, None]] = {}
    for gate in schema.gates.gates:
        for opener in prices.openers(gate.condition):
            opens.setdefault(opener, {})[prices.tests[gate.test].name] = None
    return {
        "fingerprint": schema.fingerprint,
        "agent": model.details.get("agent"),
        "target": {"name": schema.target.name, "kind": schema.target.kind, "classes": schema.target.classes},
        "features": [
            {"name": one.name, "type": one.type, "known": known, "categories": one.categories}
            | {key: getattr(one.notation, key) for key in ("unit", "low", "high")}
            for one, known in zip(schema.features, prices.known.tolist(), strict=True)
        ],
        "tests": [
            test.to_json() | {"requires": list(map(str, test.requires)), "opens": list(opens.get(index, ()))}
            for index, test in enumerate(prices.tests)
        ],
        "budget": None if math.isinf(model.highest_budget) else model.highest_budget,
        "promise": model.details.get("promise"),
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
