import cv2
import numpy as np
import openpyxl
import pytest

from senometry.errors import TrainingDataError
from senometry.training.labels import read_labels, read_samples, read_scores
from tests.support.needs import real_data

HEAD = "file,patient_id,laterality,view,density,pixel_spacing_mm\n"
CLEAN = HEAD + "in/one.png,7001,L,CC,b,0.25\nin/two.png,7002,R,MLO,d,0.1\n"
EXPECTED = [
    ("in/one.png", "7001", "b", "L", "CC", (0.25, 0.25)),
    ("in/two.png", "7002", "d", "R", "MLO", (0.1, 0.1)),
]


@pytest.fixture
def table(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("one", "two"):
        cv2.imwrite(str(tmp_path / "in" / f"{name}.png"), np.array([[0, 2048, 4095]], np.uint16))

    def write(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return tmp_path / "labels.csv"

    return write


def summary(path):
    return [
        (s.name, s.patient, s.label, image.laterality, image.view, image.spacing_mm)
        for s in read_samples(path, "density")
        for image in [s.load()]
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0.", "0,"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        "Density audit, 2026\n\n" + CLEAN.replace("\nin/two", "\n,,,\n\nin/two") + "Total,2\n",
        CLEAN.replace(HEAD, "File name,Patient ID,Side,View,BI-RADS density,Pixel size (mm)\n"),
        CLEAN.replace(",b,", ",2.0,").replace(",d,", ",IV,").replace("0.1", "0.1 mm"),
        CLEAN.replace(",b,", ", ACR B ,").replace(",d,", ",D - Extremely dense,"),
        CLEAN.replace("L,CC", "left,cc").replace("in/", "in\\"),
        CLEAN + CLEAN + "in/three.png,7003,R,MLO,n/a,0.1\n",
    ],
)
def test_csv_as_people_save_it(table, text):
    assert summary(table(text)) == EXPECTED


def test_accents_that_excel_saved_in_a_windows_encoding_do_no_harm(table):
    assert summary(table("Densité mammaire\n" + CLEAN, "cp1252")) == EXPECTED


def test_a_workbook_with_a_cover_sheet_a_title_and_numbers(table, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this audit"])
    sheet = book.create_sheet()
    for row in (
        [],
        [None, "Density audit"],
        [None, *HEAD.strip().upper().split(",")],
        [None, "in/one.png", 7001, "L", "CC", 2, 0.25],
        [None, "in/two.png", 7002.0, "R", "MLO", "D", "0,1"],
    ):
        sheet.append(row)
    book.save(tmp_path / "labels.XLSX")
    assert summary(tmp_path / "labels.XLSX") == EXPECTED

    sheet["F5"] = "c/d"
    book.save(tmp_path / "labels.XLSX")
    with pytest.raises(TrainingDataError, match="Row 5"):
        summary(tmp_path / "labels.XLSX")

    sheet.merge_cells("F4:F5")
    book.save(tmp_path / "labels.XLSX")
    assert [row[2] for row in summary(tmp_path / "labels.XLSX")] == ["b", "b"]

    book.copy_worksheet(sheet)
    book.save(tmp_path / "labels.XLSX")
    with pytest.raises(TrainingDataError, match="Several sheets"):
        summary(tmp_path / "labels.XLSX")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",d,", ",c/d,", "Row 3 .* density must be one category"),
        (",d,", ",0,", "Row 3 .* density must be one category"),
        (",d,", ",2.5,", "Row 3 .* density must be one category"),
        (",d,", ",c (4),", "Row 3 .* density must be one category"),
        ("density", "birads", "no header row with a column named density"),
        ("view,density", "acr,composition", "Row 1 .* columns 4 and 5 could each be density"),
        ("0.25", "0,25", "Row 2 .* decimal comma"),
        ("0.25", "250", "Row 2 .* in millimetres"),
        ("0.25", "", "Row 2 .* needs its pixel_spacing_mm"),
        (",CC,", ",XCCL,", "Row 2 .* view must be CC or MLO"),
        (",7001", ',"7001', "Row 2 .* quotation mark"),
        ("7002", "7.00212E+11", "Row 3 .* spreadsheet has rounded patient_id"),
        ("7002", "", "Row 3 .* patient_id is empty"),
        ("two.png", "7002.png", "Row 3 .* nothing at the path"),
        ("two.png", "one.png", "Rows 2 and 3 .* different labels"),
        ("in/two.png", "labels.csv", "Row 3 .* not a readable PNG"),
    ],
)
def test_what_is_ambiguous_is_named_by_row_and_never_by_patient(table, old, new, message):
    with pytest.raises(TrainingDataError, match=message) as error:
        summary(table(CLEAN.replace(old, new)))
    assert "700" not in str(error.value)


def test_a_patient_cannot_be_in_two_folds(table):
    text = "file,patient,label,fold\nin/one.png,p,benign,1\nin/two.png,p,M,2\n"
    with pytest.raises(TrainingDataError, match="different folds"):
        read_samples(table(text), "lesion")


def test_twelve_bits_stored_in_sixteen_span_the_range(table):
    assert read_samples(table(CLEAN), "density")[0].load().pixels.tolist() == [[0, 32768, 65520]]


EXPORT = """patient_id,accession_number,study_instance_uid,model,category,raw_score,\
reader_category,lesion_model,lesion_raw_score,reader_impression
p1,a1,1.1,density-1,a,-0.5,b,,,
p1,a1,1.1,density-1,a,-0.5,b,,,
p2,a2,1.2,density-0,d,2.5,,lesion-1,'-1.25,benign
p3,a3,1.3,,,,c,lesion-1,3,
"""


def test_an_export_gives_the_readers_labels_and_never_the_models(table):
    def scores(task, model):
        found = read_scores(read_labels(table(EXPORT), task), model)
        return [(score.patient, score.raw_score, score.label) for score in found]

    assert scores("density", "density-1") == [("p1", -0.5, "b")]
    assert scores("lesion", "lesion-1") == [("p2", -1.25, "benign")]
    with pytest.raises(TrainingDataError, match=r"Row 2 .* not from the loaded model, density-2"):
        scores("density", "density-2")
    with pytest.raises(TrainingDataError, match="reader_category"):
        read_labels(table(EXPORT.replace("reader_category", "remark")), "density")


def test_a_public_set_with_masks():
    samples = read_samples(real_data("ultrasound/breast-lesions-usg/labels.csv"), "lesion")
    assert [s.label for s in samples].count("malignant") == 98
    assert {s.fold for s in samples} == {1, 2, 3, 4, 5}
    assert samples[0].mask().shape == samples[0].load().pixels.shape
    assert samples[0].load().spacing_mm == (0.078125, 0.078125)
