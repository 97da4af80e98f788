"""What the reports say, read from their saved bytes."""

import re
from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid

from senonode import __version__
from senonode.domain.assessment import ImageOutcome
from senonode.domain.reasons import Reason
from senonode.reports import build_reports, report_digest
from tests.support.report_cases import (
    DENSE,
    DENSITY_MODEL,
    KINDS,
    SCATTERED,
    STUDY,
    SUBJECT,
    coded,
    density_result,
    failed,
    items,
    lesion,
    mammogram,
    numbers,
    prose,
    reference,
    reports,
    review,
    saved,
    screening,
    sonogram,
    study,
    variants,
)

VARIANTS = variants()
COMPOSITION, PROBABILITY, IMPRESSION, REGION = "129715009", "111047", "111023", "111030"
BENIGN, MALIGNANT = "30807003", "21594007"
CID_6000 = {"a": "129716005", "b": "129717001", "c": "129718006", "d": "129719003"}


def made(name, kinds=KINDS):
    assessed, options = VARIANTS[name]
    return reports(assessed, kinds, **options)


def points(region):
    return np.reshape(region.GraphicData, (-1, 2))


def source(region):
    return region.ContentSequence[0].ReferencedSOPSequence[0]


@pytest.mark.parametrize(
    ("category", "words"),
    [
        ("a", "The breasts are almost entirely fatty."),
        ("b", "There are scattered areas of fibroglandular density."),
        ("c", "The breasts are heterogeneously dense, which may obscure small masses."),
        ("d", "The breasts are extremely dense, which lowers the sensitivity of mammography."),
    ],
)
def test_every_density_report_has_one_category_in_bi_rads_words(category, words):
    result = reports(screening(density=replace(DENSE, category=category), right=SCATTERED))
    for kind, report in result.items():
        assert words in prose(report)
        if kind != "summary":
            assert coded(report, COMPOSITION) == [CID_6000[category]]


def test_density_detail_stands_beside_the_category():
    result = made("density-flagged-partial-revised")
    report = result["sr"]
    assert [numbers(report, f"P-{c}") for c in "ABCD"] == [[0.4], [21.1], [70.2], [8.3]]
    assert [numbers(report, n) for n in ("SCORE", "SCORE-L", "SCORE-R")] == [[2.86], [2.86], [2.24]]
    assert coded(report, "DENSITY-L") + coded(report, "DENSITY-R") == [CID_6000["c"], CID_6000["b"]]
    assert coded(report, "FLAG") == ["BORDERLINE-BC", "SIDES-DISAGREE"]
    assert numbers(result["cad"], "111012") == [70.2]
    for each in result.values():
        for statement in ("right b, left c", "Borderline between b and c", "1 of 7 images not"):
            assert statement in prose(each)


def test_rois_are_closed_polylines_on_their_own_images():
    assessed = screening()
    regions = items(reports(assessed, ["sr"])["sr"], REGION)
    assert {region.GraphicType for region in regions} == {"POLYLINE"}
    for image in assessed.assessment.images:
        key = image.reference.sop_instance_uid
        drawn = [points(r).tolist() for r in regions if source(r).ReferencedSOPInstanceUID == key]
        assert drawn == [
            [[x, y], [x + 256, y], [x + 256, y + 256], [x, y + 256], [x, y]]
            for x, y in ((box.left, box.top) for box in image.view.rois)
        ]


def test_small_breast_and_single_side_are_said():
    for report in made("density-one-view").values():
        assert "Fewer than four ROIs on L MLO" in prose(report)
        assert "Only the left breast" in prose(report)


def test_cad_links_lead_to_the_images_that_succeeded_and_failed():
    report = made("density-flagged-partial-revised", ["cad"])["cad"]

    def linked(concept):
        links = [i for i in items(items(report, concept)[0]) if "ValueType" not in i]
        for link in links:
            item = report
            for position in link.ReferencedContentItemIdentifier[1:]:
                item = item.ContentSequence[position - 1]
            yield item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID

    assert sorted(linked("111062")) == [f"2.25.{n}" for n in range(1, 7)]
    assert list(linked("111024")) == ["2.25.9"]
    assert coded(report, "111065") == ["111223"]
    # Imager Pixel Spacing gives the distance between rows first.
    assert (numbers(report, "111066")[0], numbers(report, "111026")[0]) == (94, 100)


def test_lesion_is_one_group_with_outline_measurements_and_impression():
    (group,) = items(made("lesion", ["sr"])["sr"], "125007")
    (region,) = items(group, REGION)
    np.testing.assert_allclose(points(region), [*lesion().outline, lesion().outline[0]], atol=0.006)
    assert "ReferencedFrameNumber" not in source(region)
    sizes = [numbers(group, n) for n in ("103339001", "103340004", "131197000", "42798000")]
    assert sizes == [[14.2], [9.1], [7.5], [101.4]]
    assert (numbers(group, PROBABILITY), coded(group, IMPRESSION)) == ([87.4], [MALIGNANT])
    descriptors = [coded(group, concept) for concept in ("107644003", "111354", "111037")]
    assert descriptors == [["49608001"], ["111356"], ["NOT-CIRCUMSCR"]]


def test_loop_names_its_frame_and_nothing_unknown_is_filled_in():
    result = made("lesion-bare-loop")
    report = result["sr"]
    assert source(items(report, REGION)[0]).ReferencedFrameNumber == 12
    for unknown in ("272741003", "103339001", "42798000", "107644003", "111354", "111037"):
        assert items(report, unknown) == []
    assert "ImageLaterality" not in result["summary"]
    assert all("not for screening" in prose(each) for each in result.values())


def test_most_suspicious_image_leads_and_images_are_not_counted_as_lesions():
    report = made("lesion-forty", ["sr"])["sr"]
    probabilities = numbers(report, PROBABILITY)
    assert probabilities == sorted(probabilities, reverse=True)
    assert len(probabilities) == len({item.UID for item in items(report, "112040")}) == 13
    assert "Probability of cancer 78%" in items(report, "111033")[0].TextValue
    assert "may show the same lesion" in prose(report)
    assert not re.search(r"\d+ lesions|lesion \d", prose(report), re.IGNORECASE)


@pytest.mark.parametrize(("probability", "words"), [(0.0004, "<1%"), (0.9996, ">99%")])
def test_words_never_claim_certainty(probability, words):
    report = reports(study([sonogram(1, lesion(probability))]), ["sr"])["sr"]
    assert f"Probability of cancer {words}" in prose(report)


def test_outline_of_thousands_of_points_keeps_its_shape_and_its_value_representation():
    (region,) = items(made("lesion-reviewed", ["sr"])["sr"], REGION)
    assert region["GraphicData"].VR == "FL"
    given = np.array(
        VARIANTS["lesion-reviewed"][1]["review"].adjusted.images[0].scan.lesions[0].outline
    )
    np.testing.assert_allclose(np.ptp(points(region), axis=0), np.ptp(given, axis=0), atol=0.3)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lesion-none", "No lesion outlined"),
        ("lesion-failed", "could not be analysed"),
        ("lesion-failed", "The pixel data is cut short"),
        ("density-failed", "The picture does not show a breast"),
    ],
)
def test_no_outline_and_failure_never_read_as_a_result(name, words):
    for report in made(name).values():
        assert words in prose(report)
        assert not re.search("benign|normal|negative|BI-RADS", prose(report), re.IGNORECASE)
        for concept in (COMPOSITION, PROBABILITY, IMPRESSION, REGION):
            assert items(report, concept) == []


def test_image_that_the_model_refused_is_reported_like_one_that_failed():
    refused = failed(sonogram(1), Reason(code="x", message="Not B-mode."), status="skipped")
    report = reports(study([refused]), ["sr"])["sr"]
    assert coded(report, "111065") == ["111224"]
    assert "Not B-mode." in prose(report)


@pytest.mark.parametrize("name", [name for name in VARIANTS if "reviewed" not in name])
def test_every_report_names_its_maker_and_is_unverified(name):
    for kind, report in made(name).items():
        assert (report.Manufacturer, report.SoftwareVersions) == ("senonode", __version__)
        assert report.StudyInstanceUID == STUDY
        assert "Decision support from software that no regulator has cleared" in prose(report)
        if "failed" not in name:
            model = "density-default-1a2b3c. Calibration: site-9f8e7d"
            assert (model if "density" in name else "4d5e6f. Calibration: as shipped") in prose(
                report
            )
        if kind != "summary":
            assert report.VerificationFlag == "UNVERIFIED"
            assert "VerifyingObserverSequence" not in report


def test_each_report_has_its_own_new_uids():
    every = [*made("density").values(), *made("density").values()]
    assert len({r.SOPInstanceUID for r in every} | {r.SeriesInstanceUID for r in every}) == 16


def test_only_reports_that_apply_are_made():
    mixed = screening(extra=[sonogram(7, lesion())])
    assert list(build_reports(mixed, "lesion", KINDS)) == ["sr", "sr3d", "summary"]
    assert build_reports(mixed, "density", []) == {}
    assert build_reports(screening(), "lesion", KINDS) == {}
    stopped = mixed.assessment.model_copy(update={"alarm": Reason(code="x", message="Two.")})
    assert build_reports(replace(mixed, assessment=stopped), "density", KINDS) == {}
    assert not items(saved(build_reports(mixed, "lesion", ["sr"])["sr"]), COMPOSITION)
    assert not items(saved(build_reports(mixed, "density", ["sr"])["sr"]), PROBABILITY)


def test_revised_reports_name_their_predecessors():
    earlier = VARIANTS["density-flagged-partial-revised"][1]["predecessors"]
    for kind, report in made("density-flagged-partial-revised").items():
        if kind == "summary":
            (named,) = report.ReferencedImageSequence
        else:
            (series,) = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
            assert series.SeriesInstanceUID == earlier[kind].series_instance_uid
            (named,) = series.ReferencedSOPSequence
        assert named.ReferencedSOPInstanceUID == earlier[kind].sop_instance_uid
        assert named.ReferencedSOPClassUID == report.SOPClassUID
        assert "revised" in report.SeriesDescription
    assert "PredecessorDocumentsSequence" not in made("density")["sr"]


def test_review_is_verified_and_keeps_the_softwares_density_apart():
    result = made("density-reviewed")
    for kind in ("sr", "sr3d", "cad"):
        assert (result[kind].VerificationFlag, result[kind].PreliminaryFlag) == (
            "VERIFIED",
            "FINAL",
        )
        (observer,) = result[kind].VerifyingObserverSequence
        assert observer.VerifyingObserverName == "鈴木^一郎"
        assert observer.VerifyingOrganization == "North Screening"
        assert observer.VerificationDateTime == "20260304093000+0000"
        assert coded(result[kind], COMPOSITION) == [CID_6000["a"]]
    assert coded(result["sr"], "SW-DENSITY") == [CID_6000["c"]]
    assert coded(result["sr"], "SW-DENSITY-EDIT") == [CID_6000["b"]]
    assert numbers(result["cad"], "111012") == []
    for report in result.values():
        assert "Reader's decision: BI-RADS density a" in prose(report)
        assert "Software's reading: BI-RADS density c" in prose(report)
        assert "With the reader's ROIs: BI-RADS density b" in prose(report)


def test_review_shows_the_readers_outline_and_keeps_the_softwares_impression_apart():
    report = made("lesion-reviewed", ["sr"])["sr"]
    assert coded(report, IMPRESSION) == [BENIGN]
    assert coded(report, "SW-IMPRESSION") == [MALIGNANT]
    assert coded(report, "OUTLINED-BY") == ["121006"]
    assert numbers(report, PROBABILITY) == [12]
    assert "Software's reading: malignant, probability of cancer 87%" in prose(report)


def test_overruled_impression_is_gone_from_the_standard_concept():
    report = reports(VARIANTS["lesion"][0], ["sr"], review=review(impression="benign"))["sr"]
    assert coded(report, IMPRESSION) == [BENIGN]


def test_review_without_a_change_confirms_the_softwares_category():
    report = reports(screening(), ["sr"], review=review())["sr"]
    assert coded(report, COMPOSITION) == coded(report, "SW-DENSITY") == [CID_6000["c"]]


def test_reports_convert_to_implicit_vr():
    built = build_reports(
        VARIANTS["density-reviewed"][0], "density", KINDS, review=review(reader="Zoë")
    )
    for report in built.values():
        explicit = saved(report)
        report.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        implicit = saved(report)
        assert implicit.original_encoding == (True, True)
        assert prose(implicit) == prose(explicit)
        assert [i.PersonName for i in items(implicit, "121008")] in ([], ["Zoë"])


def digest(assessed, topic="density", **changes):
    return report_digest(assessed.assessment.model_copy(update=changes), topic)


def test_digest_ignores_what_no_report_shows():
    assessed = screening()
    renamed = [
        i.model_copy(update={"name": "x", "scanner": "y"}) for i in assessed.assessment.images
    ]
    twin = ImageOutcome(name="raw", reference=reference(8), status="skipped")
    same = [
        digest(assessed, images=tuple(renamed)),
        digest(assessed, images=(twin, *renamed)),
        digest(screening(extra=[sonogram(7, lesion())])),
        digest(screening(raw_score=9.0, density=replace(DENSE, score=DENSE.score + 1e-6))),
        report_digest(
            type(assessed.assessment).model_validate_json(assessed.assessment.model_dump_json()),
            "density",
        ),
    ]
    assert set(same) == {digest(assessed)}
    scans = [study([sonogram(1, lesion(0.5 + n * 1e-6, raw_score=n))]) for n in (1, 2)]
    assert digest(scans[0], "lesion") == digest(scans[1], "lesion")


def test_digest_follows_all_that_reports_show():
    one = [mammogram(1, "L", "CC")]
    densities = [
        digest(screening()),
        digest(screening(), subject=SUBJECT.model_copy(update={"name": "Other^Name"})),
        digest(screening(density=replace(DENSE, category="d"))),
        digest(screening(density=replace(DENSE, probabilities=(0.004, 0.21, 0.703, 0.083)))),
        digest(screening(left=SCATTERED)),
        digest(screening(borderline="c/d")),
        digest(screening(provenance=replace(DENSITY_MODEL, calibration=None))),
        digest(screening(extra=[mammogram(5, "L", "CC")])),
        digest(screening(extra=[failed(mammogram(5, "L", "CC"))])),
        digest(study(one, density_result())),
        digest(study([mammogram(1, "L", "CC", rois=3)], density_result())),
    ]
    changes = ({}, {"probability": 0.87}, {"centre": (331, 240)}, {"shape": "oval"}, {"size": None})
    lesions = [digest(study([sonogram(1, lesion(**each))]), "lesion") for each in changes]
    assert len({*densities, *lesions}) == len(densities) + len(lesions)
