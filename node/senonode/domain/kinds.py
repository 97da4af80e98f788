"""The kinds of report and message that the node sends."""

from typing import Literal

ReportKind = Literal["sr", "sr3d", "cad", "summary"]
"""TID 1500 as Comprehensive or Comprehensive 3D SR, Mammography CAD SR, Secondary Capture."""

ObjectKind = Literal[ReportKind, "rejection"]
"""A DICOM object that the node makes: a report, or an IHE rejection note for earlier ones."""

ParcelKind = Literal[ObjectKind, "hl7"]
"""Anything that a destination may be sent."""

USUAL_KINDS: tuple[ReportKind, ...] = ("sr", "cad", "summary")
"""The reports that are made unless others are asked for."""
