"""Logging in and out, and changing one's password."""

import re
import secrets
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Form, Query, Request, Response

from senonode.console.access import Node, Visitor, address_of, form_token, give_secret, secret_of
from senonode.console.pages import redirect, render
from senonode.records import accounts
from senonode.records.accounts import AccountError, ThrottledError, User

entrance = APIRouter()
router = APIRouter()

Field = Annotated[str, Form(max_length=1000)]
Place = Annotated[str, Query(alias="next")]


@entrance.get("/login")
def login_page(request: Request, node: Node, place: Place = "/") -> Response:
    with node.database.read() as session:
        nobody = session.scalar(sa.select(User.name).limit(1)) is None
    secret = secret_of(request) or secrets.token_urlsafe(32)
    page = render(
        request, "login.html", csrf=form_token(secret), place=place, name="", nobody=nobody
    )
    return page if secret_of(request) else give_secret(request, page, secret)


@entrance.post("/login")
def log_in(
    request: Request, node: Node, name: Field = "", password: Field = "", place: Place = "/"
) -> Response:
    try:
        user = accounts.authenticate(node.database, name, password, address_of(request))
    except AccountError as error:
        values = {"error": str(error), "place": place, "name": name, "nobody": False}
        return render(request, "login.html", _status(error), **values)
    onward = redirect(place if re.fullmatch(r"/(?!/)[!-\[\]-~]*", place) else "/")
    return give_secret(request, onward, accounts.log_in(node.database, user, address_of(request)))


@router.post("/logout")
def log_out(request: Request, node: Node, user: Visitor) -> Response:
    accounts.log_out(node.database, secret_of(request))
    # A changed cookie makes the browser drop the pages that it keeps for its Back button.
    return give_secret(request, redirect("/login"), secrets.token_urlsafe(32))


@router.get("/account")
def account_page(request: Request) -> Response:
    return render(request, "account.html", shortest=accounts.SHORTEST_PASSWORD)


@router.post("/account")
def change_password(
    request: Request, node: Node, user: Visitor, current: Field, new: Field, again: Field
) -> Response:
    try:
        if new != again:
            raise AccountError("The two new passwords differ.")
        accounts.authenticate(node.database, user.name, current, address_of(request))
        accounts.set_password(node.database, user.name, new, actor=user.name)
    except AccountError as error:
        values = {"error": str(error), "shortest": accounts.SHORTEST_PASSWORD}
        return render(request, "account.html", _status(error), **values)
    secret = accounts.log_in(node.database, user, address_of(request))
    return give_secret(request, redirect("/account?done=password"), secret)


def _status(error: AccountError) -> int:
    return 429 if isinstance(error, ThrottledError) else 400
