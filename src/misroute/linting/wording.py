"""Whether names and descriptions let a model choose between the tools."""

from collections.abc import Iterator

from misroute.core.look_alikes import LookAlikes
from misroute.core.text import count
from misroute.core.tool import Tool
from misroute.core.words import FILLER, VERBS, adds_nothing, identifiers, quoted, word_set, words
from misroute.linting import rules
from misroute.linting.findings import Finding, Offer
from misroute.linting.parts import prose_of

_MANY_TOOLS = 20
_EMPTY_VERBS = word_set("do perform process call function")
# These are filler in a description, but real things in many applications.
_EMPTY = FILLER - word_set("action call function item process request task text")


def check(offer: Offer) -> Iterator[Finding]:
    catalogue = offer.catalogue
    for tool in catalogue.own:
        yield from _description(tool)
        if _says_nothing(tool.full_name):
            yield Finding(rules.VAGUE_NAME, f"{tool.name} doesn't say what it acts on", tool)

    for pair in offer.look_alikes:
        names = f"{pair.first.name} and {pair.second.name}"
        if pair.by_name and _pointers(pair) < 2:
            yield Finding(rules.SIMILAR_NAMES, f"{names} look alike", pair.first, pair.second)
        if pair.by_text and _pointers(pair) == 0:
            message = f"{names} overlap, and neither names the other"
            yield Finding(rules.SIMILAR_TOOLS, message, pair.first, pair.second)

    if len(catalogue.in_view) > _MANY_TOOLS and not offer.has_filter:
        tools = count(len(catalogue.in_view), "tool")
        tokens = f"an estimated {catalogue.in_view.estimated_tokens:,} tokens"
        yield Finding(rules.MANY_TOOLS, f"every request holds {tools}, {tokens}")


def _description(tool: Tool) -> Iterator[Finding]:
    description = (tool.description or "").strip()
    if not description:
        if not tool.is_skill:  # in a skill it is an error
            yield Finding(rules.MISSING_DESCRIPTION, f"{tool.name} has no description", tool)
    elif adds_nothing(description, tool.name):
        message = f"{tool.name} is described only as {quoted(description)}"
        yield Finding(rules.VAGUE_DESCRIPTION, message, tool)


def _says_nothing(name: str) -> bool:
    """Whether a name has only verbs and filler, as `get_data` or `perform_action` has."""
    if not name:
        return False  # that is an invalid name
    said = []
    for word in words(name):
        if len(word) != 1 and not word.isdigit():
            said.append(word)
    telling_words = set(said)
    if said and said[0] in _EMPTY_VERBS:
        telling_words = set(said[1:]) - {"action"}
    return not telling_words.difference(_EMPTY, VERBS)


def _pointers(pair: LookAlikes) -> int:
    """Returns how many of the two name the other in their descriptions."""
    first_points = pair.second.name in identifiers(prose_of(pair.first))
    second_points = pair.first.name in identifiers(prose_of(pair.second))
    return [first_points, second_points].count(True)
