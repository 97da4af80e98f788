"""The models that earlier releases shipped, so that a site's calibration for one still applies.

A calibration says how a site departs from a model's own cut points or curve. That departure is
carried over to the model shipped now. Whoever replaces a shipped model adds the old one here.
"""

from collections.abc import Mapping
from typing import Any

OWN_CALIBRATIONS: Mapping[str, Mapping[str, Any]] = {
    # Release 0.1.0.
    "density-831a7d5c859b": {"cuts": (1.8032, 2.5104, 3.1036), "slope": 5.101},
    "density-831a7d5c859b-lda": {},
    "density-831a7d5c859b-mahalanobis": {},
    "density-831a7d5c859b-naive-bayes": {},
    "lesion-656b40c57dbb": {"slope": 1.141143, "intercept": 0.064654, "threshold": 0.065819},
    "lesion-656b40c57dbb-svm": {"slope": 3.092687, "intercept": -0.136355, "threshold": 0.052121},
    # Release 0.2.0.
    "lesion-7cd5a39e2c33": {"slope": 1.247896, "intercept": 0.040671, "threshold": 0.067374},
    "lesion-7cd5a39e2c33-svm": {"slope": 2.996986, "intercept": -0.12298, "threshold": 0.055958},
}
"""By ``Provenance.model``. Empty for a classifier whose raw scores have not changed since."""
