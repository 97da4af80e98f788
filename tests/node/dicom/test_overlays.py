import subprocess

import numpy as np
import pytest
from pydicom.pixels import pack_bits

from senonode.assess.pictures import displayed_frames, sonograms
from senonode.dicom.header import read_header
from senonode.dicom.overlays import read_overlay
from senonode.domain.options import Limits
from tests.support.assessing import header_of, sonogram
from tests.support.dicom import save
from tests.support.needs import program

MARKS = np.random.default_rng(0).random((3, 47, 63)) < 0.1


def with_plane(image, plane, group=0x6000, origin=(1, 1), kind="G", first_frame=None):
    for element, vr, value in (
        (0x10, "US", plane.shape[-2]),
        (0x11, "US", plane.shape[-1]),
        (0x40, "CS", kind),
        (0x50, "SS", list(origin)),
        (0x3000, "OW", pack_bits(plane.astype(np.uint8).ravel())),
    ):
        image.add_new((group, element), vr, value)
    if first_frame:
        image.add_new((group, 0x15), "IS", len(plane))
        image.add_new((group, 0x51), "US", first_frame)
    return image


def blank(*frames):
    return sonogram(np.zeros((*frames, 47, 63), np.uint8))


@pytest.mark.parametrize("syntax", ["+te", "+ti", "+tb"])
def test_planes_are_joined_in_place_and_cut_to_the_frame(syntax, tmp_path):
    image = with_plane(blank(), MARKS[0], origin=(-4, 11))
    with_plane(image, MARKS[1, :9, :9], 0x6002, origin=(3, 1))
    with_plane(image, MARKS[2], 0x6004, kind="R")
    command = [program("dcmconv"), syntax, save(image, tmp_path / "a"), tmp_path / "b"]
    subprocess.run(command, check=True)
    expected = np.zeros((47, 63), bool)
    expected[:42, 10:] = MARKS[0, 5:, :53]
    expected[2:11, :9] |= MARKS[1, :9, :9]
    assert np.array_equal(read_overlay(read_header(tmp_path / "b", Limits()), 0), expected)


def test_each_frame_of_a_loop_gets_its_own_plane_and_its_pixels_stay_clean(tmp_path):
    header = header_of(with_plane(blank(5), MARKS, first_frame=2), tmp_path)
    indices = [0, 2, 4]
    images = sonograms(header, displayed_frames(header, indices, Limits()), indices)
    assert images[0].overlay is None and images[2].overlay is None
    assert np.array_equal(images[1].overlay, MARKS[1])
    assert not images[1].pixels.any()


def test_a_plane_without_frames_lies_on_all_and_a_short_one_on_none(tmp_path):
    image = with_plane(blank(5), MARKS[0])
    assert np.array_equal(read_overlay(header_of(image, tmp_path), 3), MARKS[0])
    image[0x6000, 0x10].value = 48
    assert read_overlay(header_of(image, tmp_path), 3) is None
