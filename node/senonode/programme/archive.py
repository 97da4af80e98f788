"""The PACS as a Study Root query/retrieve server."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import build_role, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext, build_context

from senonode.config import DicomDestination
from senonode.dicom.associations import UnreachableError, associate
from senonode.dicom.syntaxes import NATIVE, TRANSFER_SYNTAXES
from senonode.errors import SenonodeError
from senonode.intake.contexts import ANALYSED_CLASSES, register_storage
from senonode.intake.receiver import Receiver
from senonode.programme.search import Find

FIND = uid.UID("1.2.840.10008.5.1.4.1.2.2.1")
MOVE = uid.UID("1.2.840.10008.5.1.4.1.2.2.2")
GET = uid.UID("1.2.840.10008.5.1.4.1.2.2.3")
GET_CLASSES = (
    *ANALYSED_CLASSES,
    uid.SecondaryCaptureImageStorage,
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
)
_COMMONEST = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.BreastTomosynthesisImageStorage,
    uid.UltrasoundImageStorage,
    uid.UltrasoundMultiFrameImageStorage,
    uid.SecondaryCaptureImageStorage,
)
_PENDING = (0xFF00, 0xFF01)
_RETRIEVE_SECONDS = 600
_MOST_CONTEXTS = 128


class RetrieveError(SenonodeError):
    """The PACS did not send all of a study."""


@dataclass(frozen=True)
class Archive:
    ae_title: str
    server: DicomDestination

    @contextmanager
    def finder(self) -> Iterator[Find]:
        with self._associate(FIND) as assoc:
            yield partial(self._find, assoc)

    def retrieve(self, study_uid: str, modalities: Collection[str], into: Receiver | None) -> None:
        """Fetch a study's image series: by C-GET ``into`` a receiver, or by C-MOVE to the node."""
        query = _series(study_uid, "")
        query.Modality = ""
        with self.finder() as find:
            matches, complete = find(query)
        series = [m.SeriesInstanceUID for m in matches if m.get("Modality") in modalities]
        identifiers = [_series(study_uid, each) for each in series]
        if not complete:
            identifiers = [Dataset()]
            identifiers[0].QueryRetrieveLevel = "STUDY"
            identifiers[0].StudyInstanceUID = study_uid
        if not identifiers:
            return
        with self._getter(into) if into else self._associate(MOVE) as assoc:
            assoc.dimse_timeout = assoc.network_timeout = _RETRIEVE_SECONDS
            codes = [self._retrieve(assoc, each, get=bool(into)) for each in identifiers]
        if failures := [code for code in codes if code]:
            raise RetrieveError(f"The PACS ended with status 0x{failures[0]:04X}.")

    def _retrieve(self, assoc: Association, identifier: Dataset, *, get: bool) -> int:
        responses = (
            assoc.send_c_get(identifier, GET)
            if get
            else assoc.send_c_move(identifier, self.ae_title, MOVE)
        )
        *_, (status, _) = responses
        if status.get("Status") == 0xA801:
            raise UnreachableError(
                f"The PACS does not know {self.ae_title} as a C-MOVE destination. "
                "Add it there, or use --method get."
            )
        if "Status" not in status:
            raise RetrieveError("The PACS aborted, or did not answer in time.")
        return int(status.Status)

    def _find(self, assoc: Association, identifier: Dataset) -> tuple[list[Dataset], bool]:
        matches: list[Dataset] = []
        code = None
        if assoc.is_established:
            for status, match in assoc.send_c_find(identifier, FIND):
                code = status.get("Status")
                if code in _PENDING and match:
                    matches.append(match)
        if code is None:
            raise UnreachableError(f"{self.server.address} broke off a query.")
        # Too many matches show as a cancel, as out of resources, or as a failure after some.
        if code and not matches and code >> 8 not in (0xA7, 0xFE):
            raise UnreachableError(f"The PACS refuses the query with status 0x{code:04X}.")
        return matches, code == 0

    def _getter(self, receiver: Receiver) -> AbstractContextManager[Association]:
        # The PACS picks one syntax for each context, so each stored form needs one of its own.
        classes = sorted(filter(register_storage, GET_CLASSES), key=lambda c: c not in _COMMONEST)
        compressed = [[syntax] for syntax in TRANSFER_SYNTAXES if syntax not in NATIVE]
        pairs = [*product(classes, [list(NATIVE[:2])]), *product(classes, compressed)]
        return self._associate(
            GET,
            [
                build_context(sop_class, list(syntaxes))
                for sop_class, syntaxes in pairs[: _MOST_CONTEXTS - 1]
            ],
            roles=[build_role(sop_class, scp_role=True) for sop_class in GET_CLASSES],
            handlers=[
                (evt.EVT_CONN_OPEN, receiver.attach),
                (evt.EVT_C_STORE, receiver.store),
                (evt.EVT_CONN_CLOSE, receiver.detach),
            ],
        )

    @contextmanager
    def _associate(
        self, service: uid.UID, storage: Sequence[PresentationContext] = (), **extras: Any
    ) -> Iterator[Association]:
        with associate(
            self.ae_title,
            self.server.address,
            [build_context(service), *storage],
            tls=self.server.tls,
            timeout_seconds=max(self.server.timeout_seconds, 120),
            **extras,
        ) as assoc:
            if all(context.abstract_syntax != service for context in assoc.accepted_contexts):
                raise UnreachableError(f"{self.server.address} does not offer {service.name}.")
            yield assoc


def _series(study_uid: str, series_uid: str) -> Dataset:
    identifier = Dataset()
    identifier.QueryRetrieveLevel = "SERIES"
    identifier.StudyInstanceUID = study_uid
    identifier.SeriesInstanceUID = series_uid
    return identifier
