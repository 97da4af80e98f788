"""A reader's decision, read back from the file that the PACS was sent."""

import random
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pydicom import uid

from senometry.results import Box
from senonode.dicom.header import read_header
from senonode.domain.options import Limits
from senonode.domain.review import Edits
from senonode.errors import UnreadableError
from senonode.reports.returned import read_signed
from tests.support.report_cases import (
    failed,
    items,
    lesion,
    mammogram,
    reports,
    screening,
    signed,
    sonogram,
    study,
    variants,
)

VARIANTS = variants()
OLD = Path(__file__).with_name("signed-under-0.2.0")
SQUARE = ((300.0, 200.0), (380.25, 200.0), (380.25, 260.5), (300.0, 260.5))
TRIANGLE = ((500.0, 300.0), (560.0, 300.0), (530.0, 360.0))


@pytest.fixture
def back(tmp_path):
    def back(report):
        report.save_as(tmp_path / "report.dcm", enforce_file_format=True)
        return read_signed(read_header(tmp_path / "report.dcm", Limits()))

    return back


@pytest.mark.parametrize("kind", ["sr", "sr3d"])
def test_density_decision_comes_back_with_only_the_rois_that_she_moved(back, kind):
    statement = signed(
        screening(extra=[failed(mammogram(9, "L", "CC"))]),
        reader="鈴木^一郎",
        category="d",
        reviewed_at=datetime(2026, 3, 4, 9, 30, 1, 250, UTC),
        edits=Edits(rois={"2.25.2": mammogram(2, "R", "CC").view.rois}),
    )
    report = reports(statement, [kind])[kind]
    report.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    found = back(report)
    assert (found.topic, found.kind, found.review) == ("density", kind, statement.review)
    assert found.images == {"2.25.1": "L", "2.25.2": "R", "2.25.3": "L", "2.25.4": "R"}
    assert found.reference.sop_instance_uid == report.SOPInstanceUID


def test_outlines_that_she_drew_kept_and_removed_come_back(back):
    drawn, kept = lesion(outline=SQUARE, drawn_by_reader=True), lesion(0.1, outline=TRIANGLE)
    images = [
        sonogram(1, drawn, kept, frame=7),
        sonogram(2, laterality="R", frame=2),
        sonogram(3, lesion(), laterality=None),
        sonogram(4, drawn),
    ]
    edits = Edits(
        outlines={"2.25.1": (SQUARE,), "2.25.2": ()},
        kept={"2.25.1": (TRIANGLE,)},
        frame_numbers={"2.25.1": 7, "2.25.2": 2},
    )
    statement = signed(study(images), bi_rads={"L": "4", "R": "1", "unknown": "4C"}, edits=edits)
    found = back(reports(statement, ["sr"])["sr"])
    assert (found.topic, found.review) == ("lesion", statement.review)
    assert found.images == {"2.25.1": "L", "2.25.2": "R", "2.25.3": None, "2.25.4": "L"}


@pytest.mark.parametrize("name", ["lesion-none-reviewed", "lesion-impression-reviewed"])
def test_decision_without_marks_comes_back(back, name):
    statement = VARIANTS[name]
    found = back(reports(statement, ["sr"])["sr"])
    assert found.review == statement.review
    assert found.images == {image.uid: image.laterality for image in statement.assessment.images}


def test_only_our_own_verified_measurement_reports_count(back):
    for name in ("lesion", "lesion-news", "lesion-marks-only", "lesion-withdrawn"):
        assert back(reports(VARIANTS[name], ["sr"])["sr"]) is None
    result = reports(VARIANTS["density-reviewed"])
    result["sr"].Manufacturer = "Another"
    assert [back(result[kind]) for kind in ("sr", "cad", "summary")] == [None] * 3


def test_reports_that_were_signed_under_0_2_0():
    found = {path.stem: read_signed(read_header(path, Limits())) for path in OLD.iterdir()}
    for each in found.values():
        assert (each.review.reader, each.review.organization) == ("Reed^Ada", "North Screening")
        assert each.review.reviewed_at == datetime(2026, 3, 4, 9, 30, tzinfo=UTC)

    assert (found["density"].review.category, found["density"].review.edits) == ("b", Edits())
    assert list(found["density"].images) == ["2.25.1", "2.25.2"]
    rois = {"2.25.1": (Box(1508, 850, 256, 256),), "2.25.2": (Box(150, 850, 256, 256),)}
    assert found["density-rois"].review.edits == Edits(rois=rois)

    outlined = found["lesion-outlines"]
    assert (outlined.review.impression, outlined.review.bi_rads) == ("benign", {})
    assert outlined.images == {"2.25.1": "L", "2.25.2": "R", "2.25.3": None}
    drawn = {key: [len(o) for o in each] for key, each in outlined.review.edits.outlines.items()}
    assert drawn == {"2.25.1": [4], "2.25.3": []}
    assert outlined.review.edits.frame_numbers["2.25.1"] == 5
    assert (found["lesion-none"].review.impression, found["lesion-none"].images) == (
        "malignant",
        {"2.25.1": None},
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda r: setattr(r, "VerifyingObserverSequence", []),
        lambda r: setattr(r.VerifyingObserverSequence[0], "VerificationDateTime", "2026"),
        lambda r: setattr(items(r, "BIRADS-L")[0].ConceptCodeSequence[0], "CodeValue", "X"),
        lambda r: setattr(items(r, "111030")[0], "GraphicData", [1.0, 2.0, 3.0]),
        lambda r: setattr(items(r, "111028")[0], "ContentSequence", []),
        lambda r: r.ContentSequence.pop(),
    ],
)
def test_report_that_has_lost_a_part_is_not_honoured(back, damage):
    report = reports(VARIANTS["lesion-reviewed"], ["sr"])["sr"]
    damage(report)
    assert back(report) is None


def test_damaged_bytes_never_raise(tmp_path):
    path, chance = tmp_path / "report.dcm", random.Random(1)
    reports(VARIANTS["lesion-overruled-reviewed"], ["sr"])["sr"].save_as(path)
    sources, outcomes = [path.read_bytes(), (OLD / "density-rois.dcm").read_bytes()], set()
    for _ in range(120):
        data = bytearray(chance.choice(sources))
        for _ in range(6):
            data[chance.randrange(900, len(data))] = chance.randrange(256)
        path.write_bytes(data)
        try:
            header = read_header(path, Limits())
        except UnreadableError:
            continue
        outcomes.add(read_signed(header) is None)
    assert outcomes == {True, False}
