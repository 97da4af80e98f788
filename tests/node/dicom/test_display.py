import subprocess

import cv2
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.pixels import apply_windowing, convert_color_space

from senonode import phantoms
from senonode.assess.colour import to_grey
from senonode.errors import UnreadableError
from tests.support.assessing import frames_of, item, mammogram, shown, sonogram
from tests.support.dicom import changed, encoded, save
from tests.support.needs import program, real_data

RAMP = np.arange(4096, dtype=np.uint16).reshape(64, 64)
LINEAR = np.rint(RAMP / 4095 * 255)
GREY = phantoms.ultrasound_image(rows=96, columns=128).pixel_array
TINTED = np.dstack([GREY, GREY * 0.85, GREY * 0.6]).astype(np.uint8)


def close(a, b, within=1):
    return np.abs(a.astype(float) - b).max() <= within


def table(entries, first=0, bits=12, vr="US", order="<"):
    lut = item()
    lut.add_new("LUTDescriptor", "US", [len(entries) % 65536, first, bits])
    data = np.asarray(entries, order + "u2")
    lut.add_new("LUTData", vr, data.tolist() if vr == "US" else data.tobytes())
    return [lut]


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windows_agree_with_pydicom(function, tmp_path):
    image = mammogram(
        RAMP, WindowCenter=[2600, 100], WindowWidth=[2000, 50], VOILUTFunction=function
    )
    assert close(shown(image, tmp_path), apply_windowing(RAMP, image) / 4095 * 255, 0.51)


def test_the_senographe_is_shown_as_dcmtk_shows_it_by_its_table_and_by_its_sigmoid(tmp_path):
    path = real_data("dicom/mg_ge_senographe_essential.dcm")
    subprocess.run([program("dcmj2pnm"), "+Wl", "1", path, tmp_path / "a.pgm"], check=True)
    theirs = cv2.imread(str(tmp_path / "a.pgm"), cv2.IMREAD_GRAYSCALE)
    assert close(frames_of(path)[0], theirs)
    assert close(shown(changed(pydicom.dcmread(path), VOILUTSequence=None), tmp_path), theirs, 2)


@pytest.mark.parametrize("vr", ["US", "OW"])
@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian]
)
def test_a_table_applies_after_an_identity_rescale_in_either_vr(vr, syntax, tmp_path):
    curve = np.rint(np.linspace(0, 1, 2000) ** 2 * 4095)
    lut = table(curve, first=1500, vr=vr, order="<" if syntax.is_little_endian else ">")
    image = mammogram(RAMP, VOILUTSequence=lut, RescaleSlope="1.0", RescaleIntercept="0.0")
    expected = curve[(RAMP.astype(int) - 1500).clip(0, 1999)] / 4095 * 255
    assert close(shown(encoded(image, syntax), tmp_path), expected, 0.51)


def test_a_table_whose_descriptor_overstates_its_depth_still_reaches_white(tmp_path):
    image = mammogram(RAMP, VOILUTSequence=table(RAMP.ravel(), bits=16))
    assert close(shown(image, tmp_path), LINEAR, 0)


def test_a_short_table_gives_way_to_the_window(tmp_path):
    lut = table(np.zeros(100))
    lut[0].LUTDescriptor = [4096, 0, 12]
    assert close(shown(mammogram(RAMP, VOILUTSequence=lut), tmp_path), LINEAR, 0)


BREAST = phantoms.mammography_study(rows=300, columns=240, views=[("L", "MLO")])[0].pixel_array
BREAST = BREAST // 2 + 600
GOOD = {"WindowCenter": 1500, "WindowWidth": 2400}


@pytest.mark.parametrize(
    "useless",
    [
        {"VOILUTSequence": table(np.arange(256) * 16)},
        {"VOILUTSequence": table(np.zeros(4096))},
        {"VOILUTSequence": table(np.full(4096, 2000))},
        {"VOILUTSequence": table(np.arange(4096), first=30_000)},
        {"WindowCenter": [128, 1500], "WindowWidth": [256, 2400]},
        {"WindowCenter": [3900, 1500], "WindowWidth": [300, 2400]},
        {"WindowCenter": [32768, 1500], "WindowWidth": [65536, 2400]},
        {"WindowCenter": [1400, 1500], "WindowWidth": [2, 2400]},
        {"WindowCenter": [700, 1500], "WindowWidth": [1000, 2400]},
    ],
)
def test_a_useless_table_or_window_gives_way_to_the_next_or_to_the_range(useless, tmp_path):
    expected = shown(mammogram(BREAST, **GOOD), tmp_path)
    assert np.array_equal(shown(mammogram(BREAST, **GOOD | useless), tmp_path), expected)
    alone = {key: value[:1] for key, value in useless.items()}
    picture = shown(mammogram(BREAST, **{"WindowWidth": None} | alone), tmp_path)
    assert close(picture, (BREAST - BREAST.min()) / np.ptp(BREAST) * 255, 0.51)


def test_a_window_that_blacks_out_wide_noisy_air_is_kept(tmp_path):
    noise = np.random.default_rng(0).integers(0, 550, BREAST.shape).astype(np.uint16)
    air = np.equal(BREAST, BREAST.min())
    image = mammogram(np.where(air, noise, BREAST), WindowCenter=1600, WindowWidth=2000)
    assert air.mean() > 0.4 and not shown(image, tmp_path)[air].any()


SAME_PICTURE = {
    "monochrome1": mammogram(
        4095 - RAMP, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape="INVERSE"
    ),
    "monochrome1 alone": mammogram(
        4095 - RAMP, PhotometricInterpretation="MONOCHROME1", PresentationLUTShape=None
    ),
    "rescaled": mammogram(
        RAMP, RescaleSlope=2, RescaleIntercept=-1000, WindowCenter=3095.5, WindowWidth=8191
    ),
    "modality table": mammogram(4095 - RAMP, ModalityLUTSequence=table(4095 - RAMP.ravel())),
    "signed": mammogram(
        PixelData=(RAMP.astype("i2") - 2048).tobytes(),
        Rows=64,
        Columns=64,
        PixelRepresentation=1,
        WindowCenter=0,
    ),
    "overlay in a spare bit": mammogram(RAMP, PixelData=(RAMP | 0x8000).tobytes()),
    "in the high bits": mammogram(RAMP, PixelData=(RAMP << 4).tobytes(), HighBit=15),
    "no window": mammogram(RAMP, WindowCenter=None, WindowWidth=None),
    "12 bits in 16, no window": mammogram(RAMP, BitsStored=16, HighBit=15, WindowWidth=None),
    "flat modality table": mammogram(RAMP, ModalityLUTSequence=table([0, 4095], first=7)),
    "zero width": mammogram(RAMP, WindowWidth=0),
}


@pytest.mark.parametrize("case", SAME_PICTURE)
def test_one_picture_however_it_is_stored(case, tmp_path):
    assert close(shown(SAME_PICTURE[case], tmp_path), LINEAR, 0)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("kind", ["MONOCHROME1", "MONOCHROME2"])
def test_padding_is_black(kind, syntax, tmp_path):
    image = mammogram(RAMP, PhotometricInterpretation=kind)
    image.add_new("PixelPaddingValue", "US", 2100)
    image.add_new("PixelPaddingRangeLimit", "US", 2000)
    picture = shown(encoded(image, syntax), tmp_path).ravel()
    assert not picture[2000:2101].any()
    assert picture[1999] > 100 < picture[2101]


def palette(colours, bits, order="<"):
    image = sonogram(GREY, PhotometricInterpretation="PALETTE COLOR")
    for name, entries in zip(("Red", "Green", "Blue"), colours.T, strict=True):
        image.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [256, 0, bits])
        data = entries.astype("u1") if bits == 8 else (entries * 256).astype(order + "u2")
        image.add_new(f"{name}PaletteColorLookupTableData", "OW", data.tobytes())
    return image


SEPIA = (np.arange(256)[:, None] * [1, 0.85, 0.6]).astype(int)
YBR = convert_color_space(TINTED, "RGB", "YBR_FULL")
PAIRS = YBR.reshape(96, 64, 6)[..., [0, 3, 1, 2]]
SAME_COLOURS = {
    "planar": sonogram(
        TINTED, PlanarConfiguration=1, PixelData=TINTED.transpose(2, 0, 1).tobytes()
    ),
    "ybr": sonogram(YBR, PhotometricInterpretation="YBR_FULL"),
    "ybr 422": sonogram(YBR, PhotometricInterpretation="YBR_FULL_422", PixelData=PAIRS.tobytes()),
    "full size labelled 422": sonogram(YBR, PhotometricInterpretation="YBR_FULL_422"),
    "ybr labelled rgb": sonogram(YBR),
    "rgb labelled ybr": sonogram(TINTED, PhotometricInterpretation="YBR_FULL_422"),
    "palette of words": palette(SEPIA, 16),
    "palette of bytes": palette(SEPIA, 8),
    "big-endian palette": encoded(palette(SEPIA, 16, ">"), uid.ExplicitVRBigEndian),
}


@pytest.mark.parametrize("case", SAME_COLOURS)
def test_one_colour_picture_however_it_is_stored(case, tmp_path):
    assert np.abs(shown(SAME_COLOURS[case], tmp_path).astype(int) - TINTED).mean() < 1


def test_grey_stored_as_colour_is_exactly_that_grey(tmp_path):
    flat = np.full_like(GREY, 128)
    for image in (
        sonogram(np.dstack([GREY] * 3)),
        sonogram(np.dstack([GREY, flat, flat]), PhotometricInterpretation="YBR_FULL"),
        palette(np.arange(256)[:, None] * [1, 1, 1], 16),
    ):
        assert np.array_equal(to_grey(shown(image, tmp_path)), GREY)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"PhotometricInterpretation": "CMYK"}, "photometric"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "palette"),
        ({"BitsStored": 20}, "Bits Stored"),
        ({"BitsAllocated": 32}, "depth"),
        ({"Rows": 0}, "size"),
        ({"PixelData": None}, "no pixel data"),
    ],
)
def test_what_cannot_be_shown_names_its_cause(change, cause, tmp_path):
    with pytest.raises(UnreadableError, match=cause):
        frames_of(save(mammogram(RAMP, **change), tmp_path / "a"))
