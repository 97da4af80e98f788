"""Whatever is done to a file, reading it gives a picture or a named refusal, and nothing else."""

import random
from contextlib import suppress

import numpy as np
import pytest
from pydicom import uid

from senometry.errors import UnusableImageError
from senonode import phantoms
from senonode.assess import pictures
from senonode.assess.reader_outlines import ReaderOutlines
from senonode.assess.sorting import sort_study
from senonode.domain.files import StudyFile
from senonode.domain.options import Limits
from senonode.domain.review import Edits
from senonode.errors import UnreadableError
from tests.support import markup
from tests.support.assessing import item, mammogram, sonogram
from tests.support.dicom import changed, encoded, save
from tests.support.mutations import ROUNDS, file_bytes, mutated

SCAN = phantoms.ultrasound_image(rows=64, columns=80)
LOOP = phantoms.ultrasound_image(rows=64, columns=80, frames=3, index=1)
FIGURE = markup.blob(40, 30, 15)


def with_table():
    table = item()
    table.add_new("LUTDescriptor", "US", [4, 0, 12])
    table.add_new("LUTData", "US", [0, 100, 2000, 4095])
    return mammogram(SCAN.pixel_array.astype(np.uint16), VOILUTSequence=[table])


MAMMOGRAMS = ("mammogram", "lossless jpeg", "jpeg-ls", "jpeg 2000")
SPECIMENS = {
    "mammogram": with_table,
    "lossless jpeg": lambda: encoded(with_table(), uid.JPEGLosslessSV1),
    "jpeg-ls": lambda: encoded(with_table(), uid.JPEGLSLossless),
    "jpeg 2000": lambda: encoded(with_table(), uid.JPEG2000Lossless),
    "loop": lambda: LOOP,
    "rle loop": lambda: encoded(LOOP, uid.RLELossless),
    "colour jpeg": lambda: encoded(
        sonogram(np.dstack([SCAN.pixel_array] * 3)), uid.JPEGBaseline8Bit
    ),
    "report": lambda: markup.report(SCAN, FIGURE),
    "state": lambda: markup.presentation_state(SCAN, FIGURE),
    "segmentation": lambda: markup.segmentation(SCAN, SCAN.pixel_array > 100),
}


@pytest.mark.parametrize("specimen", SPECIMENS)
def test_a_mutated_file_is_read_or_refused(specimen, tmp_path):
    dataset = changed(SPECIMENS[specimen](), PatientName="Zebedee^Zelda", PatientID="Zebedee")
    data, path = file_bytes(dataset), tmp_path / "mutant"
    files = [StudyFile(path, "mutant")]
    if "Rows" not in dataset or "SegmentSequence" in dataset:
        files.append(StudyFile(save(SCAN, tmp_path / "scan"), "scan"))
    read = refused = 0
    for seed in range(ROUNDS):
        path.write_bytes(mutated(data, random.Random(seed)))
        study = sort_study(files, Limits())
        entries = [copies[0] for copies in study.objects]
        messages = [outcome.reason.message for outcome in study.set_aside]
        ReaderOutlines(entries, Edits(), Limits())
        for entry in entries:
            try:
                if specimen in MAMMOGRAMS:
                    with suppress(UnusableImageError):
                        pictures.read_mammogram(entry.header, "L", "CC", Limits(), 0.4)
                frames = pictures.displayed_frames(entry.header, [0], Limits())
                (image,) = pictures.sonograms(entry.header, frames)
            except UnreadableError as error:
                messages.append(str(error))
            else:
                assert image.pixels.shape == (entry.header.rows, entry.header.columns), seed
                read += 1
            entry.outcome("skipped").model_dump_json()
        refused += bool(messages)
        assert "Zebedee" not in " ".join(messages), seed
    assert read and refused
