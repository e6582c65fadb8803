"""Showing other people's text: safely, briefly, and as it was before and is now."""

import difflib
import math
import re
from typing import Literal

from misroute.core.secrets import scrub

Mark = Literal["same", "removed", "added"]
SIDES: tuple[tuple[str, Mark], ...] = (("before", "removed"), ("now", "added"))

BOM = "\ufeff"

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|\s+|.")
_SENTENCE_START = re.compile(r"(?<=[.!?]\s)(?=\S)|(?<=\n)(?=\S)|(?<=[。！？])(?=\S)")
_ABBREVIATION = re.compile(r"\b(e\.g|i\.e|vs|etc)\.\s$")
_LONGEST_DIFF = 4000  # words; difflib is quadratic


def printable(text: str, *, multiline: bool = False) -> str:
    """Returns the text without secrets, and with no control character to steer a terminal."""

    def spell(match: re.Match[str]) -> str:
        if multiline and match[0] == "\n":
            return "\n"
        return ascii(match[0])[1:-1]

    return _CONTROL.sub(spell, scrub(text))


def well_formed(text: str) -> str:
    """Joins surrogate pairs that a stream split, and replaces halves that stay alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def shorten(text: str, width: int) -> str:
    """Returns at most `width` characters of the text, with `…` where it is cut."""
    text = scrub(text)  # a part of a secret would not be found later
    if len(text) <= width:
        return text
    return text[: width - 1] + "…"


def one_line(text: str, width: int) -> str:
    return shorten(" ".join(text.split()), width)


def sentences(text: str) -> list[str]:
    """Returns a text's sentences, each with the space that follows it."""
    found: list[str] = []
    for piece in filter(None, _SENTENCE_START.split(text)):
        if found and _ABBREVIATION.search(found[-1][-8:]):
            found[-1] += piece
        else:
            found.append(piece)
    return found


def count(number: int, noun: str) -> str:
    """Returns a number with its noun, as in "1 case" and "1,200 cases"."""
    if number != 1:
        noun += "s"
    return f"{number:,} {noun}"


def listing(names: list[str], most: int = 3) -> str:
    """Returns the first few names, as in "a, b, c and 2 more"."""
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def estimate_tokens(text: str) -> int:
    """Estimates a text's tokens without a tokenizer: four bytes of UTF-8 to a token."""
    return math.ceil(len(text.encode("utf-8", "replace")) / 4)


def word_diff(before: str, after: str) -> list[tuple[Mark, str]]:
    """Returns the runs of text that were kept, removed and added, in reading order."""
    old, new = _WORD.findall(scrub(before)), _WORD.findall(scrub(after))
    head, tail = shared_ends(old, new)
    runs: list[tuple[Mark, str]] = [("same", "".join(old[:head]))]
    for kept, removed, added in _blocks(old[head : len(old) - tail], new[head : len(new) - tail]):
        runs += [("same", kept), ("removed", removed), ("added", added)]
    runs.append(("same", "".join(old[len(old) - tail :])))
    return [run for run in runs if run[1]]


def brief_diff(before: str, after: str, context: int) -> list[tuple[Mark, str]]:
    """Returns a word diff that keeps only so many characters on each side of a change."""
    runs = word_diff(before, after)
    for index, (change, text) in enumerate(runs):
        lead = trail = ""
        if index > 0:
            lead = text[:context]
        if index < len(runs) - 1:
            trail = text[-context:]
        if change == "same" and len(text) > len(lead + trail) + 1:
            runs[index] = (change, f"{lead}…{trail}")
    return runs


def before_and_now(before: str, after: str) -> list[str]:
    """Returns a line for an old text and one for the new, with only the words near a change."""
    runs = brief_diff(before, after, context=40)
    lines = []
    for label, own in SIDES:
        text = "".join(words for mark, words in runs if mark in ("same", own))
        if text != text.strip():  # which would not show
            text = f'"{text}"'
        lines.append(printable(f"{label:<9} {text or '(nothing)'}"))
    return lines


def shared_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """Returns how many items two lists share at their start, and how many more at their end."""
    head = _shared_length(old, new)
    return head, _shared_length(old[head:][::-1], new[head:][::-1])


def _shared_length(old: list[str], new: list[str]) -> int:
    shortest = min(len(old), len(new))
    for index in range(shortest):
        if old[index] != new[index]:
            return index
    return shortest


def _blocks(old: list[str], new: list[str]) -> list[tuple[str, str, str]]:
    """Returns (kept, removed, added) triples. Changes only a space apart become one."""
    if max(len(old), len(new)) > _LONGEST_DIFF:
        return [("", "".join(old), "".join(new))]
    blocks: list[tuple[str, str, str]] = []
    kept = ""
    opcodes = difflib.SequenceMatcher(None, old, new).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in opcodes:
        removed = "".join(old[old_start:old_end])
        added = "".join(new[new_start:new_end])
        if tag == "equal":
            kept = removed
            continue
        if blocks and kept.isspace():
            kept_before, removed_before, added_before = blocks.pop()
            blocks.append(
                (kept_before, removed_before + kept + removed, added_before + kept + added)
            )
        else:
            blocks.append((kept, removed, added))
        kept = ""
    return [*blocks, (kept, "", "")]
