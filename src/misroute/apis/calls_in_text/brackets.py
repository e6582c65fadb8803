"""Reads brackets and objects as models write them: in any quotes, broken, or cut off."""

import re

_STRING = r""""(?:[^"\\]|\\.)*+"?|(?<![\w\\])'(?:[^'\\\n]|\\.)*+'"""
_TOKEN = re.compile(rf"{_STRING}|[()\[\]{{}},]", re.S)
_KEY = re.compile(r"""\s*+\\?["']?([\w$@.-]{1,64})\\?["']?\s*+(?:=>|[:=])\s*+""")


def split_items(text: str, opening: int) -> tuple[list[str], int]:
    """Returns what commas separate in the bracket at `opening`, and where that bracket ends.

    One that is never closed ends with the text.
    """
    items = []
    start = opening + 1
    depth = 0
    for token in _TOKEN.finditer(text, opening):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
        if depth == 0 or (depth == 1 and token[0] == ","):
            if item := text[start : token.start()].strip():
                items.append(item)
            start = token.end()
        if depth == 0:
            return items, token.end()
    if item := text[start:].strip():
        items.append(item)
    return items, len(text)


def members(items: list[str]) -> dict[str, str]:
    """Returns the value of each item that has a key, as it is written."""
    found = {}
    for item in items:
        if key := _KEY.match(item):
            found[key[1]] = item[key.end() :]
    return found


def members_of(value: str) -> dict[str, str]:
    """Returns the members of a value that is an object. Any other value has none."""
    if not value.startswith("{"):
        return {}
    return members(split_items(value, 0)[0])
