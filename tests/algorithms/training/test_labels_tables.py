from datetime import date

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


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_excels_unicode_text(table, encoding):
    assert summary(table(CLEAN.replace(",", "\t").replace("\n", "\r\n"), encoding)) == EXPECTED


def test_a_file_of_another_kind_than_its_name_says_is_named_as_such(table, tmp_path):
    openpyxl.Workbook().save(tmp_path / "book.csv")
    with pytest.raises(TrainingDataError, match="If it is a workbook"):
        read_labels(tmp_path / "book.csv", "density")
    with pytest.raises(TrainingDataError, match="no workbook despite its name"):
        read_labels(table(CLEAN).rename(tmp_path / "text.xls"), "density")


def labels_of(path, task="density"):
    return [row["label"] for row in read_labels(path, task).rows]


@pytest.mark.parametrize(
    "heading",
    ["Tissue density", "Mammographic Density", "Density (BI-RADS 5th ed.)", "BreastDensityCat"],
)
@pytest.mark.parametrize("other", ["Category", "Label", "BI-RADS", "Density %", "Prior density"])
def test_a_column_that_names_density_beats_one_that_might_hold_it(table, heading, other):
    assert labels_of(table(f"MRN,{other},{heading}\np,1,3\nq,4,a\n")) == ["c", "a"]


def test_a_column_headed_category_holds_density_only_if_no_assessment_could_look_so(table):
    assert labels_of(table("MRN,Category\np,B\nq,Extremely dense\n")) == ["b", "d"]
    for assessments in ("p,1\nq,2", "p,II\nq,IV", "p,b\nq,4a"):
        with pytest.raises(TrainingDataError, match="as BI-RADS assessments do"):
            read_labels(table(f"MRN,Category\n{assessments}\n"), "density")


def test_pathology_beats_an_impression_and_an_assessment_is_no_pathology(table):
    assert labels_of(table("MRN,Impression,Histology\np,malignant,B\n"), "lesion") == ["benign"]
    with pytest.raises(TrainingDataError, match="assessment is not pathology"):
        read_labels(table("MRN,Outcome\np,4a\n"), "lesion")


@pytest.mark.parametrize(
    "wordings",
    [
        "Almost entirely fat|Scattered fibroglandular densities|Heterogeneously dense|"
        "Extremely dense",
        "The breasts are almost entirely fatty.|"
        "There are scattered areas of fibroglandular density.|"
        "The breasts are heterogeneously dense, which may obscure small masses.|"
        "The breasts are extremely dense, which lowers the sensitivity of mammography.",
        "a (almost entirely fatty)|b: scattered fibro-glandular tissue|c. Heterogeneous|"
        "D \N{EN DASH} extremely dense",
        "ACR1|BI-RADS density B|Type III|DENSITY_D",
    ],
)
def test_categories_as_reports_word_them(table, wordings):
    rows = "".join(f"p{n};{text}\n" for n, text in enumerate(wordings.split("|")))
    assert labels_of(table(f"MRN;Density\n{rows}")) == list("abcd")


@pytest.mark.parametrize(
    "text", ["dense", "not extremely dense", "scattered to heterogeneously dense", "density"]
)
def test_words_that_name_no_single_category_are_refused(table, text):
    with pytest.raises(TrainingDataError, match=r"Row 2 .* one category"):
        read_labels(table(f"MRN;Density\np;{text}\n"), "density")


@pytest.mark.parametrize("heading", ["Study date", "ExamDate", "Date of mammogram"])
@pytest.mark.parametrize(
    "cells",
    [
        ("2019-03-04", "2019-03-25 09:30:00"),
        ("04/03/2019", "25/03/2019"),
        ("3/4/19", "3/25/19 2:15 PM"),
        ("04.03.2019", "25.03.2019"),
        ("20190304", "43549"),
        ("4-Mar-19", "March 25th, 2019"),
    ],
)
def test_a_study_date_names_one_day(table, heading, cells):
    text = f"MRN;Date of birth;{heading};Density\np;1960-01-01;{cells[0]};b\nq;;{cells[1]};c\n"
    first, second = read_labels(table(text), "density").dates.values()
    days = [date(2019, 3, 4), date(2019, 3, 25), date(2019, 4, 3), date(2026, 3, 4)]
    assert [first.distance(day, identified=True) for day in days] == [0, None, None, None]
    assert [second.distance(day, identified=False) for day in days] == [None, 0, None, None]


def test_any_other_date_keeps_a_label_from_a_study_years_away(table):
    text = "MRN,Accession,Biopsy date,Pathology\np,,2019-03-14,M\n"
    (dates,) = read_labels(table(text), "lesion").dates.values()
    assert dates.distance(date(2019, 3, 4), identified=False) == 10
    assert dates.distance(date(2026, 3, 4), identified=False) is None
    assert dates.distance(date(2026, 3, 4), identified=True) == 0


def test_a_study_date_that_is_no_date_is_refused(table):
    with pytest.raises(TrainingDataError, match=r"Row 2 .* study_date is not a date"):
        read_labels(table("MRN,Study date,Density\np,31/02/2019,b\n"), "density")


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
