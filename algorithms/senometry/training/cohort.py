"""Whom a model or calibration was fitted on, so that they never count towards its accuracy.

A patient is recognised by her id or by any one of her images, even resized, mirrored,
re-encoded or renamed. The node never reads these records. Ids are stored as salted digests, which
someone who can guess an id can test, so a site's record should stay at the site.

    python -m senometry.training.cohort density|lesion OUT TABLE... [--scanner NAME]...

writes the record of a model fitted on public data, whose short ids would match strangers'. An
empty scanner name stands for scanners that were not recorded.
"""

import argparse
import hashlib
import re
import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from senometry.errors import ModelError
from senometry.modelfiles import Task

FILE = "cohort.json"

# Of 256 bits. Copies of the public images differ by 20 or fewer, strangers' images by 46 or more.
_SAME_IMAGE_BITS = 32
# Mirroring a picture along an axis changes the signs of that axis's odd frequencies.
_DOWN, _ACROSS = np.indices((16, 16)).reshape(2, -1) % 2
_MIRRORINGS = np.packbits([0 * _DOWN, _DOWN, _ACROSS, _DOWN ^ _ACROSS], axis=1).view(np.uint64)


def fingerprint(pixels: NDArray[Any]) -> str:
    """The signs of 256 middle frequencies of a picture without its dark margin, in hexadecimal."""
    left, top, width, height = cv2.boundingRect((pixels > pixels.max() // 16).view(np.uint8))
    picture = pixels[top : top + height, left : left + width] if width else pixels
    thumbnail = cv2.resize(picture, (64, 64), interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.packbits(cv2.dct(thumbnail)[4:20, 4:20] > 0).tobytes().hex()


class Cohort(BaseModel):
    """The record. ``patients`` holds digests; add to it with ``including``."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    scanners: tuple[str, ...] = ()
    salt: str = Field(default_factory=secrets.token_hex)
    patients: tuple[str, ...] = ()
    images: tuple[Annotated[str, Field(pattern="^[0-9a-f]{64}$")], ...] = ()

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """``None`` if there is no such file. ``ModelError`` if it cannot be used."""
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError):
            raise ModelError(f"{path} is damaged, or of a format other than 1.") from None

    def save(self, path: Path) -> None:
        """Write the record as JSON."""
        path.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")

    def including(
        self, patients: Iterable[str], images: Iterable[str], scanners: Iterable[str]
    ) -> Self:
        """This record with more patient ids, image fingerprints and scanner names."""
        added = {"patients": map(self._digest, patients), "images": images, "scanners": scanners}
        return self.model_copy(
            update={key: tuple(sorted({*getattr(self, key), *new})) for key, new in added.items()}
        )

    def members(self, patients: Sequence[str], images: Sequence[str] = ()) -> set[str]:
        """Those of ``patients`` who took part; ``images`` has a fingerprint for each, or none."""
        digests = set(self.patients)
        found = {patient for patient in set(patients) if self._digest(patient) in digests}
        known = (_bits(self.images) ^ _MIRRORINGS[:, None]).reshape(-1, 4)
        for patient, bits in zip(patients, _bits(images), strict=False):
            if (np.bitwise_count(known ^ bits).sum(axis=1) <= _SAME_IMAGE_BITS).any():
                found.add(patient)
        return found

    def knows_scanner(self, scanner: str) -> bool | None:
        """Whether it took part, or ``None`` if unknown. ``GE Logiq`` covers ``GE LOGIQ E9``."""
        words = _words(scanner)
        if words and any(known and known <= words for known in map(_words, self.scanners)):
            return True
        return False if words and self.scanners and all(self.scanners) else None

    def _digest(self, patient: str) -> str:
        # Spreadsheets drop an id's leading zeros.
        text = self.salt + patient.casefold().lstrip("0")
        return hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


def model_record(folder: Path | None, task: Task) -> Path:
    """Where the record of the model in ``folder``, or of the shipped one, lies."""
    return folder / FILE if folder else Path(__file__).parent / "cohorts" / f"{task}.json"


def calibration_record(calibration: Path) -> Path:
    """Where the record of a calibration file lies: beside it."""
    return calibration.with_suffix(f".{FILE}")


def _bits(fingerprints: Sequence[str]) -> NDArray[np.uint64]:
    return np.frombuffer(bytes.fromhex("".join(fingerprints)), np.uint64).reshape(-1, 4)


def _words(scanner: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", scanner.casefold()))


def _main() -> None:
    from senometry.training.labels import read_samples

    parser = argparse.ArgumentParser(description="Record the public images behind a model.")
    parser.add_argument("task", choices=("density", "lesion"))
    parser.add_argument("out", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--scanner", action="append", default=[])
    given = parser.parse_args()
    samples = (sample for table in given.tables for sample in read_samples(table, given.task))
    images = [fingerprint(sample.load().pixels) for sample in samples]
    Cohort(salt="").including((), images, given.scanner).save(given.out)


if __name__ == "__main__":
    _main()
