"""The coded concepts that decide eligibility, each under its SNOMED CT id and its older SRT one.

Codes are matched by value alone. Scanners label the older ids SRT, SNM3 or 99SDM at will, and
pydicom's dictionary, which maps only the first, takes a noticeable time to import.
"""

from pydicom import Dataset

from senonode.dicom.attributes import term

_CONCEPTS = {
    # CID 4014, View for Mammography
    "CC": ("399162004", "R-10242"),
    "MLO": ("399368009", "R-10226"),
    "specimen": ("127457009", "G-8310"),
    "other-view": (
        *("399192008", "R-1024A", "399101009", "R-1024B"),  # CC exaggerated laterally, medially
        *("399265009", "R-102CF", "399196006", "R-10244"),  # CC exaggerated, from below
    ),
    # CID 4015, View Modifier for Mammography
    "spot-compression": ("399055006", "R-102D7"),
    "magnification": ("399163009", "R-102D6"),
    "implant-displaced": ("399209000", "R-102D5"),
    "whole-breast-modifier": (
        *("441752004", "P2-00161"),  # anterior compression
        *("442581004", "R-40AB3"),  # nipple in profile
        *("399197002", "R-102D3", "399226006", "R-102D4"),  # rolled lateral, medial
        *("414493004", "R-102CA", "415670009", "R-102C9"),  # rolled inferior, superior
    ),
    "breast": ("76752008", "T-04000", "63762007", "T-04080"),
    "left-breast": ("80248007", "T-04030"),
    "right-breast": ("73056007", "T-04020"),
    "left": ("7771000", "G-A101"),
    "right": ("24028007", "G-A100"),
    "breast-ultrasound": ("47079000", "P5-B8500"),
}
_BY_VALUE = {value: name for name, values in _CONCEPTS.items() for value in values}


def concept(item: Dataset) -> str:
    """Our name for a code item: ``other`` for a code not listed here, empty for no code."""
    value = term(item, "CodeValue")
    return _BY_VALUE.get(value, "other") if value else ""
