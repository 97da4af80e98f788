"""Cross-validation that keeps each patient's rows on one side."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

Rows = NDArray[np.bool_]

FOLDS = 5


def patient_folds(
    patients: ArrayLike, labels: ArrayLike, given: Sequence[int | None] = (), count: int = FOLDS
) -> NDArray[np.intp]:
    """A fold for each row: the ``given`` ones if there are several, else ``count`` new ones.

    Patients are dealt out in the order of their highest label, so that every fold gets its share
    of a rare class. The result does not depend on the order of the rows.
    """
    if None not in given and len(set(given)) > 1:
        return np.array(given, np.intp)
    names, owners = np.unique(np.asarray(patients), return_inverse=True)
    highest = np.zeros(len(names), np.intp)
    np.maximum.at(highest, owners, np.unique(np.asarray(labels), return_inverse=True)[1])
    order = np.lexsort([np.random.default_rng(0).random(len(names)), highest])
    return np.asarray(order.argsort()[owners] % count)


def splits(folds: NDArray[np.intp]) -> Iterator[tuple[Rows, Rows]]:
    """For each fold, the rows to fit on and the rows to test."""
    for fold in np.unique(folds):
        yield folds != fold, folds == fold
