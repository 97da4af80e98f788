"""The words by which descriptions name the breast and other organs, in many languages.

Every pattern matches the output of ``words``: lower case, without accents.
"""
# ruff: noqa: RUF001

import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Literal

from senonode.domain.text import words

BodyPart = Literal["breast", "axilla", "other"]

LONGEST_DESCRIPTION = 256
"""The standard allows 64 characters. More than this many are not read."""


def words_and_numbers(*phrases: str) -> str:
    """As ``words``, with a number parted from the word before it: ``RCC2`` gives ``rcc 2``."""
    return re.sub(r"(?<=[a-z])(?=\d)", " ", words(*phrases))


def pattern(whole_words: str, stems: str = "") -> re.Pattern[str]:
    """Match any of ``whole_words``, or any of ``stems`` even inside a compound word."""
    return re.compile("|".join([rf"\b(?:{'|'.join(whole_words.split())})\b", *stems.split()]))


_BREAST = pattern(
    r"""mamm?as? mammae mammell[ae] mamm?ari[aeo]s? mammary mammaires? mamar[ae]? seins bruste
    borsten rin(?:nat|tojen) piersi sutk(?:a|ow|i) prs[auy]? prsou prsnik\w* emlo\w* dojk[aeiu]
    dojki дојк\w+ payudara sanilor memeler\w* krut(?:u|ies) brjost\w* brsts? tuyen\svu
    μαστ(?:ου|ων|οσ|οι) שדיים پستان सतन""",
    r"""breast mamma(?:sono|ultra|echo|us\b|diagn|biop|stanz) mamm?o(?:gra|sono|\b) senolog mastolog
    brust(?:ultra|sono|drus) borstecho brostultra rintarauha rinnanaar gyna?ecomast ginecomast
    gynakomast (?:молочн|грудн)\w*\sжелез молочн\w*\sзалоз млечн\w*\sжлез
    乳腺 乳房 [双雙左右]侧?乳 유방 ثدي ثداء เตานม""",
)
_SCAN = r"us|usg|u\ss|ul|uz|uls|ultra\w+|sono\w*"
_SIDE = r"l|r|lt|rt|left|right|bi?lat\w*|unilat\w*"
_LINK = r"(?:(?:ett|en|de|del|du|des|al|le|il|i|el|los|der|die|van|av|af|a|d|un)\s)*"


def _either(signs: str) -> str:
    return "|".join([_SCAN, _SIDE, *signs.split()])


def _beside(word: str, signs: str) -> str:
    """``word`` next to one of ``signs``: its own language's terms for a scan or for a side."""
    return rf"\b(?:{_either(signs)})\s{_LINK}(?:{word})\b|\b(?:{word})\s(?:{_either(signs)})\b"


_ROMANCE = r"eco\w* dx sx ds destr[oa] sinistr[oa] derechos? izquierdos? der izq ambos entrambi"
# These also mean a sinus, the chest, "same", "his" or "seen", so each needs a second sign.
_TWO_MEANINGS = {
    "sen[oi]s?": _ROMANCE,
    "sein": r"echo\w* droite? gauche dt gche d g nodule \w*biopsie cytoponction",
    "meme": r"sag sol iki her tarafli",
    "vu": r"sieu\sam(?:\s(?:2|hai))? trai phai (?:2|hai)\sben",
    "brust": r"rechte?[rn]?s? linke?[rn]?s? re li bds beidse\w+",
    "borst": r"echo\w* rechter linker rechts links re li bdz",
    "br[oy]st(?:et|en|er)?": r"hoger vanster hojre hoyre venstre dx sin",
    "rin(?:ta|nan)": r"uaa?\w* oikean? vasen vasemman",
    "sani?(?:ul)?": r"eco\w* drept stang dr stg",
    "שד": r"אולטר\w+ סונר ימין שמאל",
}
_WITH_A_SIGN = re.compile("|".join(_beside(*pair) for pair in _TWO_MEANINGS.items()))
_BY_ITSELF = re.compile("|".join(_TWO_MEANINGS))
# A sinus, a saint or "the same" thing is named by the next word, of which there are too many to
# list. So these count only at the end, or before a sign or a word that any order may have.
_QUALIFIED = re.compile(
    "|".join(
        rf"\b{word}\s(?!(?:{_either(_TWO_MEANINGS[word])}"
        r"|e|ed|y|si|ve|con|per|por|[ck]ontrol\w*|screening|q[sie]{1,2}|\d+)\b)"
        for word in ("sen[oi]s?", "meme", "sani?(?:ul)?")
    )
)
_NOT_EVIDENCE = re.compile(
    # A patient's disease or a department says nothing of what was scanned.
    r"\b(?:(?:breast|mamma) (?:ca|cancer|[ck]ar[cz]inom\w*)(?! screening)"
    r"|(?:ca|cancer|cancro|carcinom\w*) (?:of the |of |du |de |da |della |al )?"
    r"(?:breast|sein|seno|mamm?a\w*)|rak\w* (?:piersi|sutka|prsu|dojke)|ung thu (?:tuyen )?vu"
    r"|breast ?(?:bone|fe[ed]\w*|milk)|breast (?:clinic|cent(?:er|re)|unit)"
    r"|au sein d\w*|(?:dich|a|ai) vu)\b|рак\w* молочн\w* желез\w*|乳腺癌|유방암"
)
_OTHER_ORGAN = pattern(
    r"""heart herz coeur cuore corazon coracao serca kalp tte tee lvef tavi veins? venous venen?
    veine\w* venos[aoi]s? lima rima ima cabg dvt neck hals cou collo cuello pescoco boyun tarczyc\w+
    tuyen\sgiap abd abdo liver leber foie fegato higado figado spleen gallbladder bladder
    renal kidneys? nieren? reins fetal fetus testis testes msk shoulder knee hips? elbow wrist ankle
    thigh calf groin inguinal hernia lungs? pleura\w* sinusal paranasal\w* uterus ovary ovaries
    neonatal\shead brain eyes? orbits? salivary mammary\s(?:vasc|vessel|graft|mapping)\w*
    echo\s.*(?:herceptin|trastuzumab|chemo)\w*
    sen[oi]s?\s(?:mascell|maxil|front|sfenoid|esfenoid|nasal|cavern|tars|del\starso|sacro)\w*""",
    r"""(?:\b|ech?o|eko|myo|mio|peri|epi|endo|intra)[ck]ardi herzecho valv(?:e|ul) aort coronar
    koronar carot karot (?<!qu)(?<!ch)(?<!st)arter (?:intra|endo|cerebro)va[sz][ck]ul ejection
    thyro thyre tiroid tireoid schilddr schildklier parotid abdom addom pelvi transvag endovag
    prostat scrot testic musculosk pilonid cranial craniell kraniell o?esophag transthora[ck]i
    endocavit endorect transrect ophthalm retroperiton brust(?:korb|bein) borstkas
    internal\smammary mamm?a(?:ria|ire)\sintern
    сердц карди эхокг щитовид сонн артери брюшн
    心[脏臓臟动動超エ] 頸 頚 颈 甲状腺 甲狀腺 動脈 动脉 腹 심장 동맥 갑상 복부""",
)
_OTHER_SETTING = pattern(
    r"""hart card ett eto dse vascular vasc cca ica rein ob obs gyn sinus\w* sternum baby bebe""",
    r"vaskul bypass herceptin trastuzumab obstet pregnan embaraz gyna?[ekc]+olog brustwand",
)
"""These tell of another examination, unless the same description names the breast."""
_AXILLA = pattern(
    r"axil+a[es]? axil+a(?:ry?|ire)s? aisselles? ascell\w+ oksels? achsel\w* aksil+a\w*", "lymph 腋"
)
_NO_ORGAN = pattern(
    r"chest thorax small\s?parts? superficial soft\s?tissue unknown unspecified other none", "^$"
)
_UNDECLARED_CODECS = ("utf_8", "gbk", "shift_jis", "euc_kr", "cp1251")


def mentions(description: str) -> frozenset[BodyPart]:
    """The parts of the body that one description names."""
    return _mentions(description[:LONGEST_DESCRIPTION])


@lru_cache(maxsize=256)
def _mentions(description: str) -> frozenset[BodyPart]:
    # Without its accent, French "même" would be Turkish for breast.
    marked = re.sub("(?i)même", "", unicodedata.normalize("NFC", description))
    phrase = words_and_numbers(*_readings(marked))
    evidence = _NOT_EVIDENCE.sub("|", phrase)
    found: set[BodyPart] = set()
    if _BREAST.search(evidence) or _WITH_A_SIGN.search(_QUALIFIED.sub("| ", evidence)):
        found.add("breast")
    if _OTHER_ORGAN.search(phrase) or (_OTHER_SETTING.search(phrase) and not found):
        found.add("other")
    if _AXILLA.search(phrase):
        found.add("axilla")
    return frozenset(found)


def named_part(name: str) -> Literal["breast", "other"] | None:
    """What a field that holds a body part and nothing else names. The field is a second sign."""
    found = mentions(name)
    if "other" in found:
        return "other"
    if "breast" in found or _BY_ITSELF.fullmatch(words(name)):
        return "breast"
    return None if _NO_ORGAN.search(words(name)) else "other"


def _readings(description: str) -> list[str]:
    """The text, and what it says if it was written in a character set that went undeclared."""
    found = [description]
    if re.search("[\x80-\xff]{2}", description):
        for codec in _UNDECLARED_CODECS:
            with suppress(UnicodeError):
                found.append(description.encode("latin_1").decode(codec))
    return found
