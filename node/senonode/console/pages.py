"""Rendering pages. Every value is escaped, so text from DICOM stays text."""

import unicodedata
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydicom.config import IGNORE
from pydicom.uid import UID

from senometry.results import CATEGORIES
from senonode import __version__
from senonode.console.access import form_token, secret_of
from senonode.reports import wording

_DONE = {
    "reviewed": "Your decision is recorded, and its reports are on their way.",
    "retried": "Queued again.",
    "nothing": "There was nothing left to retry.",
    "password": "Your password is changed, and your other sessions have ended.",
}


def person(name: str) -> str:
    """A DICOM name as "Family, Given", with any other scripts after it."""
    groups = (group.partition("^") for group in name.split("="))
    parts = (
        (family.strip(), " ".join(rest.replace("^", " ").split())) for family, _, rest in groups
    )
    return " / ".join(filter(None, (", ".join(filter(None, pair)) for pair in parts))) or "No name"


def link(path: str, query: dict[str, str], **changes: object) -> str:
    """An address with some parameters changed. Empty ones are left out."""
    kept = {key: value for key, value in (query | changes).items() if value}
    return f"{path}?{urlencode(kept)}" if kept else path


def _local(moment: datetime | None) -> str:
    return f"{moment.astimezone():%F %R}" if moment else ""


def _sop_class(uid: str) -> str:
    return UID(uid, IGNORE).name.replace(" Storage", "")


def _plain(value: object) -> object:
    """Drop direction overrides and the like, with which one field could pass for another."""
    if type(value) is str and not value.isprintable():
        return "".join(c for c in value if unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    return "" if value is None else value


templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_plain,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals.update(link=link, wording=wording, version=__version__, CATEGORIES=CATEGORIES)
templates.filters.update(
    person=person,
    sop_class=_sop_class,
    local=_local,
    chance=wording.chance,
    number="{:,}".format,
    share="{:.0%}".format,
)


def render(request: Request, name: str, status: int = 200, /, **values: object) -> Response:
    common = {
        "user": getattr(request.state, "user", None),
        "csrf": form_token(secret_of(request)),
        "path": request.url.path,
        "organization": request.app.state.engine.settings.organization,
        "done": _DONE.get(request.query_params.get("done", "")),
        "error": None,
    }
    return HTMLResponse(templates.get_template(name).render(common | values), status)


def redirect(place: str) -> Response:
    return RedirectResponse(place, 303)
