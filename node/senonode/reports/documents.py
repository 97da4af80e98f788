"""The DICOM objects around a content tree, a summary picture or a list of rejected reports."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from highdicom import ContributingEquipment, SOPClass, ko, sc, sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from PIL.Image import Image
from pydicom import Dataset, uid
from pydicom.valuerep import DA, DT, TM

from senonode import __version__
from senonode.domain.assessment import Reference
from senonode.domain.kinds import ObjectKind
from senonode.domain.product import SOFTWARE
from senonode.domain.statement import Statement
from senonode.domain.subject import Subject
from senonode.domain.text import printable
from senonode.reports import codes, content, findings, identity, series, times, wording
from senonode.reports.identity import item

# Image Comments holds 10,240 bytes, and a character may take four.
_LONGEST_COMMENT = 2500


class Documents:
    """Makes the objects of one statement. Each has a series of its own.

    Their identity is the statement's, and no caller can give another or leave it out.
    """

    def __init__(self, statement: Statement, predecessors: Mapping[ObjectKind, Reference]) -> None:
        self._statement = statement
        self._predecessors = predecessors
        self._study_uid = statement.assessment.study_instance_uid
        self._now = times.now_at_study_offset(statement.subject)
        self._words = printable(wording.in_full(statement))
        self._nobody = identity.patient_and_study(Subject())

    def structured(self, kind: ObjectKind, root: Dataset) -> Dataset:
        """An SR around the content tree at ``root``."""
        statement = self._statement
        images = statement.reading.on(statement.topic)
        evidence = [self._stub(findings.reference(image)) for image in images]
        # highdicom looks the first one's class up, and knows no retired one.
        sop_class, evidence[0].SOPClassUID = (
            evidence[0].SOPClassUID,
            uid.SecondaryCaptureImageStorage,
        )
        predecessor = self._predecessors.get(kind)
        review = statement.review if statement.verified else None
        document_class = sr.Comprehensive3DSR if kind == "sr3d" else sr.ComprehensiveSR
        report = document_class(
            evidence=evidence,
            content=_bare(root),
            is_complete=True,
            is_final=statement.verified,
            is_verified=statement.verified,
            verifying_observer_name="^",
            verifying_organization=identity.single_value(review.organization) if review else None,
            requested_procedures=self._requests(),
            previous_versions=[self._stub(predecessor)] if predecessor else None,
            coding_schemes=[CodingSchemeIdentificationItem(codes.PRIVATE, "senonode concepts")],
            **self._instance(kind),
        )
        report["ContentSequence"] = root["ContentSequence"]
        (study,) = report.CurrentRequestedProcedureEvidenceSequence
        study.ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPClassUID = sop_class
        if kind == "cad":  # It has the modules of a Comprehensive SR, and no class in highdicom.
            report.SOPClassUID = uid.MammographyCADSRStorage
            report.file_meta.MediaStorageSOPClassUID = report.SOPClassUID
        if review:
            (observer,) = report.VerifyingObserverSequence
            observer.VerifyingObserverName = identity.person_name(review.reader)
            observer.VerificationDateTime = f"{review.reviewed_at:%Y%m%d%H%M%S.%f%z}"
        return self._identified(report)

    def secondary_capture(self, picture: Image) -> Dataset:
        """The summary. Its modality is OT, or workstations would hang it as a view."""
        statement = self._statement
        capture = sc.SCImage(
            pixel_array=np.asarray(picture),
            photometric_interpretation="RGB",
            bits_allocated=8,
            coordinate_system="PATIENT",
            patient_orientation=("L", "F"),
            study_instance_uid=self._study_uid,
            **self._instance("summary"),
        )
        capture.PatientOrientation = []  # highdicom insists on one, and a page has none.
        capture.ImageType = ["DERIVED", "SECONDARY"]
        capture.ConversionType = "WSD"
        capture.DateOfSecondaryCapture = DA(self._now.date())
        capture.TimeOfSecondaryCapture = TM(self._now.time())
        capture.BodyPartExamined = "BREAST"
        sides = {image.laterality for image in findings.analysed(statement)}
        if sides and None not in sides:
            capture.ImageLaterality = sides.pop() if len(sides) == 1 else "B"
        else:
            capture.Laterality = ""
        # A scanner may have drawn the patient's name over the scan.
        capture.BurnedInAnnotation = "YES"
        capture.ImageComments = self._words[:_LONGEST_COMMENT]
        if sources := findings.references(statement):
            capture.SourceImageSequence = [_instance_reference(each) for each in sources]
        if predecessor := self._predecessors.get("summary"):
            replaced = _instance_reference(predecessor)
            replaced.PurposeOfReferenceCodeSequence = [content.concept(codes.REPLACED_REPORT)]
            capture.ReferencedImageSequence = [replaced]
        return self._identified(capture)

    def rejection_note(self, rejects: Sequence[Reference]) -> Dataset:
        """An IHE rejection note, which asks an archive to hide earlier reports."""
        rejected = [self._stub(each) for each in rejects]
        selection = ko.KeyObjectSelection(
            content.concept(codes.REJECTED_FOR_SAFETY), rejected, description=self._words
        )
        note = ko.KeyObjectSelectionDocument(
            evidence=rejected,
            content=selection,
            requested_procedures=self._requests(),
            **self._instance("rejection"),
        )
        note.ContinuityOfContent = "SEPARATE"
        for entry in note.ContentSequence:  # TID 2010 gives the listed objects no name.
            if "ReferencedSOPSequence" in entry:
                del entry.ConceptNameCodeSequence
        return self._identified(note)

    def _instance(self, kind: ObjectKind) -> dict[str, Any]:
        """The arguments that all of highdicom's documents take."""
        return {
            "series_instance_uid": uid.generate_uid(prefix=None),
            "series_number": series.number(self._statement, kind),
            "series_description": series.description(self._statement, kind),
            "series_date": self._now.date(),
            "series_time": self._now.time(),
            "sop_instance_uid": uid.generate_uid(prefix=None),
            "instance_number": 1,
            "content_date": self._now.date(),
            "content_time": self._now.time(),
            "manufacturer": SOFTWARE,
            "manufacturer_model_name": SOFTWARE,
            "software_versions": __version__,
            "contributing_equipment": [self._algorithm()],
        }

    def _algorithm(self) -> ContributingEquipment:
        """The algorithm as IHE AI Results names it. Each model and calibration is a device."""
        made_by = findings.provenance(self._statement)
        versions = [__version__, *([made_by.model, made_by.calibration] if made_by else [])]
        equipment = ContributingEquipment(
            SOFTWARE,
            content.concept(codes.PROCESSING_EQUIPMENT),
            manufacturer_model_name=f"{SOFTWARE} {self._statement.topic}",
            software_versions=[identity.single_value(each) for each in versions if each],
        )
        equipment.DeviceUID = content.stable_uid(SOFTWARE, self._statement.topic, *versions[1:])
        return equipment

    def _requests(self) -> list[Dataset] | None:
        return identity.referenced_requests(self._statement.subject, self._study_uid) or None

    def _stub(self, reference: Reference) -> Dataset:
        """As much of an object as highdicom reads. The patient is filled in afterwards."""
        stub = item(
            StudyInstanceUID=self._study_uid,
            SeriesInstanceUID=reference.series_instance_uid,
            SOPInstanceUID=reference.sop_instance_uid,
            SOPClassUID=reference.sop_class_uid,
        )
        stub.update(self._nobody)
        if reference.sop_class_uid == uid.SecondaryCaptureImageStorage:
            stub.Rows = stub.Columns = None
        return stub

    def _identified(self, document: SOPClass) -> Dataset:
        """Give a document its patient, study, character set and clock.

        highdicom would refuse some real headers, and quote names in its warnings.
        """
        subject, review = self._statement.subject, findings.decision(self._statement)
        patient = identity.patient_and_study(subject)
        document.update(patient)
        written = [patient, *(self._requests() or ()), item(TextValue=self._words)]
        if review:
            reader = identity.person_name(review.reader)
            written.append(item(PersonName=reader, TextValue=review.organization))
        if declared := identity.character_set(subject.character_set, written):
            document.SpecificCharacterSet = declared
        document.TimezoneOffsetFromUTC = f"{self._now:%z}"[:5]
        document.InstanceCreationDate = document.ContentDate
        document.InstanceCreationTime = document.ContentTime
        for equipment in document.ContributingEquipmentSequence:
            equipment.ContributionDateTime = DT(self._now.replace(microsecond=0))
        return document


def _bare(root: Dataset) -> sr.ContentItem:
    """A root without its children, which a document would copy whole and search three times."""
    template = root.ContentTemplateSequence[0].TemplateIdentifier
    bare = sr.ContainerContentItem(root.ConceptNameCodeSequence[0], False, template)
    content.set_children(bare, [])
    return bare


def _instance_reference(reference: Reference) -> Dataset:
    return item(
        ReferencedSOPClassUID=reference.sop_class_uid,
        ReferencedSOPInstanceUID=reference.sop_instance_uid,
    )
