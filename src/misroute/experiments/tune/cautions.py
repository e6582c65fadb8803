"""The warnings and limits in a description, which every new wording must keep."""

import re

from misroute.core.words import padded, words

SENTENCE_END = re.compile(r"[.;!?](?=\s|$)|[\n。；！？]")
# These only look like a denial or a limit.
IDIOMS = re.compile(r"\b(not (only|just)|no matter|up.to.date)\b|不同|不仅|不但|不论|不管", re.I)

_WRAP = re.compile(r"(?<=[\w,:]) *\n *(?=[a-z])")
_PART_END = re.compile(rf"{SENTENCE_END.pattern}|[()（）]")
_CLAUSE = re.compile(r"(?:[^,:—，：]|[,:](?=\S))+")
_CONDITION = re.compile(r"\s*(if|when|once|after|如果|若)(?![a-z])", re.IGNORECASE)
# These govern the rest of their sentence, as in "Not for gifts, vouchers or refunds".
_OPENER = re.compile(
    r"\b(not|no|never|only|must|cannot|unless|except|exclud\w*|avoid|warn\w*|caution|danger\w*"
    r"|careful\w*|beware|requir(e|es|ed|ing))\b|^\W*(note|important|attention)\W*$"
    r"|n['’]t\b|[不仅只勿禁]|无法|必须|警告|注意",
    re.IGNORECASE,
)
_CAUTION = re.compile(
    r"\b(without|irreversibl\w*|permanent\w*|destructive|overwrit\w*|wipes|deprecated|experimental"
    r"|confirm\w*|approv\w*|limit\w*|restricted|max|maximum|minimum|at most|at least|up to|before"
    r"|always|costs|charges|billed|slow|expensive|sensitive|stale|(may|might) (be|take|fail))\b"
    r"|\b(than|within|under|last) \d|最多|至少|永久|需要",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"(?<![A-Za-z\d-])\d[\d,.]*(?!\d|[Dd]\b)[ -]?(?:[A-Za-z]+|\w)?")


def cautions(description: str) -> list[str]:
    """Returns the passages that warn or set a limit, and the numbers with their units."""
    found = []
    for part in _PART_END.split(_WRAP.sub(" ", description)):
        found += _in_sentence(part)
    return list(map(str.strip, found))


def loses_caution(old: str, new: str) -> bool:
    kept = padded(words(new))
    return any(padded(words(passage)) not in kept for passage in cautions(old))


def _in_sentence(sentence: str) -> list[str]:
    found: list[str] = []
    for clause in _CLAUSE.finditer(sentence):
        text = IDIOMS.sub("", clause[0])
        if _OPENER.search(text):
            if _CONDITION.match(sentence):
                return [sentence]
            return [*found, sentence[clause.start() :]]
        if _CAUTION.search(text):
            found.append(clause[0])
        else:
            found += _QUANTITY.findall(text)
    return found
