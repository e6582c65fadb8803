"""Reads a sheet's `12,5` and `yes` as a number and a boolean, where a tool takes no text."""

import re
from typing import Any

from misroute.core.errors import InputError, Location
from misroute.core.scalars import Unquoted
from misroute.core.schemas import SchemaView
from misroute.core.text import shorten

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0", "falsch", "faux", "falso"), False),
}
_PLAIN = re.compile(r"[-+]?([0-9]{1,100}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_TWO_READINGS = re.compile(r"[-+]?[1-9][0-9]{0,2}(?P<mark>[.,])[0-9]{3}")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]{1,100},[0-9]+([eE][-+]?[0-9]{1,2})?")
_GROUPED = re.compile(
    r"""(?P<whole>[-+]?[1-9][0-9]{0,2}(?P<mark>[.,'’\s])(?:[0-9]{2,3}(?P=mark)){0,30}[0-9]{3})
        (?:(?!(?P=mark))[.,](?P<fraction>[0-9]+))?""",
    re.VERBOSE,
)


class ValueReader:
    """Converts the arguments of one sheet."""

    def __init__(self, column: str, *, may_group_by_points: bool) -> None:
        """`may_group_by_points`: the sheet has decimal commas, so `1.234` may be a thousand."""
        self._column = column
        self._may_group_by_points = may_group_by_points

    def read(self, value: Any, schema: SchemaView, name: str, at: Location) -> Any:
        """Returns the value of the argument `name`, with the types that its schema asks for."""
        if isinstance(value, dict):
            members = {}
            for key, member in value.items():
                members[key] = self.read(member, schema.member(key), key, at)
            return members
        if isinstance(value, list):
            return [self.read(item, schema.element(), name, at) for item in value]
        if not isinstance(value, str) or schema.says_string:
            return value
        text = value.strip().replace("−", "-")
        cell = f"the column `{self._column}` has `{shorten(value, 60)}` for `{name}`"
        takes_number = not schema.types.isdisjoint(("number", "integer"))
        if takes_number and (number := self._number(text, schema, cell, at)):
            return Unquoted(number)
        if "boolean" in schema.types and text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        if takes_number:
            remedy = "Write only the number, as in 1234.5, or leave the argument out."
            raise InputError(f"{cell}, which takes a number", remedy, at)
        if "boolean" in schema.types:
            raise InputError(f"{cell}, which takes a boolean", "Write true or false.", at)
        return value

    def _number(self, text: str, schema: SchemaView, cell: str, at: Location) -> str | None:
        """Returns the number as JSON spells it, or None if the text is none."""
        if found := _TWO_READINGS.fullmatch(text):
            mark = found["mark"]
            if mark == "," or self._may_group_by_points or "number" not in schema.types:
                whole, small = text.replace(mark, ""), text.replace(mark, ".")
                remedy = f"Write {whole}, or {small}0 if it has decimals."
                raise InputError(f"{cell}, which may mean {whole} or {small}", remedy, at)
        if _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", ".")
        elif not _PLAIN.fullmatch(text):
            found = _GROUPED.fullmatch(text)
            if found is None:
                return None
            text = found["whole"].replace(found["mark"], "")
            if found["fraction"]:
                text += f".{found['fraction']}"
        return str(Unquoted(text).value)


def has_decimal_comma(cell: str) -> bool:
    """Whether a cell gives an argument a value such as `12,5`, which has no other reading."""
    return re.search(r'[=:] *"?[-+]?[0-9.]++,[0-9]{1,2}"?\s*([;}\n]|$)', cell) is not None
