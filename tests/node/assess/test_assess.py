import random
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pydicom import uid

from senometry.errors import ModelError
from senometry.images import Mammogram, Sonogram
from senometry.lesion.outlines import fill
from senometry.results import Box
from senonode import phantoms
from senonode.assess import assess, pictures
from senonode.assess.models import density_model, lesion_model
from senonode.dicom.header import read_header
from senonode.domain.assessment import Assessment
from senonode.domain.files import StudyFile
from senonode.domain.options import AnalysisOptions, DensityOptions
from senonode.domain.reasons import Reason
from senonode.domain.review import Edits
from senonode.domain.statement import Statement
from senonode.reports.objects import build_reports
from tests.support import dicom, markup
from tests.support.assessing import frames_of, outcomes, sonogram, study_files
from tests.support.dicom import changed, encoded
from tests.support.mutations import ROUNDS, file_bytes, mutated
from tests.support.needs import real_data

OPTIONS = AnalysisOptions()
VIEWS = phantoms.mammography_study(rows=576, columns=480)
SCAN = phantoms.ultrasound_image()


def assessed(datasets, folder, edits=None, **fields):
    return assess(study_files(datasets, folder, **fields), OPTIONS, edits or Edits()).assessment


def reports_of(result, topic, kinds):
    statement = Statement(topic=topic, assessment=result.assessment)
    return build_reports(statement, kinds, previews=result.previews)


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def test_a_real_study_gives_what_the_python_api_gives_for_its_pictures(tmp_path):
    result = assess(study_files(dicom.real_mammography_study(), tmp_path), OPTIONS)
    model = density_model(OPTIONS.density)
    views = [
        model.read(
            Mammogram(
                pixels=cv2.imread(str(row["file"]), cv2.IMREAD_GRAYSCALE),
                spacing_mm=(0.07, 0.07),
                laterality=row["laterality"],
                view=row["view"],
            )
        )
        for row in dicom.labels("mammography/full-size")[4:]
    ]
    ours, theirs = result.assessment.density.density, model.combine(views).density
    assert (ours.category, ours.score) == (theirs.category, pytest.approx(theirs.score, abs=0.02))
    assert [max(preview.pixels.shape) for preview in result.previews.values()] == [650] * 4
    assert Assessment.model_validate_json(result.assessment.model_dump_json()) == result.assessment


def test_the_real_senographe_image_is_assessed():
    path = real_data("dicom/mg_ge_senographe_essential.dcm")
    assessment = assess([StudyFile(path, "a")], OPTIONS).assessment
    assert assessment.density.right.category in "abc"
    assert (assessment.density.left, assessment.subject.birth_date) == (None, None)


def test_a_real_lesion_is_outlined_in_place_on_a_scanners_screen(tmp_path):
    image, mask = dicom.real_lesion_image(), dicom.real_lesion_mask()
    margins = (70, 40), (120, 150)
    screen = np.pad(np.dstack([image.pixel_array] * 3), (*margins, (0, 0)))
    screen[:45] = 30, 60, 160
    region = phantoms.tissue_region(120, 70, image.Columns, image.Rows, 0.059)
    (outcome,) = assessed([sonogram(screen, SequenceOfUltrasoundRegions=[region])], tmp_path).images
    lesion = outcome.scan.lesions[0]
    assert dice(fill(lesion.outline, screen.shape[:2]), np.pad(mask, margins)) > 0.6
    assert lesion.band in ("4B", "4C", "5") and lesion.impression is None
    assert lesion.size.area_mm2 == pytest.approx(mask.sum() * 0.059**2, rel=0.6)


@pytest.mark.parametrize("image", [VIEWS[2], SCAN], ids=["mammogram", "ultrasound"])
def test_lossless_encodings_give_one_result(image, tmp_path):
    results = {assessed([encoded(image, syntax)], tmp_path) for syntax in dicom.LOSSLESS}
    assert [outcomes(result) for result in results] == [{"0.dcm": "analysed"}]


@pytest.mark.parametrize("declared", [False, True])
def test_no_real_ultrasound_of_another_organ_is_assessed_or_reported(declared):
    for path in real_data("dicom").glob("us_*"):
        assessment = assess([StudyFile(path, "a", declared)], OPTIONS).assessment
        assert (assessment.images[0].status, assessment.topics) == ("skipped", ()), path.name


def test_real_sector_convex_and_doppler_pictures_are_refused_whatever_the_header_says(tmp_path):
    # The one linear B-mode picture shows a neck, which only its header can tell from a breast.
    for path in set(real_data("dicom").glob("us_*")) - set(real_data("dicom").glob("us_acuson*")):
        (outcome,) = assessed([sonogram(frames_of(path, [0])[0])], tmp_path).images
        assert outcome.reason.code in ("unsuitable-picture", "colour-flow"), path.name


def test_doppler_that_only_the_picture_shows_causes_no_report(tmp_path):
    picture = cv2.circle(np.dstack([SCAN.pixel_array] * 3), (300, 150), 8, (220, 30, 0), -1)
    assessment = assessed([sonogram(picture)], tmp_path)
    assert (outcomes(assessment), assessment.topics) == ({"0.dcm": "colour-flow"}, ())


def test_a_blank_mammogram_is_owed_a_report_with_no_result(tmp_path):
    blank = changed(VIEWS[0], PixelData=bytes(len(VIEWS[0].PixelData)))
    assessment = assessed([blank], tmp_path)
    assert outcomes(assessment) == {"0.dcm": "unsuitable-picture"}
    assert (assessment.topics, assessment.density) == (("density",), None)


def test_bad_files_cost_only_themselves_and_order_changes_nothing(tmp_path):
    def another(number, image=VIEWS[0], **attributes):
        return changed(image, SOPInstanceUID=f"1.2.{number}", **attributes)

    extras = [
        another(4, PresentationIntentType="FOR PROCESSING"),
        another(5),
        another(6),
        another(7, SCAN, StudyInstanceUID=VIEWS[0].StudyInstanceUID),
        encoded(VIEWS[1], uid.JPEGBaseline8Bit),
        another(9, StudyInstanceUID="1.2.3"),
        another(10),
    ]
    files = study_files([*VIEWS, *extras], tmp_path)
    files[5].path.write_bytes(files[5].path.read_bytes()[:-1000])
    files[6] = replace(files[6], fault=Reason(code="crash", message="It crashes the decoder."))
    files[10].path.write_text("not DICOM")
    first = assess(files, OPTIONS).assessment
    assert [outcomes(first)[file.name] for file in files] == [
        *["analysed"] * 4,
        *["for-processing", "unreadable", "crash", "analysed"],
        *["duplicate", "other-study", "unreadable"],
    ]
    assert first.topics == ("density", "lesion")
    assert first.density == assess(files[:4], OPTIONS).assessment.density
    for seed in range(3):
        shuffled = random.Random(seed).sample(files, len(files))
        assert assess(shuffled, OPTIONS).assessment == first


def test_a_whole_copy_stands_in_for_a_damaged_one(tmp_path):
    files = study_files([VIEWS[0]] * 3, tmp_path)
    files[0].path.write_bytes(files[0].path.read_bytes()[:-1000])
    assessment = assess(files, OPTIONS).assessment
    assert outcomes(assessment) == {
        "0.dcm": "unreadable",
        "1.dcm": "analysed",
        "2.dcm": "duplicate",
    }
    assert [image.name for image in assessment.images if image.topic] == ["1.dcm"]


def test_an_unexpected_error_costs_one_image_and_is_not_quoted(tmp_path, monkeypatch):
    def fail(*_):
        raise KeyError("Zebedee")

    monkeypatch.setattr(pictures, "sonograms", fail)
    scan = changed(SCAN, StudyInstanceUID=VIEWS[0].StudyInstanceUID)
    assessment = assessed([VIEWS[0], scan], tmp_path)
    assert outcomes(assessment) == {"0.dcm": "analysed", "1.dcm": "analysis-error"}
    assert "Zebedee" not in assessment.model_dump_json()


def test_a_missing_model_is_not_blamed_on_the_image(tmp_path):
    options = AnalysisOptions(density=DensityOptions(model=tmp_path / "none"))
    with pytest.raises(ModelError):
        assess(study_files(VIEWS[:1], tmp_path), options)


def test_no_files_give_an_empty_assessment():
    assert assess([], OPTIONS).assessment.images == ()


JANE = {"PatientID": "17", "PatientName": "DOE^JANE", "PatientBirthDate": "19700101"}


@pytest.mark.parametrize(
    ("other", "alarm"),
    [
        ({"PatientID": "18"}, True),
        ({"PatientName": "ROE^MARY"}, True),
        ({"PatientName": "DOE^MARY", "PatientBirthDate": "19720202"}, True),
        ({"PatientID": "", "PatientName": "DOE^MARY"}, True),
        ({"PatientID": "18", "PresentationIntentType": "FOR PROCESSING"}, True),
        ({"PatientName": "Doe^Jane^^^"}, False),
        ({"PatientName": "SMITH^JANE"}, False),
        ({"PatientBirthDate": "00000000", "IssuerOfPatientID": "A"}, False),
        ({"PatientID": "", "PatientName": ""}, False),
        ({"PatientID": "18", "Manufacturer": "senonode"}, False),
    ],
)
def test_two_patients_stop_the_study(other, alarm, tmp_path):
    assessment = assessed([changed(VIEWS[0], **JANE), changed(VIEWS[1], **JANE | other)], tmp_path)
    if alarm:
        assert (assessment.alarm.code, assessment.topics) == ("mixed-patients", ())
        assert outcomes(assessment)["0.dcm"] == "study-stopped" and not assessment.density
        assert "DOE" not in assessment.model_dump_json()
    else:
        assert assessment.alarm is None and assessment.density
        assert assessment.subject.patient_id == "17"


def test_a_loop_is_reported_on_one_named_frame_and_costs_only_the_frames_read(tmp_path):
    loop = phantoms.ultrasound_image(frames=300)
    files = study_files([loop], tmp_path)
    model = lesion_model(OPTIONS.lesion)
    tracemalloc.start()
    result = assess(files, OPTIONS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(loop.PixelData) / 3
    (outcome,) = result.assessment.images
    frame = loop.pixel_array[outcome.frame_number - 1]
    assert np.array_equal(result.previews[loop.SOPInstanceUID].pixels, frame)
    alone = model.read(Sonogram(pixels=frame, regions=(Box(80, 48, 480, 402),)))
    assert outcome.scan.lesions[0].outline == alone.lesions[0].outline


def test_a_readers_outline_wins_and_our_own_report_is_not_taken_for_one(tmp_path):
    machine = assess(study_files([SCAN], tmp_path), OPTIONS)
    own = reports_of(machine, "lesion", ["sr"])["sr"]
    renamed = changed(own, Manufacturer="A gateway", SOPInstanceUID="1.2.3")
    echoed = assessed([SCAN, own, renamed], tmp_path)
    assert outcomes(echoed) == {
        "0.dcm": "analysed",
        "1.dcm": "own-output",
        "2.dcm": "machine-marks",
    }
    assert echoed.leading_image.scan == machine.assessment.leading_image.scan

    drawn = assessed([markup.report(SCAN, markup.blob()), SCAN], tmp_path)
    (lesion,) = drawn.leading_image.scan.lesions
    assert outcomes(drawn) == {"0.dcm": "used", "1.dcm": "analysed"}
    assert lesion.drawn_by_reader
    assert np.allclose(lesion.outline, markup.blob()[:-1])


def test_a_ring_around_the_banner_leaves_the_automatic_outline(tmp_path):
    assessment = assessed(
        [SCAN, markup.presentation_state(SCAN, markup.blob(30, 22, 15))], tmp_path
    )
    assert outcomes(assessment) == {"0.dcm": "analysed", "1.dcm": "bad-outline"}
    assert not assessment.leading_image.scan.lesions[0].drawn_by_reader


def test_edited_outlines(tmp_path):
    loop = phantoms.ultrasound_image(frames=20)

    def edited(*outlines):
        edits = Edits(
            outlines={loop.SOPInstanceUID: [outline.tolist() for outline in outlines]},
            frame_numbers={loop.SOPInstanceUID: 7},
        )
        return assessed([loop], tmp_path, edits).images[0]

    outcome = edited(markup.blob()[:-1], markup.blob(150, 300, 30)[:-1])
    assert outcome.frame_number == 7
    assert [lesion.drawn_by_reader for lesion in outcome.scan.lesions] == [True, True]
    assert edited().scan.lesions == ()
    assert edited(markup.blob(30, 22, 15)).reason.code == "bad-outline"


def test_edited_rois(tmp_path):
    def edited(box):
        edits = Edits(rois={VIEWS[1].SOPInstanceUID: (box,)})
        return assessed(VIEWS[1:2], tmp_path, edits).images[0]

    moved = edited(Box(40, 200, 64, 64)).view.rois
    assert [(box.left, box.top) for box in moved] == [pytest.approx((40, 200), abs=1)]
    assert edited(Box(4000, 200, 64, 64)).reason.code == "bad-outline"
    assert edited(Box(40, 200, 8, 8)).reason.code == "bad-outline"


@pytest.mark.parametrize("image", [VIEWS[0], SCAN], ids=["mammogram", "ultrasound"])
def test_a_mutated_header_gives_a_named_outcome_and_reports_that_can_be_read(image, tmp_path):
    data, path, seen = file_bytes(image), tmp_path / "mutant", set()
    for seed in range(ROUNDS):
        path.write_bytes(mutated(data, random.Random(seed)))
        result = assess([StudyFile(path, "mutant")], OPTIONS)
        seen.add(outcomes(result.assessment)["mutant"])
        assert "analysis-error" not in seen, (seed, result.assessment.images)
        for topic in result.assessment.topics:
            for report in reports_of(result, topic, ["sr", "cad"]).values():
                back = read_header(dicom.save(report, tmp_path / "report"), OPTIONS.limits)
                assert back.study_instance_uid == result.assessment.study_instance_uid, seed
    assert {"analysed", "unreadable"} <= seen
