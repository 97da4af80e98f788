"""Who is asking, and whether the request is really theirs."""

import hmac
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response

from senonode.engine.parts import Engine
from senonode.records import accounts
from senonode.records.accounts import User


class NotLoggedInError(Exception):
    """The request has no living session."""


class StaleFormError(Exception):
    """A form is from before the browser last logged in or out."""


async def _engine(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


Node = Annotated[Engine, Depends(_engine)]


def logged_in(request: Request, node: Node) -> User:
    """The user whose session this is, which is prolonged. Raises NotLoggedInError."""
    user = accounts.user_of(node.database, secret_of(request))
    if user is None:
        raise NotLoggedInError
    request.state.user = user
    return user


Visitor = Annotated[User, Depends(logged_in)]


async def check_origin(request: Request) -> None:
    """A request that changes anything must be a form of the console's own, however old."""
    if request.method in ("GET", "HEAD"):
        return
    # Another port of this host can set our cookie, but cannot hide where its request is from.
    own = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (own and (await request.form()).get("csrf")):
        raise HTTPException(403, "The form did not come from the console. Nothing was changed.")


async def check_forgery(request: Request) -> None:
    """As ``check_origin``, and the form must be of this very session. Raises StaleFormError."""
    await check_origin(request)
    if request.method in ("GET", "HEAD"):
        return
    secret, sent = secret_of(request), str((await request.form())["csrf"])
    if not (secret and hmac.compare_digest(sent.encode(), form_token(secret).encode())):
        raise StaleFormError


def form_token(secret: str) -> str:
    """What ties a form to the browser that was given it."""
    return hmac.new(secret.encode(), b"form", "sha256").hexdigest()


def secret_of(request: Request) -> str:
    """The browser's secret. Before login it names no session, and only ties the form to it."""
    return request.cookies.get(cookie_name(request, "senonode"), "")


def give_secret(request: Request, response: Response, secret: str) -> Response:
    """Have the browser keep a new secret."""
    set_cookie(request, response, "senonode", secret)
    return response


def set_cookie(
    request: Request, response: Response, name: str, value: str, seconds: int | None = None
) -> None:
    """Set a cookie that no script can read, and that stays on TLS if it came that way."""
    secure = request.url.scheme == "https"
    # Lax rather than strict, so that a link from the RIS opens a study without a new login.
    response.set_cookie(
        cookie_name(request, name), value, seconds, httponly=True, samesite="lax", secure=secure
    )


def cookie_name(request: Request, name: str) -> str:
    """Over TLS, the prefix keeps other hosts of the domain from setting the cookie."""
    return f"__Host-{name}" if request.url.scheme == "https" else name


def address_of(request: Request) -> str:
    """The browser's network address, as a declared proxy gives it."""
    return request.client.host if request.client else ""
