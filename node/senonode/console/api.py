"""The read-only JSON API, and the page that describes it."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Self

import sqlalchemy as sa
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

from senonode.console.access import Node
from senonode.console.pages import render
from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.reasons import Reason
from senonode.domain.review import Review
from senonode.domain.statement import Cause
from senonode.domain.topics import Topic
from senonode.programme.export import Record, records
from senonode.records import accounts
from senonode.records.audit import record_access
from senonode.records.selection import Selection
from senonode.records.tables import Result, Study

DESCRIPTION = "Read-only access to a node's studies and results. Every call is audited."

router = APIRouter(
    prefix="/api/v1", responses={401: {"description": "The token is missing, wrong or expired."}}
)
reference = APIRouter()

_bearer = HTTPBearer(auto_error=False, description="A token from `senonode token add NAME`.")


def _caller(
    node: Node, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> str:
    name = accounts.token_name(node.database, given.credentials) if given else None
    if name is None:
        raise HTTPException(401, "Give a valid token.", {"WWW-Authenticate": "Bearer"})
    return f"token:{name}"


Caller = Annotated[str, Depends(_caller)]


class PageRequest(Selection):
    """Which studies, and which page of them."""

    after: int = Field(0, ge=0, lt=2**31, description="The previous page's next_after.")
    limit: int = Field(100, ge=1, le=1000, description="The most studies on a page, up to 1000.")


class Page(BaseModel):
    """Some of the chosen studies."""

    studies: list[Record]
    next_after: int | None = Field(description="Null on the last page.")


class Revision(BaseModel):
    """What was said about one topic at one time. A reader's decision is beside the software's."""

    topic: Topic
    created_at: datetime
    assessment: Assessment
    review: Review | None
    revision: int = Field(description="Counts the results that told a clinician something new.")
    cause: Cause | None = Field(description="Why it replaced the revision before it.")
    verified: bool = Field(description="A reader's signature covers all that it says.")
    news: tuple[str, ...] = Field(description="The images that want review beside a decision.")
    withdrawal: Reason | None = Field(
        description="When set, this is no result: it takes back the assessment that it holds."
    )

    @classmethod
    def of(cls, result: Result) -> Self:
        """A stored result, with only what its reports could state."""
        statement = result.statement
        review = statement.review
        if review and review.adjusted:
            review = review.replace(adjusted=_reportable(review.adjusted))
        return cls(
            topic=result.topic,
            created_at=result.created_at,
            assessment=_reportable(statement.assessment),
            review=review,
            revision=statement.revision,
            cause=statement.cause,
            verified=statement.verified,
            news=statement.news,
            withdrawal=statement.withdrawal,
        )


class Detail(Record):
    """One study with its history."""

    results: list[Revision] = Field(description="Oldest first.")


@router.get("/studies", operation_id="listStudies")
def list_studies(node: Node, caller: Caller, asked: Annotated[PageRequest, Query()]) -> Page:
    """The records that `senonode export` writes, in the order in which their studies came."""
    with node.database.read() as session:
        chosen = (Study.id > asked.after, *asked.conditions(session))
        found = records(session, *chosen, limit=asked.limit + 1)
    shown = found[: asked.limit]
    study_ids = [record.study for record in shown]
    record_access(node.database, caller, "listed", study_ids, detail=asked.describe())
    return Page(studies=shown, next_after=shown[-1].study if len(found) > len(shown) else None)


@router.get(
    "/studies/{study_instance_uid:path}",
    operation_id="getStudy",
    responses={404: {"description": "There is no such study."}},
)
def get_study(node: Node, caller: Caller, study_instance_uid: str) -> Detail:
    """One study's record, with every revision of its results: probabilities, ROIs and outlines."""
    with node.database.read() as session:
        found = records(session, Study.uid == study_instance_uid, Study.state != "erased", limit=1)
        if not found:
            raise HTTPException(404, "There is no such study.")
        results = sa.select(Result).where(Result.study_id == found[0].study).order_by(Result.id)
        revisions = [Revision.of(result) for result in session.scalars(results)]
    record_access(node.database, caller, "viewed", study_id=found[0].study)
    return Detail(**dict(found[0]), results=revisions)


@reference.get("/reference")
def reference_page(request: Request) -> Response:
    """The OpenAPI description, for people."""
    return render(request, "reference.html", api=request.app.openapi(), base=request.base_url)


def _reportable(assessment: Assessment) -> Assessment:
    return assessment.replace(images=tuple(map(_without_workings, assessment.images)))


def _without_workings(image: ImageOutcome) -> ImageOutcome:
    """Less doubtful outlines, the verdicts that old results hold, and what only the node uses."""
    view, scan = image.view, image.scan
    if view:
        view = replace(view, features=())
    if scan:
        lesions = tuple(replace(lesion, impression=None) for lesion in scan.lesions)
        scan = replace(scan, lesions=lesions, doubtful=(), calipers=(), fingerprint="")
    return image.replace(view=view, scan=scan, likeness="")
