import cv2
import numpy as np
import pytest
from skimage.feature import graycomatrix, graycoprops

from senometry.errors import UnusableImageError
from senometry.images import Sonogram
from senometry.lesion import FEATURES, lesion_features
from senometry.lesion.texture import SGLD_FEATURES, STATISTICS, haralick, sgld_features


def texture(shape=(60, 70), top=255):
    noise = cv2.GaussianBlur(np.random.default_rng(0).random(shape), (0, 0), 2.5, sigmaY=1.2)
    return cv2.normalize(noise, None, 0, top, cv2.NORM_MINMAX, cv2.CV_8U)


def test_sgld_features_match_scikit_image():
    levels = texture(top=15)
    values = dict(zip(SGLD_FEATURES, sgld_features(levels, 16), strict=True))
    assert len(values) == 140
    # scikit-image measures a diagonal's length, where SGLD counts its steps.
    matrices = np.concatenate(
        [
            graycomatrix(levels, [3], [0, np.pi / 2], 16, symmetric=True),
            graycomatrix(levels, [3 * 2**0.5], [np.pi / 4, 3 * np.pi / 4], 16, symmetric=True),
        ],
        axis=3,
    )
    for ours, theirs, unit in [
        ("energy", "ASM", 1),
        ("contrast", "contrast", 1),
        ("correlation", "correlation", 1),
        ("variance", "variance", 1),
        ("homogeneity", "homogeneity", 1),
        ("sum_average", "mean", 2),
        ("entropy", "entropy", 1 / np.log(2)),
    ]:
        expected = graycoprops(matrices, theirs) * unit
        assert values[f"{ours}_mean_3"] == pytest.approx(expected.mean())
        assert values[f"{ours}_range_3"] == pytest.approx(np.ptp(expected))


def test_the_other_statistics_match_haralicks_definitions():
    p = np.random.default_rng(1).random((5, 5)) + 2 * np.eye(5)
    p = (p + p.T) / (2 * p.sum())
    values = dict(zip(STATISTICS, haralick(p[None])[0], strict=True))
    i, j = np.indices(p.shape).reshape(2, -1)
    px = p.sum(axis=1)
    for name, index in (("sum", i + j), ("difference", abs(i - j))):
        shares = np.bincount(index, p.ravel())
        variance = np.cov(index, aweights=p.ravel(), ddof=0)
        assert values[f"{name}_variance"] == pytest.approx(variance)
        assert values[f"{name}_entropy"] == pytest.approx(-shares @ np.log2(shares))
    independent = np.outer(px, px)
    hx, hxy = -px @ np.log(px), -np.sum(p * np.log(p))
    hxy1, hxy2 = (-np.sum(weights * np.log(independent)) for weights in (p, independent))
    assert values["information_1"] == pytest.approx((hxy - hxy1) / hx)
    assert values["information_2"] == pytest.approx(np.sqrt(1 - np.exp(-2 * (hxy2 - hxy))))
    q = np.einsum("ik,jk,i,k->ij", p, p, 1 / px, 1 / px)
    assert values["maximal_correlation"] ** 2 == pytest.approx(
        sorted(np.linalg.eigvals(q).real)[-2]
    )


def disc(shape, radius):
    rows, columns = np.indices(shape) + 0.5
    return np.hypot(rows - shape[0] / 2, columns - shape[1] / 2) < radius


def named(*arguments, **options):
    return dict(zip(FEATURES, lesion_features(*arguments, **options), strict=True))


def test_a_flat_image_has_finite_features():
    flat = Sonogram(pixels=np.zeros((100, 100), np.uint8))
    assert np.isfinite(lesion_features(flat, disc((100, 100), 50))).all()


def test_shape_is_measured_in_millimetres():
    image = Sonogram(pixels=texture((200, 200)), spacing_mm=(0.05, 0.1))
    assert named(image, disc((200, 200), 50))["depth_to_width"] == pytest.approx(0.5, abs=0.01)


def test_texture_in_millimetres_does_not_depend_on_the_lesions_size_or_the_zoom():
    pixels = texture((240, 240))
    coarse = Sonogram(pixels=pixels, spacing_mm=(0.1, 0.1))
    fine = Sonogram(pixels=pixels.repeat(2, 0).repeat(2, 1), spacing_mm=(0.05, 0.05))
    small, large = disc((240, 240), 40), disc((480, 480), 160)
    name = "inside_correlation_mean_2"
    expected = named(coarse, small, pixel_mm=0.1)[name]
    assert named(fine, large, pixel_mm=0.1)[name] == pytest.approx(expected, abs=0.04)
    assert named(fine, large)[name] < expected - 0.2
    with pytest.raises(ValueError, match="spacing"):
        lesion_features(Sonogram(pixels=pixels), small, pixel_mm=0.1)


@pytest.mark.parametrize("radius", [0, 1])
def test_a_mask_without_a_shape_is_refused(radius):
    with pytest.raises(UnusableImageError):
        lesion_features(Sonogram(pixels=texture((100, 100))), disc((100, 100), radius))
