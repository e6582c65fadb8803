"""YAML scalars that keep the text that was typed."""

import re

BOOLEANS = {
    spelling: word == "true"
    for word in ("true", "false")
    for spelling in (word, word.title(), word.upper())
}


_CODE = re.compile(r"\+[0-9]+|0[0-9]+")


class Unquoted(str):
    """A scalar that looks like a number or a boolean. Its use decides whether it is one."""

    __slots__ = ()

    @property
    def value(self) -> bool | int | float:
        if self in BOOLEANS:
            return BOOLEANS[self]
        return int(self) if self.lstrip("+-").isdigit() else float(self)

    @property
    def is_code(self) -> bool:
        """Whether a number would lose part of it, as with `00123` and `+4930123`."""
        return _CODE.fullmatch(self) is not None
