"""What a header says about the side and the body part."""
# ruff: noqa: RUF001

import re
from typing import Literal

from pydicom import Dataset

from senometry.results import Laterality
from senonode.dicom.attributes import items, term, text, texts
from senonode.domain.text import words
from senonode.eligibility.codes import concept


def _pattern(whole_words: str, stems: str) -> re.Pattern[str]:
    """Match any of ``whole_words``, or any of ``stems`` even inside a compound word."""
    return re.compile(rf"\b(?:{'|'.join(whole_words.split())})\b|{'|'.join(stems.split())}")


# Both lists match the output of ``words``: lower case, without accents.
_BREAST = _pattern(
    r"""mamm?as? mammae mammell[ae] mamm?ari[aeo]s? mammary mammaires? mamar[ae]? seins? sen[oi]s?
    brust bruste borst(?:en)? brost(?:et|en)? bryst(?:et|er)? rin(?:ta|nan|nat|tojen) piersi?
    sutk(?:a|ow) prsu prsou prsnik\w* emlo dojk[aei] meme payudara sani(?:lor)? μαστ(?:ου|ων|οσ)""",
    r"""breast(?!\s?bone) mamma(?:sono|ultra|echo|us\b|diagn) mamm?o(?:gra|sono|\b) senolog
    brust(?:ultra|sono|drus) borstecho (?:молочн|грудн)\w*\sжелез молочн\w*\sзалоз
    乳腺 乳房 유방 ثدي เตานม""",
)
_OTHER_ORGAN = _pattern(
    r"""heart herz hart coeur cuore corazon coracao serca tte tee ett eto lvef dse card tavi
    vascular vasc veins? venous venen? veine\w* venos[ao]s? lima rima ima cabg dvt cca ica
    neck hals cou collo cuello pescoco tarczyc\w+ abd abdo liver leber foie fegato higado figado
    renal kidneys? nieren? reins? ob obs gyn fetal testis testes msk shoulder knee hip lungs?
    pleura\w* sinus sinusal paranasal\w* sternum""",
    r"""cardi kardi echocard herzecho valv(?:e|ul) aort coronar koronar carot karot arter vaskul
    bypass herceptin trastuzumab ejection thyro thyre tiroid tireoid schilddr schildklier parotid
    abdom addom pelvi obstet pregnan gyna?ec transvag endovag prostat scrot testic musculosk
    brust(?:korb|wand|bein) borstkas internal\smammary mamm?a(?:ria|ire)\sintern
    сердц карди эхокг щитовид сонн артери брюшн
    心[脏臓臟动動超エ] 頸 頚 颈 甲状腺 甲狀腺 動脈 动脉 腹 심장 동맥 갑상 복부""",
)
_DIAGNOSIS = re.compile(
    r"\b(?:(?:breast|mamma) (?:ca|cancer|[ck]ar[cz]inom\w*)(?! screening)"
    r"|(?:ca|cancer|cancro|carcinom\w*) (?:of the |of |du |de |da |della |al )?"
    r"(?:breast|sein|seno|mamm?a\w*))\b|乳腺癌|유방암"
)
"""A patient's disease, which says nothing of what was scanned."""
_AXILLA = _pattern("axil+a[es]? axil+a(?:ry?|ire) aisselles? ascell[ae] oksels?", "lymph 腋")
_NEUTRAL_BODY_PARTS = _pattern(
    r"chest thorax small\s?parts? superficial soft\s?tissue unknown unspecified other none", "^$"
)
# Image Type value 3 (PS3.3 C.8.5.6.1.1), where the words above do not already cover it.
_OTHER_APPLICATIONS = frozenset(
    {"ENDOCAVITARY", "ENDORECTAL", "NEONATAL HEAD", "OPHTHALMIC", "RETROPERITONEAL"}
)

_SIDES: dict[str, Laterality] = {
    **dict.fromkeys(("L", "LEFT", "left", "left-breast"), "L"),
    **dict.fromkeys(("R", "RIGHT", "right", "right-breast"), "R"),
}


def stated_sides(dataset: Dataset) -> set[Laterality]:
    """Every side that the attributes and codes of a header name."""
    stated = [term(dataset, key) for key in ("ImageLaterality", "Laterality", "FrameLaterality")]
    for path in (
        ("AnatomicRegionSequence",),
        ("AnatomicRegionSequence", "AnatomicRegionModifierSequence"),
        ("PrimaryAnatomicStructureSequence",),
        ("PrimaryAnatomicStructureSequence", "PrimaryAnatomicStructureModifierSequence"),
    ):
        stated += map(concept, items(dataset, *path))
    return {"L", "R"} if "B" in stated else {_SIDES[side] for side in stated if side in _SIDES}


def body_part(dataset: Dataset) -> Literal["breast", "other"] | None:
    """What an ultrasound header says the image shows, or ``None`` if it does not say.

    Another organ anywhere outweighs the breast, with one exception: in a study that is described
    as covering both, an image that is itself labelled as breast counts as one. The patient's
    history and the reason for the study are never read, since a heart is often scanned because
    of a breast cancer.
    """
    named = [text(dataset, "BodyPartExamined"), *_coded(dataset, "AnatomicRegionSequence")]
    if any(not _BREAST.search(p) and not _NEUTRAL_BODY_PARTS.search(p) for p in map(words, named)):
        return "other"
    application = "".join(texts(dataset, "ImageType")[2:3])
    image = words(
        *named,
        application,
        *(text(dataset, k) for k in ("SeriesDescription", "ProtocolName", "ProcessingFunction")),
    )
    if _OTHER_ORGAN.search(image) or application.upper() in _OTHER_APPLICATIONS:
        return "other"

    study = words(*_study_descriptions(dataset))
    image_is_breast, study_is_breast = (
        _BREAST.search(_DIAGNOSIS.sub("", t)) for t in (image, study)
    )
    if _OTHER_ORGAN.search(study):
        return "breast" if image_is_breast and study_is_breast else "other"
    # A breast examination takes in the axilla, but a lymph node is not what the model knows.
    series = words(text(dataset, "SeriesDescription"))
    if _AXILLA.search(series) and not _BREAST.search(series):
        return "other"
    if image_is_breast or (study_is_breast and not _AXILLA.search(image)):
        return "breast"
    return "other" if _AXILLA.search(f"{image} {study}") else None


def _study_descriptions(dataset: Dataset) -> list[str]:
    found = []
    for holder in (dataset, *items(dataset, "RequestAttributesSequence")):
        for keyword in (
            "StudyDescription",
            "RequestedProcedureDescription",
            "ScheduledProcedureStepDescription",
            "PerformedProcedureStepDescription",
        ):
            found.append(text(holder, keyword))
        for keyword in (
            "ProcedureCodeSequence",
            "RequestedProcedureCodeSequence",
            "ScheduledProtocolCodeSequence",
            "PerformedProtocolCodeSequence",
        ):
            found += _coded(holder, keyword)
    return found


def _coded(dataset: Dataset, keyword: str) -> list[str]:
    """Each code of a sequence in words."""
    return [
        "breast"
        if "breast" in concept(item)
        else text(item, "CodeMeaning") or text(item, "CodeValue")
        for item in items(dataset, keyword)
    ]
