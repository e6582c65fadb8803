"""Finds what varies in an application's requests, and writes a narrow `pin` for each such text.

A text varies if two runs differ in it, or if it tells today's date, the time or a path of this
machine. Its pin names the words before it, and matches nowhere else in the requests.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from misroute.core.edits import changes_by_path

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAY = r"(?:Mon|Tue|Tues|Wed|Wednes|Thu|Thurs|Fri|Sat|Satur|Sun)(?:day)?"
_MONTH = rf"(?:{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|20\d{6}"
    rf"|{_MONTH} \d{{4}}|{_MONTH}\.? +{_DAY}(?:,? \d{{4}})?"
    rf"|{_DAY}[ -](?:of )?{_MONTH}(?:,?[ -]\d{{4}})?"
)
_TIME = (
    r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[AaPp][Mm])?"
    r"(?:Z| ?(?:UTC|GMT)?[+-]\d\d:?\d\d| UTC| [A-Z]{2,3}T)?"
)
_MOMENT = re.compile(
    rf"(?:{_WEEKDAY},? )?(?P<date>{_DATE})(?:(?:T|,? (?:at )?){_TIME}(?: \d{{4}})?)?"
    rf"(?: \({_WEEKDAY}\)|,? {_WEEKDAY})?|(?P<time>{_TIME})|{_WEEKDAY}"
)
_FRACTION = r"-?\d+\.\d+(?:e-\d+)?"
_TOKEN = re.compile(rf"(?:{_MOMENT.pattern}|{_FRACTION})(?![\w-])|[\w-]+|\s+|.")
_SPEAKS_OF_NOW = re.compile(
    r"(?i)\b(today|tomorrow|yesterday|now|current\w*|it is|it's|(date|time|day)( is|:))\W[^.\n]*$"
)
_PATH = r"[\w.~:/\\@+-]*\w"
_PLACEHOLDER = re.compile("⟦.*?⟧")
_WORD = re.compile(r"\W*\w+\W*")
_ANCHOR_WORDS = (3, 6, 12)
_ANCHOR_ROOM = 200  # characters
_DAY_SECONDS = 86400


@dataclass(frozen=True)
class Surroundings:
    """What tells a text of this day and machine from any other."""

    now: datetime  # in the local zone
    folders: Mapping[str, str]  # the machine's own, each with the text that stands for it
    source: str = ""  # the application's files. A date that is written in them is not today's.


@dataclass
class Variation:
    """What varies in the requests."""

    pins: dict[str, str] = field(default_factory=dict)  # as a suite has them
    kinds: list[str] = field(default_factory=list)  # what they hide, such as "today's date"
    unpinned: list[str] = field(default_factory=list)  # a text for each that no narrow pin fits


@dataclass(frozen=True)
class _Span:
    """A part of a text that varies."""

    start: int
    end: int
    kind: str
    shapes: tuple[str, ...]  # expressions for it, the plainest first
    fixed: str


def find_variation(first: Any, second: Any, surroundings: Surroundings) -> Variation:
    """Compares two JSON values, which have a placeholder wherever the prompt stands."""
    variation = Variation()
    spans: dict[str, list[_Span]] = {}
    for text, other in _paired_texts(first, second, "", variation.unpinned):
        found = [*_paths(text, surroundings), *_moments(text, surroundings)]
        found += _differences(text, other, variation.unpinned)
        spans[text] = _apart([*spans.get(text, []), *found])
    for text, its_spans in spans.items():
        start = 0
        for position, span in enumerate(its_spans):
            end = len(text)
            if position + 1 < len(its_spans):
                end = its_spans[position + 1].start
            pattern = _narrow_pattern(text, span, start, end, spans)
            start = span.end
            if pattern is None:
                variation.unpinned.append(f"{span.kind} in `{_excerpt(text, span)}`")
                continue
            variation.pins.setdefault(pattern, span.fixed)
            if span.kind not in variation.kinds:
                variation.kinds.append(span.kind)
    return variation


def _paired_texts(
    first: Any, second: Any, path: str, unpinned: list[str]
) -> Iterator[tuple[str, str]]:
    """Yields each text between placeholders with its counterpart, and notes other differences."""
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        first, second = dict(enumerate(first)), dict(enumerate(second))
    if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
        for key in first:
            yield from _paired_texts(first[key], second[key], f"{path}.{key}", unpinned)
    elif isinstance(first, str) and isinstance(second, str) and _are_cut_alike(first, second):
        yield from zip(_PLACEHOLDER.split(first), _PLACEHOLDER.split(second), strict=True)
    elif first != second:
        unpinned.append("\n".join(changes_by_path(first, second, path.lstrip("."))))
        yield from _paired_texts(first, first, path, unpinned)


def _are_cut_alike(first: str, second: str) -> bool:
    return _PLACEHOLDER.findall(first) == _PLACEHOLDER.findall(second)


def _differences(text: str, other: str, unpinned: list[str]) -> Iterator[_Span]:
    """Yields the values in which two texts differ. Where their wording does, that is noted."""
    if text == other:
        return
    lines, other_lines = text.splitlines(keepends=True), other.splitlines(keepends=True)
    if len(lines) != len(other_lines):
        unpinned.append("\n".join(changes_by_path(text, other, "text")))
        return
    offset = 0
    for line, other_line in zip(lines, other_lines, strict=True):
        values = _differing_values(line, other_line)
        if values is None:
            unpinned.append("\n".join(changes_by_path(line.strip(), other_line.strip(), "text")))
        for value, other_value in values or []:
            yield _value_span(offset + value.start(), value[0], other_value)
        offset += len(line)


def _differing_values(line: str, other: str) -> list[tuple[re.Match[str], str]] | None:
    """Returns each value of a line that differs, with the other's. None if the wording differs."""
    tokens, others = list(_TOKEN.finditer(line)), list(_TOKEN.finditer(other))
    if len(tokens) != len(others):
        return None
    values = []
    words = 0
    for token, other_token in zip(tokens, others, strict=True):
        if token[0] == other_token[0]:
            continue
        if not re.search(r"\w", token[0]) or not re.search(r"\w", other_token[0]):
            return None
        if (token[0] + other_token[0]).isalpha():
            words += 1
        values.append((token, other_token[0]))
    if words > 1:  # one may be an id without a digit
        return None
    return values


def _value_span(start: int, value: str, other: str) -> _Span:
    end = start + len(value)
    if _MOMENT.fullmatch(value) and not value.isdecimal():
        return _Span(start, end, "the time", (_moment_shape(value),), value)
    if re.fullmatch(_FRACTION, value):
        return _Span(start, end, "a number", (r"[\d.e-]*\d",), value)
    if (value + other).isdecimal():
        return _Span(start, end, "a number", (r"\d+",), value)
    if (value + other).isalpha():
        return _Span(start, end, "an id", (r"[\w-]+",), value)
    shapes = (r"[\w-]+", rf"[\w-]{{{len(value)}}}")
    return _Span(start, end, "an id", shapes, re.sub(r"[^\W_]", "0", value))  # it may be a token


def _paths(text: str, surroundings: Surroundings) -> Iterator[_Span]:
    for folder in sorted(surroundings.folders, key=len, reverse=True):
        for match in re.finditer(rf"(?<![\w.-]){re.escape(folder)}(?![\w-])", text):
            fixed = surroundings.folders[folder]
            yield _Span(*match.span(), "a path of this machine", (_PATH, ".+?"), fixed)


def _moments(text: str, surroundings: Surroundings) -> Iterator[_Span]:
    """Yields what tells the date or the time. Two runs seldom differ in that."""
    for token in _TOKEN.finditer(text):
        value = token[0]
        before = text[max(0, token.start() - 40) : token.start()]
        if re.fullmatch(r"\d{10}(\d{3})*(\.\d+)?", value):
            if abs(int(value[:10]) - surroundings.now.timestamp()) < _DAY_SECONDS:
                yield _Span(*token.span(), "the time", (r"[\d.]*\d",), value)
        elif (moment := _MOMENT.fullmatch(value)) and _is_now(moment, before, surroundings):
            kind = "the time" if moment["time"] else "today's date"
            yield _Span(*token.span(), kind, (_moment_shape(value),), value)


def _is_now(moment: re.Match[str], before: str, surroundings: Surroundings) -> bool:
    """Whether a date or a time is the present one, and no policy's that happens to equal it."""
    is_announced = _SPEAKS_OF_NOW.search(before) is not None
    if not is_announced and moment[0] in surroundings.source:
        return False
    clocks = [surroundings.now, surroundings.now.astimezone(UTC)]
    if is_announced:  # perhaps in another zone
        clocks += [surroundings.now + timedelta(hours=hours) for hours in range(-24, 25)]
    for clock in clocks:
        if moment["date"]:
            is_now = _is_day_of(moment["date"], clock)
        elif moment["time"]:
            hour, minute = map(int, re.findall(r"\d+", moment["time"])[:2])
            is_now = (clock.hour * 60 + clock.minute - hour * 60 - minute) % 720 <= 2
        else:
            is_now = is_announced and moment[0][:3] == clock.ctime()[:3]
        if is_now:
            return True
    return False


def _is_day_of(date: str, clock: datetime) -> bool:
    numbers = [int(digits) for digits in re.findall(r"\d+", date)]
    for number, month in enumerate(_MONTHS, start=1):
        if month in date:
            numbers.append(number)
    year, month_number, day = clock.year, clock.month, clock.day
    spellings = [
        [year, month_number, day],
        [year % 100, month_number, day],
        [month_number, day],
        [year, month_number],
        [int(f"{clock:%Y%m%d}")],
    ]
    return sorted(numbers) in map(sorted, spellings)


def _moment_shape(moment: str) -> str:
    """Returns an expression for any date or time that is written like this one."""
    shape = ""
    for piece in re.findall(r"\d+|[A-Za-z]+| +|.", moment):
        if piece.isdecimal():
            shape += r"\d+"
        elif piece.isalpha() and len(piece) > 1:
            shape += "[A-Za-z]+"
        elif piece.isspace():
            shape += r"\s+"
        elif piece in "+-" and ":" in shape:  # the zone's
            shape += "[+-]"
        else:
            shape += _escaped(piece)
    return shape


def _apart(spans: Sequence[_Span]) -> list[_Span]:
    """Returns the spans in the order of the text. Of two that overlap, the first stands."""
    kept: list[_Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if not kept or kept[-1].end <= span.start:
            kept.append(span)
    return kept


def _narrow_pattern(
    text: str, span: _Span, start: int, end: int, spans: Mapping[str, Sequence[_Span]]
) -> str | None:
    """Returns an expression that matches the span, and nothing in any text that doesn't vary.

    The text from `start` to `end` is the same in every run, but for the span.
    """
    for pattern in _patterns(text, span, start, end):
        expression = re.compile(pattern)
        if (span.start, span.end) not in map(re.Match.span, expression.finditer(text)):
            continue
        if all(_is_narrow(expression, each, span, spans[each]) for each in spans):
            return pattern
    return None


def _is_narrow(expression: re.Pattern[str], text: str, span: _Span, spans: Sequence[_Span]) -> bool:
    alike = {(each.start, each.end) for each in spans if each.shapes == span.shapes}
    return all(match.span() in alike for match in expression.finditer(text))


def _patterns(text: str, span: _Span, start: int, end: int) -> Iterator[str]:
    """Yields expressions for the span, with more and more of the words around it."""
    words_before = _WORD.findall(text[max(start, span.start - _ANCHOR_ROOM) : span.start])
    words_after = _WORD.findall(text[span.end : min(end, span.end + _ANCHOR_ROOM)])
    for number in _ANCHOR_WORDS:
        before = "".join(words_before[-number:]) or text[start : span.start]
        after = "".join(words_after[:number]).rstrip() or text[span.end : end]
        # An anchor in the same sentence outlasts an edit to the sentence before.
        sentence = re.split(r"[.!?]\s+|\n", before)[-1]
        if number == _ANCHOR_WORDS[0] and _WORD.search(sentence):
            before = sentence
        behind = f"(?<={_escaped(before)})" if before else ""
        ahead = f"(?={_escaped(after)})" if after else ""
        if after == text[span.end :] and not _WORD.search(after):
            ahead = f"(?={_escaped(after)}$)"
        if span.start == 0:
            behind = "^"
        if span.end == len(text):
            ahead = "$"
        for shape in span.shapes:
            if _WORD.search(before) and not shape.endswith("?"):
                yield behind + shape
            yield behind + shape + ahead


def _escaped(text: str) -> str:
    """Escapes only what an expression would misread, so that a pin is easy to read."""
    text = re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)
    return text.replace("\n", r"\n").replace("\r", r"\r").replace("\t", r"\t")


def _excerpt(text: str, span: _Span) -> str:
    return " ".join(text[max(0, span.start - 30) : span.end + 30].split())
