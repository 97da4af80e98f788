"""The ORU message, before hl7apy and a RIS that keeps what it is told."""

import itertools
import re
import subprocess
import sys

import pytest
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_message
from hypothesis import given, settings
from hypothesis import strategies as st

from senonode.errors import SenonodeError, SetupError
from senonode.reports.hl7 import Hl7Site, build_oru
from tests.support.report_cases import (
    SUBJECT,
    lesion,
    screening,
    signed,
    sonogram,
    study,
    variants,
    withdrawn,
)
from tests.support.ris import Ris, segments

VARIANTS = variants()
B, C = "129717001", "129718006"
BI_RADS_2, BI_RADS_5 = "397141009", "397145000"


def oru(statement, *earlier, **site):
    return build_oru(statement, control_id="17-abc", earlier=earlier, site=Hl7Site(**site))


def about(**subject):
    return screening(subject=SUBJECT.replace(**subject))


def told(*statements, **site):
    """A RIS that has been sent each statement in turn."""
    ris = Ris()
    for index, statement in enumerate(statements):
        ris.receive(oru(statement, *statements[:index], **site))
    return ris


def unescape(text):
    """HL7 v2.5, section 2.7."""
    plain = {"F": "|", "S": "^", "R": "~", "E": "\\", "T": "&"}
    return re.sub(r"\\(\w+)\\", lambda m: plain.get(m[1]) or bytes.fromhex(m[1][1:]).decode(), text)


@pytest.mark.parametrize(
    "names",
    [
        ["density-flagged-partial-revised"],
        ["lesion-both"],
        ["lesion-news", "lesion-marks-only"],
        ["lesion-withdrawn", "lesion-news"],
    ],
)
def test_message_is_valid_hl7_2_5(names):
    text = oru(*(VARIANTS[name] for name in names), assigning_authority="NORTH")
    message = parse_message(text, validation_level=VALIDATION_LEVEL.STRICT)
    assert message.validate()
    assert message.name == "ORU_R01"


def test_header_patient_and_order_are_in_their_places():
    site = {"receiving_application": "RIS", "sending_facility": "NORTH^2.25.7^ISO"}
    message = oru(screening(), assigning_authority="NORTH&2.25.7&ISO", **site)
    (header,), (patient,), (order,), (request,) = (
        segments(message, name) for name in ("MSH", "PID", "ORC", "OBR")
    )
    assert header[2:5] == ["SENONODE", "NORTH^2.25.7^ISO", "RIS"]
    assert patient[3] == "ID-4711^^^NORTH&2.25.7&ISO"
    assert [patient[n] for n in (5, 7, 8)] == ["Quill^Mara", "19650403", "F"]
    assert order[1:4] == ["RE", "PL-77", request[3]]
    assert [request[n] for n in (2, 18, 19)] == ["PL-77", "ACC-0815", "RP-1"]
    assert re.fullmatch(r"[A-Z2-7]{13}\^SENONODE", request[3])
    assert request[4].startswith("SN-DENSITY^")


def test_images_own_issuer_outweighs_the_sites():
    (patient,) = segments(oru(about(issuer="ELSEWHERE"), assigning_authority="NORTH"), "PID")
    assert patient[3] == "ID-4711^^^ELSEWHERE"


@pytest.mark.parametrize("patient_id", ["", " "])
def test_study_without_a_patient_id_is_refused(patient_id):
    with pytest.raises(SenonodeError, match="no patient id"):
        oru(about(patient_id=patient_id))


def test_all_times_have_the_studys_offset():
    message = oru(signed(about(utc_offset="-0500", study_time="1015"), category="c"))
    (header,), (order,), (request,) = (segments(message, name) for name in ("MSH", "ORC", "OBR"))
    assert (request[7], request[22]) == ("20260302101500-0500", "20260304043000-0500")
    assert re.fullmatch(r"\d{14}-0500", header[6]) and order[9] == header[6]
    assert re.fullmatch(
        r"20260302101500[+-]\d{4}", segments(oru(about(utc_offset="")), "OBR")[0][7]
    )
    assert segments(oru(about(study_time="")), "OBR")[0][7] == "20260302"


def test_density_and_ultrasound_under_one_accession_share_no_key():
    density = screening(extra=[sonogram(7, lesion())])
    ris = Ris()
    for statement in (density, density.replace(topic="lesion")):
        ris.receive(oru(statement))
    first, second = ris.results
    assert first.accession_number == second.accession_number
    assert first.service != second.service
    assert not first.observations.keys() & second.observations.keys()


def test_density_result_holds_category_and_probabilities():
    (result,) = told(VARIANTS["density-synthetic-prior"]).results
    values = result.values
    assert (result.status, values["129715009"], values["DENSE"]) == ("P", C, "373066001")
    assert [values[f"P-{c}"] for c in "ABCD"] == ["0.4", "21.1", "70.2", "8.3"]
    assert (values["VIEWS"], values["PRIOR-CHANGE"]) == ("VIEWS-MIXED", "373066001")
    assert "LAY-SUMMARY" not in values
    (result,) = told(screening(), lay_summary=True).results
    assert "Your breast tissue is dense." in result.values["LAY-SUMMARY"]


def test_ris_hears_of_each_breast():
    values = told(VARIANTS["lesion-both"]).results[0].values
    assert [values[f"P-CANCER-{side}"] for side in "LR"] == ["96", "95"]
    assert [values[f"MARKING-{side}"] for side in "LR"] == ["BY-CALIPERS", "BY-SOFTWARE"]
    assert values["BAND-L"] == values["BAND-R"] == BI_RADS_5
    assert (values["111047"], values["272741003"]) == ("96", "7771000")
    assert not re.search("benign|malignan", oru(VARIANTS["lesion-both"]), re.IGNORECASE)
    assert [line[:12] for line in values["111033"].split("~")] == ["Right breast", "Left breast:"]


@pytest.mark.parametrize("name", ["density-failed", "lesion-failed", "lesion-none"])
def test_no_result_is_never_sent_as_one(name):
    (result,) = told(VARIANTS[name]).results
    assert not {"129715009", "DENSE", "111005", "111047", "BAND"} & set(result.values)
    assert not re.search("benign|normal|negative", oru(VARIANTS[name]), re.IGNORECASE)


def test_result_goes_from_preliminary_to_final_to_corrected_under_one_number():
    first = screening()
    life = [first, signed(first, category="c"), signed(first, category="b")]
    for length, status in enumerate("PFC", 1):
        (result,) = told(*life[:length]).results
        assert {result.status, *(each for _, each in result.observations.values())} == {status}
    assert segments(oru(life[1]), "OBR")[0][32] == "&Reed&Ada"
    assert "A reader signed." in segments(oru(life[1]), "NTE")[0][3]


def test_dropped_lesion_is_deleted():
    ris = told(VARIANTS["lesion-both"], study([sonogram(2, lesion(0.3), laterality="R")]))
    (result,) = ris.results
    assert result.values["111047"] == "30"
    assert not [code for code in result.values if code.endswith("-L")]
    assert "96" not in str(result.observations)


def test_softwares_values_are_final_only_where_the_reader_agrees():
    first = screening()
    (agreed,) = told(first, signed(first, category="c")).results
    assert (agreed.values["P-C"], agreed.values["SW-DENSITY"]) == ("70.2", C)
    (overruled,) = told(first, signed(first, category="b")).results
    assert (overruled.values["129715009"], overruled.values["DENSE"]) == (B, "373067005")
    assert not re.search(f"{C}|70[.%]|2\\.86|density c", str(overruled.observations))

    (result,) = told(VARIANTS["lesion-both"], VARIANTS["lesion-overruled-reviewed"]).results
    values = result.values
    assert (values["BIRADS-L"], values["BIRADS-R"]) == (BI_RADS_2, BI_RADS_5)
    assert (values["111005"], values["P-CANCER-R"]) == (BI_RADS_5, "95")
    assert not {"111047", "P-CANCER-L", "BAND-L"} & set(values)
    assert "96" not in str(result.observations)

    (result,) = told(VARIANTS["lesion"], VARIANTS["lesion-impression-reviewed"]).results
    assert result.values["111023"] == "30807003"
    assert "87" not in str(result.observations)


def test_news_is_a_preliminary_addendum_until_she_signs_again():
    late = VARIANTS["lesion-news"]
    decided = signed(study(late.assessment.images[:2]), bi_rads={"L": "2", "R": "1"})
    final, addendum = told(decided, late).results
    assert final == told(decided).results[0]
    assert (final.status, addendum.status, addendum.values["P-CANCER-L"]) == ("F", "P", "98")
    assert "BIRADS-L" not in addendum.values

    again = signed(late.replace(news=()), bi_rads={"L": "5", "R": "1"})
    (result,) = told(decided, late, again).results
    assert (result.status, result.values["BIRADS-L"]) == ("C", BI_RADS_5)


def test_later_views_never_put_the_softwares_category_in_the_place_of_hers():
    final, addendum = told(signed(screening(), category="b"), VARIANTS["density-news"]).results
    assert (final.status, final.values["129715009"]) == ("F", B)
    assert (addendum.status, addendum.values["SW-DENSITY"]) == ("P", C)
    assert not {"129715009", "DENSE"} & set(addendum.values)


def test_voided_decision_is_cancelled_and_the_softwares_reading_takes_another_number():
    ris = told(VARIANTS["lesion-reviewed"], VARIANTS["lesion-marks-only"])
    cancelled, current = ris.filed.values()
    assert (cancelled.status, list(cancelled.values)) == ("X", ["111033"])
    assert (current.status, current.values["111047"]) == ("P", "12")


@pytest.mark.parametrize("names", [["density", "density-news"], ["lesion-both"], []])
def test_withdrawal_cancels_and_deletes_all_and_repeats_no_value(names):
    earlier = [VARIANTS[name] for name in names]
    withdrawal = withdrawn(earlier[-1] if earlier else screening())
    ris = told(*earlier, withdrawal)
    assert ris.filed and ris.results == []
    for cancelled in ris.filed.values():
        assert list(cancelled.values) == ["111033"]
        assert "is withdrawn" in cancelled.values["111033"]
    message = oru(withdrawal, *earlier)
    assert {obx[5] for obx in segments(message, "OBX") if obx[11] == "D"} == {""}
    assert {order[1] for order in segments(message, "ORC")} == {"RE"}


def test_result_that_moves_to_another_patient_takes_another_number():
    ris = told(screening(), withdrawn(screening(), "refiled"))
    ris.receive(oru(about(patient_id="RIGHT-1")))
    assert [each.patient_id for each in ris.results] == ["RIGHT-1"]


def test_whatever_came_or_was_lost_before_the_ris_ends_up_with_the_last_statement():
    def held(ris):
        values = (one for each in ris.results for one in each.observations.items())
        return sorted((code, value) for (code, _), (value, _) in values)

    names = ["both", "none", "overruled-reviewed", "news", "marks-only"]
    for life in itertools.permutations([VARIANTS[f"lesion-{name}"] for name in names], 3):
        missed_one = told(life[0])
        missed_one.receive(oru(life[2], *life[:2]))
        assert held(told(*life)) == held(missed_one) == held(told(life[2]))


def test_site_has_its_own_codes_in_results_and_in_deletions():
    own = {
        "129715009": "BDENS^Density & more^L",
        C: "C",
        "129719003": "C",
        "SN-DENSITY": "AI01^AI density",
    }
    message = oru(screening(), observation_codes=own)
    assert segments(message, "OBR")[0][4] == "AI01^AI density"
    assert segments(message, "OBX")[0][3:6] == ["BDENS^Density \\T\\ more^L", "MG.1", "C"]
    (result,) = told(screening(), VARIANTS["density-failed"], observation_codes=own).results
    assert "BDENS" not in result.values


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"12971509": "X"}, "no code '12971509'"),
        ({"DENSE": "^Dense^L"}, r"code\^text\^system"),
        ({"DENSE": "A^B^C^D"}, r"code\^text\^system"),
        ({"BAND-L": "B", "BAND-R": "B^Right"}, "stands for two"),
    ],
)
def test_site_code_that_cannot_work_is_refused(own, cause):
    with pytest.raises(SetupError, match=cause):
        Hl7Site(observation_codes=own)


def test_name_forms_and_titles_go_to_their_hl7_places():
    (patient,) = segments(oru(about(name="Yamada^Hanako^^Dr^Jr=山田^花子")), "PID")
    assert patient[5] == "Yamada^Hanako^^Jr^Dr^^^A~山田^花子^^^^^^I"


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.text(st.sampled_from('|^~\\&\r\n\x0b\x1c"\u2028') | st.characters(codec="utf-8")).filter(
        str.strip
    )
)
def test_any_text_stays_text(text):
    family = text.replace("^", "").replace("=", "")
    message = oru(about(name=f"{family}^Mara", patient_id=text, accession_number=text))
    assert len(message.splitlines()) == len(oru(screening()).splitlines())
    (patient,), (request,) = segments(message, "PID"), segments(message, "OBR")
    assert [unescape(part) for part in patient[5].split("^")] == [family, "Mara"]
    assert unescape(patient[3]) == unescape(request[18]) == text
    assert not set("~&^") & set(patient[3])
    assert (patient[8], request[25]) == ("F", "P")


def test_nodes_own_process_loads_nothing_heavy_for_messages_and_pages():
    check = (
        "import sys, senonode.reports.hl7, senonode.reports.hanging;"
        "print(sorted({'cv2', 'highdicom'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"
