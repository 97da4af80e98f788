import numpy as np
import pytest
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator

from senometry.lesion.rpca import RobustPCA, decompose
from senometry.lesion.subspace import Subspace


def planted(rows, columns, rank=4, share=0.05):
    random = np.random.default_rng(0)
    low_rank = random.normal(size=(rows, rank)) @ random.normal(size=(rank, columns))
    wild = random.choice([-1, 1], low_rank.shape) * random.uniform(5, 20, low_rank.shape)
    return low_rank, wild * (random.random(low_rank.shape) < share)


@pytest.mark.parametrize("shape", [(120, 80), (80, 200)])
def test_a_planted_matrix_is_recovered_exactly(shape):
    low_rank, sparse = planted(*shape)
    parts = decompose(low_rank + sparse)
    assert len(parts.components) == 4
    assert np.linalg.norm(parts.low_rank - low_rank) < 1e-5 * np.linalg.norm(low_rank)
    assert np.array_equal(np.abs(parts.sparse) > 1e-3, sparse != 0)
    assert parts.singular_values == pytest.approx(np.linalg.svdvals(low_rank)[:4], rel=1e-5)
    residual = low_rank + sparse - parts.low_rank - parts.sparse
    assert np.linalg.norm(residual) < 1e-7 * np.linalg.norm(low_rank + sparse)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:The low-rank")
def test_scikit_learns_estimator_checks():
    check_estimator(RobustPCA())


def test_a_new_samples_wild_features_are_removed():
    low_rank, sparse = planted(220, 100)
    units = np.geomspace(1e-6, 1e6, 100)
    fitted = RobustPCA().fit((low_rank + sparse)[:200] * units)
    restored = fitted.inverse_transform(fitted.transform((low_rank + 1e4 * sparse)[200:] * units))
    assert restored / units == pytest.approx(low_rank[200:], abs=1e-2)


@pytest.fixture(scope="module")
def noisy():
    low_rank, sparse = planted(160, 60)
    features = low_rank + sparse + np.random.default_rng(1).normal(size=low_rank.shape) * 0.5
    return RobustPCA().fit(features[:150]).subspace_, features[150:]


def test_the_projection_reaches_the_minimum_that_a_general_solver_finds(noisy):
    subspace, samples = noisy
    sample = (samples[0] - subspace.mean) / subspace.scale
    gram = subspace.components.T * subspace.singular_values @ subspace.components
    dual = optimize.minimize(
        lambda y: (y @ gram @ y / 2 - y @ sample, gram @ y - sample),
        np.zeros(60),
        jac=True,
        bounds=[(-subspace.sparsity, subspace.sparsity)] * 60,
        tol=1e-14,
    )
    expected = subspace.singular_values * (subspace.components @ dual.x)
    assert np.linalg.norm(subspace.project(samples[0]) - expected) < 0.01 * np.linalg.norm(expected)


def test_a_sample_is_projected_alike_alone_among_others_and_from_a_file(noisy, tmp_path):
    subspace, samples = noisy
    np.savez(tmp_path / "subspace.npz", allow_pickle=False, **subspace.to_arrays())
    with np.load(tmp_path / "subspace.npz") as arrays:
        stored = Subspace.from_arrays(arrays)
    assert stored.project(samples[3]) == pytest.approx(subspace.project(samples)[3], abs=1e-9)


def test_what_cannot_be_decomposed_is_named():
    low_rank, sparse = planted(40, 30)
    with pytest.raises(ValueError, match="no feature varies"):
        RobustPCA().fit(np.ones((5, 3)))
    with pytest.warns(match="larger sparsity"):
        RobustPCA(1e-4).fit(low_rank)
    with pytest.warns(ConvergenceWarning):
        decompose(low_rank + sparse, max_iter=2)
