"""Reads a reader's decision back from one of the node's own reports."""

from senonode.dicom.header import Header
from senonode.domain.review import SignedReport


def read_signed(header: Header) -> SignedReport | None:
    """The decision in a VERIFIED report of the node's own."""
    return None
