import pickle
import subprocess
import sys
from datetime import date

import pydicom
import pytest
from pydicom import uid
from pydicom.charset import convert_encodings
from pydicom.valuerep import PersonName

from senonode.dicom.header import read_header
from senonode.domain.options import Limits
from senonode.errors import UnreadableError
from tests.support.assessing import header_of, item, mammogram, verdict
from tests.support.dicom import encoded, save
from tests.support.needs import real_data


def test_real_headers_read_as_pydicom_reads_them():
    for path in real_data("dicom").iterdir():
        theirs = pydicom.dcmread(path, stop_before_pixels=True)
        tags = [t for t in sorted(theirs.keys()) if t.element and t.group < 0xFFFE]
        expected = [theirs[tag] for tag in tags if not tag.is_private]
        ours = pickle.loads(pickle.dumps(read_header(path, Limits()).dataset))
        assert list(ours) == expected, path.name


@pytest.mark.parametrize(
    ("charset", "name"),
    [
        ("ISO_IR 100", "Müller^Zoé"),
        ("ISO_IR 144", "Иванова^Анна"),
        ("ISO_IR 192", "Nguyễn^Thị"),
        ("GB18030", "Wang^XiaoDong=王^小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Hanako=山田^花子=やまだ^はなこ"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞=홍^길동"),
    ],
)
def test_names_come_back_unchanged(charset, name, tmp_path):
    image = mammogram(SpecificCharacterSet=charset, PatientName=name)
    image.RequestAttributesSequence = [item(RequestedProcedureDescription=name)]
    header = header_of(image, tmp_path)
    assert PersonName(name).encode(convert_encodings(charset)) in header.path.read_bytes()
    assert header.subject.name == name
    assert header.dataset.RequestAttributesSequence[0].RequestedProcedureDescription == name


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
@pytest.mark.parametrize("value", [None, "", ["1.2", "1.3"], "1" * 65])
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


def test_faulty_values_are_never_quoted_in_warnings_or_logs(tmp_path):
    image = mammogram(
        PatientName="Zebedee" * 20,
        PatientID="Zebedee" * 20,
        StudyInstanceUID="Zebedee",
        PatientBirthDate="Zebedee",
        SpecificCharacterSet="ISO_IR 100",
    )
    path = save(image, tmp_path / "a")
    path.write_bytes(path.read_bytes().replace(b"ISO_IR 100", b"Zebedee 10"))
    script = (
        "import logging, pathlib, sys; logging.basicConfig(level=logging.DEBUG)\n"
        "from senonode.imaging.header import Limits, read_header\n"
        "print(len(list(read_header(pathlib.Path(sys.argv[1]), Limits()).dataset)))"
    )
    run = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert int(run.stdout) > 40
    assert "Zebedee" not in run.stderr


def test_screening_loads_no_decoder_or_model():
    script = "import sys, senonode.imaging.eligibility; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"cv2", "imagecodecs", "onnxruntime", "highdicom"} & set(loaded)
