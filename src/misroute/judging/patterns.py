"""Searches text with a user's regular expression, within a time limit."""

from misroute.core.errors import CaseError
from misroute.core.jsontext import composed, readable
from misroute.core.limits import PATTERN_SECONDS
from misroute.core.matchers import compile_pattern
from misroute.core.text import shorten


def search(pattern: str, text: str) -> bool:
    """Says whether the text has a match. Raises CaseError if that can't be found out."""
    try:
        return compile_pattern(pattern).search(composed(text), timeout=PATTERN_SECONDS) is not None
    except TimeoutError:
        raise too_slow(pattern, text) from None
    except ValueError as error:
        problem = f"the regular expression `{shorten(pattern, 200)}` can't be read: {error}"
        raise CaseError(f"{problem}. Mend it.") from None


def too_slow(pattern: str, text: str) -> CaseError:
    """Returns the error for a search that ran out of time."""
    return CaseError(
        f"the regular expression `{shorten(pattern, 200)}` took more than {PATTERN_SECONDS} "
        f"seconds on {shorten(readable(text), 80)}. Rewrite it so that it can match a text in "
        "only one way: a repeat within a repeat, as in `(a+)+`, is the usual cause."
    )
