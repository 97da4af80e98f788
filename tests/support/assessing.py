"""Short ways from a dataset to what the node makes of it."""

import numpy as np
from pydicom import Dataset

from senonode import phantoms
from senonode.assess.pictures import displayed_frames
from senonode.dicom.header import read_header
from senonode.domain.files import StudyFile
from senonode.domain.options import Limits
from senonode.domain.reasons import Reason
from senonode.eligibility.objects import eligibility_of
from tests.support.dicom import changed, save, save_all


def item(**attributes):
    return changed(Dataset(), **attributes)


def code(value, scheme="SCT", meaning="-", **more):
    return item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning, **more)


def mammogram(pixels=None, **attributes):
    """A left CC whose picture does not matter, unless one is given."""
    pixels = np.zeros((8, 8), np.uint16) if pixels is None else pixels
    return changed(phantoms.mammogram_dataset(pixels, "L", "CC", (0.1, 0.1)), **attributes)


def sonogram(pixels=None, **attributes):
    pixels = np.zeros((48, 64), np.uint8) if pixels is None else pixels
    return changed(phantoms.ultrasound_dataset(pixels), **attributes)


def header_of(dataset, folder):
    return read_header(save(dataset, folder / "object.dcm"), Limits())


def verdict(header, breast_declared=False):
    """A skip's code, or what the object is eligible for."""
    found = eligibility_of(header, breast_declared=breast_declared)
    return found.code if isinstance(found, Reason) else found


def frames_of(path, indices=None):
    header = read_header(path, Limits())
    return displayed_frames(header, indices or range(header.frames), Limits())


def shown(dataset, folder):
    """The first frame as displayed."""
    return frames_of(save(dataset, folder / "object.dcm"), [0])[0]


def study_files(datasets, folder, **fields):
    return [StudyFile(path, path.name, **fields) for path in save_all(datasets, folder)]


def outcomes(assessment):
    """Each file's status, or the code of its reason."""
    return {i.name: i.reason.code if i.reason else i.status for i in assessment.images}
