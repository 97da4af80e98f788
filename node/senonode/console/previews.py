"""The pictures on study pages. They are decoded on demand, and never written to disk."""

import io
import threading
from collections.abc import Mapping
from functools import lru_cache

from PIL import Image as Picture

from senonode.domain.review import Edits
from senonode.engine.parts import Engine
from senonode.records.tables import Study


class Previews:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._cached = lru_cache(maxsize=8)(self._decode)
        # A page asks for all of its pictures at once, and one decoding serves them all.
        self._lock = threading.Lock()

    def png(self, study: Study, frames: Mapping[str, int], uid: str) -> bytes | None:
        """One analysed image. ``frames`` says which frame of each loop the stored marks lie on."""
        with self._lock:
            return self._cached(study.id, study.generation, tuple(frames.items())).get(uid)

    def _decode(
        self, study_id: int, generation: int, frames: tuple[tuple[str, int], ...]
    ) -> dict[str, bytes]:
        # Left to itself, a newer model might choose another frame.
        pinned = Edits(outlines={uid: () for uid, _ in frames}, frame_numbers=dict(frames))
        pictures = {}
        for uid, preview in self._engine.examine(study_id, pinned).previews.items():
            file = io.BytesIO()
            Picture.fromarray(preview.pixels).save(file, "PNG", compress_level=1)
            pictures[uid] = file.getvalue()
        return pictures
