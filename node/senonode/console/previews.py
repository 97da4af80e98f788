"""The pictures on study pages. They are decoded on demand, and never written to disk."""

import io
import threading
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass, field

from PIL import Image as Picture

from senonode.engine import review
from senonode.engine.parts import Engine
from senonode.records.tables import Result

USUAL_PIXELS = 1024
"""The longest side of a picture as a page first shows it."""
ZOOMED_PIXELS = 3072
_KEPT = 16


@dataclass
class _Batch:
    """Pictures that are decoded together. Whoever asks first decodes, and the others wait."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    pngs: dict[str, bytes] = field(default_factory=dict)


class Previews:
    """The PNG files of the results that were last looked at, or are about to be."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._batches: OrderedDict[object, _Batch] = OrderedDict()
        self._lock = threading.Lock()

    def pngs(
        self, result: Result, uids: Collection[str], longest: int = USUAL_PIXELS
    ) -> dict[str, bytes]:
        """Those of a result's images that can be decoded, by SOP Instance UID."""
        batch = self._batch((result.id, result.digest, frozenset(uids), longest))
        with batch.lock:
            if missing := set(uids) - batch.pngs.keys():
                found = review.pictures(self._engine, result.study_id, result.id, missing, longest)
                for uid, preview in found.items():
                    file = io.BytesIO()
                    Picture.fromarray(preview.pixels).save(file, "PNG", compress_level=1)
                    batch.pngs[uid] = file.getvalue()
            return dict(batch.pngs)

    def clear(self) -> None:
        """Forget every picture."""
        with self._lock:
            self._batches.clear()

    def _batch(self, key: object) -> _Batch:
        with self._lock:
            batch = self._batches.setdefault(key, _Batch())
            self._batches.move_to_end(key)
            if len(self._batches) > _KEPT:
                self._batches.popitem(last=False)
            return batch
