"""Headers as they really are: the patient comes back unchanged, and never in a warning."""

import io
import logging
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset, config, dcmread
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.tag import Tag

from senonode.dicom.attributes import without_damage
from senonode.reports import build_reports
from tests.support.report_cases import (
    KINDS,
    density_result,
    header,
    items,
    mammogram,
    prose,
    reports,
    review,
    saved,
    screening,
    study,
)

ONE_VIEW = [("L", "CC")]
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


def received(source):
    """The header as read from a file, with nothing parsed yet."""
    file = DicomBytesIO()
    file.is_implicit_VR = file.is_little_endian = True
    source.set_original_encoding(True, True, source._character_set)
    write_dataset(file, source)
    return dcmread(io.BytesIO(file.getvalue()), force=True)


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
    assessed = screening(ONE_VIEW, source=source)
    for report in reports(assessed, ["sr", "cad", "summary"]).values():
        assert report.get_item("PatientName").value == sent
        assert report.SpecificCharacterSet == source.SpecificCharacterSet
        assert report.PatientName == name

    # A reader's name from another script needs UTF-8, and both names survive it.
    report = reports(assessed, ["sr"], review=review(reader="Żak^美咲"))["sr"]
    assert (report.SpecificCharacterSet, report.PatientName) == ("ISO_IR 192", name)
    assert items(report, "121008")[0].PersonName == "Żak^美咲"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "cp1251"])
def test_undeclared_bytes_come_back_as_they_were(encoding):
    name = ("Иванова^Дарья" if encoding == "cp1251" else "Müller^Zoë").encode(encoding)
    report = reports(screening(ONE_VIEW, source=with_bytes(PatientName=name)), ["sr"])["sr"]
    assert report.get_item("PatientName").value.rstrip() == name
    assert report.SpecificCharacterSet == "ISO_IR 100"


def test_absent_attributes_come_back_empty():
    for report in reports(screening(ONE_VIEW, source=Dataset())).values():
        for keyword in ("PatientName", "PatientID", "PatientSex", "AccessionNumber", "StudyDate"):
            assert report[keyword].is_empty
        assert "SpecificCharacterSet" not in report


def test_most_complete_header_names_the_patient():
    assessed = screening()
    assessed.headers["2.25.2"] = header(AccessionNumber=None)
    assert reports(assessed, ["sr"])["sr"].AccessionNumber == "ACC-0815"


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
    for report in reports(
        screening(ONE_VIEW, source=with_bytes(**{keyword: sent})), ["sr", "cad"]
    ).values():
        assert report.get(keyword) == returned


@pytest.mark.parametrize("spacing", [b"", b"0.1", b"0\\0", b"nan\\inf", b"\\"])
@pytest.mark.filterwarnings("ignore:Invalid value for VR DS")
def test_cad_report_leaves_out_a_spacing_that_makes_no_sense(spacing):
    source = with_bytes(ImagerPixelSpacing=spacing, PatientOrientation=b"A")
    report = reports(screening(ONE_VIEW, source=source), ["cad"])["cad"]
    assert items(report, "111026") == items(report, "111044") == []


def test_no_name_reaches_a_warning_or_a_log(caplog):
    source = with_bytes(
        PatientName=b"Secret" + b" Longname" * 9,
        PatientID=b"Secret\\Twice",
        AccessionNumber=b"Secret-0123456789-0123456789",
        ReferringPhysicianName=b"Dr Secret",
        PatientBirthDate=b"Secret",
    )
    decision = review(reader="Ada Secret", organization="")
    with warnings.catch_warnings(record=True) as caught, caplog.at_level(logging.DEBUG):
        warnings.simplefilter("always")
        built = build_reports(screening(source=source), "density", KINDS, review=decision)
        result = [saved(report) for report in built.values()]
    assert "Secret" not in caplog.text + "".join(str(each.message) for each in caught)
    with config.disable_value_validation():
        for report in result:
            for keyword in ("PatientName", "PatientID", "AccessionNumber"):
                assert report.get(keyword) == source.get(keyword)


def test_readers_name_stays_one_valid_value():
    decision = review(reader="A\\B=C^1^2^3^4^5\r\n" + "é" * 80, organization="X\\Y\n")
    (observer,) = reports(screening(ONE_VIEW), ["sr"], review=decision)[
        "sr"
    ].VerifyingObserverSequence
    name = str(observer.VerifyingObserverName)
    assert name.startswith("A B C^1^2^3^4 5  é")
    assert len(name.encode()) <= 64
    assert observer.VerifyingOrganization == "X Y"


@pytest.mark.parametrize(
    ("sent", "number"), [(b"3", 9002), (b"27555", 28002), (b"2147483647", 9002), (b"", 9002)]
)
def test_reports_hang_after_the_images(sent, number):
    assessed = screening(ONE_VIEW, source=with_bytes(SeriesNumber=sent))
    assert reports(assessed, ["sr"])["sr"].SeriesNumber == number


@pytest.mark.filterwarnings("ignore:.*VR (of )?IS")
@pytest.mark.parametrize("sent", [b"abc", b"1.5", b"1\\2", b"99999999999", b"inf"])
def test_malformed_series_number_is_ignored(sent):
    assessed = screening(ONE_VIEW, source=with_bytes(SeriesNumber=sent))
    assert reports(assessed, ["sr"])["sr"].SeriesNumber == 9002


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.sampled_from([b"", b"ISO IR 100", b"UTF-8", b"\\", *(each.encode() for each, _ in NAMES)]),
    st.dictionaries(
        st.sampled_from([element.keyword for element in header()]),
        st.binary(max_size=24) | st.text("^=\\\x1b$B(.0 é", max_size=24).map(str.encode),
    ),
)
@pytest.mark.filterwarnings("ignore:::pydicom")
def test_any_header_gets_its_reports(character_set, values):
    source = without_damage(with_bytes(SpecificCharacterSet=character_set, **values))
    for report in reports(screening(ONE_VIEW, source=source)).values():
        assert "BI-RADS density c" in prose(report)


@pytest.mark.parametrize("uid", ["1.02.3", "1.2.abc", "1." + "2" * 70])
@pytest.mark.filterwarnings("ignore:.*VR UI")
def test_malformed_source_uid_is_quoted_as_it_is(uid):
    image = mammogram(1, "L", "CC")
    named = image.reference.model_copy(update={"sop_instance_uid": uid})
    assessed = study([image.model_copy(update={"reference": named})], density_result())
    for report in reports(assessed).values():
        assert {e.value for e in report.iterall() if e.keyword == "ReferencedSOPInstanceUID"} == {
            uid
        }
