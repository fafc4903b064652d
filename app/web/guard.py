"""Refusing requests from other sites, and oversized ones, before any route sees them."""

import ipaddress

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 200_000
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
}


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


class Guard:
    def __init__(self, app: ASGIApp, host: str) -> None:
        self.app, self.names = app, {*_LOOPBACK, host.lower()}
        # A server on every interface is reached by its addresses. Only a name can be rebound by a stranger.
        self.any_address = host in ("0.0.0.0", "::")

    def _foreign(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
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
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message.get("body", b""), message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                cause = f"the request is larger than the limit of {MAX_BODY_BYTES:,} bytes"
                await JSONResponse({"error": cause}, 413)(scope, receive, send_safely)
                return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send_safely)
