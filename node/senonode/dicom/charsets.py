"""Bytes to text, by Specific Character Set (PS3.5 section 6.1). Bad bytes never raise or warn."""

import re

from pydicom.charset import CODES_TO_ENCODINGS, python_encoding

_UNDECLARED = "latin_1"
"""It gives every byte a letter, so that the same bytes can be written again."""
_ESCAPE = b"\x1b"
_TO_ASCII = _ESCAPE + b"(B"
_ESCAPED_RUN = re.compile(rb"(\x1b\$?[()\-$]?[A-Z])([^\x1b]*)")
_UP_TO_DELIMITER = re.compile(rb"([^\\\r\n\t\f]*)(.*)", re.DOTALL)
_UP_TO_NAME_DELIMITER = re.compile(rb"([^\\^=]*)(.*)", re.DOTALL)


def _bare(term: str) -> str:
    """Writers vary the spaces, hyphens and case of a defined term."""
    return re.sub(r"[^A-Z0-9]", "", term.upper())


_CODECS = {_bare(term): codec for term, codec in python_encoding.items()}
_CODECS |= {"UTF8": "utf_8", "ISOIR203": "iso8859_15", "ISO2022IR203": "iso8859_15"}


def codecs_of(declared: bytes) -> list[str]:
    """Python's codec for each value of a Specific Character Set. The first is the default."""
    terms = declared.decode(_UNDECLARED).split("\\")
    return [_CODECS.get(_bare(term), _UNDECLARED) for term in terms]


def decode_text(data: bytes, codec: str, *, person_name: bool) -> str:
    """Text that starts in ``codec`` and may change it by ISO 2022 escape sequences."""
    up_to_delimiter = _UP_TO_NAME_DELIMITER if person_name else _UP_TO_DELIMITER
    parts = [data.partition(_ESCAPE)[0].decode(codec, "replace")]
    for escape, run in _ESCAPED_RUN.findall(data):
        named = codec if escape == _TO_ASCII else CODES_TO_ENCODINGS.get(escape, codec)
        if named.startswith("iso2022_jp"):
            # Half of a kanji may look like a delimiter, so these runs end only at an escape.
            parts.append((escape + run).decode(named, "replace"))
        else:
            within, after = up_to_delimiter.findall(run)[0]
            parts.append(within.decode(named, "replace") + after.decode(codec, "replace"))
    return "".join(parts)
