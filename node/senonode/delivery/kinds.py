"""Which transport serves each kind of destination."""

from typing import assert_never

from senonode.config import Destination, DicomDestination, HL7Destination, Settings, StowDestination
from senonode.delivery.cstore import CStoreTransport
from senonode.delivery.mllp import MllpTransport
from senonode.delivery.protocol import Transport
from senonode.delivery.stow import StowTransport


def transport_to(settings: Settings, destination: Destination) -> Transport:
    """The way to a destination."""
    match destination:
        case DicomDestination():
            return CStoreTransport(settings.ae_title, destination)
        case StowDestination():
            return StowTransport(destination)
        case HL7Destination():
            return MllpTransport(destination)
        case _:
            assert_never(destination)
