"""Objects built to exhaust memory, each read in a process that has little to spare."""

import json
import struct
import subprocess
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
from pydicom import uid

from senonode import phantoms
from senonode.assess.pictures import displayed_frames
from senonode.assess.sorting import sort_study
from senonode.dicom.header import read_header
from senonode.domain.files import StudyFile
from senonode.domain.options import Limits
from senonode.errors import LimitError
from tests.support.assessing import header_of, item, mammogram, sonogram
from tests.support.dicom import changed, encode_frame, encoded, save, with_frames

MB = 1 << 20
UNDEFINED = 0xFFFFFFFF
ITEM, ITEM_END, SEQUENCE_END = (
    struct.pack("<HHL", 0xFFFE, element, length)
    for element, length in ((0xE000, UNDEFINED), (0xE00D, 0), (0xE0DD, 0))
)
CAPPED = """
import json, pathlib, resource, sys
import cv2, imagecodecs
from senonode.errors import UnreadableError
from senonode.dicom.header import Limits, read_header
from senonode.assess.pictures import displayed_frames

cv2.setNumThreads(1)
imagecodecs.jpeg8_decode, imagecodecs.jpeg2k_decode, imagecodecs.packbits_decode
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (100 << 20),) * 2)
answers = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        header = read_header(path, Limits())
        frames = displayed_frames(header, sorted({0, header.frames - 1}), Limits())
        answers[path.name] = f"{len(frames)} read"
    except UnreadableError as error:
        answers[path.name] = str(error)
print(json.dumps(answers))
"""


def element(group, number, vr, length):
    return struct.pack("<HH2sHL", group, number, vr, 0, length)


def write(path, *parts):
    """Bytes, and for each number that many zeros, which take no room on disk."""
    with path.open("wb") as file:
        for part in parts:
            file.seek(part, 1) if isinstance(part, int) else file.write(part)
        file.truncate()


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder, scratch = tmp_path_factory.mktemp("capped"), tmp_path_factory.mktemp("scratch")

    def head(image):
        return save(changed(image, PixelData=None), scratch / "head").read_bytes()

    def deflated(name, image, opening, megabytes):
        labelled = header_of(encoded(still, uid.DeflatedExplicitVRLittleEndian), scratch)
        meta = labelled.path.read_bytes()[: labelled.pixels.dataset_start]
        body = head(image)[header_of(still, scratch).pixels.dataset_start :] + opening
        packer = zlib.compressobj(wbits=-15)
        start = packer.compress(body) + packer.flush(zlib.Z_FULL_FLUSH)
        zeros = packer.compress(bytes(MB)) + packer.flush(zlib.Z_FULL_FLUSH)
        write(folder / name, meta, start, zeros * megabytes, packer.flush())

    still = sonogram()
    pixels = element(0x7FE0, 0x10, b"OB", 48 * 64) + still.PixelData
    private = element(0x7FDF, 0x1001, b"SQ", UNDEFINED) + ITEM
    content = element(0x0040, 0xA730, b"SQ", UNDEFINED) + ITEM
    closing = ITEM_END + SEQUENCE_END

    loop = changed(still, Rows=600, Columns=800, NumberOfFrames=1100)
    size = 600 * 800 * 1100
    write(folder / "long loop", head(loop), element(0x7FE0, 0x10, b"OB", size), size)
    raw_cine = private, element(0x7FDF, 0x1060, b"OB", 600 * MB), 600 * MB, closing
    write(folder / "private before", head(still), *raw_cine, pixels)
    write(folder / "private after", head(still), pixels, *raw_cine)
    write(folder / "long value", head(still), content, *raw_cine[1:], pixels)
    write(folder / "deep", head(still), content * 100_000, closing * 100_000, pixels)
    write(folder / "wide", head(still), content, (ITEM_END + ITEM) * 300_000, closing, pixels)
    values = [p for n in range(99) for p in (element(0x4000, n + 1, b"OB", 3 * MB), 3 * MB)]
    write(folder / "many values", head(still), *values, pixels)
    write(folder / "false length", head(still), element(0x4000, 1, b"OB", UNDEFINED - 1))
    write(folder / "large", head(still), pixels, 2049 * MB)
    save(changed(still, Rows=65535, Columns=65535), folder / "pixels")
    save(changed(still, NumberOfFrames=2**31 - 1), folder / "frames")
    deflated("bomb", still, element(0x7FE0, 0x10, b"OB", 1000 * MB), 1000)
    deflated("private bomb", still, element(0x7FDF, 0x1060, b"OB", 1000 * MB), 1000)
    squares = changed(still, Rows=1024, Columns=1024, NumberOfFrames=200)
    deflated("deflated loop", squares, element(0x7FE0, 0x10, b"OB", 200 * MB), 200)

    jpeg = bytearray(encode_frame(np.zeros((48, 64, 1), np.uint8), uid.JPEGBaseline8Bit, 8))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 60_000, 60_000)
    save(with_frames(encoded(still, uid.JPEGBaseline8Bit), [bytes(jpeg)]), folder / "jpeg")
    runs = struct.pack("<16L", 1, 64, *[0] * 14) + b"\x81\x01" * 500_000
    save(with_frames(encoded(still, uid.RLELossless), [runs]), folder / "rle")
    return json.loads(subprocess.check_output([sys.executable, "-c", CAPPED, folder]))


@pytest.mark.parametrize(
    ("case", "answer"),
    [
        ("long loop", "2 read"),
        ("deflated loop", "2 read"),
        ("private before", "1 read"),
        ("private after", "1 read"),
        ("long value", "1 read"),
        ("deep", "limit nesting"),
        ("wide", "limit attributes"),
        ("many values", "more than 32 MB"),
        ("false length", "cut short"),
        ("large", "limit object_mb"),
        ("pixels", "limit frame_pixels"),
        ("frames", "limit frames"),
        ("bomb", "limit inflated_mb"),
        ("private bomb", "limit inflated_mb"),
        ("jpeg", "not of the size"),
        ("rle", "damaged"),
    ],
)
def test_with_100_mb_to_spare(case, answer, answers):
    assert answer in answers[case]


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_nesting_is_allowed_up_to_the_limit(syntax, tmp_path):
    nested = item()
    for _ in range(4):
        nested = item(ContentSequence=[nested])
    path = save(encoded(mammogram(ContentSequence=[nested]), syntax), tmp_path / "a")
    read_header(path, Limits(nesting=5))
    with pytest.raises(LimitError):
        read_header(path, Limits(nesting=4))


def test_the_frames_in_hand_count_together_against_the_pixel_limit(tmp_path):
    header = header_of(phantoms.ultrasound_image(rows=100, columns=100, frames=3), tmp_path)
    assert len(displayed_frames(header, [0, 2], Limits(frame_pixels=20_000))) == 2
    with pytest.raises(LimitError):
        displayed_frames(header, [0, 1, 2], Limits(frame_pixels=20_000))


WHOLE_STUDY = """
import json, pathlib, sys
from senonode.assess import assess
from senonode.domain.files import StudyFile
from senonode.domain.options import AnalysisOptions

files = [StudyFile(path, path.name) for path in pathlib.Path(sys.argv[1]).iterdir()]
images = assess(files, AnalysisOptions()).assessment.images
peak = pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
print(json.dumps([int(peak) >> 10, {i.name: i.reason and i.reason.message for i in images}]))
"""


def test_a_study_of_small_files_with_huge_pictures_takes_bounded_memory(tmp_path):
    scan = cv2.resize(phantoms.ultrasound_image().pixel_array, (8000, 8000))
    colour = imagecodecs.jpeg8_encode(cv2.cvtColor(scan, cv2.COLOR_GRAY2RGB), 50)
    (view,) = phantoms.mammography_study(rows=400, columns=400, views=[("L", "CC")])
    grey = imagecodecs.jpeg8_encode(cv2.resize(view.pixel_array, (8000, 8000)), 50)
    size = {"Rows": 8000, "Columns": 8000, "StudyInstanceUID": "1.2"}
    for number in range(2):
        still = encoded(sonogram(np.zeros((8, 8, 3), np.uint8)), uid.JPEGBaseline8Bit)
        still = changed(still, SOPInstanceUID=f"1.2.{number}", **size)
        save(with_frames(still, [colour]), tmp_path / f"colour {number}")
        fine = changed(encoded(view, uid.JPEGExtended12Bit), ImagerPixelSpacing=[0.03, 0.03])
        fine = changed(fine, SOPInstanceUID=f"1.3.{number}", **size)
        save(with_frames(fine, [grey]), tmp_path / f"grey {number}")
    peak, ends = json.loads(subprocess.check_output([sys.executable, "-c", WHOLE_STUDY, tmp_path]))
    assert "limit ultrasound_pixels" in ends["colour 0"]
    assert ends["grey 0"] is ends["grey 1"] is None
    assert peak < 600


def test_large_headers_share_one_allowance_in_a_study(tmp_path):
    image = encoded(mammogram(), uid.DeflatedExplicitVRLittleEndian)
    for number in range(8):
        image.add_new((0x4000, number + 1), "OB", bytes(3 * MB))
    path = save(image, tmp_path / "a")
    study = sort_study([StudyFile(path, f"{number}") for number in range(9)], Limits())
    assert [outcome.reason.code for outcome in study.set_aside] == ["over-limit"] * 4
