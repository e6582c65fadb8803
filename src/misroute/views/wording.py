"""Figures, calls and confusions in words, the same for `report` and `diff`."""

from collections.abc import Sequence

from misroute.client.prices import dollars
from misroute.core.answers import Outcome
from misroute.core.results import Result, Turn
from misroute.core.text import count, shorten
from misroute.reports.usage import Spending, requests_of
from misroute.views.model import Span

NOTHING = "-"
_LONGEST_QUOTE = 400
_MOST_NAMES = 8
USAGE_HEADERS = ["requests", "tokens in", "of them cached", "tokens out", "cost"]


def quote(text: object) -> Span:
    return Span(shorten(str(text), _LONGEST_QUOTE))


def names(items: Sequence[object], most: int = _MOST_NAMES) -> list[str | Span]:
    """The first few items with commas between them, and a count of the rest."""
    parts: list[str | Span] = []
    for item in items[:most]:
        if parts:
            parts.append(", ")
        parts.append(quote(item))
    if len(items) > most:
        parts.append(f" and {len(items) - most:,} more")
    return parts


def percent(share: float | None) -> str:
    """A share as a percentage. Only all is 100%, and only none is 0%."""
    if share is None:
        return NOTHING
    if 0 < share < 1:
        share = min(max(share, 0.001), 0.999)
    return f"{share:.1%}"


def points(delta: float) -> str:
    """A difference between two shares, in percentage points."""
    if delta == 0:
        return "0.0"
    if abs(delta) < 0.001:
        return f"{delta * 100:+.2f}"
    return f"{delta * 100:+.1f}"


def p_value(p: float) -> str:
    if p < 0.0001:
        return "<0.0001"
    if p < 0.01:
        return f"{p:.4f}"
    return f"{p:.3f}"


def number(value: int | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,}"


def seconds(value: float | None) -> str:
    if value is None:
        return NOTHING
    if value >= 1:
        return f"{value:.2f} s"
    if value >= 0.01:
        return f"{value * 1000:.0f} ms"
    return f"{value * 1000:.2f} ms"


def usage(spent: Spending) -> list[str]:
    """The cells that stand under USAGE_HEADERS."""
    return [
        number(spent.requests),
        number(spent.input),
        number(spent.cached_input),
        number(spent.output),
        _cost(spent),
    ]


def answer(result: Result) -> str:
    """What the model did, turn by turn."""
    sample = result.typical_sample
    if sample is None:
        return ""
    if not result.outcome.scored:
        return sample.reason or ""
    said = [_turn(turn, result.outcome) for turn in requests_of(sample)]
    if result.outcome is Outcome.FILTERED_OUT:
        said.append("not asked")
    elif not said:
        said = [shorten(each.text, 200) for each in sample.side if each.text] or ["no call"]
    return ", then ".join(said)


def expectation(result: Result) -> str:
    return ", then ".join(result.expected)


def reason(result: Result) -> str:
    """Why a scored result failed, or else nothing."""
    sample = result.typical_sample
    if sample is None or not result.outcome.scored:
        return ""
    return sample.reason or ""


def passes(result: Result) -> str:
    passed = sum(sample.outcome is Outcome.PASS for sample in result.samples)
    return f"{passed} of {count(len(result.samples), 'sample')} passed"


def _cost(spent: Spending) -> str:
    if spent.cost is None:
        return "unknown"
    if spent.unpriced:
        return f"{dollars(spent.cost)} + {spent.unpriced:,} unpriced"
    return dollars(spent.cost)


def _turn(turn: Turn, outcome: Outcome) -> str:
    calls = " and ".join(map(str, turn.calls)) or "no call"
    if turn.hosted:
        calls = f"{calls} (the provider ran {', '.join(turn.hosted)})"
    if turn.text and (not turn.calls or outcome is Outcome.WRONG_REPLY):
        return f'{calls}: "{shorten(turn.text, 200)}"'
    return calls
