"""The PACS as a Study Root query/retrieve server."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

from pydicom import Dataset, uid
from pynetdicom import build_role, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext, build_context

from senonode.config import DicomDestination, Peer, Settings
from senonode.dicom.associations import UnreachableError, associate
from senonode.dicom.attributes import integer, term, text
from senonode.dicom.syntaxes import NATIVE, TRANSFER_SYNTAXES
from senonode.eligibility.objects import OUTLINE_CLASSES
from senonode.errors import SenonodeError, SetupError
from senonode.intake.contexts import ANALYSED_CLASSES, register_storage
from senonode.intake.receiver import Receiver
from senonode.programme.search import Listing, identifier

FIND = uid.UID("1.2.840.10008.5.1.4.1.2.2.1")
MOVE = uid.UID("1.2.840.10008.5.1.4.1.2.2.2")
GET = uid.UID("1.2.840.10008.5.1.4.1.2.2.3")
_IMAGE_CLASSES = (
    *ANALYSED_CLASSES,
    uid.SecondaryCaptureImageStorage,
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
)
GET_CLASSES = (*_IMAGE_CLASSES, uid.KeyObjectSelectionDocumentStorage, *OUTLINE_CLASSES)
"""The classes that can bear on a result: images, rejection notes, outlines and signed reports."""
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
_SERIES_SIZE = "NumberOfSeriesRelatedInstances"


class QueryError(SenonodeError):
    """The PACS took the association, but refused a query or broke it off."""


class RetrieveError(SenonodeError):
    """The PACS did not send all of a study."""


@dataclass(frozen=True)
class Series:
    """A series as the archive lists it."""

    uid: str
    modality: str
    needed: frozenset[str] | None
    """Its instances that can bear on a result; ``None`` if the archive would not list them."""


@dataclass(frozen=True)
class Archive:
    """A PACS, and the AE title under which the node asks it."""

    ae_title: str
    server: DicomDestination

    @classmethod
    def named(cls, settings: Settings, choice: str | None) -> Self:
        """By a destination's name or ``AE@HOST:PORT``, else the only one. Raises SetupError."""
        known = settings.dicom_routes
        if choice is None:
            if len(known) != 1:
                raise SetupError(
                    "Name the PACS to ask as AE@HOST:PORT: with --archive, or for reconciliation "
                    "with archive under [reconcile]."
                )
            (choice,) = known
        try:
            server = known.get(choice) or DicomDestination(
                name="archive", address=Peer.parse(choice)
            )
        except ValueError as error:
            raise SetupError(f"The archive is no DICOM destination's name; {error}.") from None
        return cls(settings.ae_title, server)

    @contextmanager
    def finder(self) -> Iterator["StudyFinder"]:
        """Queries on one association, which is opened with the first of them."""
        with ExitStack() as stack:
            yield StudyFinder(lambda: stack.enter_context(self._associate(FIND)))

    def retrieve(self, study_uid: str, series: Sequence[str] | None, into: Receiver | None) -> int:
        """Fetch some series, or else the whole study: by C-GET ``into`` a receiver, or by C-MOVE.

        Returns how many objects the PACS says that it sent. Raises RetrieveError, and
        UnreachableError if no other study would fare better.
        """
        identifiers = [identifier("STUDY", StudyInstanceUID=study_uid)]
        if series is not None:
            identifiers = [
                identifier("SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID=each)
                for each in series
            ]
        with self._getter(into) if into else self._associate(MOVE) as assoc:
            assoc.dimse_timeout = assoc.network_timeout = _RETRIEVE_SECONDS
            ends = [self._retrieve(assoc, each, get=bool(into)) for each in identifiers]
        if failures := [end.Status for end in ends if end.Status]:
            raise RetrieveError(f"The PACS ended with status 0x{failures[0]:04X}.")
        return sum(integer(end, "NumberOfCompletedSuboperations") for end in ends)

    def _retrieve(self, assoc: Association, wanted: Dataset, *, get: bool) -> Dataset:
        if not assoc.is_established:
            raise RetrieveError("The PACS ended the association.")
        if get:
            *_, (status, _) = assoc.send_c_get(wanted, GET)
        else:
            *_, (status, _) = assoc.send_c_move(wanted, self.ae_title, MOVE)
        if status.get("Status") == 0xA801:
            raise UnreachableError(
                f"The PACS does not know {self.ae_title} as a C-MOVE destination. "
                "Add it there, or use the method get."
            )
        if "Status" not in status:
            raise RetrieveError("The PACS aborted, or did not answer in time.")
        return status

    def _getter(self, receiver: Receiver) -> AbstractContextManager[Association]:
        # The PACS picks one syntax for each context, so each stored form needs one of its own.
        classes = sorted(filter(register_storage, GET_CLASSES), key=lambda c: c not in _COMMONEST)
        images = [each for each in classes if each in _IMAGE_CLASSES]
        compressed = [[syntax] for syntax in TRANSFER_SYNTAXES if syntax not in NATIVE]
        pairs = [*product(classes, [list(NATIVE[:2])]), *product(images, compressed)]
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


class StudyFinder:
    """Runs C-FINDs. After one that the PACS broke off, the next opens a new association."""

    def __init__(self, connect: Callable[[], Association]) -> None:
        self._connect = connect
        self._assoc: Association | None = None

    def find(self, query: Dataset) -> tuple[list[Dataset], bool]:
        """The matches, and whether those are all. Raises QueryError or UnreachableError."""
        if self._assoc is None or not self._assoc.is_established:
            self._assoc = self._connect()
        matches: list[Dataset] = []
        code = None
        for status, match in self._assoc.send_c_find(query, FIND):
            code = status.get("Status")
            if code in _PENDING and match:
                matches.append(match)
        if code is None:
            self._assoc = None
            raise QueryError("The PACS broke off a query.")
        # Too many matches show as a cancel, as out of resources, or as a failure after some.
        if code and not matches and code >> 8 not in (0xA7, 0xFE):
            raise QueryError(f"The PACS refuses a query with status 0x{code:04X}.")
        return matches, code == 0

    def contents(self, study: Listing, modalities: Collection[str]) -> list[Series] | None:
        """A study's series of some modalities; ``None`` if the PACS would not list them all."""
        keys = dict.fromkeys(("SeriesInstanceUID", "Modality", _SERIES_SIZE), "")
        matches = self._all(identifier("SERIES", StudyInstanceUID=study.uid, **keys))
        if not matches:
            return None
        sizes = [integer(match, _SERIES_SIZE) for match in matches]
        if all(sizes) and sum(sizes) < study.instances:
            return None
        return [
            self._series(study.uid, match)
            for match in matches
            if term(match, "Modality") in (*modalities, "")
        ]

    def _series(self, study_uid: str, series: Dataset) -> Series:
        series_uid = text(series, "SeriesInstanceUID")
        keys = dict.fromkeys(("SOPInstanceUID", "SOPClassUID", "NumberOfFrames"), "")
        matches = self._all(
            identifier("IMAGE", StudyInstanceUID=study_uid, SeriesInstanceUID=series_uid, **keys)
        )
        needed = None
        named = all(text(each, "SOPInstanceUID") for each in matches)
        if matches and named and len(matches) >= integer(series, _SERIES_SIZE):
            needed = frozenset(text(each, "SOPInstanceUID") for each in matches if _counts(each))
        return Series(series_uid, term(series, "Modality"), needed)

    def _all(self, query: Dataset) -> list[Dataset]:
        """Every match, or none if the PACS failed or cut its answer short."""
        try:
            matches, complete = self.find(query)
        except QueryError:
            return []
        return matches if complete else []


def _counts(instance: Dataset) -> bool:
    """Whether an instance may bear on a result, as far as a query shows."""
    sop_class = text(instance, "SOPClassUID")
    if sop_class == uid.BreastTomosynthesisImageStorage:
        return integer(instance, "NumberOfFrames") <= 1
    return not sop_class or sop_class in GET_CLASSES
