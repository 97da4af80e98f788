import cv2
import numpy as np
import pytest

from senometry.results import Box, Provenance, ScanReading
from senonode import phantoms
from senonode.assess.reader_outlines import ReaderOutlines
from senonode.assess.sorting import sort_study
from senonode.domain.options import Limits
from senonode.domain.review import Edits
from senonode.errors import OutlineError
from tests.support.assessing import item, study_files
from tests.support.dicom import changed
from tests.support.markup import blob, presentation_state, report, segmentation

IMAGE = phantoms.ultrasound_image(rows=479, columns=637)
LOOP = phantoms.ultrasound_image(rows=479, columns=637, frames=5)


def filled(*outlines):
    mask = np.zeros((479, 637), np.uint8)
    corners = [np.rint((np.array(outline) - 0.5) * 16).astype(np.int32) for outline in outlines]
    return cv2.fillPoly(mask, corners, 1, shift=4) > 0


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def traced(folder, image, *objects, **edits):
    """The outlines that stand on the image by frame index, and what became of each object."""
    study = sort_study(study_files([image, *objects], folder), Limits())
    entries = sorted((copies[0] for copies in study.objects), key=lambda entry: entry.file.name)
    tracings = ReaderOutlines(entries, Edits(**edits), Limits())
    scan = ScanReading(
        lesions=(), scan_areas=(Box(0, 0, 637, 479),), frame=0, provenance=Provenance(model="")
    )
    analysed = {image.SOPInstanceUID: entries[0].outcome("analysed", scan=scan)}
    found = [tracings.outcome(entry, analysed) for entry in entries[1:]]
    fates = [o and (o.reason.code if o.reason else o.status) for o in found]
    return tracings.on(entries[0].header), fates


def by_reference(points):
    """An SR whose SCOORD points at an image elsewhere in the tree, as some scanners write."""
    document = report(IMAGE, points)
    region = next(
        e
        for e in document.iterall()
        if e.keyword == "ContentSequence" and any(i.ValueType == "SCOORD" for i in e.value)
    ).value[-1]
    image = changed(region.ContentSequence[0], RelationshipType="CONTAINS")
    link = item(RelationshipType="SELECTED FROM", ReferencedContentItemIdentifier=[1, 1])
    figure = item(ValueType="SCOORD", GraphicType="POLYLINE", GraphicData=region.GraphicData)
    figure.ContentSequence = [link]
    plain = item()
    plain.update({e.tag: e for e in document if e.keyword != "ContentSequence"})
    plain.file_meta, plain.ContentSequence = document.file_meta, [image, figure]
    return plain


DRAWN = {
    "report": lambda: report(IMAGE, blob()),
    "report by reference": lambda: by_reference(blob()),
    "freehand that nearly closes": lambda: report(IMAGE, blob()[:-1]),
    "presentation state": lambda: presentation_state(IMAGE, blob()),
    "interpolated": lambda: presentation_state(IMAGE, blob(), "INTERPOLATED"),
    "segmentation": lambda: segmentation(IMAGE, filled(blob())),
    "fractional": lambda: segmentation(IMAGE, filled(blob()), kind="FRACTIONAL"),
    "label map": lambda: segmentation(IMAGE, filled(blob()), kind="LABELMAP"),
    "semi-automatic": lambda: segmentation(IMAGE, filled(blob()), method="SEMIAUTOMATIC"),
}


@pytest.mark.parametrize("case", DRAWN)
def test_an_outline_arrives_in_the_images_own_pixels(case, tmp_path):
    outlines, fates = traced(tmp_path, IMAGE, DRAWN[case]())
    assert fates == ["used"]
    assert dice(filled(*outlines[0]), filled(blob())) > 0.99


def test_an_ellipse_is_an_outline(tmp_path):
    axes = [(200, 200), (400, 200), (300, 150), (300, 250)]
    outlines, _ = traced(tmp_path, IMAGE, report(IMAGE, axes, "ELLIPSE"))
    assert filled(*outlines[0]).sum() == pytest.approx(np.pi * 100 * 50, rel=0.03)


BOX = [(200, 100), (400, 100), (400, 300), (200, 300), (200, 100)]
NOT_OUTLINES = {
    "caliper": (None, lambda: report(IMAGE, [(200, 200), (400, 210)])),
    "caliper in a state": (None, lambda: presentation_state(IMAGE, [(200, 200), (400, 210)])),
    "open trace": (None, lambda: report(IMAGE, blob()[:25])),
    "box": (None, lambda: presentation_state(IMAGE, BOX)),
    "on the screen": (None, lambda: presentation_state(IMAGE, blob() / 640, units="DISPLAY")),
    "on another image": (None, lambda: report(phantoms.ultrasound_image(index=1), blob())),
    "normal tissue": (None, lambda: segmentation(IMAGE, filled(blob()), label="Fat")),
    "own": (None, lambda: changed(report(IMAGE, blob()), Manufacturer="senonode")),
    "device observer": ("machine-marks", lambda: report(IMAGE, blob(), person=False)),
    "algorithm": ("machine-marks", lambda: report(IMAGE, blob(), algorithm=True)),
    "automatic": ("machine-marks", lambda: segmentation(IMAGE, filled(blob()), method="AUTOMATIC")),
    "cad state": (
        "machine-marks",
        lambda: changed(presentation_state(IMAGE, blob()), SeriesDescription="Breast CAD marks"),
    ),
    "off the image": ("bad-outline", lambda: report(IMAGE, blob(x=900))),
    "other size": ("bad-outline", lambda: changed(segmentation(IMAGE, filled(blob())), Rows=400)),
    "cut short": (
        "unreadable",
        lambda: changed(segmentation(IMAGE, filled(blob())), PixelData=bytes(100)),
    ),
}


@pytest.mark.parametrize("case", NOT_OUTLINES)
def test_what_is_not_a_readers_outline_is_never_applied(case, tmp_path):
    fate, make = NOT_OUTLINES[case]
    assert traced(tmp_path, IMAGE, make()) == ({}, [fate])


def test_on_a_loop_an_outline_needs_its_frame(tmp_path):
    outlines, fates = traced(tmp_path, LOOP, report(LOOP, blob(), frame=4), report(LOOP, blob()))
    assert (list(outlines), fates) == ([3], ["used", "bad-outline"])


def test_frames_of_a_segmentation_that_do_not_start_on_a_byte(tmp_path):
    masks = np.zeros((5, 479, 637), bool)
    masks[1], masks[2], masks[4] = filled(blob()), filled(blob(x=200)), filled(blob(y=300))
    document = segmentation(IMAGE, masks[1])
    groups = [changed(document.PerFrameFunctionalGroupsSequence[0]) for _ in range(3)]
    for group, number in zip(groups, (2, 3, 5), strict=True):
        group.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber = number
    document.PerFrameFunctionalGroupsSequence, document.NumberOfFrames = groups, 3
    document.PixelData = np.packbits(masks[[1, 2, 4]], bitorder="little").tobytes()
    outlines, _ = traced(tmp_path, LOOP, document)
    assert sorted(outlines) == [1, 2, 4]
    assert all(dice(filled(*outlines[n]), masks[n]) > 0.99 for n in outlines)


def test_a_later_outline_replaces_that_of_the_same_lesion_only(tmp_path):
    def at(time, points):
        return changed(report(IMAGE, points), ContentTime=time)

    first, other, redrawn = blob(), blob(x=150, radius=30), blob(radius=80)
    objects = at("100000", first), at("110000", other), at("120000", redrawn)
    outlines, fates = traced(tmp_path, IMAGE, *objects)
    assert fates == ["outline-superseded", "used", "used"]
    assert dice(filled(*outlines[0]), filled(other, redrawn)) > 0.99


def test_the_consoles_edits_replace_all_others(tmp_path):
    triangle = ((100, 100), (200, 100), (150, 180))
    edits = {IMAGE.SOPInstanceUID: (triangle,)}
    found = traced(tmp_path, IMAGE, report(IMAGE, blob()), outlines=edits)
    assert found == ({0: [triangle]}, ["outline-superseded"])


@pytest.mark.parametrize(
    "outline",
    [(), ((1, 1), (90, 90)), ((1, 1), (9000, 1), (1, 90)), ((1, 1), (np.nan, 9), (90, 1))],
)
def test_an_impossible_edit_is_an_error(outline, tmp_path):
    with pytest.raises(OutlineError):
        traced(tmp_path, IMAGE, outlines={IMAGE.SOPInstanceUID: (outline,)})
