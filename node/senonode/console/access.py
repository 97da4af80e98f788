"""Who is asking, whether the request is really theirs, and the audit trail of what they saw."""

import hmac
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response

from senonode.engine.parts import Engine
from senonode.records import accounts
from senonode.records.accounts import User
from senonode.records.audit import AuditEvent


class NotLoggedInError(Exception):
    """The request has no living session."""


async def _engine(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


Node = Annotated[Engine, Depends(_engine)]


def logged_in(request: Request, node: Node) -> User:
    user = accounts.user_of(node.database, secret_of(request))
    if user is None:
        raise NotLoggedInError
    request.state.user = user
    return user


Visitor = Annotated[User, Depends(logged_in)]


async def check_forgery(request: Request) -> None:
    """A request that changes anything must come from one of the console's own pages."""
    if request.method in ("GET", "HEAD"):
        return
    secret, sent = secret_of(request), str((await request.form()).get("csrf", ""))
    # Another port of this host can set our cookie, but cannot hide where its request is from.
    own = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (secret and own and hmac.compare_digest(sent.encode(), form_token(secret).encode())):
        raise HTTPException(403, "The form is out of date or came from another site. Reload it.")


def form_token(secret: str) -> str:
    return hmac.new(secret.encode(), b"form", "sha256").hexdigest()


def secret_of(request: Request) -> str:
    """The browser's secret. Before login it names no session, and only ties the form to it."""
    return request.cookies.get(_cookie_name(request), "")


def give_secret(request: Request, response: Response, secret: str) -> Response:
    secure = request.url.scheme == "https"
    # Lax rather than strict, so that a link from the RIS opens a study without a new login.
    response.set_cookie(_cookie_name(request), secret, httponly=True, samesite="lax", secure=secure)
    return response


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def audit(node: Engine, actor: str, action: str, study_id: int | None, detail: str = "") -> None:
    """Call this before answering: what cannot be audited is not shown."""
    with node.database.write() as session:
        session.add(AuditEvent(actor=actor, action=action, study_id=study_id, detail=detail))


def _cookie_name(request: Request) -> str:
    return "__Host-senonode" if request.url.scheme == "https" else "senonode"
