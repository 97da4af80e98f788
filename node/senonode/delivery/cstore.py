"""Delivery by C-STORE."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import product

from pydicom import dcmread
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.status import code_to_category

from senonode.config import DicomDestination
from senonode.delivery.protocol import Parcel, RefusedError, UnconfirmedError
from senonode.dicom.associations import (
    VERIFICATION,
    UnreachableError,
    associate,
    connection_of,
    deadline,
)

_ALREADY_THERE = 0x0111
_ECHO_SECONDS = 10


@dataclass(frozen=True)
class CStoreTransport:
    """Sends a batch of DICOM objects on one association."""

    ae_title: str
    destination: DicomDestination

    @contextmanager
    def connect(self, parcels: Sequence[Parcel]) -> Iterator[Callable[[Parcel], None]]:
        """Open an association for the parcels' classes."""
        # A context for each syntax, so that the stored one is used wherever it is accepted.
        syntaxes = ExplicitVRLittleEndian, ImplicitVRLittleEndian
        classes = {parcel.report.sop_class_uid for parcel in parcels if parcel.report}
        contexts = [build_context(*pair) for pair in product(sorted(classes), syntaxes)]
        with self._associate(contexts, self.destination.timeout_seconds) as assoc:
            yield partial(self._send, assoc)

    def echo(self) -> None:
        """Send a C-ECHO."""
        seconds = min(self.destination.timeout_seconds, _ECHO_SECONDS)
        with self._associate([build_context(VERIFICATION)], seconds) as assoc:
            if assoc.is_established:
                with deadline([connection_of(assoc)], seconds):
                    if assoc.send_c_echo().get("Status") == 0:
                        return
            raise UnreachableError(f"{self.destination.address} does not answer C-ECHO.")

    def _associate(
        self, contexts: Sequence[PresentationContext], seconds: float
    ) -> AbstractContextManager[Association]:
        peer, tls = self.destination.address, self.destination.tls
        return associate(self.ae_title, peer, contexts, tls=tls, timeout_seconds=seconds)

    def _send(self, assoc: Association, parcel: Parcel) -> None:
        assert parcel.report and parcel.file
        sop_class = UID(parcel.report.sop_class_uid)
        contexts = [each for each in assoc.accepted_contexts if each.abstract_syntax == sop_class]
        if not contexts:
            raise RefusedError(f"The destination does not accept {sop_class.name}.")
        content = parcel.read()
        as_stored = any(ExplicitVRLittleEndian in each.transfer_syntax for each in contexts)
        report = parcel.file if as_stored else dcmread(BytesIO(content))
        parcel.last_check()
        if not assoc.is_established:
            raise UnreachableError(f"{self.destination.address} ended the association.")
        with deadline([connection_of(assoc)], self.destination.timeout_seconds):
            status = assoc.send_c_store(report).get("Status")
        if status is None:
            raise UnconfirmedError("The destination aborted, or did not answer in time.")
        if status != _ALREADY_THERE and code_to_category(status) not in ("Success", "Warning"):
            raise RefusedError(f"The destination answered with status 0x{status:04X}.")
