"""From a DICOM file to eligible, calibrated pixels, or to a named reason to skip it."""

import logging
import warnings

from pydicom import config

# pydicom quotes each value that it finds fault with, and values hold names and ids. Real headers
# are full of small faults; those that matter are reported by this package, without the value.
config.settings.reading_validation_mode = config.IGNORE
warnings.filterwarnings("ignore", module=r"pydicom(\.|$)")
logging.getLogger("pydicom").disabled = True
