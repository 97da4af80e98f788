"""Headers as they really are: the patient comes back unchanged, and never in a warning."""

import io
import logging
import re
import time
import warnings
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import config
from pydicom.charset import python_encoding
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.tag import Tag

from senonode.dicom.identity import acquisition_of, subject_of
from senonode.dicom.structure import read_structure
from senonode.domain.options import Limits
from senonode.domain.subject import Subject
from senonode.errors import SenonodeError
from senonode.reports.identity import item
from senonode.reports.objects import build_reports
from tests.support.dicom import faults_allowed
from tests.support.report_cases import (
    KINDS,
    SUBJECT,
    density_result,
    items,
    mammogram,
    prose,
    reports,
    screening,
    signed,
    study,
    withdrawn,
)

NAMES = [
    ("ISO_IR 100", "Müller^Zoë"),
    ("ISO_IR 101", "Wałęsa^Danuta"),
    ("ISO_IR 144", "Иванова^Дарья"),
    ("ISO_IR 126", "Παππά^Ελένη"),
    ("ISO_IR 127", "قباني^ليلى"),
    ("ISO_IR 138", "שרון^דבורה"),
    ("ISO_IR 166", "นามสกุล^ชื่อ"),
    ("ISO_IR 192", "Nguyễn^Thị=阮^氏"),
    ("GB18030", "Wang^XiaoLi=王^小丽"),
    ("\\ISO 2022 IR 87", "Yamada^Hanako=山田^花子=やまだ^はなこ"),
    ("ISO 2022 IR 13\\ISO 2022 IR 87", "ﾔﾏﾀﾞ^ﾊﾅｺ=山田^花子"),
    ("\\ISO 2022 IR 149", "Hong^Gilsun=洪^吉順=홍^길순"),
]


def header(**changes):
    attributes = {
        "PatientName": "Quill^Mara",
        "PatientID": "ID-4711",
        "PatientBirthDate": "19650403",
        "PatientSex": "F",
        "AccessionNumber": "ACC-0815",
        "StudyID": "7",
        "StudyDate": "20260302",
        "StudyTime": "101500",
        "TimezoneOffsetFromUTC": "+0100",
        "ReferringPhysicianName": "Osler^Ann",
        "PatientOrientation": ["A", "R"],
        "ImagerPixelSpacing": [0.094, 0.1],
    }
    return item(**attributes | changes)


def received(source):
    """The header as the node reads it from a file."""
    file = DicomBytesIO()
    file.is_implicit_VR = file.is_little_endian = True
    with faults_allowed():
        source.set_original_encoding(True, True, source._character_set)
        write_dataset(file, source)
    return read_structure(io.BytesIO(file.getvalue()), Limits()).dataset


def statement_of(source):
    image = mammogram(1, "L", "CC", rois=1).replace(acquisition=acquisition_of(source))
    return study([image], density_result(), subject_of(source))


def with_bytes(**values):
    source = header()
    for keyword, value in values.items():
        value += b" " * (len(value) % 2)
        source[Tag(keyword)] = RawDataElement(Tag(keyword), None, len(value), value, 0, True, True)
    return received(source)


@pytest.mark.parametrize(("character_set", "name"), NAMES, ids=[each for each, _ in NAMES])
def test_names_come_back_in_the_same_character_set_and_bytes(character_set, name):
    source = received(header(SpecificCharacterSet=character_set, PatientName=name))
    sent = source.get_item("PatientName").value
    assessed = statement_of(source)
    for report in reports(assessed, ["sr", "cad", "summary"]).values():
        assert report.get_item("PatientName").value == sent
        assert report.SpecificCharacterSet == source.SpecificCharacterSet
        assert report.PatientName == name

    # A reader's name from another script needs UTF-8, and both names survive it.
    report = reports(signed(assessed, category="c", reader="Żak^🜁"), ["sr"])["sr"]
    assert report.SpecificCharacterSet in ("ISO_IR 192", "GB18030")
    assert report.PatientName == name
    assert items(report, "121008")[0].PersonName == "Żak^🜁"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "cp1251"])
def test_undeclared_bytes_come_back_as_they_were(encoding):
    name = ("Иванова^Дарья" if encoding == "cp1251" else "Müller^Zoë").encode(encoding)
    report = reports(statement_of(with_bytes(PatientName=name)), ["sr"])["sr"]
    assert report.get_item("PatientName").value.rstrip() == name
    assert report.SpecificCharacterSet == "ISO_IR 100"


def test_absent_attributes_come_back_empty():
    for report in reports(statement_of(item())).values():
        for keyword in ("PatientName", "PatientID", "PatientSex", "AccessionNumber", "StudyDate"):
            assert report[keyword].is_empty
        assert "SpecificCharacterSet" not in report


@pytest.mark.parametrize("declared", [*python_encoding, "ISO_IR 192\\ISO 2022 IR 87", "\\GBK"])
def test_plain_names_stay_plain_whatever_character_set_is_declared(declared):
    subject = SUBJECT.replace(character_set=declared, study_description="Screen ~ 2")
    report = reports(withdrawn(screening(subject=subject)), ["rejection"])["rejection"]
    assert report.get_item("PatientID").value == b"ID-4711 "
    assert (report.PatientName, report.StudyDescription) == ("Quill^Mara", "Screen ~ 2")


@pytest.mark.parametrize(
    ("declared", "name"),
    [
        ("ISO_IR 13", "ﾔﾏﾀﾞ ﾊﾅｺ"),
        ("ISO 2022 IR 87", "山田^花子"),
        ("\\ISO 2022 IR 58", "Wang=王^小丽"),
    ],
)
def test_name_that_pydicom_would_garble_comes_back_whole(declared, name):
    subject = SUBJECT.replace(character_set=declared, name=name)
    assert reports(screening(subject=subject), ["summary"])["summary"].PatientName == name


def test_readers_name_in_the_sources_character_set_leaves_it_as_it_is():
    source = received(header(SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Zoë"))
    report = reports(signed(statement_of(source), category="c", reader="Bjørk^Åse"), ["sr"])["sr"]
    assert report.SpecificCharacterSet == "ISO_IR 100"
    assert report.VerifyingObserverSequence[0].VerifyingObserverName == "Bjørk^Åse"


def test_stored_name_without_its_character_set_survives():
    for report in reports(screening(subject=Subject(name="Иванова^Дарья")), ["summary"]).values():
        assert report.PatientName == "Иванова^Дарья"


def test_every_object_has_its_statements_identity_with_no_file_or_picture_left():
    other = screening(subject=Subject(patient_id="OTHER")).assessment
    statement = signed(screening(), category="d", adjusted=other)
    every = [*reports(statement, previews={}).values(), *reports(withdrawn(statement)).values()]
    assert len(every) == 9
    for report in every:
        identity = report.PatientID, report.PatientName, report.AccessionNumber
        assert identity == ("ID-4711", "Quill^Mara", "ACC-0815")


def test_no_report_can_be_built_without_a_source():
    statement = screening()
    for broken in (
        statement.replace(topic="lesion"),
        statement.replace(assessment=statement.assessment.replace(study_instance_uid="")),
    ):
        with pytest.raises(SenonodeError, match="needs a study"):
            build_reports(broken, KINDS, previews={})


def test_orders_and_the_accession_numbers_issuer_come_back():
    issuer = item(UniversalEntityID="2.25.7", UniversalEntityIDType="ISO")
    order = item(RequestedProcedureID="RP-1", PlacerOrderNumberImagingServiceRequest="PL-77")
    other = item(AccessionNumber="ACC-2", RequestedProcedureDescription="Ultrasound")
    source = header(
        IssuerOfAccessionNumberSequence=[issuer], RequestAttributesSequence=[order, other]
    )
    result = reports(withdrawn(statement_of(received(source))))
    for report in result.values():
        assert report.IssuerOfAccessionNumberSequence == [issuer]
    for kind in ("sr", "sr3d", "cad", "rejection"):
        first, second = result[kind].ReferencedRequestSequence
        assert (first.AccessionNumber, first.RequestedProcedureID) == ("ACC-0815", "RP-1")
        assert first.PlacerOrderNumberImagingServiceRequest == "PL-77"
        assert (second.AccessionNumber, second.RequestedProcedureDescription) == (
            "ACC-2",
            "Ultrasound",
        )
        assert first.StudyInstanceUID == result[kind].StudyInstanceUID


def test_order_is_named_without_a_request_sequence_too():
    for placer in (None, "PL-9"):
        source = received(header(PlacerOrderNumberImagingServiceRequest=placer))
        (order,) = reports(statement_of(source), ["sr"])["sr"].ReferencedRequestSequence
        assert order.AccessionNumber == "ACC-0815"
        assert order.PlacerOrderNumberImagingServiceRequest == (placer or "")


@pytest.fixture
def in_berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("stated", "month", "offset"), [("-0930", 1, "-0930"), ("", 1, "+0100"), ("", 7, "+0200")]
)
def test_one_offset_is_right_for_the_studys_time_and_the_reports(in_berlin, stated, month, offset):
    subject = SUBJECT.replace(utc_offset=stated, study_date=date(2026, month, 2))
    before = datetime.now(UTC) - timedelta(seconds=1)
    for report in reports(screening(subject=subject), ["cad", "summary"]).values():
        assert (report.TimezoneOffsetFromUTC, report.StudyTime) == (offset, "101500")
        for stem in ("Content", "Series", "InstanceCreation"):
            written = f"{report.get(f'{stem}Date')}{str(report.get(f'{stem}Time'))[:6]}{offset}"
            assert before <= datetime.strptime(written, "%Y%m%d%H%M%S%z") <= datetime.now(UTC)
        for equipment in report.ContributingEquipmentSequence:
            assert re.fullmatch(rf"\d{{14}}\{offset}", equipment.ContributionDateTime)


@pytest.mark.parametrize(
    ("keyword", "sent", "returned"),
    [
        ("PatientBirthDate", b"00000000", ""),
        ("PatientBirthDate", b"19650231", ""),
        ("PatientBirthDate", b"1965.04.03", "19650403"),
        ("StudyDate", b"2026-03-02", "20260302"),
        ("StudyDate", b"2026W101", ""),
        ("StudyDate", b"20260302\\20260303", ""),
        ("StudyTime", b"10:10:10", "101010"),
        ("StudyTime", b"101010.25", "101010.25"),
        ("StudyTime", b"256199", ""),
        ("PatientSex", b"U", ""),
        ("PatientSex", b"f", "F"),
    ],
)
def test_malformed_values_are_repaired_or_left_empty(keyword, sent, returned):
    for report in reports(statement_of(with_bytes(**{keyword: sent})), ["sr", "cad"]).values():
        assert report.get(keyword) == returned


@pytest.mark.parametrize("spacing", [b"", b"0.1", b"0\\0", b"nan\\inf", b"\\"])
def test_cad_report_leaves_out_a_spacing_that_makes_no_sense(spacing):
    source = with_bytes(ImagerPixelSpacing=spacing, PatientOrientation=b"A")
    report = reports(statement_of(source), ["cad"])["cad"]
    assert items(report, "111026") == items(report, "111044") == []


def test_no_name_reaches_a_warning_or_a_log(caplog):
    source = with_bytes(
        PatientName=b"Secret" + b" Longname" * 9,
        PatientID=b"Secret\\Twice",
        AccessionNumber=b"Secret-0123456789-0123456789",
        ReferringPhysicianName=b"Dr Secret",
        PatientBirthDate=b"Secret",
    )
    statement = signed(statement_of(source), category="c", reader="Ada Secret", organization="")
    with warnings.catch_warnings(record=True) as caught, caplog.at_level(logging.DEBUG):
        warnings.simplefilter("always")
        result = reports(statement).values()
    assert "Secret" not in caplog.text + "".join(str(each.message) for each in caught)
    with config.disable_value_validation():
        for report in result:
            assert report.PatientName == "Secret" + " Longname" * 9
            assert report.PatientID == ["Secret", "Twice"]
            assert report.AccessionNumber == "Secret-0123456789-0123456789"


def test_readers_name_stays_one_valid_value():
    names = {"reader": "A\\B=C^1^2^3^4^5\r\n" + "é" * 80, "organization": "X\\Y\n"}
    report = reports(signed(screening(), category="c", **names), ["cad"])["cad"]
    (observer,) = report.VerifyingObserverSequence
    name = str(observer.VerifyingObserverName)
    assert name.startswith("A B C^1^2^3^4 5  é")
    assert len(name.encode()) <= 64
    assert observer.VerifyingOrganization == "X Y"


@pytest.mark.parametrize(
    ("sent", "number"), [(b"3", 9002), (b"27555", 28002), (b"2147483647", 9002), (b"", 9002)]
)
def test_reports_hang_after_the_images(sent, number):
    assessed = statement_of(with_bytes(SeriesNumber=sent))
    assert reports(assessed, ["sr"])["sr"].SeriesNumber == number


@pytest.mark.parametrize("sent", [b"abc", b"1.5", b"1\\2", b"99999999999", b"inf"])
def test_malformed_series_number_is_ignored(sent):
    assessed = statement_of(with_bytes(SeriesNumber=sent))
    assert reports(assessed, ["sr"])["sr"].SeriesNumber == 9002


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.sampled_from([b"", b"ISO IR 100", b"UTF-8", b"\\", *(each.encode() for each, _ in NAMES)]),
    st.dictionaries(
        st.sampled_from([element.keyword for element in header()]),
        st.binary(max_size=24) | st.text("^=\\\x1b$B(.0 é", max_size=24).map(str.encode),
    ),
)
@pytest.mark.filterwarnings("ignore:::pydicom")
def test_any_header_gets_its_reports(character_set, values):
    source = with_bytes(SpecificCharacterSet=character_set, **values)
    for report in reports(statement_of(source)).values():
        assert "BI-RADS density c" in prose(report)


@pytest.mark.parametrize("uid", ["1.02.3", "1.2.abc", "1." + "2" * 70])
def test_malformed_source_uid_is_quoted_as_it_is(uid):
    image = mammogram(1, "L", "CC")
    named = image.reference.replace(sop_instance_uid=uid, series_instance_uid=uid)
    statement = study([image.replace(reference=named)], density_result())
    assessment = statement.assessment.replace(study_instance_uid=uid)
    for report in reports(statement.replace(assessment=assessment)).values():
        with config.disable_value_validation():
            quoted = {e.value for e in report.iterall() if e.keyword == "ReferencedSOPInstanceUID"}
            assert quoted == {report.StudyInstanceUID} == {uid}
