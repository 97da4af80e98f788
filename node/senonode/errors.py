"""The errors that senonode raises on purpose."""


class SenonodeError(Exception):
    """Root of all senonode errors. The message states the cause and holds no patient data."""


class UnreadableError(SenonodeError):
    """A file is not DICOM, is damaged, or cannot be decoded."""


class LimitError(UnreadableError):
    """An object is past one of the stated limits."""


class SetupError(SenonodeError):
    """The settings, the data folder or the database cannot be used as they are."""


class OutlineError(UnreadableError):
    """A reader's outline or region cannot lie on its image."""


class ReviewError(SenonodeError):
    """A study cannot be shown or reviewed as asked. The message is for the reader."""
