"""Which presentation contexts the listener accepts."""

from collections.abc import Iterable

from pydicom import uid
from pynetdicom import register_uid
from pynetdicom.presentation import PresentationContext, build_context
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.sop_class import uid_to_service_class

from senonode.dicom.associations import VERIFICATION
from senonode.dicom.syntaxes import TRANSFER_SYNTAXES
from senonode.eligibility import mammography, ultrasound

ANALYSED_CLASSES = tuple(sorted(uid.UID(c) for c in {*mammography.CLASSES, *ultrasound.CLASSES}))
"""Accepted only in a syntax that decodes, so that the sender converts any other."""

_ANY_SYNTAX = list(dict.fromkeys([*TRANSFER_SYNTAXES, *uid.AllTransferSyntaxes]))


def supported_contexts(proposed: Iterable[PresentationContext]) -> list[PresentationContext]:
    """What to accept of a proposal: verification and every storage class, private ones too.

    A routing rule sends more than we analyse, and a refused object would jam the sender's queue.
    """
    contexts = []
    for sop_class in {context.abstract_syntax for context in proposed}:
        if sop_class and (sop_class == VERIFICATION or register_storage(sop_class)):
            contexts.append(build_context(sop_class, list(syntaxes(sop_class))))
    return contexts


def syntaxes(sop_class: uid.UID) -> list[uid.UID]:
    """The transfer syntaxes accepted for a class, in order of preference."""
    return list(TRANSFER_SYNTAXES) if sop_class in ANALYSED_CLASSES else _ANY_SYNTAX


def register_storage(sop_class: uid.UID) -> bool:
    """Whether this is a storage class. pynetdicom is told of retired and private ones."""
    if issubclass(uid_to_service_class(sop_class), StorageServiceClass):
        return True
    retired = "Storage" in sop_class.name and "Commitment" not in sop_class.name
    newer = sop_class.startswith("1.2.840.10008.5.1.4.1.1.") and sop_class.name == sop_class
    if not sop_class.is_valid or not (retired or newer or sop_class.is_private):
        return False
    register_uid(sop_class, f"Storage_{sop_class.replace('.', '_')}", StorageServiceClass)
    return True
