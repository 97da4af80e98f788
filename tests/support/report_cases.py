"""AssessedStudy studies made up without a model, in every variant that a report has."""

import io
from dataclasses import replace
from datetime import UTC, date, datetime

import cv2
import numpy as np
from pydicom import Dataset, dcmread, uid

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
from senonode.domain.assessment import Assessment, ImageOutcome, Reference
from senonode.domain.files import AssessedStudy, Preview
from senonode.domain.reasons import Reason
from senonode.domain.review import Review
from senonode.domain.subject import Subject
from senonode.reports import build_reports

KINDS = ("sr", "sr3d", "cad", "summary")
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
    )


def lesion(probability=0.874, centre=(330, 240), points=48, **changes):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    radius = 1 + 0.12 * np.sin(5 * angles)
    outline = np.c_[70 * radius * np.cos(angles), 45 * radius * np.sin(angles)] + centre
    found = Lesion(
        outline=tuple(map(tuple, outline.tolist())),
        drawn_by_reader=False,
        probability=probability,
        impression="malignant" if probability > 0.2 else "benign",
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


def failed(image, reason=TRUNCATED, status="failed"):
    changes = {"status": status, "reason": reason, "view": None, "scan": None}
    return image.model_copy(update=changes)


def header(**changes):
    source = Dataset()
    attributes = {
        "PatientName": SUBJECT.name,
        "PatientID": SUBJECT.patient_id,
        "PatientBirthDate": "19650403",
        "PatientSex": "F",
        "AccessionNumber": SUBJECT.accession_number,
        "StudyID": "7",
        "StudyDate": "20260302",
        "StudyTime": "101500",
        "ReferringPhysicianName": "Osler^Ann",
        "PatientOrientation": ["A", "R"],
        "ImagerPixelSpacing": [0.094, 0.1],
    }
    for keyword, value in (attributes | changes).items():
        if value is not None:
            setattr(source, keyword, value)
    return source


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


def study(images, density=None, source=None):
    return AssessedStudy(
        Assessment(
            study_instance_uid=STUDY, subject=SUBJECT, images=tuple(images), density=density
        ),
        {i.reference.sop_instance_uid: header() if source is None else source for i in images},
        {i.reference.sop_instance_uid: preview(i) for i in images if i.view or i.scan},
    )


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


def screening(views=FOUR_VIEWS, *, extra=(), source=None, **changes):
    images = [mammogram(number, *view) for number, view in enumerate(views, 1)]
    return study([*images, *extra], density_result(**changes), source)


def review(**changes):
    decision = {
        "reader": "Reed^Ada",
        "organization": "North Screening",
        "reviewed_at": datetime(2026, 3, 4, 9, 30, tzinfo=UTC),
    }
    return Review(**decision | changes)


def saved(report):
    """The report as a receiver gets it."""
    file = io.BytesIO()
    report.save_as(file, enforce_file_format=True)
    file.seek(0)
    return dcmread(file)


def reports(assessed, kinds=KINDS, **options):
    (topic,) = assessed.assessment.topics
    built = build_reports(assessed, topic, kinds, **options)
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
    """Name -> (assessed study, options for build_reports)."""
    earlier = {
        kind: reference(900 + index, sop_class)
        for index, (kind, sop_class) in enumerate(
            {
                "sr": uid.ComprehensiveSRStorage,
                "sr3d": uid.Comprehensive3DSRStorage,
                "cad": uid.MammographyCADSRStorage,
                "summary": uid.SecondaryCaptureImageStorage,
            }.items()
        )
    }
    unusable = Reason(code="unusable", message="The picture does not show a breast.")
    no_density = study([failed(mammogram(1, "R", "CC")), failed(mammogram(2, "L", "CC"), unusable)])
    bare = lesion(0.04, size=None, shape=None, orientation=None, margin=None)
    smooth = lesion(0.06, (520, 400), shape="oval", orientation="parallel", margin="circumscribed")
    one = study([sonogram(1, lesion())])
    nothing = study([sonogram(1), sonogram(2, laterality="R")])
    redrawn = study([sonogram(1, lesion(0.12, (340, 250), 9000, drawn_by_reader=True))])
    forty = [
        sonogram(n, *[lesion(n / 50)] * (n % 3 == 0), laterality="LR"[n % 2]) for n in range(1, 40)
    ]
    japanese = header(
        SpecificCharacterSet=["", "ISO 2022 IR 87"], PatientName="Yamada^Hanako=山田^花子"
    )
    return {
        "density": (screening(), {}),
        "density-one-view": (screening([("L", "MLO", 2)], right=None), {}),
        "density-flagged-partial-revised": (
            screening(
                (*FOUR_VIEWS, ("R", "CC"), ("R", "CC")),
                extra=[failed(mammogram(9, "L", "CC"))],
                right=SCATTERED,
                borderline="b/c",
                sides_disagree=True,
            ),
            {"predecessors": earlier},
        ),
        "density-failed": (no_density, {}),
        "density-failed-reviewed": (no_density, {"review": review(category="d")}),
        "density-reviewed": (
            screening(source=japanese),
            {
                "review": review(
                    reader="鈴木^一郎",
                    category="a",
                    adjusted=screening(density=SCATTERED).assessment,
                ),
                "predecessors": earlier,
            },
        ),
        "density-empty-header": (screening(FOUR_VIEWS[:2], source=Dataset()), {}),
        "lesion": (one, {}),
        "lesion-two-outlines": (study([sonogram(1, lesion(), smooth)], source=japanese), {}),
        "lesion-bare-loop": (study([sonogram(1, bare, laterality=None, frame=12)]), {}),
        "lesion-retired-class": (study([sonogram(1, lesion(), sop_class=RETIRED_ULTRASOUND)]), {}),
        "lesion-forty": (study([*forty, failed(sonogram(40))]), {"predecessors": earlier}),
        "lesion-none": (nothing, {}),
        "lesion-none-reviewed": (nothing, {"review": review(impression="malignant")}),
        "lesion-failed": (study([failed(sonogram(1))]), {}),
        "lesion-reviewed": (
            one,
            {
                "review": review(
                    reader="Дарья Müller", impression="benign", adjusted=redrawn.assessment
                ),
                "predecessors": earlier,
            },
        ),
    }
