"""What the reports say, read from their saved bytes."""

import re
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from pydicom import uid

from senonode import __version__
from senonode.domain.assessment import Acquisition
from senonode.domain.reasons import Reason
from senonode.domain.statement import PriorDensity
from senonode.reports.objects import build_reports
from tests.support.report_cases import (
    DENSE,
    DENSITY_MODEL,
    EARLIER,
    KINDS,
    SCATTERED,
    STUDY,
    coded,
    density_result,
    failed,
    items,
    lesion,
    mammogram,
    numbers,
    prose,
    reports,
    saved,
    screening,
    signed,
    sonogram,
    study,
    variants,
    withdrawn,
)

VARIANTS = variants()
COMPOSITION, PROBABILITY, IMPRESSION, REGION = "129715009", "111047", "111023", "111030"
ASSESSMENT, BENIGN = "111005", "30807003"
BI_RADS = {"0": "397138000", "1": "397140005", "2": "397141009", "3": "397143007", "5": "397145000"}
BI_RADS |= {band: f"MA.II.A.5.{band}" for band in ("4A", "4B", "4C")}
CID_6000 = {"a": "129716005", "b": "129717001", "c": "129718006", "d": "129719003"}


def made(name, kinds=KINDS):
    return reports(VARIANTS[name], kinds)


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
        for statement in ("right b, left c", "Borderline between not dense", "1 of 7 images not"):
            assert statement in prose(each)


def test_breasts_that_differ_within_one_category_are_told_apart_by_score():
    uneven = screening([("L", "CC", 1)], right=replace(DENSE, score=3.45), sides_disagree=True)
    assert "differ in score: right 3.45, left 2.86." in prose(reports(uneven, ["cad"])["cad"])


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


def test_lesion_is_one_group_with_outline_measurements_and_band():
    (group,) = items(made("lesion", ["sr"])["sr"], "125007")
    (region,) = items(group, REGION)
    np.testing.assert_allclose(points(region), [*lesion().outline, lesion().outline[0]], atol=0.006)
    assert "ReferencedFrameNumber" not in source(region)
    sizes = [numbers(group, n) for n in ("103339001", "103340004", "131197000", "42798000")]
    assert sizes == [[14.2], [9.1], [7.5], [101.4]]
    assert (numbers(group, PROBABILITY), coded(group, "BAND")) == ([87.4], [BI_RADS["4C"]])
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
    assert "probability of cancer 78%" in items(report, "111033")[0].TextValue
    assert "may show the same lesion" in prose(report)
    assert not re.search(r"\d+ lesions|lesion \d", prose(report), re.IGNORECASE)


@pytest.mark.parametrize(("probability", "words"), [(0.0004, "<1%"), (0.9996, ">99%")])
def test_words_never_claim_certainty(probability, words):
    report = reports(study([sonogram(1, lesion(probability))]), ["sr"])["sr"]
    assert f"probability of cancer {words}," in prose(report)


def test_outline_of_thousands_of_points_keeps_its_shape_and_its_value_representation():
    (region,) = items(made("lesion-reviewed", ["sr"])["sr"], REGION)
    assert region["GraphicData"].VR == "FL"
    given = np.array(VARIANTS["lesion-reviewed"].reading.images[0].lesions[0].outline)
    np.testing.assert_allclose(np.ptp(points(region), axis=0), np.ptp(given, axis=0), atol=0.3)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lesion-none", "no lesion outlined. This does not rule out"),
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
        if kind not in ("summary", "rejection"):
            assert report.VerificationFlag == "UNVERIFIED"
            assert "VerifyingObserverSequence" not in report


def test_each_report_has_its_own_new_uids():
    every = [*made("density").values(), *made("density").values()]
    assert len({r.SOPInstanceUID for r in every} | {r.SeriesInstanceUID for r in every}) == 16


def test_only_reports_that_apply_are_made():
    mixed = screening(extra=[sonogram(7, lesion())])
    ultrasound = reports(mixed.replace(topic="lesion"))
    assert list(ultrasound) == ["sr", "sr3d", "summary"]
    assert reports(mixed, []) == {}
    assert not items(ultrasound["sr"], COMPOSITION) and "density" not in prose(ultrasound["sr"])
    assert not items(reports(mixed, ["sr"])["sr"], PROBABILITY)


def test_revised_reports_name_their_predecessors():
    for kind, report in made("density-flagged-partial-revised").items():
        if kind == "summary":
            (named,) = report.ReferencedImageSequence
        else:
            (series,) = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
            assert series.SeriesInstanceUID == EARLIER[kind].series_instance_uid
            (named,) = series.ReferencedSOPSequence
        assert named.ReferencedSOPInstanceUID == EARLIER[kind].sop_instance_uid
        assert named.ReferencedSOPClassUID == report.SOPClassUID
        assert "Revision 2, which replaces all earlier ones. Images were added" in prose(report)
    assert coded(made("density-flagged-partial-revised", ["sr"])["sr"], "CAUSE") == ["CAUSE-IMAGES"]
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
        assert observer.VerificationDateTime == "20260304093000.000000+0000"
        assert coded(result[kind], COMPOSITION) == [CID_6000["a"]]
    assert coded(result["sr"], "SW-DENSITY") == [CID_6000["c"]]
    assert coded(result["sr"], "SW-DENSITY-EDIT") == [CID_6000["b"]]
    assert numbers(result["cad"], "111012") == []
    for report in result.values():
        assert "Reader's decision: BI-RADS density a" in prose(report)
        assert "Software's reading: BI-RADS density c" in prose(report)
        assert "With the reader's ROIs: BI-RADS density b" in prose(report)


def test_review_shows_the_readers_outline_and_what_the_software_read_without_it():
    report = made("lesion-reviewed", ["sr"])["sr"]
    assert coded(report, ASSESSMENT) == coded(report, "BIRADS-L") == [BI_RADS["4B"]]
    assert coded(report, "OUTLINED-BY") == ["121006"]
    assert numbers(report, PROBABILITY) == [12]
    assert re.search("Software's reading: left breast, [^.]* 87%", prose(report))


def test_reading_kept_as_she_signed_it_is_not_said_to_have_her_marks():
    kept = screening(density=SCATTERED).assessment
    report = reports(signed(screening(), category="b", adjusted=kept), ["sr"])["sr"]
    assert coded(report, "SW-DENSITY") == [CID_6000["b"]]
    assert "reader's ROIs" not in prose(report)


def test_decision_signed_as_an_impression_stays_one():
    report = made("lesion-impression-reviewed", ["sr"])["sr"]
    assert (coded(report, IMPRESSION), coded(report, ASSESSMENT)) == ([BENIGN], [])
    assert "Reader's decision: impression benign" in prose(report)


@pytest.mark.parametrize("name", ["density-reviewed", "lesion-overruled-reviewed"])
def test_beside_a_decision_each_of_the_softwares_values_says_so(name):
    report = made(name, ["sr"])["sr"]
    stems = ("P-", "SCORE", "DENSITY-", "SW-", "BAND", "FLAG", "READER-")
    names = [item.ConceptNameCodeSequence[0] for item in items(report)]
    theirs = [name.CodeMeaning for name in names if name.CodeValue.startswith(stems)]
    assert len(theirs) >= 6
    assert [meaning for meaning in theirs if "software" not in meaning.lower()] == []
    for probability in items(report, PROBABILITY):
        assert items(probability, "111001")[0].TextValue == "senonode lesion"


def test_reader_gives_each_breast_a_category_and_the_study_the_more_pressing():
    report = made("lesion-none-reviewed", ["sr"])["sr"]
    given = [coded(report, name) for name in ("BIRADS-L", "BIRADS-R", ASSESSMENT)]
    assert given == [[BI_RADS["1"]], [BI_RADS["0"]], [BI_RADS["0"]]]
    assert "right breast BI-RADS 0 (incomplete); left breast BI-RADS 1 (negative)" in prose(report)


@pytest.mark.parametrize(
    ("probability", "words", "band"),
    [
        (0.02, "2%", "3"),
        (0.024, "2.4%", "4A"),
        (0.08, "8%", "4A"),
        (0.103, "10.3%", "4B"),
        (0.5, "50%", "4B"),
        (0.504, "50.4%", "4C"),
        (0.947, "94.7%", "4C"),
        (0.95, "95%", "5"),
    ],
)
def test_probability_and_band_agree_and_are_never_a_verdict(probability, words, band):
    result = reports(study([sonogram(1, lesion(probability, impression="malignant"))]))
    assert coded(result["sr"], "BAND") == coded(result["sr"], "BAND-L") == [BI_RADS[band]]
    assert items(result["sr"], IMPRESSION) == items(result["sr"], ASSESSMENT) == []
    for report in result.values():
        assert f"cancer {words}, which corresponds to BI-RADS {band}." in prose(report)
        assert not re.search("benign|malignan", prose(report), re.IGNORECASE)


def test_each_breast_has_its_own_result_and_says_who_chose_the_lesion():
    both, three = (made(name, ["sr"])["sr"] for name in ("lesion-both", "lesion-three-groups"))
    assert re.search("Right breast: lesion found by the software[^.]*95%", prose(both))
    assert re.search("Left breast: lesion marked by calipers[^.]*96%", prose(both))
    assert coded(both, "MARKING") == ["BY-CALIPERS", "BY-SOFTWARE"]
    bands = [coded(three, f"BAND-{breast}") for breast in "RLU"]
    assert bands == [["NOT-ANALYSED"], [BI_RADS["4B"]], ["NO-OUTLINE"]]


def test_doubtful_outline_leaves_no_trace():
    plain = sonogram(1)
    doubted = plain.replace(scan=replace(plain.scan, doubtful=(lesion(),)))
    with_doubt, without = (reports(study([image])) for image in (doubted, plain))
    assert with_doubt["sr"].ContentSequence == without["sr"].ContentSequence
    assert with_doubt["summary"].PixelData == without["summary"].PixelData


@pytest.mark.parametrize(
    ("given", "called"), [((4, 9), (4, 9)), ((1, 1), (1, 2)), ((0, 7), (1, 2))]
)
def test_images_keep_their_numbers_whichever_is_the_more_suspicious(given, called):
    for probabilities in ((0.2, 0.9), (0.9, 0.2)):
        images = [
            sonogram(n, lesion(p)).replace(acquisition=Acquisition(instance_number=number))
            for n, p, number in zip((1, 2), probabilities, given, strict=True)
        ]
        groups = items(reports(study(images), ["sr"])["sr"], "125007")
        labels = {numbers(g, PROBABILITY)[0]: items(g, "112039")[0].TextValue for g in groups}
        assert [labels[100 * p] for p in probabilities] == [f"Image {n} outline 1" for n in called]


def test_news_is_preliminary_beside_a_decision_that_still_stands():
    density, lesions = made("density-news"), made("lesion-news")
    assert (
        coded(density["sr"], COMPOSITION) == coded(density["cad"], COMPOSITION) == [CID_6000["b"]]
    )
    assert coded(lesions["sr"], "BIRADS-L") == [BI_RADS["2"]]
    assert numbers(lesions["sr"], "RESULT-FOUND-5") == [98]
    assert numbers(lesions["sr"], "READER-2") == [1.6]
    for result, news in ((density, "density c"), (lesions, "98%")):
        assert (result["sr"].VerificationFlag, result["sr"].PreliminaryFlag) == (
            "UNVERIFIED",
            "PRELIMINARY",
        )
        assert coded(result["sr"], "STATUS") == ["NEEDS-REVIEW"]
        for report in result.values():
            assert re.search(f"Reader's decision: .*not yet reviewed: [^.]*{news}", prose(report))


def test_one_breasts_category_is_not_the_studys_while_the_other_awaits_review():
    statement = signed(VARIANTS["lesion-both"], bi_rads={"R": "2"}).replace(news=("2.25.1",))
    report = reports(statement, ["sr"])["sr"]
    assert (coded(report, "BIRADS-R"), coded(report, ASSESSMENT)) == ([BI_RADS["2"]], [])


def test_voided_decision_leaves_her_marks_and_not_her_name():
    report = made("lesion-marks-only", ["sr"])["sr"]
    assert (numbers(report, PROBABILITY), coded(report, "MARKING")) == ([12], ["BY-OUTLINE"])
    assert items(report, "121008") == items(report, ASSESSMENT) == []
    assert "decision no longer holds" in prose(report)


@pytest.mark.parametrize("name", ["density-synthetic-prior", "density-reviewed", "lesion-news"])
def test_withdrawal_says_why_and_states_nothing_of_the_result(name):
    why = Reason(code="withdrawn", message="Deleted\nin the PACS.")
    statement = VARIANTS[name].replace(withdrawal=why, revision=4, cause="withdrawal")
    result = reports(statement)
    for report in result.values():
        assert "is withdrawn. Do not use it. Deleted in the PACS." in prose(report)
        assert not re.search(r"BI-RADS|%|[Ll]eft|[Rr]ight|Reader", prose(report))
        assert {item.ValueType for item in items(report) if "ValueType" in item} <= {
            "CONTAINER", "CODE", "TEXT", "UIDREF", "IMAGE", "COMPOSITE"
        }  # fmt: skip
        assert items(report, COMPOSITION) == items(report, "PRIOR-DENSITY") == []
        assert report.get("VerificationFlag", "UNVERIFIED") == "UNVERIFIED"
    assert coded(result["sr"], "STATUS") == ["WITHDRAWN"]
    blind = reports(statement, ["summary"], previews={})["summary"]
    assert result["summary"].PixelData == blind.PixelData


def test_rejection_note_lists_the_reports_in_content_and_evidence():
    note = made("density-withdrawn", ["rejection"])["rejection"]
    assert note.SOPClassUID == uid.KeyObjectSelectionDocumentStorage
    assert note.ConceptNameCodeSequence[0].CodeValue == "113037"
    listed = {
        item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID: item.ValueType
        for item in items(note)
        if "ReferencedSOPSequence" in item
    }
    assert listed == {f"2.25.90{n}": "COMPOSITE" for n in range(3)} | {"2.25.903": "IMAGE"}
    (evidence,) = note.CurrentRequestedProcedureEvidenceSequence
    assert {e.value for e in evidence.iterall() if e.keyword == "ReferencedSOPInstanceUID"} == set(
        listed
    )
    assert reports(VARIANTS["density-withdrawn"], ["rejection"], rejects=[]) == {}


def test_series_tell_the_current_report_from_superseded_ones():
    first = screening([("L", "CC", 1)])
    verified = signed(first, category="b")
    life = [first, verified, withdrawn(verified), first.replace(revision=3, cause="patient")]
    sent = [reports(statement, ["sr"])["sr"] for statement in life]
    assert [(report.SeriesNumber, report.SeriesDescription) for report in sent] == [
        (9002, "Breast density report"),
        (9102, "Rev 2 verified: Breast density report"),
        (9152, "WITHDRAWN Rev 3: Breast density report"),
        (9202, "Rev 3: Breast density report"),
    ]
    assert len({items(report, "112040")[0].UID for report in sent}) == 4


@pytest.mark.parametrize(("before", "flagged"), [("a", True), ("b", False), ("d", False)])
def test_previous_density_is_given_and_a_change_of_two_is_flagged(before, flagged):
    prior = PriorDensity(category=before, study_date=date(2024, 2, 27))
    result = reports(screening([("L", "CC", 1)]).replace(prior=prior))
    assert coded(result["sr"], "PRIOR-DENSITY") == [CID_6000[before]]
    assert coded(result["sr"], "PRIOR-CHANGE") == ["373066001" if flagged else "373067005"]
    for report in result.values():
        assert f"Previous density: {before} on 2024-02-27" in prose(report)
        assert ("differs by two categories" in prose(report)) == flagged


def test_lay_summary_is_the_regulations_and_follows_the_readers_category():
    opening = (
        "Breast tissue can be either dense or not dense. Dense tissue makes it harder to find "
        "breast cancer on a mammogram and also raises the risk of developing breast cancer. "
    )
    closing = (
        " Talk to your healthcare provider about breast density, risks for breast cancer, and your "
        "individual situation."
    )
    dense = (
        "Your breast tissue is dense. In some people with dense tissue, other imaging tests in "
        "addition to a mammogram may help find cancers."
    )
    for name, hers in (
        ("density-one-view", dense),
        ("density-reviewed", "Your breast tissue is not dense."),
    ):
        (notice,) = items(made(name, ["sr"])["sr"], "LAY-SUMMARY")
        assert notice.TextValue == opening + hers + closing


@pytest.mark.parametrize(
    ("synthetic", "kind", "words"),
    [
        ((False, False), "VIEWS-2D", "Read on conventional 2D"),
        ((True, False), "VIEWS-MIXED", "on synthetic 2D for R CC."),
        ((True, True), "VIEWS-SYNTHETIC", "Read on synthetic 2D"),
    ],
)
def test_reports_say_which_kind_of_view_was_read(synthetic, kind, words):
    views = [mammogram(1, "R", "CC", 1), mammogram(2, "L", "CC", 1)]
    views = [view.replace(synthetic=each) for view, each in zip(views, synthetic, strict=True)]
    result = reports(study(views, density_result()))
    assert coded(result["sr"], "VIEWS") == [kind]
    assert all(words in prose(report) for report in result.values())


def test_algorithm_is_contributing_equipment_whose_uid_follows_the_model():
    def algorithm(report):
        (ours,) = (e for e in report.ContributingEquipmentSequence if e.Manufacturer == "senonode")
        return ours

    same = [algorithm(report) for report in made("density-one-view").values()]
    for each in same:
        assert each.SoftwareVersions == [__version__, "density-default-1a2b3c", "site-9f8e7d"]
        assert each.ManufacturerModelName == "senonode density"
        assert each.PurposeOfReferenceCodeSequence[0].CodeValue == "109102"
    retrained = screening(provenance=replace(DENSITY_MODEL, model="density-other"))
    other = algorithm(reports(retrained, ["summary"])["summary"])
    assert {each.DeviceUID for each in same} == {same[0].DeviceUID} != {other.DeviceUID}


def test_reports_convert_to_implicit_vr():
    statement = signed(screening([("L", "CC")]), reader="Zoë", category="a")
    for report in build_reports(statement, KINDS, previews={}).values():
        explicit = saved(report)
        report.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        implicit = saved(report)
        assert implicit.original_encoding == (True, True)
        assert prose(implicit) == prose(explicit)
        assert [i.PersonName for i in items(implicit, "121008")] in ([], ["Zoë"])
