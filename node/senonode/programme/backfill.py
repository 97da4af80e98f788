"""Finding what the node lacks of the archive's studies, fetching it, and checking that it came.

What the node has is read from its records of each instance, never from the archive's word that it
has sent something. So a run can be stopped and begun again at any point.
"""

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import date
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.config import Settings
from senonode.domain.topics import Modality
from senonode.errors import SenonodeError
from senonode.intake.receiver import Receiver
from senonode.programme import ledger, pacing
from senonode.programme.archive import Archive, RetrieveError, Series, StudyFinder
from senonode.programme.search import Listing, StudySearch
from senonode.records import retention
from senonode.records.archive import ArchiveStudy, digest
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.spool import Spool
from senonode.records.tables import Image, Study

RetrieveMethod = Literal["move", "get"]
Reports = Literal["none", "new", "all"]
"""Which fetched studies are reported: ``new`` leaves out those once fetched without reports."""

PATIENCE_SECONDS = 10.0
"""How long to wait for the next object, once the archive has said that it sent them all."""
_MOST_ASTRAY = 3
_BESIDE: dict[Modality, tuple[str, ...]] = {"MG": ("KO", "SR"), "US": ("KO", "SR", "PR", "SEG")}
"""The series that bear on a modality's result: rejection notes, signed reports and outlines."""


@dataclass(frozen=True)
class Wanted:
    """Some modalities of a study in the archive."""

    listing: Listing
    modalities: Sequence[Modality]
    silent: bool
    again: bool = False
    """Fetch even what the node has had before."""

    @property
    def digest(self) -> str:
        """Stays the same until the archive lists the study otherwise."""
        return digest(*map(str, astuple(self.listing)), *sorted(self.modalities))


@dataclass
class Survey:
    """What the archive has of a span of dates, beside what the node has."""

    found: int = 0
    barred: int = 0
    """Studies that an operator withdrew or erased. They are not fetched."""
    wanted: list[Wanted] = field(default_factory=list)
    whole: list[Wanted] = field(default_factory=list)
    """Studies that this survey was the first to find complete."""
    incomplete_days: Sequence[date] = ()


@dataclass
class Fetcher:
    """Brings studies from an archive, behind the node's live work."""

    settings: Settings
    database: Database
    spool: Spool
    archive: Archive
    method: RetrieveMethod
    per_hour: float
    stop: threading.Event = field(default_factory=threading.Event)
    _next_at: float = 0
    _astray: int = 0
    """How many studies in a row were said to be sent, and did not arrive at all."""
    _marks_its_moves: bool = False

    def survey(
        self, first: date, last: date, modalities: Sequence[Modality], reports: Reports
    ) -> Survey:
        """Compare the archive with the records, and change nothing. Raises SenonodeError."""
        with self.archive.finder() as finder:
            search = StudySearch(finder.find)
            found = {
                listing.uid: Wanted(listing, modalities, silent=reports == "none")
                for modality in modalities
                for listing in search.studies(modality, first, last)
            }
            survey = Survey(len(found), incomplete_days=sorted(search.incomplete_days))
            for each in found.values():
                pacing.pause(self.stop, 0)
                self._compare(finder, each, survey, release=reports == "all")
        return survey

    def remember(self, whole: Iterable[Wanted]) -> None:
        """Spare later surveys the queries about studies that were found complete."""
        for each in whole:
            ledger.record_whole(self.database, each.listing.uid, each.digest)

    def fetch(self, wanted: Wanted) -> None:
        """Return once all that was lacking of a study is in the records.

        Raises RetrieveError for this study, and another SenonodeError if it is no use going on.
        """
        study_uid = wanted.listing.uid
        self._await_turn()
        with self.database.read() as session:
            if ledger.holding(session, study_uid).barred:
                raise RetrieveError("An operator has withdrawn or erased it.")
        with self.archive.finder() as finder:
            series = self._lacking(finder, wanted)
        try:
            if series != []:
                self._retrieve(wanted, series)
            elif wanted.again:
                raise RetrieveError("The PACS no longer has its images.")
        except RetrieveError:
            ledger.record_failure(self.database, study_uid)
            raise
        self.remember([wanted])
        with self.database.write() as session:
            # The study is whole, so it need not sit out the quiet period.
            waiting = sa.update(Study).where(Study.uid == study_uid, Study.due_at > now())
            session.execute(waiting.values(due_at=now()))

    def _compare(self, finder: StudyFinder, each: Wanted, survey: Survey, *, release: bool) -> None:
        with self.database.read() as session:
            held = ledger.holding(session, each.listing.uid)
        study = held.study
        as_before = held.request is not None and held.request.whole_as == each.digest
        if held.barred:
            survey.barred += 1
        elif study is None:
            if not as_before:
                survey.wanted.append(each)
        elif release and study.silent and study.state != "skipped":
            survey.wanted.append(replace(each, again=True))
        elif as_before and each.listing.instances:
            return
        elif not as_before and _refiled(study, each.listing):
            survey.wanted.append(replace(each, silent=study.silent, again=True))
        elif (lacking := self._lacking(finder, each, as_before=as_before)) != []:
            # What completes a live result revises it, but a first result is as silent as any.
            coming = {series.modality for series in lacking} if lacking else {*each.modalities}
            first = each.silent and bool(coming & held.without_result)
            survey.wanted.append(replace(each, silent=first or (study.silent and not release)))
        elif not as_before:
            survey.whole.append(each)

    def _lacking(
        self, finder: StudyFinder, wanted: Wanted, *, as_before: bool = False
    ) -> list[Series] | None:
        """The series to fetch; ``None`` for the whole study, if the archive will not list it."""
        listing = wanted.listing
        beside = [each for modality in wanted.modalities for each in _BESIDE[modality]]
        contents = finder.contents(listing, [*wanted.modalities, *beside])
        with self.database.read() as session:
            held = ledger.instances_held(session, listing.uid)
            needed = {each for series in contents or () for each in series.needed or ()}
            dealt_with = held | ledger.unusable(session, needed - held)
            expired = _has_expired(session, listing.uid)
        # Where the archive will not name the instances, their number is all there is to go by.
        enough = not wanted.again and (as_before or 0 < listing.instances <= len(held))
        if contents is None:
            return [] if enough else None

        def is_whole(series: Series) -> bool:
            return enough if series.needed is None else series.needed <= dealt_with

        lacking = [series for series in contents if not is_whole(series)]
        images = [series for series in contents if series.modality not in beside]
        if wanted.again:
            # Readers' outlines expire with the images that they lie on.
            return images and [each for each in contents if each in images or each.needed]
        # A new image is read with the others, which another model may have read before.
        if not held or (expired and any(series in images for series in lacking)):
            return list(dict.fromkeys([*lacking, *images]))
        return lacking

    def _retrieve(self, wanted: Wanted, series: Sequence[Series] | None) -> None:
        study_uid = wanted.listing.uid
        receiver = None
        if self.method == "get":
            receiver = Receiver(self.settings, self.database, self.spool)
        unmarked = self.method == "move" and not self._marks_its_moves
        with ledger.asking(
            self.database, self.spool, study_uid, silent=wanted.silent, unmarked=unmarked
        ):
            uids = None if series is None else [each.uid for each in series]
            sent = self.archive.retrieve(study_uid, uids, receiver)
            needed = {instance for each in series or () for instance in each.needed or ()}
            self._await_arrival(study_uid, needed, max(sent, len(needed)))

    def _await_arrival(self, study_uid: str, needed: set[str], expected: int) -> None:
        """Some archives answer a C-MOVE before they send, and some send to another address."""
        came, deadline = 0, time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with self.database.read() as session:
                request = session.get(ArchiveStudy, study_uid)
                if request is None:
                    raise RetrieveError("Its patient was erased meanwhile.")
                unusable = ledger.unusable(session, needed)
                missing = needed - unusable - ledger.instances_held(session, study_uid)
            if request.arrivals + len(unusable) > came:
                came, self._astray = request.arrivals + len(unusable), 0
                deadline = time.monotonic() + PATIENCE_SECONDS
            if request.arrivals and request.lock_file is None:
                self._marks_its_moves = True
            if came and came >= expected and not missing:
                return
            pacing.pause(self.stop)
        if came:
            lost = max(len(missing), expected - came)
            raise RetrieveError(f"{lost} of its {expected} objects did not arrive.")
        if not expected:
            raise RetrieveError("The PACS sent nothing of it.")
        self._astray += 1
        raise RetrieveError(f"The PACS says that it sent it, but nothing arrived. {self._advice}")

    @property
    def _advice(self) -> str:
        if self.method == "get":
            return "Try the method move."
        return (
            f"Check which address the PACS has for {self.settings.ae_title}, or use the method get."
        )

    def _await_turn(self) -> None:
        if self._astray >= _MOST_ASTRAY:
            raise SenonodeError(f"Stopped, since the images may be going elsewhere. {self._advice}")
        pacing.pause(self.stop, self._next_at - time.monotonic())
        pacing.await_room(self.database, self.settings, self.stop)
        room_mb = self.settings.reserve_mb + retention.ROOM_FOR_LIVE_WORK_MB
        retention.make_room(self.database, self.spool, room_mb)
        if self.spool.free_mb() < room_mb / 5:
            raise SenonodeError("The disk is too full to fetch studies. Make room, then resume.")
        self._next_at = time.monotonic() + 3600 / self.per_hour


def _refiled(study: Study, listing: Listing) -> bool:
    """Whether the archive has since put the study under another patient or order."""
    pairs = (
        (listing.patient_id, study.patient_id),
        (listing.accession_number, study.accession_number),
    )
    return any(listed and listed != filed for listed, filed in pairs)


def _has_expired(session: Session, study_uid: str) -> bool:
    gone = Study.images.any(Image.eligible & Image.file.is_(None))
    return session.scalar(sa.select(Study.id).where(Study.uid == study_uid, gone)) is not None
