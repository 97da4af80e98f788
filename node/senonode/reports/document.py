"""The DICOM objects around a content tree or a summary picture."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

from PIL.Image import Image
from pydicom import DataElement, Dataset, FileMetaDataset, config, uid
from pydicom.charset import convert_encodings, default_encoding
from pydicom.datadict import dictionary_VR

from senonode import __version__
from senonode.domain.assessment import Reference
from senonode.domain.kinds import ReportKind
from senonode.reports import codes, wording
from senonode.reports.codes import Code
from senonode.reports.content import Tree, content_sequence
from senonode.reports.findings import Findings
from senonode.reports.identity import UTF_8, patient_and_study, person_name, single_value

SOP_CLASSES: dict[ReportKind, uid.UID] = {
    "sr": uid.ComprehensiveSRStorage,
    "sr3d": uid.Comprehensive3DSRStorage,
    "cad": uid.MammographyCADSRStorage,
    "summary": uid.SecondaryCaptureImageStorage,
}
_SERIES: dict[ReportKind, tuple[int, str]] = {
    "summary": (1, "summary"),
    "sr": (2, "report"),
    "sr3d": (3, "report 3D SR"),
    "cad": (4, "CAD report"),
}
_TOPIC_SERIES = {"density": 0, "lesion": 10}


class Documents:
    """Makes the objects of one set of findings. Each has a series of its own."""

    def __init__(
        self,
        findings: Findings,
        predecessors: Mapping[ReportKind, Reference],
    ) -> None:
        self._findings = findings
        self._predecessors = predecessors
        self._identity = patient_and_study(findings.subject)
        self._first_series = 9000 + _TOPIC_SERIES[findings.topic]
        self._now = datetime.now()

    def structured(self, kind: ReportKind, tree: Tree) -> Dataset:
        report = self._instance(kind, "SR")
        report.ReferencedPerformedProcedureStepSequence = []
        report.PerformedProcedureCodeSequence = []
        report.CodingSchemeIdentificationSequence = [
            _item(CodingSchemeDesignator=codes.PRIVATE, CodingSchemeName="senonode concepts")
        ]
        report.CurrentRequestedProcedureEvidenceSequence = self._hierarchy(
            self._findings.reading.references
        )
        if predecessor := self._predecessors.get(kind):
            report.PredecessorDocumentsSequence = self._hierarchy([predecessor])

        is_ascii = all(child.is_ascii for child in tree.children)
        review = self._findings.review
        report.CompletionFlag = "COMPLETE"
        report.VerificationFlag = "VERIFIED" if review else "UNVERIFIED"
        report.PreliminaryFlag = "FINAL" if review else "PRELIMINARY"
        if review:
            is_ascii = is_ascii and (review.reader + review.organization).isascii()
            report.VerifyingObserverSequence = [
                _item(
                    VerifyingObserverName=person_name(review.reader),
                    VerifyingOrganization=single_value(review.organization),
                    VerificationDateTime=f"{review.reviewed_at:%Y%m%d%H%M%S%z}",
                    VerifyingObserverIdentificationCodeSequence=[],
                )
            ]
        if not is_ascii:
            report.SpecificCharacterSet = UTF_8

        report.ValueType = "CONTAINER"
        report.ContinuityOfContent = "SEPARATE"
        report.ConceptNameCodeSequence = [_coded(tree.title)]
        report.ContentTemplateSequence = [
            _item(MappingResource="DCMR", TemplateIdentifier=tree.template)
        ]
        content = content_sequence(tree.children)
        report[content.tag] = content
        # Tells pydicom that the encoded content can be written as it is.
        declared = report.get("SpecificCharacterSet")
        encodings = convert_encodings(declared) if declared else default_encoding
        report.set_original_encoding(False, True, encodings)
        return report

    def rejection(self, rejects: Iterable[Reference]) -> Dataset:
        note = self._instance("sr", "KO")
        note.SOPClassUID = note.file_meta.MediaStorageSOPClassUID = (
            uid.KeyObjectSelectionDocumentStorage
        )
        note.ValueType = "CONTAINER"
        note.ConceptNameCodeSequence = [
            _coded(Code("113037", "DCM", "Rejected for Patient Safety Reasons"))
        ]
        note.CurrentRequestedProcedureEvidenceSequence = self._hierarchy(rejects)
        note.ContentSequence = [
            _item(
                RelationshipType="CONTAINS",
                ValueType="COMPOSITE",
                ReferencedSOPSequence=[_instance_reference(r)],
            )
            for r in rejects
        ]
        return note

    def secondary_capture(self, picture: Image) -> Dataset:
        findings = self._findings
        # Not MG or US: workstations would hang the summary as a view, and routers would send it on.
        capture = self._instance("summary", "OT")
        capture.ImageType = ["DERIVED", "SECONDARY"]
        capture.ConversionType = "WSD"
        capture.BodyPartExamined = "BREAST"
        sides = {image.laterality for image in findings.reading.analysed}
        if sides and None not in sides:
            capture.ImageLaterality = sides.pop() if len(sides) == 1 else "B"
        else:
            capture.Laterality = ""
        capture.PatientOrientation = ""
        # A scanner may have drawn the patient's name over the scan.
        capture.BurnedInAnnotation = "YES"
        comments = " ".join([wording.conclusion(findings), *wording.narrative(findings)])
        capture.ImageComments = " ".join(comments.split())[:2500]
        if not comments.isascii():
            capture.SpecificCharacterSet = UTF_8
        capture.SourceImageSequence = [
            _instance_reference(reference) for reference in findings.reading.references
        ]
        if predecessor := self._predecessors.get("summary"):
            replaced = _instance_reference(predecessor)
            replaced.PurposeOfReferenceCodeSequence = [_coded(codes.REPLACED_REPORT)]
            capture.ReferencedImageSequence = [replaced]
        capture.Columns, capture.Rows = picture.size
        capture.SamplesPerPixel = 3
        capture.PhotometricInterpretation = "RGB"
        capture.PlanarConfiguration = 0
        capture.BitsAllocated = capture.BitsStored = 8
        capture.HighBit = 7
        capture.PixelRepresentation = 0
        capture.add_new("PixelData", "OB", picture.tobytes())
        return capture

    def _instance(self, kind: ReportKind, modality: str) -> Dataset:
        findings = self._findings
        instance = Dataset()
        for keyword, value in self._identity.items():
            # An overlong identifier is still the patient's, and a warning about it could quote it.
            vr = dictionary_VR(keyword)
            instance.add(DataElement(keyword, vr, value, validation_mode=config.IGNORE))
        instance.SOPClassUID = SOP_CLASSES[kind]
        instance.SOPInstanceUID = uid.generate_uid(prefix=None)
        instance.SeriesInstanceUID = uid.generate_uid(prefix=None)
        instance.StudyInstanceUID = findings.study_instance_uid
        instance.Modality = modality
        instance.InstanceNumber = 1
        number, name = _SERIES[kind]
        instance.SeriesNumber = self._first_series + number
        state = ", verified" if findings.review else ", revised" * (kind in self._predecessors)
        instance.SeriesDescription = f"{wording.TITLES[findings.topic]} {name}{state}"
        instance.SeriesDate = instance.ContentDate = f"{self._now:%Y%m%d}"
        instance.SeriesTime = instance.ContentTime = f"{self._now:%H%M%S.%f}"
        instance.Manufacturer = instance.ManufacturerModelName = wording.SOFTWARE
        instance.SoftwareVersions = __version__
        instance.file_meta = FileMetaDataset()
        instance.file_meta.MediaStorageSOPClassUID = instance.SOPClassUID
        instance.file_meta.MediaStorageSOPInstanceUID = instance.SOPInstanceUID
        instance.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        return instance

    def _hierarchy(self, references: Iterable[Reference]) -> list[Dataset]:
        """The Hierarchical SOP Instance Reference Macro, within this study."""
        series = defaultdict(list)
        for reference in references:
            series[reference.series_instance_uid].append(_instance_reference(reference))
        return [
            _item(
                StudyInstanceUID=self._findings.study_instance_uid,
                ReferencedSeriesSequence=[
                    _item(SeriesInstanceUID=key, ReferencedSOPSequence=instances)
                    for key, instances in series.items()
                ],
            )
        ]


def _item(**attributes: object) -> Dataset:
    item = Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item


def _coded(code: Code) -> Dataset:
    return _item(CodeValue=code.value, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)


def _instance_reference(reference: Reference) -> Dataset:
    return _item(
        ReferencedSOPClassUID=reference.sop_class_uid,
        ReferencedSOPInstanceUID=reference.sop_instance_uid,
    )
