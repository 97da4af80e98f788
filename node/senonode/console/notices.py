"""What came of a form, for the one page that follows it.

A notice travels in a signed cookie and never in the address, so no link, reload or login can
bring it up for something that did not happen. It names no patient.
"""

import base64
import hmac
from typing import Literal

from fastapi import Request, Response

from senonode.console.access import cookie_name, secret_of, set_cookie
from senonode.domain.frozen import Frozen

_COOKIE = "senonode-notice"
_SECONDS = 60


class Notice(Frozen):
    """A sentence or two at the top of a page."""

    text: str
    tone: Literal["good", "bad"] = "good"
    study_id: int | None = None
    """The study that it is about, for a link when the page shows another."""
    path: str = ""
    """Of the page that shows it."""


def leave(request: Request, response: Response, notice: Notice, secret: str) -> None:
    """Leave a notice for the browser that holds ``secret`` after this answer."""
    content = base64.b32encode(notice.model_dump_json().encode()).decode().replace("=", "_")
    set_cookie(request, response, _COOKIE, f"{content}.{_seal(content, secret)}", _SECONDS)


def waiting(request: Request) -> Notice | None:
    """The notice that was left for this page, if there is one."""
    content, _, seal = request.cookies.get(cookie_name(request, _COOKIE), "").partition(".")
    if not hmac.compare_digest(seal.encode(), _seal(content, secret_of(request)).encode()):
        return None
    notice = Notice.model_validate_json(base64.b32decode(content.replace("_", "=")))
    return notice if notice.path == request.url.path else None


def forget(request: Request, response: Response) -> None:
    """Have the browser drop the notice that this answer shows."""
    set_cookie(request, response, _COOKIE, "", 0)


def _seal(content: str, secret: str) -> str:
    return hmac.new(secret.encode(), f"notice {content}".encode(), "sha256").hexdigest()
