"""The least that can play a PACS: it sends files, and keeps what it is sent in memory."""

import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from pydicom import Dataset
from pydicom.filereader import read_file_meta_info
from pynetdicom import AllStoragePresentationContexts, evt
from pynetdicom.events import Event
from pynetdicom.presentation import build_context

from senonode.config import Peer
from senonode.dicom.associations import (
    VERIFICATION,
    application_entity,
    associate,
    connection_of,
    tune,
)

AE_TITLE = "DEMOPACS"


class SmallPacs:
    """Listens on a free loopback port from the start. ``changed`` is notified of each object."""

    def __init__(self) -> None:
        self.received: list[Dataset] = []
        self.changed = threading.Condition()
        self.entity = application_entity(AE_TITLE, 60)
        self.entity.supported_contexts = AllStoragePresentationContexts
        self.entity.add_supported_context(VERIFICATION)
        self.port = 0
        self.start()

    @property
    def address(self) -> Peer:
        """Where a node should send its reports."""
        return Peer(AE_TITLE, "127.0.0.1", self.port)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Listen, on the same port as before if it has been stopped."""
        handlers: list[Any] = [
            (evt.EVT_CONN_OPEN, lambda event: tune(connection_of(event.assoc), 60)),
            (evt.EVT_C_STORE, self.store),
        ]
        server = self.entity.start_server(
            ("127.0.0.1", self.port), block=False, evt_handlers=handlers
        )
        assert server is not None
        self.port = server.server_address[1]

    def stop(self) -> None:
        """Stop listening, and keep what was received."""
        self.entity.shutdown()

    def store(self, event: Event) -> int:
        """Take one object, and answer Success."""
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        with self.changed:
            self.received.append(dataset)
            self.changed.notify_all()
        return 0


def send_files(node: Peer, paths: Iterable[Path], title: str = AE_TITLE) -> Iterator[int | None]:
    """Send files as they are, and yield each one's status, or ``None`` if it could not be sent."""
    metas = [(path, read_file_meta_info(path)) for path in paths]
    forms = [(meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID) for _, meta in metas]
    contexts = [build_context(*form) for form in dict.fromkeys(forms)][:128]
    with associate(title, node, contexts, tls=None, timeout_seconds=60) as assoc:
        accepted = {(c.abstract_syntax, c.transfer_syntax[0]) for c in assoc.accepted_contexts}
        for (path, _), form in zip(metas, forms, strict=True):
            status = None
            if form in accepted and assoc.is_established:
                status = assoc.send_c_store(path).get("Status")
            yield status
