"""What our words mean. The HTML page explains each in the first section that uses it."""

import re
from collections.abc import Iterable

from misroute.core.answers import Outcome
from misroute.views.model import Entries, Lines, Section, Table, Text, spans

OUTCOMES: dict[str, str] = {
    Outcome.FILTERED_OUT: "the suite's filter withheld a needed tool",
    Outcome.MALFORMED_CALL: "a call was written as text, or could not be read",
    Outcome.TRUNCATED: "the answer was cut off",
    Outcome.BLOCKED: "a content filter stopped the answer",
    Outcome.EMPTY: "neither a call nor a reply",
    Outcome.FORBIDDEN_TOOL: "a call that the case forbids",
    Outcome.UNKNOWN_TOOL: "a call to a tool that was not offered",
    Outcome.UNWANTED_CALL: "a call beyond those expected",
    Outcome.MISSED_CALL: "an expected call was not made",
    Outcome.WRONG_TOOL: "another tool than the expected one",
    Outcome.INVALID_ARGUMENTS: "the right tool, with arguments that its schema refuses",
    Outcome.WRONG_ARGUMENTS: "the right tool, with other arguments than expected",
    Outcome.UNCONFIRMED: "the suite's confirm policy did not decide as expected",
    Outcome.WRONG_REPLY: "the reply does not match",
    Outcome.ERROR: "the model could not be asked, or the case could not be judged",
    Outcome.STALE: "the request changed since it was recorded",
    Outcome.UNRECORDED: "it has no recording yet",
}

# What a case's status or change says about it.
STATUSES = {
    "broken": "it passed and now fails, or it fails in a worse way",
    "partly fixed": "it now picks the right tools, but still fails",
    "failed by chance": "it failed once, but not when it was asked again",
    "passed by chance": "it passed once, but not when it was asked again",
    "fails either way": "it fails with the old request too",
    "unscored": "it has no usable recording, so it neither passes nor fails",
}

_NO_COST = (
    "the model has no published price, or gave no token counts. For a cost, set "
    "price: {input: …, output: …} on the model in its suite, in USD per million tokens"
)

# These are known wherever they stand in our own words.
_WORDS = {
    "unscored": STATUSES["unscored"],
    "draft": "nobody has confirmed what it expects, so it counts in nothing",
    "held-out": "the case played no part in choosing the edits",
    "cost unknown": _NO_COST,
    "unpriced": _NO_COST,
}

# These are known only as the whole of a table's header or cell.
_IN_TABLES = {
    "selection": "cases with the right tools, whatever their arguments",
    "overall": "cases that pass every check",
    "scored": "cases that have an answer to judge",
    "over-calls": "cases with a call too many",
    "missed": "cases that lack an expected call",
    "95%": "the range in which the true figure probably lies",
    "precision": "of the calls to a tool, those that were expected",
    "recall": "of the times that a tool was needed, those when it was chosen",
    "p50": "half of the requests took at most this long; likewise p90, p95 and p99",
    "unknown": _NO_COST,
}

_MEANINGS = _WORDS | _IN_TABLES | OUTCOMES
_WORD = re.compile(rf"\b(?:{'|'.join(sorted(_WORDS, key=len, reverse=True))})\b")
_OUTCOME = re.compile(rf"\b(?:{'|'.join(OUTCOMES)})\b")
# In prose, "error" or "empty" is an outcome only if it stands alone in brackets.
_LONE_OUTCOME = re.compile(rf"\(({'|'.join(OUTCOMES)})\)")


def terms_in(section: Section, heading: Text) -> dict[str, str]:
    """The terms that a section and its heading use, with their meanings."""
    found = _WORD.findall(_own_words([heading]))
    for block in section.listings:
        if isinstance(block, Lines):
            words = _own_words(block.items)
            found += _WORD.findall(words) + _LONE_OUTCOME.findall(words)
        elif isinstance(block, Entries):
            titles = _own_words(entry.title for entry in block.items)
            found += _WORD.findall(titles) + _OUTCOME.findall(titles)
        elif isinstance(block, Table):
            found += _in_table(block)
    return {term: _MEANINGS[term] for term in found}


def _in_table(table: Table) -> list[str]:
    cells = list(table.headers)
    for row in table.items:
        cells += row
    words = _own_words(cells)
    found = []
    for piece in re.split(r"[\n()]", words):
        if piece.strip() in _IN_TABLES:
            found.append(piece.strip())
    return found + _WORD.findall(words) + _OUTCOME.findall(words)


def _own_words(texts: Iterable[Text]) -> str:
    """The texts without what they quote, a part on each line."""
    parts = []
    for text in texts:
        for span in spans(text):
            if span.style not in ("quoted", "removed", "added"):
                parts.append(span.text.lower())
    return "\n".join(parts)
