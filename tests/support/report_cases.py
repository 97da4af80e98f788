"""Statements made up without a model, in every variant that a report has."""

import io
from dataclasses import replace
from datetime import UTC, date, datetime

import cv2
import numpy as np
from pydicom import dcmread, uid

from senometry.results import (
    Box,
    Density,
    DensityResult,
    Lesion,
    LesionSize,
    Provenance,
    ScanReading,
    ViewReading,
)
from senonode.domain.assessment import Acquisition, Assessment, ImageOutcome, Reference
from senonode.domain.files import Preview
from senonode.domain.reasons import Reason, reason
from senonode.domain.review import Edits, Review
from senonode.domain.statement import PriorDensity, Statement
from senonode.domain.subject import Issuer, Request, Subject
from senonode.reports.objects import build_reports

KINDS = ("sr", "sr3d", "cad", "summary", "rejection")
STUDY = "2.25.100"
MAMMOGRAPHY = uid.DigitalMammographyXRayImageStorageForPresentation
RETIRED_ULTRASOUND = "1.2.840.10008.5.1.4.1.1.6"
SUBJECT = Subject(
    patient_id="ID-4711",
    name="Quill^Mara",
    birth_date=date(1965, 4, 3),
    sex="F",
    accession_number="ACC-0815",
    study_date=date(2026, 3, 2),
    study_time="101500",
    utc_offset="+0100",
    study_id="7",
    referring_physician="Osler^Ann",
    accession_issuer=Issuer(local="NORTH-RIS"),
    requests=(Request(procedure_id="RP-1", placer_number="PL-77", filler_number="FL-88"),),
)
DENSE = Density(category="c", probabilities=(0.004, 0.211, 0.702, 0.083), score=2.864)
SCATTERED = Density(category="b", probabilities=(0.08, 0.61, 0.3, 0.01), score=2.24)
DENSITY_MODEL = Provenance(model="density-default-1a2b3c", calibration="site-9f8e7d")
LESION_MODEL = Provenance(model="lesion-default-4d5e6f")
TRUNCATED = Reason(code="damaged", message="The pixel data is cut short.")
FOUR_VIEWS = (("L", "MLO"), ("R", "CC"), ("L", "CC"), ("R", "MLO"))


def reference(number, sop_class=MAMMOGRAPHY):
    return Reference(
        sop_class_uid=sop_class, sop_instance_uid=f"2.25.{number}", series_instance_uid="2.25.200"
    )


EARLIER = {
    "sr": reference(900, uid.ComprehensiveSRStorage),
    "sr3d": reference(901, uid.Comprehensive3DSRStorage),
    "cad": reference(902, uid.MammographyCADSRStorage),
    "summary": reference(903, uid.SecondaryCaptureImageStorage),
}


def mammogram(number, laterality, view, rois=4):
    lefts = (150, 450) if laterality == "L" else (1508, 1208)
    boxes = [Box(left, top, 256, 256) for left in lefts for top in (850, 1200)]
    reading = ViewReading(
        laterality=laterality,
        view=view,
        rois=tuple(boxes[:rois]),
        breast=Box(0, 200, 1914, 1900),
        density=DENSE,
        raw_score=0.3,
        chest_wall="left" if laterality == "L" else "right",
    )
    return ImageOutcome(
        name=f"{number}.dcm",
        reference=reference(number),
        status="analysed",
        topic="density",
        laterality=laterality,
        rows=2294,
        columns=1914,
        view=reading,
        acquisition=Acquisition(
            orientation=("A", "R") if laterality == "L" else ("P", "L"),
            content_date="20260302",
            content_time="101612",
            spacing_mm=(0.094, 0.1),
        ),
    )


def lesion(probability=0.874, centre=(330, 240), points=48, **changes):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    radius = 1 + 0.12 * np.sin(5 * angles)
    outline = np.c_[70 * radius * np.cos(angles), 45 * radius * np.sin(angles)] + centre
    found = Lesion(
        outline=tuple(map(tuple, outline.tolist())),
        drawn_by_reader=False,
        probability=probability,
        raw_score=1.1,
        size=LesionSize(long_axis_mm=14.23, short_axis_mm=9.06, depth_mm=7.5, area_mm2=101.44),
        shape="irregular",
        orientation="not parallel",
        margin="not circumscribed",
    )
    return replace(found, **changes)


def sonogram(number, *lesions, laterality="L", frame=None, sop_class=None):
    usual = uid.UltrasoundMultiFrameImageStorage if frame else uid.UltrasoundImageStorage
    return ImageOutcome(
        name=f"{number}.dcm",
        reference=reference(number, sop_class or usual),
        status="analysed",
        topic="lesion",
        laterality=laterality,
        rows=600,
        columns=800,
        frame_number=frame,
        scan=ScanReading(
            lesions=lesions, scan_areas=(Box(120, 80, 560, 440),), frame=0, provenance=LESION_MODEL
        ),
    )


def failed(image, why=TRUNCATED, status="failed"):
    return image.without_reading(status, why)


def preview(image):
    """A smooth shape for a breast, or a dark patch for each lesion. Always grey."""
    if image.view:
        pixels = np.zeros((768, 641), np.uint8)
        wall = 0 if image.laterality == "L" else 640
        cv2.ellipse(pixels, (wall, 384), (400, 320), 0, 0, 360, 130, -1)
    else:
        pixels = np.full((576, 768), 110, np.uint8)
        for each in image.scan.lesions:
            cv2.fillPoly(pixels, [np.round(np.array(each.outline) * 0.96).astype(np.int32)], 25)
    return Preview(pixels)


def study(images, density=None, subject=SUBJECT):
    """The software's statement on the topic of the first image."""
    assessment = Assessment(
        study_instance_uid=STUDY, subject=subject, images=tuple(images), density=density
    )
    return Statement(topic=images[0].topic, assessment=assessment)


def density_result(**changes):
    result = DensityResult(
        density=DENSE,
        left=DENSE,
        right=DENSE,
        raw_score=0.3,
        borderline=None,
        sides_disagree=False,
        provenance=DENSITY_MODEL,
    )
    return replace(result, **changes)


def screening(views=FOUR_VIEWS, *, extra=(), subject=SUBJECT, **changes):
    images = [mammogram(number, *view) for number, view in enumerate(views, 1)]
    return study([*images, *extra], density_result(**changes), subject)


def review(**changes):
    decision = {
        "reader": "Reed^Ada",
        "organization": "North Screening",
        "reviewed_at": datetime(2026, 3, 4, 9, 30, tzinfo=UTC),
    }
    return Review(**decision | changes)


def signed(statement, **decision):
    revision = statement.revision + 1
    return statement.replace(review=review(**decision), revision=revision, cause="signature")


def withdrawn(statement, code="rejected"):
    return statement.replace(
        withdrawal=reason(code), review=None, revision=statement.revision + 1, cause="withdrawal"
    )


def saved(report):
    """The report as a receiver gets it."""
    file = io.BytesIO()
    report.save_as(file, enforce_file_format=True)
    file.seek(0)
    return dcmread(file)


def previews(statement):
    return {i.uid: preview(i) for i in statement.reading.images if i.view or i.scan}


def reports(statement, kinds=KINDS, **options):
    options.setdefault("previews", previews(statement))
    if statement.revision > 1:
        options.setdefault("predecessors", EARLIER)
    if statement.withdrawal:
        options.setdefault("rejects", list(EARLIER.values()))
    built = build_reports(statement, kinds, **options)
    return {kind: saved(report) for kind, report in built.items()}


def items(parent, concept=None):
    """The content items under ``parent``, in document order; all, or those with a concept."""
    found = []
    for item in parent.get("ContentSequence", []):
        names = item.get("ConceptNameCodeSequence", [])
        if concept is None or any(name.CodeValue == concept for name in names):
            found.append(item)
        found += items(item, concept)
    return found


def coded(parent, concept):
    return [item.ConceptCodeSequence[0].CodeValue for item in items(parent, concept)]


def numbers(parent, concept):
    return [float(item.MeasuredValueSequence[0].NumericValue) for item in items(parent, concept)]


def prose(report):
    """All that a report says in words."""
    words = ("TextValue", "CodeMeaning", "ImageComments", "SeriesDescription")
    return " ".join(str(e.value) for e in report.iterall() if e.keyword in words)


def variants():
    """Name -> statement."""
    unusable = Reason(code="unusable", message="The picture does not show a breast.")
    no_density = study([failed(mammogram(1, "R", "CC")), failed(mammogram(2, "L", "CC"), unusable)])
    japanese = SUBJECT.replace(character_set="\\ISO 2022 IR 87", name="Yamada^Hanako=山田^花子")
    moved = Edits(rois={"2.25.1": mammogram(1, "L", "MLO").view.rois})
    synthetic = [
        mammogram(n, "R", view).replace(synthetic=True) for n, view in ((5, "CC"), (6, "MLO"))
    ]
    flagged = screening(
        (*FOUR_VIEWS, ("R", "CC"), ("R", "CC")),
        extra=[failed(mammogram(9, "L", "CC"))],
        right=SCATTERED,
        borderline="b/c",
        sides_disagree=True,
    )

    bare = lesion(0.04, size=None, shape=None, orientation=None, margin=None)
    smooth = lesion(0.016, (520, 400), shape="oval", orientation="parallel", margin="circumscribed")
    one = study([sonogram(1, lesion())])
    nothing = study([sonogram(1), sonogram(2, laterality="R")])
    drawn = lesion(0.12, (340, 250), 9000, drawn_by_reader=True)
    redrawn = {
        "edits": Edits(outlines={"2.25.1": (drawn.outline,)}),
        "adjusted": study([sonogram(1, drawn)]).assessment,
    }
    both = [
        sonogram(1, lesion(0.96, marked_by="calipers")),
        sonogram(2, lesion(0.95), laterality="R"),
    ]
    three = [sonogram(1, lesion(0.3, marked_by="click")), sonogram(2, laterality=None)]
    late = study([sonogram(1, smooth), sonogram(2, laterality="R"), sonogram(3, lesion(0.98))])
    forty = [
        sonogram(n, *[lesion(n / 50)] * (n % 3 == 0), laterality="LR"[n % 2]) for n in range(1, 40)
    ]
    return {
        "density": screening(),
        "density-one-view": screening([("L", "MLO", 2)], right=None),
        "density-flagged-partial-revised": flagged.replace(revision=2, cause="images"),
        "density-synthetic-prior": screening([("L", "CC"), ("L", "MLO")], extra=synthetic).replace(
            prior=PriorDensity(category="a", study_date=date(2024, 2, 27))
        ),
        "density-failed": no_density,
        "density-failed-reviewed": signed(no_density, category="d"),
        "density-reviewed": signed(
            screening(subject=japanese),
            reader="鈴木^一郎",
            category="a",
            edits=moved,
            adjusted=screening(density=SCATTERED, subject=japanese).assessment,
        ),
        "density-news": signed(screening(), category="b").replace(
            news=("2.25.2", "2.25.4"), revision=3, cause="images"
        ),
        "density-empty-header": screening(FOUR_VIEWS[:2], subject=Subject()),
        "density-withdrawn": withdrawn(screening()),
        "lesion": one,
        "lesion-two-outlines": study([sonogram(1, lesion(), smooth)], subject=japanese),
        "lesion-bare-loop": study([sonogram(1, bare, laterality=None, frame=12)]),
        "lesion-retired-class": study([sonogram(1, lesion(), sop_class=RETIRED_ULTRASOUND)]),
        "lesion-both": study(both),
        "lesion-three-groups": study([*three, failed(sonogram(3, laterality="R"))]),
        "lesion-forty": study([*forty, failed(sonogram(40))]).replace(revision=2, cause="images"),
        "lesion-none": nothing,
        "lesion-none-reviewed": signed(nothing, bi_rads={"L": "1", "R": "0"}),
        "lesion-failed": study([failed(sonogram(1))]),
        "lesion-reviewed": signed(one, reader="Дарья Müller", bi_rads={"L": "4B"}, **redrawn),
        "lesion-overruled-reviewed": signed(study(both), bi_rads={"L": "2", "R": "5"}),
        "lesion-impression-reviewed": signed(one, impression="benign"),
        "lesion-news": signed(late, bi_rads={"L": "2", "R": "1"}).replace(
            news=("2.25.3",), revision=3, cause="images"
        ),
        "lesion-marks-only": signed(one, **redrawn).replace(
            news=("2.25.1",), revision=3, cause="images"
        ),
        "lesion-withdrawn": withdrawn(one, "refiled"),
    }
