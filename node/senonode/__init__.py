"""A DICOM node that reports breast density and assesses breast ultrasound lesions.

The command line is its interface. For programs, ``senonode.assess.assess`` reads DICOM files, and
``senonode.phantoms`` generates images to try it on.
"""

__version__ = "0.4.0"
