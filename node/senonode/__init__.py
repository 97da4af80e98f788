"""A DICOM node that reports breast density and assesses breast ultrasound lesions."""

__version__ = "0.3.0"
