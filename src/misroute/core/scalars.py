"""YAML scalars that keep the text that was typed."""

import re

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
