"""Calipers, twins, the console's marks and the bar for an examination, through DICOM files."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from senometry.lesion import LesionModel
from senometry.lesion.looks import Look
from senometry.lesion.tiers import Bar
from senonode import phantoms
from senonode.assess import assess, ultrasound
from senonode.domain.options import AnalysisOptions
from senonode.domain.review import Edits
from tests.support.assessing import study_files
from tests.support.markup import blob, with_calipers

OVAL = phantoms.ultrasound_image()
UID = OVAL.SOPInstanceUID
CROSS = ((200, 200), (300, 204), (252, 170), (248, 236))


def scans(datasets, folder, **edits):
    study = assess(study_files(datasets, folder), AnalysisOptions(), Edits(**edits))
    by_uid = {image.uid: image for image in study.assessment.images}
    return [by_uid[dataset.SOPInstanceUID].scan for dataset in datasets]


def showing(pixels, index):
    image = phantoms.ultrasound_dataset(pixels, index=index)
    image.SequenceOfUltrasoundRegions = OVAL.SequenceOfUltrasoundRegions
    return image


def extremes(outline):
    corners = np.array(outline).astype(int)
    return corners[[*corners.argmin(axis=0), *corners.argmax(axis=0)]].tolist()


@pytest.mark.parametrize("colour", [(255, 255, 0), (255, 0, 0), (0, 0, 255)])
def test_bold_coloured_calipers_mark_a_lesion_and_are_not_flow(tmp_path, colour):
    pixels = cv2.cvtColor(phantoms.ultrasound_image(lesion=None).pixel_array, cv2.COLOR_GRAY2RGB)
    for point in CROSS:
        cv2.drawMarker(pixels, point, colour, cv2.MARKER_TILTED_CROSS, 15, 2)
    (scan,) = scans([showing(pixels, 0)], tmp_path)
    assert [lesion.marked_by for lesion in scan.lesions] == ["calipers"]


def test_calipers_in_an_overlay_plane_mark_a_lesion(tmp_path):
    image = phantoms.ultrasound_image(lesion=None)
    plane = with_calipers(np.zeros((480, 640), np.uint8), CROSS).any(axis=2)
    elements = {0x10: ("US", 480), 0x11: ("US", 640), 0x40: ("CS", "G"), 0x50: ("SS", [1, 1])}
    elements |= {0x100: ("US", 1), 0x102: ("US", 0)}
    elements[0x3000] = "OW", np.packbits(plane, bitorder="little").tobytes()
    for element, (kind, value) in elements.items():
        image.add_new((0x6000, element), kind, value)
    (scan,) = scans([image], tmp_path)
    assert [lesion.marked_by for lesion in scan.lesions] == ["calipers"]


def test_a_measured_lesion_has_the_probability_of_its_clean_twin(tmp_path):
    (clean,) = scans([OVAL], tmp_path)[0].lesions
    measured = showing(with_calipers(OVAL.pixel_array, extremes(clean.outline)), 1)
    (alone,) = scans([measured], tmp_path)[0].lesions
    (paired,) = scans([measured, OVAL], tmp_path)[0].lesions
    assert paired.marked_by == "calipers"
    assert paired.probability == clean.probability != alone.probability


def test_a_click_is_the_only_lesion_of_its_image(tmp_path):
    (scan,) = scans([OVAL], tmp_path, clicks={UID: ((140, 330),)})
    (lesion,) = scan.lesions
    assert lesion.marked_by == "click"
    assert cv2.pointPolygonTest(np.float32(lesion.outline), (140, 330), False) > 0
    assert scans([OVAL], tmp_path, clicks={UID: ((10, 10),)}) == [None]


def test_a_kept_outline_stays_as_it_was_beside_a_drawn_one(tmp_path, monkeypatch):
    (found,) = scans([OVAL], tmp_path)[0].lesions
    looks, take = [], Look.take
    monkeypatch.setattr(Look, "take", lambda *a, **k: looks.append(a) or take(*a, **k))
    drawn = tuple(map(tuple, blob(150, 330, 30)[:-1]))
    (scan,) = scans([OVAL], tmp_path, kept={UID: (found.outline,)}, outlines={UID: (drawn,)})
    assert found in scan.lesions
    assert sorted(lesion.drawn_by_reader for lesion in scan.lesions) == [False, True]
    assert len(looks) == 3


def test_a_larger_examination_makes_an_outline_doubtful_until_the_reader_keeps_it(
    tmp_path, monkeypatch
):
    (found,) = scans([OVAL], tmp_path)[0].lesions
    model = LesionModel.load()
    model.bar = Bar(single=np.log(found.confidence / (1 - found.confidence)) - 0.1, rise=0.2)
    monkeypatch.setattr(ultrasound, "lesion_model", lambda options: model)
    study = [OVAL, phantoms.ultrasound_image(lesion=None, index=1)]
    assert scans(study[:1], tmp_path)[0].lesions == (found,)
    scan, _ = scans(study, tmp_path)
    assert (scan.lesions, scan.doubtful) == ((), (found,))
    scan, _ = scans(study, tmp_path, kept={UID: (found.outline,)})
    assert scan.lesions == (replace(found, marked_by="click", confidence=None),)
