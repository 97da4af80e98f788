"""The models that earlier releases shipped, so that a site's calibration for one still applies.

A calibration is carried over by how it departs from the old model's entry here. Whoever replaces a
shipped model adds the old one.

A lesion model's entry is its own curve. A density model's is the cut points, on its own scale, that
call each category as often as the shipped model does on the training images, so that a site keeps
its boundaries wherever the shipped ones move. Those entries change with each new density model.
"""

from collections.abc import Mapping
from typing import Any

OWN_CALIBRATIONS: Mapping[str, Mapping[str, Any]] = {
    # Release 0.1.0.
    "density-831a7d5c859b": {"cuts": (1.940, 2.481, 3.026), "slope": 6.39},
    "density-831a7d5c859b-lda": {},
    "density-831a7d5c859b-mahalanobis": {},
    "density-831a7d5c859b-naive-bayes": {},
    "lesion-656b40c57dbb": {"slope": 1.141143, "intercept": 0.064654, "threshold": 0.065819},
    "lesion-656b40c57dbb-svm": {"slope": 3.092687, "intercept": -0.136355, "threshold": 0.052121},
    # Release 0.2.0.
    "density-1c49b6335e30": {"cuts": (1.882, 2.474, 3.071), "slope": 6.23},
    "density-1c49b6335e30-lda": {},
    "density-1c49b6335e30-mahalanobis": {},
    "density-1c49b6335e30-naive-bayes": {},
    "lesion-7cd5a39e2c33": {"slope": 1.247896, "intercept": 0.040671, "threshold": 0.067374},
    "lesion-7cd5a39e2c33-svm": {"slope": 2.996986, "intercept": -0.12298, "threshold": 0.055958},
    # Release 0.3.0.
    "lesion-880e3763d784": {"slope": 1.016524, "intercept": 0.228167, "threshold": 0.125045},
    "lesion-880e3763d784-svm": {"slope": 2.996986, "intercept": -0.12298, "threshold": 0.055958},
}
"""By ``Provenance.model``. Empty for a classifier whose raw scores have not changed since."""
