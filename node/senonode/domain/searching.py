"""Names and identifiers folded for searching, so that spelling and punctuation do not matter.

Folding is done here and not in SQL, so that SQLite and PostgreSQL find the same studies.
"""

import re
import unicodedata

_UNDECOMPOSED = str.maketrans(
    {
        "æ": "ae",
        "ð": "d",
        "đ": "d",
        "ħ": "h",
        "\u0131": "i",
        "ł": "l",
        "ø": "o",
        "œ": "oe",
        "þ": "th",
    }
    # Unicode counts these apostrophes as letters.
    | dict.fromkeys("\u02b9\u02bb\u02bc\u02be\u02bf", "")
)
_AS_IN_PASSPORTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})


def search_text(patient_id: str, accession_number: str, name: str) -> str:
    """What a study is found by: each spelling of its identifiers and of its name's parts."""
    parts = [patient_id, accession_number, *re.split(r"[\^=]", name)]
    return " ".join(spelling for part in parts for spelling in spellings(part))


def search_words(typed: str) -> list[list[str]]:
    """The spellings of each word of a search. A study matches if it has one of every word."""
    found = (spellings(word) for word in re.split(r"[\s,^=]+", typed))
    return [word for word in found if word]


def spellings(text: str) -> list[str]:
    """Lower-case letters and digits only: Müller gives ``muller`` and ``mueller``."""
    lower = unicodedata.normalize("NFKC", text).casefold()
    both = (_plain(lower), _plain(lower.translate(_AS_IN_PASSPORTS)))
    return [spelling for spelling in dict.fromkeys(both) if spelling]


def _plain(lower: str) -> str:
    apart = unicodedata.normalize("NFKD", lower).translate(_UNDECOMPOSED)
    return "".join(filter(str.isalnum, apart))
