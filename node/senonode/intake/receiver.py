"""Answering a C-STORE: success only once the object and its record are both on disk."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal, cast
from weakref import WeakKeyDictionary

from pydicom import Dataset
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.events import Event
from sqlalchemy.exc import SQLAlchemyError

from senonode.config import Settings
from senonode.dicom.header import read_header
from senonode.domain.reasons import reason_for
from senonode.errors import LimitError, SenonodeError, UnreadableError
from senonode.intake.filing import Arrival, file_arrival, hasten
from senonode.intake.incoming import Incoming, NoRoomError
from senonode.intake.streaming import StoreRequest, StreamingProvider
from senonode.logs import describe, log
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.database import Database, UnconfirmedCommitError
from senonode.records.refusals import RefusalLog
from senonode.records.spool import Spool
from senonode.records.studies import is_outage
from senonode.records.tables import Image

SUCCESS = 0x0000
OUT_OF_RESOURCES = 0xA700
CANNOT_UNDERSTAND = 0xC000

StoreOutcome = Literal["stored", "no-room", "over-limit", "error"]
"""How a C-STORE request ended."""


class Receiver:
    """pynetdicom's handlers for taking objects, on the node's port or in a C-GET."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        spool: Spool,
        wake: Callable[[], None] = lambda: None,
        count: Callable[[StoreOutcome], None] = lambda outcome: None,
        refusals: RefusalLog | None = None,
    ) -> None:
        self.settings, self.database, self.spool = settings, database, spool
        self.refusals = refusals or RefusalLog(database)
        self._wake, self._count = wake, count
        self._complete: WeakKeyDictionary[Association, set[int]] = WeakKeyDictionary()

    def attach(self, event: Event) -> None:
        """Handler for an opened connection."""
        assoc = event.assoc
        StreamingProvider(
            assoc,
            partial(Incoming, self.spool, self.settings),
            lambda cause: self.refusals.note("transfer", *_sender(assoc), cause),
            self.settings.limits.idle_seconds,
        )

    def release(self, event: Event) -> None:
        """Handler for a released association: the studies that it completed need not wait."""
        if study_ids := self._complete.pop(event.assoc, None):
            with suppress(SQLAlchemyError):
                hasten(self.database, study_ids)
            self._wake()

    def detach(self, event: Event) -> None:
        """Handler for a closed connection."""
        if isinstance(event.assoc.dimse, StreamingProvider):
            event.assoc.dimse.discard()

    def store(self, event: Event) -> Dataset:
        """Handler for a C-STORE request."""
        assoc = event.assoc
        assert isinstance(assoc.dimse, StreamingProvider)
        if (taken := assoc.dimse.take()) is None:
            return self._refuse(assoc, "", "error", CANNOT_UNDERSTAND, "It has no data set.")
        request, incoming = taken
        status = self._answer(assoc, request, incoming)
        if cast(C_STORE, event.request).AffectedSOPInstanceUID != request.sop_instance_uid:
            # pynetdicom cannot repeat a faulty UID, and an answer need not name it.
            status.AffectedSOPInstanceUID = None
        return status

    def _answer(self, assoc: Association, request: StoreRequest, incoming: Incoming) -> Dataset:
        refuse = partial(self._refuse, assoc, request.sop_instance_uid)
        try:
            self._keep(assoc, request, incoming.finish())
        except NoRoomError as error:
            return refuse("no-room", OUT_OF_RESOURCES, str(error))
        except LimitError as error:
            with suppress(SQLAlchemyError):
                self._record_stray(assoc, request, None, error)
            return refuse("over-limit", CANNOT_UNDERSTAND, str(error))
        except Exception as error:
            if isinstance(error, SQLAlchemyError) and is_outage(error):
                return refuse("error", OUT_OF_RESOURCES, "The database is down, busy or full.")
            return refuse("error", OUT_OF_RESOURCES, f"It was not recorded: {describe(error)}")
        self._count("stored")
        return _status(SUCCESS)

    def _refuse(
        self, assoc: Association, uid: str, outcome: StoreOutcome, code: int, cause: str
    ) -> Dataset:
        self.refusals.note("object", *_sender(assoc), cause, file=uid)
        self._count(outcome)
        return _status(code, cause)

    def _keep(self, assoc: Association, request: StoreRequest, name: str) -> None:
        """Record a file, or else delete it: refused copies must not fill the spool."""
        kept = False
        try:
            kept = self._record(assoc, request, name)
        except UnconfirmedCommitError:
            # A record may name it. If none does, retention deletes it.
            kept = True
            raise
        finally:
            if not kept:
                with suppress(OSError):
                    self.spool.delete([name])

    def _record(self, assoc: Association, request: StoreRequest, name: str) -> bool:
        """Returns whether a record now names the file."""
        try:
            header = read_header(self.spool.path(name), self.settings.limits)
        except LimitError:
            raise
        except UnreadableError as error:
            # Refusing would only make the sender offer it again, ahead of its good images.
            self._record_stray(assoc, request, name, error)
            log("image.failed", logging.ERROR, file=request.sop_instance_uid, cause=str(error))
            return True
        assert isinstance(assoc.dimse, StreamingProvider)
        if assoc.dimse.sender_has_left():
            # It may since have sent a correction through another node, which this would undo.
            raise SenonodeError("The sender did not wait for the answer.")
        greeting = assoc.requestor.primitive
        called = greeting.called_ae_title if assoc.is_acceptor and greeting else ""
        sender, address = _sender(assoc)
        arrival = Arrival(
            header=header,
            file=name,
            sender=sender,
            address=address,
            called=called,
            breast_declared=called in self.settings.breast_ae_titles,
            requested=assoc.is_requestor or request.move_originator == self.settings.ae_title,
        )
        filed = file_arrival(self.database, self.spool, arrival, self.settings.quiet_seconds)
        if filed.complete and assoc.is_acceptor:
            self._complete.setdefault(assoc, set()).add(filed.study_id)
        if filed.due:
            self._wake()
        log("image.received", study=filed.study_id, sender=sender, outcome=filed.outcome)
        return filed.kept

    def _record_stray(
        self, assoc: Association, request: StoreRequest, file: str | None, error: UnreadableError
    ) -> None:
        """Record an object that cannot be tied to a study, so that ``status`` shows it."""
        sender, address = _sender(assoc)
        image = Image(
            sop_class_uid=request.sop_class_uid,
            sop_instance_uid=request.sop_instance_uid,
            sender=sender,
            received_at=now(),
            file=file,
        )
        image.mark("failed", reason_for(error))
        detail = f"{request.sop_instance_uid} {image.reason_code}"
        event = AuditEvent(actor=f"{sender}@{address}", action="sent", detail=detail)
        with self.database.write() as session:
            session.add_all([image, event])


def _sender(assoc: Association) -> tuple[str, str]:
    peer = assoc.requestor if assoc.is_acceptor else assoc.acceptor
    return peer.ae_title.strip(), peer.address


def _status(code: int, comment: str = "") -> Dataset:
    status = Dataset()
    status.Status = code
    if comment:
        status.ErrorComment = comment[:64]
    return status
