"""Puts the console together: its routes, its guards, and what it says when something is wrong."""

import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler, request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi.telemetry import TelemetryConfig
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from senonode import __version__
from senonode.console import account, api, corrections, quality, retries, review, study, worklist
from senonode.console.access import (
    NotLoggedInError,
    StaleFormError,
    check_forgery,
    check_origin,
    logged_in,
    secret_of,
)
from senonode.console.notices import Notice
from senonode.console.pages import from_script, link, redirect, render
from senonode.console.previews import Previews
from senonode.engine.parts import Engine
from senonode.errors import SenonodeError
from senonode.logs import log_error

NO_TELEMETRY: TelemetryConfig = {
    "tracing": False,
    "metrics": False,
    "logs": False,
    "operation_spans": False,
    "auto_configure": False,
}
"""A variable in the environment could otherwise send addresses, with searched names, elsewhere."""

GUARDED = (
    *(each.router for each in (worklist, study, review, retries, corrections, quality, account)),
    api.reference,
)
"""The routes that need a login."""

_LARGEST_BODY = 2**20
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def create_app(engine: Engine) -> FastAPI:
    """The console and the API on a node's records."""
    app = FastAPI(
        title="senonode",
        version=__version__,
        description=api.DESCRIPTION,
        openapi_url="/api/openapi.json",
        # FastAPI's own pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry=NO_TELEMETRY,
    )
    app.state.engine = engine
    app.state.previews = Previews(engine)
    # The guards sit here, so that a new page cannot be left without them.
    forgery, login = Depends(check_forgery), Depends(logged_in)
    app.include_router(account.entrance, dependencies=[forgery], include_in_schema=False)
    app.include_router(
        account.way_out, dependencies=[Depends(check_origin)], include_in_schema=False
    )
    for pages in GUARDED:
        app.include_router(pages, dependencies=[login, forgery], include_in_schema=False)
    app.include_router(api.router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (HTTPException, RequestValidationError, SenonodeError):
        app.add_exception_handler(kind, _refuse)
    app.add_exception_handler(NotLoggedInError, _ask_for_login)
    app.add_exception_handler(StaleFormError, _renew_form)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=_LARGEST_BODY)
    app.add_middleware(_Protected)
    return app


@dataclass(frozen=True)
class _Protected:
    """Adds the headers to every answer, and keeps an error's words out of the page and the log."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, begun = Request(scope), False
        headers = _HEADERS | {
            "Cache-Control": "no-cache" if scope["path"].startswith("/static/") else "no-store"
        }
        if scope["scheme"] == "https":
            headers["Strict-Transport-Security"] = "max-age=31536000"

        async def protected(message: Message) -> None:
            nonlocal begun
            if message["type"] == "http.response.start":
                begun = True
                MutableHeaders(scope=message).update(headers)
            await send(message)

        try:
            await self.app(scope, receive, protected)
        except Exception as error:
            log_error("console.error", error)
            if begun:
                # The connection must break, or half a download would pass for the whole.
                raise
            problem = _problem(request, 500, "Something went wrong. The node's log has the cause.")
            await problem(scope, receive, protected)


async def _ask_for_login(request: Request, _: Exception) -> Response:
    ended = "Your session has ended, and nothing was changed."
    if from_script(request):
        return _problem(request, 401, ended)
    place = _page_of(request)
    login = link("/login", {"next": "" if place == "/" else place})
    return redirect(request, login) if request.method == "GET" else _undone(request, login, ended)


async def _renew_form(request: Request, _: Exception) -> Response:
    stale = "The form was out of date, and nothing was changed."
    if from_script(request):
        return _problem(request, 409, stale)
    return _undone(request, _page_of(request), f"{stale} Try again.")


def _undone(request: Request, place: str, why: str) -> Response:
    """Answer with a fresh page, since reloading a refusal would only send its form again."""
    secret = "" if secret_of(request) else secrets.token_urlsafe(32)
    return redirect(request, place, Notice(text=why, tone="bad"), secret=secret)


def _page_of(request: Request) -> str:
    """The page that was asked for, or the one that holds the form that was sent."""
    path = request.url.path
    if request.method != "GET":
        holder = re.match(r"/studies/\d+|/login|/account", path)
        path = holder[0] if holder else "/"
    return f"{path}?{request.url.query}" if request.url.query else path


async def _refuse(request: Request, error: Exception) -> Response:
    for_program = request.url.path.startswith("/api/")
    if isinstance(error, RequestValidationError):
        if for_program:
            return await request_validation_exception_handler(request, error)
        return _problem(request, 400, "The address or the form is incomplete or wrong.")
    if isinstance(error, HTTPException):
        if for_program:
            return await http_exception_handler(request, error)
        return _problem(request, error.status_code, error.detail)
    return _problem(request, 409, str(error))


def _problem(request: Request, status: int, message: str) -> Response:
    if from_script(request) or request.url.path.startswith("/api/"):
        return JSONResponse({"detail": message}, status)
    back = _page_of(request) if request.method != "GET" and status != 404 else "/"
    return render(request, "problem.html", status, message=message, code=status, back=back)
