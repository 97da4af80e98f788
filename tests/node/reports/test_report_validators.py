"""Every kind and variant of report, before dicom3tools, DCMTK, PixelMed and highdicom."""

import re
import subprocess
from pathlib import Path

import highdicom as hd
import pytest
from pydicom import dcmread
from pydicom.sr.codedict import codes as dictionary
from pydicom.sr.coding import Code

from senonode.reports import codes
from tests.support.needs import program
from tests.support.report_cases import items, reports, variants

VARIANTS = variants()

# PixelMed takes seconds a file. These have, between them, every content item that reports have,
# and a Comprehensive 3D SR holds the same tree as a Comprehensive one.
FOR_PIXELMED = (
    "density-failed-reviewed.sr",
    "density-flagged-partial-revised.cad",
    "density-reviewed.sr3d",
    "density-withdrawn.cad",
    "density-withdrawn.rejection",
    "lesion-impression-reviewed.sr",
    "lesion-none.sr",
    "lesion-none-reviewed.sr",
    "lesion-reviewed.sr",
)
PIXELMED_DEFECTS = (
    # PS3.3 allows only HAS PROPERTIES from a CODE here, and DCMTK refuses CONTAINS.
    r"Error: Template 4007 .*: Incorrect relationship - expected CONTAINS - found HAS PROPERTIES",
    # Its table has a doubled space.
    r'Warning: .* than code meaning in template concept name \("Failed  Analyses"\)',
    # Its 2022 edition of TID 1410 lacks the rows for qualitative evaluations.
    r'Warning: .*"Measurement Group"\)/CODE \([^()]*\): Content Item not in template',
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for name, statement in VARIANTS.items():
        for kind, report in reports(statement).items():
            report.save_as(folder / f"{name}.{kind}")
    return folder


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return done.returncode, done.stdout, done.stderr


def dciodvfy_errors(path):
    status, _, output = run(program("dciodvfy"), path)
    return [line for line in output.splitlines() if line.startswith("Error")] or status or None


def dsrdump_errors(path):
    status, _, output = run(program("dsrdump"), path)
    harmless = re.compile(r"W: .*(template constraints not yet|Specific ?Character ?Set)")
    return [line for line in output.splitlines() if not harmless.match(line)] or status or None


@pytest.mark.parametrize("name", VARIANTS)
def test_dciodvfy_and_dsrdump_find_no_error(folder, name):
    paths = list(folder.glob(f"{name}.*"))
    assert len(paths) == 3 + name.startswith("density") + name.endswith("withdrawn")
    for path in paths:
        assert dciodvfy_errors(path) is None, path.name
        if path.suffix != ".summary":
            assert dsrdump_errors(path) is None, path.name


def test_dciodvfy_and_dsrdump_do_find_errors(folder, tmp_path):
    report = dcmread(folder / "lesion.sr")
    del report.VerificationFlag
    report.save_as(tmp_path / "broken")
    assert dciodvfy_errors(tmp_path / "broken")
    assert dsrdump_errors(tmp_path / "broken")


def test_pixelmed_finds_only_its_own_defects(folder, tmp_path):
    program("DicomSRValidator")
    program("javac")
    broken = dcmread(folder / "density-failed.cad")
    del broken.ContentSequence[3]
    broken.save_as(tmp_path / "broken")
    limits = [f"-Djdk.xml.xpath{name}Limit=0" for name in ("ExprOp", "ExprGrp", "TotalOp")]
    status, output, errors = run(
        program("java"),
        *limits,
        *("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/pixelmed.jar"),
        Path(__file__).with_name("ValidateReports.java"),
        tmp_path / "broken",
        *(folder / name for name in FOR_PIXELMED),
    )
    assert status == 0, errors

    _, control, *results = output.split("FILE ")
    assert "Error" in control
    for name, result in zip(FOR_PIXELMED, results, strict=True):
        template = {"cad": 4000, "rejection": 2010}.get(name.split(".")[1], 1500)
        assert f"Found Root Template TID_{template}" in result
        assert "IOD validation complete" in result
        complaints = [
            line
            for line in result.splitlines()
            if line.startswith(("Error", "Warning", "Illegal"))
            and not any(re.fullmatch(defect, line) for defect in PIXELMED_DEFECTS)
        ]
        assert complaints == [], name


def test_pixelmed_sees_every_content_item_that_reports_have(folder):
    def paths(parent, above=()):
        for item in parent.get("ContentSequence", []):
            names = [name.CodeValue for name in item.get("ConceptNameCodeSequence", [])]
            # No template tells one private concept from another.
            if names and item.ConceptNameCodeSequence[0].CodingSchemeDesignator == codes.PRIVATE:
                names = [codes.PRIVATE]
            path = (*above, item.RelationshipType, item.get("ValueType"), *names)
            yield path
            yield from paths(item, path)

    def structure(files):
        read = map(dcmread, files)
        return {p for r in read for p in paths(r, (r.ConceptNameCodeSequence[0].CodeValue,))}

    every = [path for path in folder.iterdir() if path.suffix in (".sr", ".cad")]
    assert structure(every) - structure(folder / name for name in FOR_PIXELMED) == set()


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.filterwarnings("ignore:.*only a single component")
def test_highdicom_reads_the_measurement_reports_back(folder, name):
    images = VARIANTS[name].reading.images
    regions = sum(len(i.view.rois) if i.view else len(i.lesions) for i in images)
    if VARIANTS[name].withdrawal:
        regions = 0
    plain, spatial = (hd.sr.srread(folder / f"{name}.{kind}") for kind in ("sr", "sr3d"))
    assert isinstance(plain, hd.sr.ComprehensiveSR)
    assert isinstance(spatial, hd.sr.Comprehensive3DSR)
    assert plain.ContentSequence == spatial.ContentSequence
    assert isinstance(plain.content, hd.sr.MeasurementReport)
    assert len(plain.content.get_planar_roi_measurement_groups()) == regions
    assert len(plain.get_evidence()) == len(images)
    assert plain.content.get_observer_contexts()


def test_highdicom_finds_a_lesions_values(folder):
    report = hd.sr.srread(folder / "lesion.sr").content
    (group,) = report.get_planar_roi_measurement_groups(
        finding_type=dictionary.SCT.Lesion,
        finding_site=dictionary.SCT.Breast,
        graphic_type=hd.sr.GraphicTypeValues.POLYLINE,
        referenced_sop_instance_uid="2.25.1",
    )
    (probability,) = group.get_measurements(name=dictionary.DCM.ProbabilityOfCancer)
    assert (probability.value, probability.unit.value) == (87.4, "%")
    assert group.finding_sites[0].laterality == dictionary.SCT.Left
    assert group.roi.value.shape == (49, 2)
    evaluations = {each.name.value: each.value for each in group.get_qualitative_evaluations()}
    assert evaluations["BAND"] == Code("MA.II.A.5.4C", "BI", "", "4.0")


def test_standard_codes_mean_what_pydicoms_dictionary_says():
    def plain(meaning):
        return re.sub(r"\W", "", meaning).lower()

    known = {}
    for scheme in ("DCM", "SCT"):
        for code in getattr(dictionary, scheme).concepts.values():
            known.setdefault((code.value, scheme), set()).add(plain(code.meaning))
    used = codes.every_code() - set(codes.BI_RADS.values())
    standard = [code for code in used if code.scheme in ("DCM", "SCT")]
    assert len(standard) > 80
    # The dictionary lacks these meanings, which the templates use.
    known[codes.SOURCE[:2]] = {"source"}
    known[codes.SHAPE[:2]] = {"shape"}
    assert [c for c in standard if plain(c.meaning) not in known.get(c[:2], ())] == []


def test_every_referenced_image_is_listed_as_evidence(folder):
    for name in VARIANTS:
        report = dcmread(folder / f"{name}.sr")
        (study,) = report.CurrentRequestedProcedureEvidenceSequence
        listed = {e.value for e in study.iterall() if e.keyword == "ReferencedSOPInstanceUID"}
        images = [item for item in items(report) if item.ValueType == "IMAGE"]
        referenced = {i.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for i in images}
        statement = VARIANTS[name]
        assert listed == {image.uid for image in statement.reading.images}
        read = {image.uid for image in statement.reading.images if image.status == "analysed"}
        assert referenced == (set() if statement.withdrawal else read)


def test_bi_rads_codes_are_the_standards():
    meanings = {code.value: code.meaning for code in dictionary.SCT.concepts.values()}
    for category in "012345":
        assert re.search(rf"\b{category}\b", meanings[codes.BI_RADS[category].value])


def test_the_manual_lists_exactly_the_private_codes(folder):
    page = (Path(__file__).parents[3] / "docs/reference/reports.md").read_text()
    table = page.split("## Private codes")[1].split("\n## ")[0]
    listed = " ".join(row.split("|")[1] for row in table.splitlines() if row.startswith("|"))
    patterns = [each.replace("*", ".+") for each in re.findall("`(.+?)`", listed)]
    used = {code.value for code in codes.every_code() if code.scheme == codes.PRIVATE}
    for name in ("density", "density-reviewed", "lesion", "lesion-reviewed"):
        named = (item.ConceptNameCodeSequence[0] for item in items(dcmread(folder / f"{name}.sr")))
        used |= {each.CodeValue for each in named if each.CodingSchemeDesignator == codes.PRIVATE}
    assert [code for code in used if not any(re.fullmatch(p, code) for p in patterns)] == []
    assert [p for p in patterns if not any(re.fullmatch(p, code) for code in used)] == []
