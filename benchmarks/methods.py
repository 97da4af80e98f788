"""The Python API."""

from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from benchmarks.rig import full_size
from benchmarks.timing import compare, repeated, show
from senometry.density import DensityModel, roi_features
from senometry.density.classifiers import CLASSIFIERS
from senometry.images import Mammogram, Sonogram
from senometry.lesion import LesionModel
from senonode import phantoms


def features(_: Path) -> None:
    from nyxus import Nyxus

    roi = full_size()[0].pixel_array[1000:1256, -500:-244].copy()
    assert roi.min() > 0
    nyxus = Nyxus(["*ALL_GLCM*", "*ALL_GLRLM*", "*ALL_NGTDM*"], n_feature_calc_threads=2)
    theirs = repeated(lambda: nyxus.featurize(roi, np.ones_like(roi)), 25)
    ours = repeated(lambda: roi_features(roi), 25)
    compare("36 features of a 256 x 256 ROI", ours, "Nyxus", theirs, "4 times as fast")


def leave_one_out(_: Path) -> None:
    chance = np.random.default_rng(0)
    # The paper's class sizes, in ROIs.
    grades = np.repeat([1, 2, 3, 4], [152, 376, 816, 64])
    rois = chance.normal(size=(1408, 36)) + 0.3 * grades[:, None]
    like = (QuadraticDiscriminantAnalysis(), GaussianNB(), LinearDiscriminantAnalysis())
    ours = repeated(lambda: [c().leave_one_out(rois, grades) for c in CLASSIFIERS.values()])
    theirs = repeated(
        lambda: [cross_val_predict(e, rois, grades, cv=LeaveOneOut()) for e in like], 3
    )
    compare("1,408 ROIs, three classifiers", ours, "scikit-learn", theirs, "10 times as fast")


def api(_: Path) -> None:
    density, lesion = DensityModel.load(), LesionModel.load()
    for rows, columns in ((2294, 1914), (4096, 3328)):
        view = full_size(rows, columns)[0]
        spacing = float(view.ImagerPixelSpacing[0])
        image = Mammogram(
            pixels=view.pixel_array << 4, spacing_mm=(spacing, spacing), laterality="R", view="CC"
        )
        show(
            f"DensityModel.read, {columns} x {rows}", repeated(lambda i=image: density.read(i), 25)
        )
    for rows, columns in ((480, 640), (1080, 1440)):
        frame = phantoms.ultrasound_image(rows=rows, columns=columns).pixel_array
        scan = Sonogram(pixels=np.atleast_3d(frame)[..., 0].copy())
        show(f"LesionModel.read, {columns} x {rows}", repeated(lambda s=scan: lesion.read(s), 25))
