"""Delivery by C-STORE."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydicom import dcmread
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom.presentation import build_context
from pynetdicom.status import code_to_category

from senonode.config import DicomDestination
from senonode.dicom.associations import (
    VERIFICATION,
    UnreachableError,
    associate,
    connection_of,
    deadline,
)

_ALREADY_THERE = 0x0111


def send(
    title: str, destination: DicomDestination, files: Sequence[tuple[str, Path]]
) -> Iterator[str | None]:
    """Send files, each with its SOP class, and yield for each an error or ``None``.

    Stops early if the association breaks. Raises UnreachableError if there is none.
    """
    syntaxes: list[str | UID] = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
    contexts = [build_context(sop_class, syntaxes) for sop_class in dict(files)]
    seconds = destination.timeout_seconds
    with associate(
        title, destination.address, contexts, tls=destination.tls, timeout_seconds=seconds
    ) as assoc:
        accepted = {context.abstract_syntax for context in assoc.accepted_contexts}
        for sop_class, path in files:
            if sop_class not in accepted:
                yield f"The destination does not accept {UID(sop_class).name}."
                continue
            try:
                dataset = dcmread(path)
            except OSError as error:
                yield f"The report cannot be read from the spool: {error.strerror}."
                continue
            if not assoc.is_established:
                raise UnreachableError(f"{destination.address} ended the association.")
            with deadline([connection_of(assoc)], seconds):
                status = assoc.send_c_store(dataset).get("Status")
            if status is None:
                yield "The destination aborted, or did not answer in time."
                return
            stored = status == _ALREADY_THERE or code_to_category(status) in ("Success", "Warning")
            yield None if stored else f"The destination answered with status 0x{status:04X}."


def echo(title: str, destination: DicomDestination) -> None:
    with associate(
        title,
        destination.address,
        [build_context(VERIFICATION)],
        tls=destination.tls,
        timeout_seconds=min(destination.timeout_seconds, 10),
    ) as assoc:
        if not assoc.is_established or assoc.send_c_echo().get("Status") != 0:
            raise UnreachableError(f"{destination.address} does not answer C-ECHO.")
