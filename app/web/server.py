"""The application, and the server around it."""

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
from starlette.exceptions import HTTPException

from marblegym.agents.core.actor import Actor
from marblegym.envs.support.errors import UsageError
from marblegym.envs.support.files import PathLike
from marblegym.web.api import make_router
from marblegym.web.guard import Guard
from marblegym.web.wording import for_the_page

# Python asks the host for these, and a Windows registry may call a script text/plain, which no browser runs.
_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


class _PageFiles(StaticFiles):
    def file_response(self, full_path: PathLike, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(full_path, *args, **kwargs)
        kind = _CONTENT_TYPES.get(Path(full_path).suffix, "text/plain")
        response.headers["Content-Type"] = f"{kind}; charset=utf-8"
        response.headers["Cache-Control"] = "no-cache"  # so that modules of two releases never meet
        return response


def _refuse(request: Request, error: Exception) -> JSONResponse:
    status, cause = 400, for_the_page(str(error))
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, cause = 422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    elif isinstance(error, HTTPException):
        status, cause = error.status_code, error.detail
    return JSONResponse({"error": cause.encode(errors="replace").decode()[:1000]}, status)


def make_app(agents: Sequence[Actor] = (), host: str = "127.0.0.1") -> FastAPI:
    app = FastAPI(openapi_url=None)  # the generated docs would load scripts from elsewhere
    app.include_router(make_router(agents))
    app.mount("/", _PageFiles(directory=Path(__file__).with_name("static"), html=True))
    for kind in (UsageError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, host=host)
    return app


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UsageError(f"cannot listen on {host}:{port}: {error.strerror}; try another --port") from None
    # Connections inherit this. Without it, each reply waits 40 ms for the browser's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(agents: Sequence[Actor], host: str, port: int) -> None:
    app = make_app(agents, host)
    with listen(host, port) as listener:
        shown = f"[{host}]" if ":" in host else host
        print(f"http://{shown}:{listener.getsockname()[1]}/", flush=True)
        print("Open that address in a browser. Ctrl-C stops the server.", file=sys.stderr)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")).run([listener])
