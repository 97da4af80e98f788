"""A mammogram's view and side as radiographers and scanners write them: ``RMLO``, ``L CC ID``."""

import re
from dataclasses import dataclass

from senonode.eligibility.vocabulary import LONGEST_DESCRIPTION, pattern, words_and_numbers

_SPELLED_OUT = {
    "cc": re.compile(r"\b[ck]ranio ?[ck]aud\w+|\bcraneo ?caudal"),
    "mlo": re.compile(r"\b(medio ?lateral\w* obli\w+|obli\w+ medio ?lateral\w*|oml)\b"),
}
# The ACR's order: side, technique (spot or magnified), view, then a roll or a displaced implant.
_VIEW = re.compile(r"\b([lr]?)(s?m?|ms)(cc|mlo)(id|r[lmsi]|np|ac|[lr])?\b")
_OTHER_VIEW = re.compile(r"\b[lr]?m?(xcc[lm]?|ecc|ml|lm|lmo|sio|iso|fb|tan|cv)\b|exagger")
_LEFT = pattern(r"l lt left links? linke gauche sinistra sx izquierda izq esquerda")
_RIGHT = pattern(r"r rt right rechts? rechte droite? destra derecha direita")


@dataclass(frozen=True)
class Label:
    """All that one text says of the view. It may name several, or none."""

    views: frozenset[str]
    """``CC``, ``MLO`` or ``other``."""
    sides: frozenset[str]
    displaced: bool
    spot: bool
    magnified: bool


def label_of(text: str) -> Label:
    """What a View Position, a code's meaning or a description says."""
    phrase = words_and_numbers(text[:LONGEST_DESCRIPTION])
    for abbreviation, spelled_out in _SPELLED_OUT.items():
        phrase = spelled_out.sub(abbreviation, phrase)
    found = _VIEW.findall(phrase)
    views = {view.upper() for _, _, view, _ in found}
    if _OTHER_VIEW.search(phrase):
        views.add("other")
    letters = {letter for side, _, _, after in found for letter in (side, after)}
    sides = {
        side
        for side, named in (("L", _LEFT), ("R", _RIGHT))
        if side.lower() in letters or (found and named.search(phrase))
    }
    techniques = "".join(technique for _, technique, _, _ in found)
    displaced = "id" in letters or re.search(r"\b(id|eklund|implant displaced)\b", phrase)
    return Label(
        views=frozenset(views),
        sides=frozenset(sides),
        displaced=bool(displaced),
        spot="s" in techniques,
        magnified="m" in techniques,
    )
