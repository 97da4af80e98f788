import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pydicom
import pytest
from pydicom import uid
from pydicom.charset import convert_encodings
from pydicom.valuerep import PersonName

from senonode.dicom.attributes import items, text, value
from senonode.dicom.header import read_header
from senonode.domain.options import Limits
from senonode.errors import UnreadableError
from tests.support.assessing import header_of, item, mammogram, verdict
from tests.support.dicom import encoded, faults_allowed, save
from tests.support.needs import real_data


def assert_read_alike(ours, theirs):
    for tag in sorted(theirs.keys()):
        if tag.is_private or not tag.element or tag.group >= 0x7FE0:
            assert tag not in ours
            continue
        element = theirs[tag]
        if element.VR == "SQ":
            for pair in zip(items(ours, tag), element.value, strict=True):
                assert_read_alike(*pair)
        elif isinstance(element.value, bytes):
            assert value(ours, tag) == element.value
        elif element.VR != "AT":
            assert text(ours, tag) == text(theirs, tag), element.keyword


def test_real_headers_read_as_pydicom_reads_them():
    for path in real_data("dicom").iterdir():
        with faults_allowed():
            theirs = pydicom.dcmread(path, stop_before_pixels=True)
            assert_read_alike(read_header(path, Limits()).dataset, theirs)


@pytest.mark.parametrize(
    ("charset", "name"),
    [
        ("ISO_IR 100", "Müller^Zoé"),
        ("ISO_IR 144", "Иванова^Анна"),
        ("ISO_IR 192", "Nguyễn^Thị"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Hanako=山田^花子=やまだ^はなこ"),
        (["ISO 2022 IR 13", "ISO 2022 IR 87"], "ﾔﾏﾀﾞ^ﾊﾅｺ=山田^花子"),
        (["ISO 2022 IR 100", "ISO 2022 IR 126"], "Müller^Διονυσία=Zoé"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동"),
    ],
)
def test_names_come_back_unchanged(charset, name, tmp_path):
    image = mammogram(SpecificCharacterSet=charset, PatientName=name)
    image.RequestAttributesSequence = [item(RequestedProcedureDescription=name)]
    header = header_of(image, tmp_path)
    assert PersonName(name).encode(convert_encodings(charset)) in header.path.read_bytes()
    assert header.subject.name == name
    assert header.subject.requests[0].description == name


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("19700102", date(1970, 1, 2)),
        ("1970.01.02", date(1970, 1, 2)),
        *[(bad, None) for bad in ("00000000", "19701340", "", "UNKNOWN", None)],
    ],
)
def test_dates_as_they_really_are(written, read, tmp_path):
    assert header_of(mammogram(PatientBirthDate=written), tmp_path).subject.birth_date == read


def test_absent_type_2_attributes_read_as_empty(tmp_path):
    absent = ["PatientName", "PatientID", "PatientSex", "AccessionNumber", "StudyDate", "Modality"]
    header = header_of(mammogram(**dict.fromkeys(absent)), tmp_path)
    assert (header.subject.name, header.subject.patient_id) == ("", "")
    assert verdict(header).topic == "density"


@pytest.mark.parametrize("keyword", ["StudyInstanceUID", "SeriesInstanceUID"])
@pytest.mark.parametrize("value", [None, "", ["1.2", "1.3"], "1" * 129])
def test_an_object_without_its_uids_is_unreadable(keyword, value, tmp_path):
    with pytest.raises(UnreadableError, match=keyword):
        header_of(mammogram(**{keyword: value}), tmp_path)


@pytest.mark.parametrize("implicit", [True, False])
def test_a_bare_data_set_and_a_mislabelled_file_are_read(implicit, tmp_path):
    image = mammogram()
    syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    label = uid.ExplicitVRLittleEndian if implicit else uid.ImplicitVRLittleEndian
    start = header_of(encoded(image, syntax), tmp_path).pixels.dataset_start
    bare = (tmp_path / "object.dcm").read_bytes()[start:]
    start = header_of(encoded(image, label), tmp_path).pixels.dataset_start
    for data in (bare, (tmp_path / "object.dcm").read_bytes()[:start] + bare):
        (tmp_path / "odd").write_bytes(data)
        header = read_header(tmp_path / "odd", Limits())
        assert header.reference.sop_instance_uid == image.SOPInstanceUID
        assert verdict(header).view == "CC"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "not a DICOM"), (b"text " * 99, "not a DICOM"), (bytes(128) + b"DICM", "cut short")],
)
def test_other_files_name_their_cause(content, cause, tmp_path):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(UnreadableError, match=cause):
        read_header(tmp_path / "a", Limits())


def test_a_missing_file_is_unreadable_and_its_path_is_not_quoted(tmp_path):
    with pytest.raises(UnreadableError, match="No such file") as caught:
        read_header(tmp_path / "Doe_Jane.dcm", Limits())
    assert "Doe" not in str(caught.value)


@pytest.mark.parametrize("charset", [b"Zebedee 10", b"ISO_IR 192", b"ISO-IR 100"])
def test_faulty_values_raise_no_warning_and_reach_no_log(charset, tmp_path, caplog):
    faults = {
        "PatientName": "Zebedée" * 20,
        "PatientID": "Zebedee\x1b$Z" * 20,
        "StudyInstanceUID": "Zebedee",
        "PatientBirthDate": "Zebedee",
        "RequestAttributesSequence": [item(AccessionNumber="Zebedée" * 9)],
    }
    path = save(mammogram(SpecificCharacterSet="ISO_IR 100", **faults), tmp_path / "a")
    path.write_bytes(path.read_bytes().replace(b"ISO_IR 100", charset))
    caplog.clear()
    with caplog.at_level(logging.DEBUG), ThreadPoolExecutor(2) as threads:
        headers = list(threads.map(read_header, [path] * 4, [Limits()] * 4))
    assert {header.subject.requests[0].accession_number[:5] for header in headers} == {"Zebed"}
    assert not caplog.records


@pytest.mark.parametrize("odd", ["1.2." + "3" * 62, "1.02.0003", "1.2.abc-9", "1..2."])
def test_uids_that_break_the_rules_are_kept_as_they_are(odd, tmp_path):
    keywords = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
    header = header_of(mammogram(**dict.fromkeys(keywords, odd)), tmp_path)
    reference = header.reference
    assert header.study_instance_uid == odd
    assert reference.series_instance_uid == reference.sop_instance_uid == odd


@pytest.mark.parametrize("left", [None, ""])
@pytest.mark.parametrize("keyword", ["SOPClassUID", "SOPInstanceUID"])
def test_the_file_meta_stands_in_for_a_missing_class_or_instance(keyword, left, tmp_path):
    mammogram(**{keyword: left}).save_as(tmp_path / "a")
    whole = header_of(mammogram(), tmp_path)
    assert read_header(tmp_path / "a", Limits()).reference == whole.reference


def test_screening_loads_no_decoder_or_model():
    script = "import sys, senonode.eligibility.objects; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"cv2", "imagecodecs", "onnxruntime", "highdicom"} & set(loaded)
