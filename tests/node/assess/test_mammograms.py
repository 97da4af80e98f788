import csv

import numpy as np
import pydicom
import pytest
from pydicom import uid

from senometry.results import Box
from senonode import phantoms
from senonode.assess import assess, pictures
from senonode.dicom import codecs
from senonode.domain.files import StudyFile
from senonode.domain.options import AnalysisOptions, Limits
from senonode.domain.review import Edits
from tests.support import dicom
from tests.support.assessing import code, header_of, item, outcomes, study_files
from tests.support.dicom import changed, encoded
from tests.support.needs import real_data

OPTIONS = AnalysisOptions()
VIEWS = phantoms.mammography_study(rows=576, columns=480)
(FINE,) = phantoms.mammography_study(rows=2301, columns=1502, views=[("L", "MLO")])


def assessed(datasets, folder, **edits):
    return assess(study_files(datasets, folder), OPTIONS, Edits(**edits)).assessment


def stored(image, pixels, photometric, shape, padding=None):
    image = changed(image, PhotometricInterpretation=photometric, PresentationLUTShape=shape)
    image.PixelData = pixels.astype("<u2").tobytes()
    if padding is not None:
        image.add_new("PixelPaddingValue", "US", padding)
    return image


@pytest.fixture(scope="module")
def real():
    return dicom.real_mammography_study("P3")[0]


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("reversed_values", [False, True])
@pytest.mark.parametrize("shape", ["IDENTITY", "INVERSE", None])
@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_a_negative_never_reaches_the_model(photometric, shape, reversed_values, padded, tmp_path):
    true = VIEWS[3].pixel_array
    air = 4095 if reversed_values else 0
    pixels = 4095 - true if reversed_values else true
    image = stored(VIEWS[3], pixels, photometric, shape, air if padded else None)
    (outcome,) = assessed([image], tmp_path).images
    if photometric == ("MONOCHROME1" if reversed_values else "MONOCHROME2") or shape == (
        "INVERSE" if reversed_values else "IDENTITY"
    ):
        twin = assessed([VIEWS[3]], tmp_path).images[0]
        assert outcome.view.density.score == pytest.approx(twin.view.density.score, abs=0.02)
    else:
        assert outcome.reason.code == "unsuitable-picture"
        assert "header has it shown" in outcome.reason.message


@pytest.mark.parametrize("shape", ["IDENTITY", "INVERSE", None])
@pytest.mark.parametrize("padding", [4095, 2000])
def test_light_padding_around_a_real_positive_is_air(real, padding, shape, tmp_path):
    true = real.pixel_array
    image = stored(real, np.where(true < 32, padding, true), "MONOCHROME2", shape, padding)
    picture = pictures.read_mammogram(header_of(image, tmp_path), "L", "MLO", Limits(), 0.4)
    twin = pictures.read_mammogram(header_of(real, tmp_path), "L", "MLO", Limits(), 0.4)
    assert np.abs(picture.pixels.astype(int) - twin.pixels).mean() < 257


@pytest.mark.parametrize("shape", ["INVERSE", None])
def test_a_real_view_labelled_monochrome1_is_refused_despite_its_padding(shape, tmp_path):
    image = pydicom.dcmread(real_data("dicom/mg_ge_senographe_essential.dcm"))
    assert image.PixelPaddingValue == 0
    image = changed(image, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape=shape)
    assert "header has it shown" in assessed([image], tmp_path).images[0].reason.message


def test_a_table_that_falls_gives_a_negative_which_is_refused(tmp_path):
    table = item()
    table.add_new("LUTDescriptor", "US", [4096, 0, 12])
    table.add_new("LUTData", "US", list(range(4095, -1, -1)))
    image = stored(VIEWS[0], VIEWS[0].pixel_array, "MONOCHROME2", "IDENTITY", 0)
    (outcome,) = assessed([changed(image, VOILUTSequence=[table])], tmp_path).images
    assert "header has it shown" in outcome.reason.message


@pytest.mark.parametrize("padding", [None, 4095])
def test_lossless_encodings_of_a_fine_view_give_the_same_outcome(padding, tmp_path):
    pixels = FINE.pixel_array
    image = stored(FINE, np.where(pixels, pixels, padding or 0), "MONOCHROME2", "IDENTITY", padding)
    syntaxes = uid.ExplicitVRLittleEndian, uid.JPEG2000Lossless, uid.HTJ2KLossless
    (outcome,) = {assessed([encoded(image, syntax)], tmp_path).images[0] for syntax in syntaxes}
    assert outcome.status == "analysed"


def test_jpeg_2000_is_decoded_no_finer_than_the_model_or_the_preview_needs(tmp_path, monkeypatch):
    files = study_files([encoded(FINE, uid.HTJ2KLossless)], tmp_path)
    decode, heights = codecs.decode, []

    def watched(*arguments):
        heights.append(len(pixels := decode(*arguments)))
        return pixels

    monkeypatch.setattr(codecs, "decode", watched)
    assessment = assess(files, OPTIONS).assessment
    for longest in (768, 2048):
        (shown,) = pictures.previews(files, assessment, Limits(), longest).values()
        assert 0.7 * longest <= len(shown.pixels) <= longest
    header = header_of(encoded(FINE, uid.HTJ2KLossless), tmp_path)
    assert pictures.read_mammogram(header, "L", "MLO", Limits(), 0.1).pixels.shape == (2301, 1502)
    assert heights == [576, 576, 2301, 2301]


def test_boxes_are_in_the_sources_own_pixels(tmp_path):
    view = assessed([FINE], tmp_path).images[0].view
    rows, columns = np.nonzero(FINE.pixel_array > 200)
    assert view.breast.left + view.breast.width == pytest.approx(columns.max(), abs=25)
    assert view.breast.top + view.breast.height == pytest.approx(rows.max(), abs=25)
    assert [box.width for box in view.rois] == pytest.approx([256] * 4, abs=2)

    drawn = (Box(301.5, 1003, 256, 256),)
    assert (
        assessed([FINE], tmp_path, rois={FINE.SOPInstanceUID: drawn}).images[0].view.rois == drawn
    )
    same = assessed([FINE], tmp_path, rois={FINE.SOPInstanceUID: view.rois}).images[0].view
    assert same.density.score == pytest.approx(view.density.score, abs=0.02)


def synthetic(image):
    kind = ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]
    return changed(image, ImageType=kind, SOPInstanceUID=image.SOPInstanceUID[:40] + "1")


def as_one_frame(image):
    """As the tomosynthesis class holds it: scale, side and window in functional groups."""
    shared = item(
        FrameAnatomySequence=[
            item(FrameLaterality=image.ImageLaterality, AnatomicRegionSequence=[code("76752008")])
        ],
        PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=0)],
        FrameVOILUTSequence=[item(WindowCenter=4095.5, WindowWidth=8191)],
    )
    own = item(PixelMeasuresSequence=[item(PixelSpacing=image.ImagerPixelSpacing)])
    moved = "ImageLaterality ViewPosition ImagerPixelSpacing WindowCenter WindowWidth RescaleSlope"
    return changed(
        synthetic(image),
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        NumberOfFrames=1,
        VolumetricProperties="VOLUME",
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[own],
        **dict.fromkeys(moved.split()),
    )


@pytest.mark.parametrize("form", [synthetic, as_one_frame])
def test_synthetic_views_alone_are_read_in_either_class(form, tmp_path):
    assessment = assessed([form(view) for view in VIEWS], tmp_path)
    assert [image.synthetic for image in assessment.on("density")] == [True] * 4
    assert assessment.density == assessed(VIEWS, tmp_path).density


def test_a_synthetic_view_counts_only_where_no_conventional_view_was_read(tmp_path):
    right, left = VIEWS[0], VIEWS[1]
    blank = changed(left, PixelData=bytes(len(left.PixelData)))
    assessment = assessed([right, blank, *map(synthetic, VIEWS)], tmp_path)
    assert [code for _, code in sorted(outcomes(assessment).items())] == [
        *("analysed", "unsuitable-picture"),
        *("generated-2d", "analysed", "generated-2d", "analysed"),
    ]
    assert assessment.density == assessed([right, left, VIEWS[3]], tmp_path).density


def test_a_raw_study_claims_no_twin(tmp_path):
    raw = changed(VIEWS[0], PresentationIntentType="FOR PROCESSING")
    assessment = assessed([raw], tmp_path)
    assert assessment.topics == () and "twin" not in assessment.images[0].reason.message


def test_each_sample_of_a_real_world_trait_ends_as_it_should():
    folder = real_data("traits")
    with (folder / "expected.csv").open(newline="") as file:
        expected = {row["file"]: row["expected"] for row in csv.DictReader(file)}
    found = {n: assess([StudyFile(folder / n, n)], OPTIONS).assessment.images[0] for n in expected}
    for name, image in found.items():
        twin = found[f"{name[:2]}-twin.dcm"]
        assert image.status == ("skipped" if expected[name] == "skipped" else "analysed"), name
        if image.view:
            assert image.view.density.score == pytest.approx(twin.view.density.score, abs=0.05)
        if image.scan:
            (lesion,), (twins,) = image.lesions, twin.lesions
            assert lesion.band == twins.band, name
            size = pytest.approx(twins.size.long_axis_mm, rel=0.05)
            if "without sizes" in expected[name]:
                assert lesion.size is None
            else:
                assert lesion.size.long_axis_mm == size, name
