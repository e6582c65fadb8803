"""Whether names and descriptions let a model choose between the tools."""

import re
from collections.abc import Iterator

from misroute.core.jsontext import readable
from misroute.core.text import count, shorten
from misroute.core.tool import Tool
from misroute.linting import rules
from misroute.linting.findings import Finding, Offer
from misroute.linting.words import FILLER, VERBS, adds_nothing, word_set, words

_MANY_TOOLS = 20
# These are filler in a description, but real things in many applications.
_EMPTY = FILLER - word_set("action call function item process request task text")


def check(offer: Offer) -> Iterator[Finding]:
    catalogue = offer.catalogue
    for tool in catalogue:
        yield from _description(tool)
        if _says_nothing(tool.name):
            yield Finding(rules.VAGUE_NAME, f"{tool.name} doesn't say what it acts on", tool)
    for pair in offer.look_alikes:
        names = f"{pair.first.name} and {pair.second.name}"
        if pair.by_name and pair.pointers < 2:
            yield Finding(rules.SIMILAR_NAMES, f"{names} look alike", pair.first, pair.second)
        if not pair.pointers and pair.by_text:
            message = f"{names} overlap, and neither names the other"
            yield Finding(rules.SIMILAR_TOOLS, message, pair.first, pair.second)
    if len(catalogue) > _MANY_TOOLS and not offer.has_filter:
        size = (
            f"{count(len(catalogue), 'tool')}, an estimated {catalogue.estimated_tokens:,} tokens"
        )
        yield Finding(rules.MANY_TOOLS, f"every request holds {size}")


def quoted(description: str) -> str:
    return readable(shorten(re.sub(r"\s+", " ", description), 60))


def _description(tool: Tool) -> Iterator[Finding]:
    description = (tool.description or "").strip()
    if not description:
        yield Finding(rules.MISSING_DESCRIPTION, f"{tool.name} has no description", tool)
    elif adds_nothing(description, tool.name):
        message = f"{tool.name} is described only as {quoted(description)}"
        yield Finding(rules.VAGUE_DESCRIPTION, message, tool)


def _says_nothing(name: str) -> bool:
    said = [word for word in words(name) if not (word.isdigit() or len(word) == 1)]
    if said[:1] in (["do"], ["perform"], ["process"], ["call"], ["function"]):
        said = [word for word in said[1:] if word != "action"]
    return bool(name) and all(word in _EMPTY or word in VERBS for word in said)
