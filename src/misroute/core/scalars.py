"""YAML scalars that keep the text that was typed, and what they are equal to."""

import re
import unicodedata
from typing import Any

BOOLEANS = {
    "true": True,
    "True": True,
    "TRUE": True,
    "false": False,
    "False": False,
    "FALSE": False,
}

_CODE = re.compile(r"\+[0-9]+|0[0-9]+")


class Unquoted(str):
    """A scalar that looks like a number or a boolean. Its use decides whether it is one."""

    __slots__ = ()

    @property
    def value(self) -> bool | int | float:
        if self in BOOLEANS:
            return BOOLEANS[self]
        if self.lstrip("+-").isdigit():
            return int(self)
        return float(self)

    @property
    def is_code(self) -> bool:
        """Whether a number would lose part of it, as with `00123` and `+4930123`."""
        return _CODE.fullmatch(self) is not None


def composed(text: str) -> str:
    """Returns the one spelling of a text that Unicode can write in several, as it can `ü`."""
    return unicodedata.normalize("NFC", text)


def is_same_scalar(expected: Any, value: Any) -> bool:
    """Compares what a case wrote with a JSON value. An unquoted `1.10` also equals that text."""
    if isinstance(expected, str) and isinstance(value, str):
        return composed(expected) == composed(value)
    if isinstance(expected, Unquoted):
        expected = expected.value
    if isinstance(value, bool) != isinstance(expected, bool):  # to Python, True == 1
        return False
    return bool(expected == value)
