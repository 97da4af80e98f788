"""The errors that senometry raises on purpose."""


class SenometryError(Exception):
    """Root of all senometry errors."""


class UnusableImageError(SenometryError):
    """The picture is not one that the model was built for. The message says why."""


class ModelError(SenometryError):
    """A model or calibration file is missing, damaged or does not fit."""


class TrainingDataError(SenometryError):
    """The labels or images given for fitting or evaluation cannot be used."""
