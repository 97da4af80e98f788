import struct
import subprocess

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

from senometry.halving import halved
from senonode import phantoms
from senonode.dicom import codecs
from senonode.dicom.syntaxes import LOSSY, NATIVE, TRANSFER_SYNTAXES
from senonode.errors import UnreadableError
from tests.support.assessing import frames_of, mammogram, shown, sonogram
from tests.support.dicom import changed, encode_frame, encoded, save, with_frames
from tests.support.needs import program, real_data

COMPRESSED = [syntax for syntax in TRANSFER_SYNTAXES if syntax not in NATIVE]
GREY = phantoms.ultrasound_image(rows=91, columns=123).pixel_array
COLOUR = np.dstack([GREY, GREY * 0.9, GREY * 0.7]).astype(np.uint8)
DEEP = phantoms.mammography_study(rows=121, columns=97, views=[("L", "MLO")])[0].pixel_array
IMAGES = {
    "12-bit": mammogram(DEEP),
    "grey": sonogram(GREY),
    "colour": sonogram(COLOUR),
    "loop": sonogram(np.stack([GREY, GREY[::-1], GREY[:, ::-1]])),
}


def by_name(syntax):
    return getattr(syntax, "keyword", None)


@pytest.mark.parametrize("syntax", TRANSFER_SYNTAXES, ids=by_name)
@pytest.mark.parametrize("kind", IMAGES)
def test_every_negotiated_syntax_gives_the_picture(kind, syntax, tmp_path):
    plain = np.array(frames_of(save(IMAGES[kind], tmp_path / "plain")), int)
    decoded = np.array(frames_of(save(encoded(IMAGES[kind], syntax), tmp_path / "coded")), int)
    assert plain.std() > 20
    assert np.abs(decoded - plain).mean() <= (2.5 if syntax in LOSSY else 0)


DCMTK = [
    "dcmconv +ti",
    "dcmconv +tb",
    "dcmconv +td",
    "dcmconv +te -e",
    "dcmconv +te -F",
    "dcmconv +ti -F +g",
    "dcmcrle",
    "dcmcjpeg +e1",
    "dcmcjpeg +e1 +fs 1 -ot",
    "dcmcjpeg +el +sv 7",
    "dcmcjpls +el",
    "dcmcjpls +el +in",
    "dcmcjpls +el +il",
]


@pytest.mark.parametrize("command", DCMTK)
def test_lossless_encodings_by_dcmtk_give_one_picture(command, tmp_path):
    name, *flags = command.split()
    for image in IMAGES.values():
        plain = save(image, tmp_path / "plain")
        subprocess.run([program(name), *flags, plain, tmp_path / "coded"], check=True)
        assert np.array_equal(frames_of(tmp_path / "coded"), frames_of(plain))


@pytest.mark.parametrize("flags", ["+eb", "+eb +cr", "+eb +s4", "+eb +np", "+ee"])
def test_lossy_colour_by_dcmtk_is_read_as_the_right_colours(flags, tmp_path):
    plain = save(IMAGES["colour"], tmp_path / "plain")
    subprocess.run([program("dcmcjpeg"), *flags.split(), plain, tmp_path / "coded"], check=True)
    assert np.abs(frames_of(tmp_path / "coded")[0].astype(int) - COLOUR).mean() < 4


def test_real_files_decode_as_dcmtk_and_pydicom_decode_them(tmp_path):
    paths = sorted(real_data("dicom").glob("us_*"))
    assert len(paths) == 10
    for path in paths:
        ours = np.array(frames_of(path))
        dataset = pydicom.dcmread(path)
        if dataset.file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1:
            subprocess.run([program("dcmdjpeg"), path, tmp_path / "plain"], check=True)
            dataset = pydicom.dcmread(tmp_path / "plain")
        theirs = dataset.pixel_array
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            theirs = pydicom.pixels.apply_color_lut(theirs, dataset) >> 8
        assert np.abs(ours.astype(int) - theirs.reshape(ours.shape)).mean() < 0.6, path.name


def samples_for(syntax):
    rng = np.random.default_rng(0)
    noisy = rng.integers(0, 4096, (64, 80, 1)).astype(np.uint16)
    deep = [] if syntax == uid.JPEGBaseline8Bit else [DEEP[..., None], noisy]
    return [GREY[..., None], COLOUR, *deep]


@pytest.mark.parametrize("syntax", COMPRESSED, ids=by_name)
def test_a_frame_cut_anywhere_is_an_error_even_with_an_end_marker(syntax):
    for frame in samples_for(syntax):
        data = encode_frame(frame, syntax, 8 if frame.itemsize == 1 else 12)
        whole = codecs.decode(data, syntax, frame.shape, frame.itemsize)
        cuts = [*range(0, len(data) - 40, len(data) // 97), *range(len(data) - 40, len(data) - 2)]
        for cut in cuts:
            for ending in (b"", b"\xff\xd9", bytes(len(data) - cut)):
                if syntax == uid.RLELossless and ending and cut > len(data) - 132:
                    continue  # With no end marker, a few other last bytes are just other pixels.
                try:
                    pixels = codecs.decode(data[:cut] + ending, syntax, frame.shape, frame.itemsize)
                except UnreadableError:
                    continue
                assert np.array_equal(pixels, whole), (frame.shape, cut, len(data), len(ending))


@pytest.mark.parametrize("syntax", COMPRESSED, ids=by_name)
def test_a_frame_that_lost_a_stretch_is_an_error(syntax):
    for frame in samples_for(syntax):
        data = encode_frame(frame, syntax, 8 if frame.itemsize == 1 else 12)
        for start in np.linspace(0.3, 0.8, 12) * len(data):
            holed = data[: int(start)] + data[int(start) + len(data) // 10 :]
            with pytest.raises(UnreadableError):
                codecs.decode(holed, syntax, frame.shape, frame.itemsize)


def test_lossless_jpeg_with_a_stretch_of_zeros_is_an_error():
    data = encode_frame(DEEP[..., None], uid.JPEGLosslessSV1, 12)
    middle = len(data) // 2
    with pytest.raises(UnreadableError):
        zeroed = data[:middle] + bytes(512) + data[middle + 512 :]
        codecs.decode(zeroed, uid.JPEGLosslessSV1, (*DEEP.shape, 1), 2)


def test_a_whole_lossless_jpeg_that_ends_in_mid_grey_is_not_taken_for_a_cut_one():
    for width in range(32, 48):
        frame = np.full((16, width, 1), 128, np.uint8)
        data = encode_frame(frame, uid.JPEGLosslessSV1, 8)
        assert np.array_equal(codecs.decode(data, uid.JPEGLosslessSV1, frame.shape, 1), frame)


def test_jpeg_cut_at_a_restart_marker_is_an_error():
    data = cv2.imencode(".jpg", COLOUR, [cv2.IMWRITE_JPEG_RST_INTERVAL, 4])[1].tobytes()
    codecs.decode(data, uid.JPEGBaseline8Bit, COLOUR.shape, 1)
    with pytest.raises(UnreadableError):
        cut = data[: data.rindex(b"\xff\xd2")] + b"\xff\xd9"
        codecs.decode(cut, uid.JPEGBaseline8Bit, COLOUR.shape, 1)


def test_jpeg_2000_cut_between_tiles_is_an_error():
    data = imagecodecs.htj2k_encode(GREY, reversible=True, tile=(64, 64))
    assert np.array_equal(codecs.decode(data, uid.HTJ2K, (*GREY.shape, 1), 1)[..., 0], GREY)
    with pytest.raises(UnreadableError):
        cut = data[: data.rindex(b"\xff\x90\x00\x0a")] + b"\xff\xd9"
        codecs.decode(cut, uid.HTJ2K, (*GREY.shape, 1), 1)


@pytest.mark.parametrize("syntax", TRANSFER_SYNTAXES, ids=by_name)
def test_a_loop_cut_short_is_an_error_though_the_frame_asked_for_is_whole(syntax, tmp_path):
    path = save(encoded(IMAGES["loop"], syntax), tmp_path / "loop")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UnreadableError, match="cut short"):
        frames_of(path, [0])


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, *COMPRESSED], ids=by_name)
@pytest.mark.parametrize(
    "lie", [{"Columns": 122}, {"Columns": 124}, {"NumberOfFrames": 4}, {"NumberOfFrames": 2}]
)
def test_a_header_that_misstates_the_size_is_an_error(syntax, lie, tmp_path):
    with pytest.raises(UnreadableError):
        shown(changed(encoded(IMAGES["loop"], syntax), **lie), tmp_path)


@pytest.mark.parametrize("offset_table", [True, False])
@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEG2000Lossless], ids=by_name)
def test_one_frame_of_a_loop_in_many_fragments(syntax, offset_table, tmp_path):
    loop = encoded(IMAGES["loop"], syntax, fragments=3, offset_table=offset_table)
    assert np.array_equal(frames_of(save(loop, tmp_path / "loop"), [1])[0], GREY[::-1])


@pytest.mark.parametrize("syntax", TRANSFER_SYNTAXES, ids=by_name)
@pytest.mark.parametrize("kind", IMAGES)
def test_bytes_after_the_last_pixel_change_nothing(kind, syntax, tmp_path):
    image = encoded(IMAGES[kind], syntax)
    expected = frames_of(save(image, tmp_path / "clean"))
    stray = bytes(range(7, 207))
    for extra in (b"\0\0", stray, bytes(4096), b"\xff" * 70_000):
        if syntax in NATIVE:
            longer = changed(image)
            longer.PixelData += extra
        else:
            coded = pydicom.encaps.generate_frames(image.PixelData)
            longer = with_frames(image, [frame + extra[:4096] for frame in coded])
        path = save(longer, tmp_path / "longer")
        path.write_bytes(path.read_bytes() + stray)
        assert np.array_equal(frames_of(path), expected), len(extra)
        if syntax == uid.RLELossless:
            break  # It has no end marker, so that more cannot be told from damage.


@pytest.mark.parametrize("lie", [{"Columns": 96}, {"Columns": 90}, {"Rows": 60}])
def test_a_picture_larger_than_its_header_is_not_taken_for_a_padded_one(lie, tmp_path):
    ending_in_air = np.pad(DEEP, ((0, 20), (0, 0)))
    with pytest.raises(UnreadableError, match="not of the size"):
        shown(changed(mammogram(ending_in_air), **lie), tmp_path)


@pytest.mark.parametrize("syntax", [uid.JPEG2000Lossless, uid.HTJ2KLossless], ids=by_name)
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_a_lower_resolution_is_exactly_the_halved_picture(syntax, bits):
    rng = np.random.default_rng(0)
    for times, rows, columns in ((1, 301, 300), (2, 301, 602), (2, 303, 300), (3, 297, 523)):
        frame = rng.integers(0, 1 << bits, (rows, columns, 1)).astype("u1" if bits == 8 else "u2")
        data, reduction = encode_frame(frame, syntax, bits), codecs.Reduction(times, bits)
        reduced = codecs.decode(data, syntax, frame.shape, frame.itemsize, reduction)
        assert np.array_equal(reduced[..., 0], halved(frame[..., 0], times, (1 << bits) - 1))
        for cut in (len(data) // 100, len(data) // 2, len(data) - 9):
            with pytest.raises(UnreadableError):
                codecs.decode(data[:cut] + b"\xff\xd9", syntax, frame.shape, 2, reduction)


@pytest.mark.parametrize("options", [{"tile": (64, 64)}, {"resolutions": 1}])
def test_tiles_or_too_few_resolutions_are_decoded_whole(options):
    data = imagecodecs.htj2k_encode(DEEP, reversible=True, **options)
    pixels = codecs.decode(data, uid.HTJ2KLossless, (*DEEP.shape, 1), 2, codecs.Reduction(2, 12))
    assert np.array_equal(pixels[..., 0], DEEP)


def test_a_jp2_wrapper_and_padding_after_the_end_marker_are_accepted(tmp_path):
    image = encoded(IMAGES["grey"], uid.JPEG2000Lossless)
    wrapped = imagecodecs.jpeg2k_encode(GREY, codecformat="jp2", reversible=True) + bytes(300)
    assert np.array_equal(shown(with_frames(image, [wrapped]), tmp_path), GREY)


def test_big_endian_swaps_8_bit_pixels_stored_as_words(tmp_path):
    loop = encoded(IMAGES["loop"], uid.ExplicitVRBigEndian)
    loop.PixelData = np.frombuffer(loop.PixelData, "u2").byteswap().tobytes()
    loop["PixelData"].VR = "OW"
    assert np.array_equal(frames_of(save(loop, tmp_path / "loop")), IMAGES["loop"].pixel_array)


def test_a_frame_that_declares_a_huge_size_is_refused_before_decoding():
    data = bytearray(encode_frame(GREY[..., None], uid.JPEG2000Lossless, 8))
    struct.pack_into(">2L", data, 8, 60_000, 60_000)
    with pytest.raises(UnreadableError, match="not of the size"):
        codecs.decode(bytes(data), uid.JPEG2000Lossless, (*GREY.shape, 1), 1)


def test_video_is_named_as_not_decoded(tmp_path):
    image = encoded(IMAGES["grey"], uid.JPEGBaseline8Bit)
    image.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    with pytest.raises(UnreadableError, match="transfer syntax"):
        shown(image, tmp_path)
