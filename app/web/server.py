"""The application, its guard against other sites, and the server around it."""

import ipaddress
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from marblegym.agents.core.agent import Agent
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike
from marblegym.web.api import make_router
from marblegym.web.roster import for_the_page

MAX_BODY_BYTES = 200_000
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}
# Python asks the host for these, and a Windows registry may call a script text/plain, which no browser runs.
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_LONGEST_ERROR = 1000


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


class Guard:
    """Middleware that refuses requests from other sites and large bodies, and adds the safety headers."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self.app = app
        self.names = {*_LOOPBACK, host.lower()}
        # A server on every interface is reached by its addresses. Only a name can be rebound by a stranger.
        self.any_address = host in ("0.0.0.0", "::")

    def _foreign(self, headers: Headers) -> str | None:
        """Why the request is not from our own page, if it is not."""
        host = headers.get("host", "").lower()
        origin = headers.get("origin")
        before, _, port = host.rpartition(":")
        name = (before if port.isdecimal() else host).strip("[]")
        if name not in self.names and not (self.any_address and _is_address(name)):
            return "the Host header names another server"
        if origin is not None and origin.lower() != f"http://{host}":
            return "the Origin header names another site"
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SAFETY_HEADERS)
            await send(message)

        if cause := self._foreign(Headers(scope=scope)):
            await JSONResponse({"error": cause}, 403)(scope, receive, send_safely)
            return
        # The body is read here to count it, and then handed on as one message.
        body = b""
        more = True
        while more:
            message = await receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                cause = f"the request is larger than the limit of {MAX_BODY_BYTES:,} bytes"
                await JSONResponse({"error": cause}, 413)(scope, receive, send_safely)
                return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send_safely)


class _PageFiles(StaticFiles):
    def file_response(self, full_path: PathLike, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        kind = _CONTENT_TYPES.get(Path(full_path).suffix, "text/plain")
        response.headers["Content-Type"] = f"{kind}; charset=utf-8"
        response.headers["Cache-Control"] = "no-cache"  # so that modules of two releases never meet
        return response


def _refuse(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status = 422
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    elif isinstance(error, HTTPException):
        status = error.status_code
        cause = error.detail
    else:
        status = 400
        cause = for_the_page(str(error))
    encodable = cause.encode(errors="replace").decode()  # a request may hold half a surrogate pair
    return JSONResponse({"error": encodable[:_LONGEST_ERROR]}, status)


def make_app(agents: Sequence[Agent] = (), host: str = "127.0.0.1") -> FastAPI:
    app = FastAPI(openapi_url=None)  # the generated docs would load scripts from elsewhere
    app.include_router(make_router(agents))
    app.mount("/", _PageFiles(directory=Path(__file__).with_name("static"), html=True))
    for kind in (UsageError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, host=host)
    return app


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(f"cannot listen on {host}:{port}: {error.strerror}; try another --port") from None
    # Connections inherit this. Without it, each reply waits 40 ms for the browser's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(agents: Sequence[Agent], host: str, port: int) -> None:
    app = make_app(agents, host)
    with listen(host, port) as listener:
        shown = f"[{host}]" if ":" in host else host
        print(f"http://{shown}:{listener.getsockname()[1]}/", flush=True)
        print("Open that address in a browser. Ctrl-C stops the server.", file=sys.stderr)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")).run([listener])
