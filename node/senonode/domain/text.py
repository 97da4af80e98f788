"""Text from headers, file names and users, made fit to match or to show."""

import re
import unicodedata


def words(*phrases: str) -> str:
    """Free text made fit for matching: lower case, no accents, one space between words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", " ".join(phrases))
    letters = unicodedata.normalize("NFKD", spaced.casefold())
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", plain)))


def printable(text: str, instead: str = " ") -> str:
    """``text`` with ``instead`` for each control, direction override or other unprintable mark."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else instead for letter in text)
