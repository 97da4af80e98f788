"""Rendering pages. Every value is escaped, so text from DICOM stays text."""

from datetime import datetime
from pathlib import Path
from typing import get_args
from urllib.parse import urlencode, urlsplit

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from pydicom.config import IGNORE
from pydicom.uid import UID

from senometry.results import CATEGORIES, band_of
from senonode import __version__
from senonode.console import notices
from senonode.console.access import form_token, give_secret, secret_of
from senonode.console.notices import Notice
from senonode.domain.review import BiRads, Review
from senonode.domain.subject import Subject
from senonode.domain.text import printable
from senonode.domain.topics import TOPICS
from senonode.records.accounts import IDLE_TIME
from senonode.reports import findings, wording


def person(name: str) -> str:
    """A DICOM name as "Family, Given", with any other scripts after it."""
    groups = (group.partition("^") for group in name.split("="))
    parts = (
        (family.strip(), " ".join(rest.replace("^", " ").split())) for family, _, rest in groups
    )
    return " / ".join(filter(None, (", ".join(filter(None, pair)) for pair in parts))) or "No name"


def decision_in_words(review: Review) -> str:
    """Such as "density c" or "right breast BI-RADS 2, left breast BI-RADS 4A"."""
    parts = [f"density {review.category}"] if review.category else []
    parts += [
        f"{wording.BREAST_NAMES[b].lower()} BI-RADS {given}" for b, given in review.bi_rads.items()
    ]
    if review.impression:
        parts.append(review.impression)
    return ", ".join(parts)


def _filing(subject: Subject) -> str:
    issuer = f" of {subject.issuer}" if subject.issuer else ""
    order = subject.accession_number or "none"
    return f"patient id {subject.patient_id or 'none'}{issuer}, accession {order}"


def count_studies(number: int) -> str:
    """Such as "1 study" or "1,200 studies"."""
    return "1 study" if number == 1 else f"{number:,} studies"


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
    if type(value) is str:
        return printable(value)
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
templates.globals.update(
    link=link,
    wording=wording,
    findings=findings,
    band_of=band_of,
    version=__version__,
    CATEGORIES=CATEGORIES,
    BI_RADS=get_args(BiRads),
    TOPICS=TOPICS,
)
templates.filters.update(
    person=person,
    filing=_filing,
    in_words=decision_in_words,
    sop_class=_sop_class,
    local=_local,
    chance=wording.chance,
    count=wording.count,
    number="{:,}".format,
    share="{:.0%}".format,
)


def render(request: Request, name: str, status: int = 200, /, **values: object) -> Response:
    """A page, with the notice that was left for it."""
    notice = notices.waiting(request)
    common = {
        "user": getattr(request.state, "user", None),
        "csrf": form_token(secret_of(request)),
        "path": request.url.path,
        "notice": notice,
        "idle_seconds": int(IDLE_TIME.total_seconds()),
        "error": None,
    }
    page = HTMLResponse(templates.get_template(name).render(common | values), status)
    if notice:
        notices.forget(request, page)
    return page


def redirect(
    request: Request, place: str, notice: Notice | None = None, *, secret: str = ""
) -> Response:
    """Lead on to a page, which shows ``notice``. ``secret`` is the browser's new one, if any."""
    onward = (
        JSONResponse({"place": place}) if from_script(request) else RedirectResponse(place, 303)
    )
    if secret:
        give_secret(request, onward, secret)
    if notice:
        notice = notice.replace(path=urlsplit(place).path)
        notices.leave(request, onward, notice, secret or secret_of(request))
    return onward


def from_script(request: Request) -> bool:
    """Whether one of the pages' own scripts asks, and so wants JSON."""
    return request.headers.get("accept") == "application/json"
