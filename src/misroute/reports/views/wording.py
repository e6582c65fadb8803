"""Figures, calls and confusions in words, the same for `report` and `diff`."""

from collections.abc import Sequence

from misroute.core.outcomes import Outcome
from misroute.core.results import Result, Turn
from misroute.core.text import count, shorten
from misroute.providers.prices import dollars
from misroute.reports.confusion import Confusion
from misroute.reports.usage import Totals
from misroute.reports.views.model import Span, Text

NOTHING = "-"
LONGEST_QUOTE = 400
_MOST_NAMES = 8


def quote(text: object) -> Span:
    return Span(shorten(str(text), LONGEST_QUOTE))


def names(items: Sequence[object]) -> list[str | Span]:
    parts: list[str | Span] = []
    for item in items[:_MOST_NAMES]:
        parts += [", ", quote(item)]
    more = len(items) - _MOST_NAMES
    return [*parts[1:], f" and {more:,} more" if more > 0 else ""]


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return NOTHING
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def points(delta: float) -> str:
    return f"{delta * 100:+.{2 if abs(delta) < 0.001 else 1}f}" if delta else "0.0"


def p_value(p: float) -> str:
    return "<0.0001" if p < 0.0001 else f"{p:.4f}" if p < 0.01 else f"{p:.3f}"


def number(value: int | None) -> str:
    return NOTHING if value is None else f"{value:,}"


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.{0 if value >= 0.01 else 2}f} ms"


def price(totals: Totals) -> str:
    if totals.cost is None:
        return "unknown"
    unknown = f" + {totals.unpriced:,} unpriced" if totals.unpriced else ""
    return dollars(totals.cost) + unknown


def answer(result: Result) -> str:
    """What the model did, step by step."""
    sample = result.typical_sample
    if sample is None:
        return ""
    if not result.outcome.scored:
        return sample.reason or ""
    said = [_step(step, result.outcome) for step in sample.steps]
    if result.outcome is Outcome.FILTERED_OUT:
        said[-1:] = ["not asked"]
    return ", then ".join(said)


def expectation(result: Result) -> str:
    return ", then ".join(result.expected)


def reason(result: Result) -> str:
    sample = result.typical_sample
    return (sample and result.outcome.scored and sample.reason) or ""


def passes(result: Result) -> str:
    passed = sum(sample.outcome is Outcome.PASS for sample in result.samples)
    return f"{passed} of {count(len(result.samples), 'sample')} passed"


def confusion(cell: Confusion) -> Text:
    expected, got, cases = cell
    if expected is None:
        return [quote(got), f" was an extra call in {count(cases, 'case')}"]
    share: list[str | Span] = [f"{cases:,} of ", quote(expected), "'s cases"]
    return (
        ["the answer was unusable in ", *share] if got is None else [quote(got), " took ", *share]
    )


def _step(step: Turn, outcome: Outcome) -> str:
    calls = " and ".join(map(str, step.calls)) or "no call"
    shows_text = step.text and (not step.calls or outcome is Outcome.WRONG_REPLY)
    return f'{calls}: "{shorten(step.text or "", 200)}"' if shows_text else calls
