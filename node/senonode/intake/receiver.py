"""Answering a C-STORE: success only once the object and its record are both on disk."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from pydicom import Dataset
from pynetdicom.association import Association
from pynetdicom.events import Event
from sqlalchemy.exc import SQLAlchemyError

from senonode.config import Settings
from senonode.dicom.header import read_header
from senonode.domain.reasons import Reason
from senonode.errors import LimitError, UnreadableError
from senonode.intake.filing import Arrival, file_arrival, hasten
from senonode.intake.incoming import Incoming, NoRoomError
from senonode.intake.streaming import StreamingProvider
from senonode.logs import log, log_error
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.spool import Spool
from senonode.records.tables import Image

SUCCESS = 0x0000
OUT_OF_RESOURCES = 0xA700
CANNOT_UNDERSTAND = 0xC000


@dataclass(frozen=True)
class Receiver:
    settings: Settings
    database: Database
    spool: Spool
    wake: Callable[[], None] = lambda: None
    count: Callable[[str], None] = lambda outcome: None
    _complete: WeakKeyDictionary[Association, set[int]] = field(default_factory=WeakKeyDictionary)

    def attach(self, event: Event) -> None:
        """Handler for an opened connection."""
        StreamingProvider(event.assoc, partial(Incoming, self.spool, self.settings))

    def release(self, event: Event) -> None:
        """Handler for a released association: the studies that it completed need not wait."""
        if study_ids := self._complete.pop(event.assoc, None):
            with suppress(SQLAlchemyError):
                hasten(self.database, study_ids)
            self.wake()

    def detach(self, event: Event) -> None:
        """Handler for a closed connection."""
        if isinstance(event.assoc.dimse, StreamingProvider):
            event.assoc.dimse.discard()

    def store(self, event: Event) -> Dataset:
        """Handler for a C-STORE request."""
        assert isinstance(event.assoc.dimse, StreamingProvider)
        incoming = event.assoc.dimse.take()
        if incoming is None:
            return _status(CANNOT_UNDERSTAND, "The request has no data set.")
        peer = event.assoc.remote
        about = {"sender": peer["ae_title"], "file": incoming.sop_instance_uid}
        try:
            self._keep(incoming, event.assoc)
        except NoRoomError as error:
            log_error("image.refused", error, **about)
            self.count("no-room")
            return _status(OUT_OF_RESOURCES, str(error))
        except LimitError as error:
            log_error("image.refused", error, **about)
            self.count("over-limit")
            with suppress(SQLAlchemyError):
                self._record_stray(incoming, event.assoc, None, "over-limit", error)
            return _status(CANNOT_UNDERSTAND, str(error))
        except Exception as error:
            log_error("image.refused", error, **about)
            self.count("error")
            return _status(OUT_OF_RESOURCES, "The object could not be recorded.")
        self.count("stored")
        return _status(SUCCESS)

    def _keep(self, incoming: Incoming, assoc: Association) -> None:
        name = incoming.finish()
        try:
            header = read_header(self.spool.path(name), self.settings.limits)
        except LimitError:
            self.spool.delete([name])
            raise
        except UnreadableError as error:
            # Refusing would only make the sender offer it again, ahead of its good images.
            self._record_stray(incoming, assoc, name, "unreadable", error)
            log("image.failed", logging.ERROR, file=incoming.sop_instance_uid, cause=str(error))
            return
        request = assoc.requestor.primitive
        called = request.called_ae_title.strip() if assoc.is_acceptor and request else ""
        arrival = Arrival(
            header=header,
            file=name,
            sender=assoc.remote["ae_title"].strip(),
            address=assoc.remote["address"],
            called=called,
            breast_declared=called in self.settings.breast_ae_titles,
        )
        # The file stays if this fails: a commit may have gone through although it raised.
        filed = file_arrival(self.database, self.spool, arrival, self.settings.quiet_seconds)
        if not filed.kept:
            self.spool.delete([name])
        if filed.complete and assoc.is_acceptor:
            self._complete.setdefault(assoc, set()).add(filed.study_id)
        if filed.due:
            self.wake()
        log("image.received", study=filed.study_id, sender=arrival.sender, outcome=filed.outcome)

    def _record_stray(
        self, incoming: Incoming, assoc: Association, file: str | None, code: str, error: Exception
    ) -> None:
        """Record an object that cannot be tied to a study, so that ``status`` shows it."""
        sender = assoc.remote["ae_title"].strip()
        image = Image(
            sop_class_uid=incoming.sop_class_uid,
            sop_instance_uid=incoming.sop_instance_uid,
            sender=sender,
            received_at=now(),
            file=file,
        )
        image.mark("failed", Reason(code=code, message=str(error)))
        actor = f"{sender}@{assoc.remote['address']}"
        detail = f"{incoming.sop_instance_uid} {code}"
        with self.database.write() as session:
            session.add_all([image, AuditEvent(actor=actor, action="sent", detail=detail)])


def _status(code: int, comment: str = "") -> Dataset:
    status = Dataset()
    status.Status = code
    if comment:
        status.ErrorComment = comment[:64]
    return status
