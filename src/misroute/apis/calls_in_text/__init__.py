"""Finds a call that the model wrote into its text, where no application would run it.

A leak has the shape of a call (`shapes`, `records`), and stands as the answer (`quoted`).
"""

from collections.abc import Iterator
from itertools import islice

from misroute.apis.calls_in_text import records, shapes
from misroute.apis.calls_in_text.plain import plain, without_invisibles
from misroute.apis.calls_in_text.quoted import stands_as_answer
from misroute.apis.calls_in_text.shapes import Candidate
from misroute.core.catalogue import Catalogue
from misroute.core.text import one_line

# These three bound the work, whatever the text holds.
_EDGE = 20_000  # characters at each end of a text in which every shape is sought
_MOST_SHAPES = 100  # of one kind, in one part of the text
_CONTEXT = 2_000  # characters on each side of a tag between the ends


def leaked_call(text: str, offered: Catalogue) -> str | None:
    """Returns the start of the call that leaked into the text, or None if the text is a reply."""
    text = without_invisibles(text)
    plain_text = plain(text)
    for lead_in, span in _parts(plain_text):
        part = lead_in + plain_text[span]
        standing = []
        for find in (shapes.call_tags, records.calls, shapes.labelled, shapes.bound_names):
            for shape in islice(find(part, offered), _MOST_SHAPES):
                if stands_as_answer(part, shape):
                    standing.append(shape)
                    break
        if standing:
            return _quote(lead_in + text[span], standing)
    return None


def _parts(text: str) -> Iterator[tuple[str, slice]]:
    """Yields the parts of a text to search: all of it, or its ends and what is around a tag.

    Each has a lead-in, so that what was cut in mid-line does not seem to start one.
    """
    if len(text) <= 2 * _EDGE:
        yield "", slice(None)
        return
    yield "", slice(_EDGE)
    yield "and ", slice(-_EDGE, None)
    for tag in islice(shapes.CALL_TAG.finditer(text, _EDGE), _MOST_SHAPES):
        yield "and ", slice(tag.start() - _CONTEXT, tag.end() + _CONTEXT)


def _quote(text: str, standing: list[Candidate]) -> str:
    start = min(shape.start for shape in standing)
    while start > 0 and not text[start - 1].isspace():
        start -= 1
    return one_line(text[start : start + 1000], 160)
