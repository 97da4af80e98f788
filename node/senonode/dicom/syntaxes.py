"""The transfer syntaxes that decode."""

from pydicom import uid

NATIVE: tuple[uid.UID, ...] = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
)
LOSSY: tuple[uid.UID, ...] = (
    uid.JPEGLSNearLossless,
    uid.HTJ2K,
    uid.JPEG2000,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
)

# A sender that offers several syntaxes in one context converts to the one we pick. Uncompressed
# comes first, as the cheapest for both sides, and lossy last, so that we never cause a loss.
TRANSFER_SYNTAXES: tuple[uid.UID, ...] = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.RLELossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.JPEG2000Lossless,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    *LOSSY,
)
"""In order of preference."""
