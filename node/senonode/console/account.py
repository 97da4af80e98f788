"""Logging in and out, how long a session has left, and changing one's password."""

import re
import secrets
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response

from senonode.console.access import (
    Node,
    NotLoggedInError,
    Visitor,
    address_of,
    form_token,
    give_secret,
    secret_of,
)
from senonode.console.fields import FormText
from senonode.console.notices import Notice
from senonode.console.pages import redirect, render
from senonode.records import accounts
from senonode.records.accounts import AccountError, ThrottledError, User
from senonode.records.base import now

entrance = APIRouter()
way_out = APIRouter()
router = APIRouter()

Place = Annotated[str, Query(alias="next")]


@entrance.get("/login")
def login_page(request: Request, node: Node, place: Place = "/") -> Response:
    """The form, or for somebody who is logged in, the page that it would lead to."""
    if accounts.living_login(node.database, secret_of(request)):
        return redirect(request, _on_this_site(place))
    with node.database.read() as session:
        nobody = session.scalar(sa.select(User.name).limit(1)) is None
    secret = secret_of(request) or secrets.token_urlsafe(32)
    page = render(
        request, "login.html", csrf=form_token(secret), place=place, name="", nobody=nobody
    )
    return page if secret_of(request) else give_secret(request, page, secret)


@entrance.post("/login")
def log_in(
    request: Request, node: Node, name: FormText = "", password: FormText = "", place: Place = "/"
) -> Response:
    """Start a session under a new secret."""
    try:
        user = accounts.authenticate(node.database, name, password, address_of(request))
    except AccountError as error:
        values = {"error": str(error), "place": place, "name": name, "nobody": False}
        return render(request, "login.html", _status(error), **values)
    secret = accounts.log_in(node.database, user, address_of(request))
    return redirect(request, _on_this_site(place), secret=secret)


@entrance.get("/session")
def session_left(request: Request, node: Node) -> dict[str, object]:
    """For ``session.js``, whose asking must not keep an idle session alive."""
    login = accounts.living_login(node.database, secret_of(request))
    if login is None:
        raise NotLoggedInError
    return {
        "user": login.user_name,
        "seconds": (login.ends_at - now()).total_seconds(),
        "prolongable": login.ends_at < login.ends_at_latest,
        "csrf": form_token(secret_of(request)),
    }


@router.post("/session")
def prolong_session(request: Request, node: Node) -> dict[str, object]:
    """Like any request of a user's own, this keeps the session alive."""
    return session_left(request, node)


@way_out.post("/logout")
def log_out(request: Request, node: Node) -> Response:
    """Works from a page of any age, and whether or not the session still lives."""
    accounts.log_out(node.database, secret_of(request))
    # A changed cookie makes the browser drop the pages that it keeps for its Back button.
    return redirect(request, "/login", secret=secrets.token_urlsafe(32))


@router.get("/account")
def account_page(request: Request) -> Response:
    """The user's role, and the form for a new password."""
    return render(request, "account.html", shortest=accounts.SHORTEST_PASSWORD)


@router.post("/account")
def change_password(
    request: Request, node: Node, user: Visitor, current: FormText, new: FormText, again: FormText
) -> Response:
    """Set a new password, and end the user's other sessions."""
    try:
        if new != again:
            raise AccountError("The two new passwords differ.")
        accounts.authenticate(node.database, user.name, current, address_of(request))
        accounts.set_password(node.database, user.name, new, actor=user.name)
    except AccountError as error:
        values = {"error": str(error), "shortest": accounts.SHORTEST_PASSWORD}
        return render(request, "account.html", _status(error), **values)
    secret = accounts.log_in(node.database, user, address_of(request))
    done = Notice(text="Your password is changed, and your other sessions have ended.")
    return redirect(request, "/account", done, secret=secret)


def _on_this_site(place: str) -> str:
    return place if re.fullmatch(r"/(?!/)[!-\[\]-~]*", place) else "/"


def _status(error: AccountError) -> int:
    return 429 if isinstance(error, ThrottledError) else 400
