"""What people write in a spreadsheet's cells: names of tools, arguments, tags and flags."""

import ast
import re
import sys
from collections.abc import Container, Iterator
from typing import Any

from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, Unquoted, compact
from misroute.core.schemas import SchemaView
from misroute.core.text import shorten, well_formed
from misroute.files.jsonfile import parse_json
from misroute.importers.new_cases import Remarks

_NEXT_TAG = re.compile(r"[,;\n]")
_PAIR = re.compile(r"([\w$.-]+) *(?:=|: )(.*)", re.S)
_NEXT_PAIR = re.compile(r"\n|[;,](?= *[\w$.-]+ *(?:=|: ))")
_NUMBER_OR_BOOLEAN = re.compile(r"[-+]?[0-9]{1,100}(\.[0-9]+)?|true|false|True|False|TRUE|FALSE")
_QUOTES = (("'", "'"), ("“", "”"), ("‘", "’"))  # spreadsheets curl them
_ARGS_REMEDY = 'Write {"order_id": "A1001"}, with straight quotes, or order_id=A1001; limit=5.'

_NO_TOOL = re.compile(r"\(?(no[ _-]?(tools?|calls?|tool[ _-]calls?)|none)\)?\.?", re.I)
_NAME_KEY = re.compile(r"(tool|function)?_?name|tool", re.I)
_ARGUMENTS_KEY = re.compile(r"(tool_?|input_?)?(param(eter)?s|arg(ument)?s|input)|kwargs", re.I)
_CALLS_REMEDY = 'Write [{"name": "get_order", "arguments": {"order_id": "A1"}}], or [] for no tool.'
_NAME = re.compile(r"\w[\w.&+-]*")
_JOINT = re.compile(r"( or |\|| and |[,;\n]|(?<!\S)[&+]|[&+](?!\S)(?<!\+\+))", re.I)
_TIGHT_JOINT = re.compile(r"[&+]")
_TIGHT_BAR = re.compile(r"\S\|\S")
_OR = (" or ", "|")
_MOST_JOINTS = 8  # within one known name
_NAMES_REMEDY = (
    "Write `no_tool`, a name, `a, b` for both or `a or b`. Arguments go under `args`. "
    "The names of the tools under --tools are read whatever they hold."
)

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0", "falsch", "faux", "falso"), False),
}
_FLAGS = (
    _BOOLEANS | dict.fromkeys(("x", "✓", "✔", "1.0", "ja"), True) | {"0.0": False, "nein": False}
)
_PLAIN = re.compile(r"[-+]?([0-9]{1,100}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_TWO_READINGS = re.compile(r"[-+]?[1-9][0-9]{0,2}(?P<mark>[.,])[0-9]{3}")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]{1,100},[0-9]+([eE][-+]?[0-9]{1,2})?")
_GROUPED = re.compile(
    r"""(?P<whole>[-+]?[1-9][0-9]{0,2}(?P<mark>[.,'’\s])(?:[0-9]{2,3}(?P=mark)){0,30}[0-9]{3})
        (?:(?!(?P=mark))[.,](?P<fraction>[0-9]+))?""",
    re.VERBOSE,
)


def read_arguments(cell: str) -> list[JsonObject]:
    """Returns an object for each call. The cell is JSON, or `name=value` pairs for one call."""
    if not cell.startswith(("{", "[")):
        return [_pairs(cell)]
    try:
        value = parse_json(well_formed(compact(parse_json(cell))))
    except ValueError as error:
        problem = f"`args` is not valid JSON: {getattr(error, 'msg', error)}"
        raise InputError(problem, _ARGS_REMEDY) from None
    if isinstance(value, dict):
        return [value]
    objects: list[Any] = value
    if not all(isinstance(each, dict) for each in objects):
        raise InputError("`args` lists something other than objects", _ARGS_REMEDY)
    return objects


def read_calls(cell: str) -> tuple[list[str], list[JsonObject]]:
    """Returns the names and the arguments of a JSON list of calls, as eval tools export it."""
    try:
        try:
            value = parse_json(cell)
        except ValueError:
            value = ast.literal_eval(cell)  # as pandas writes a list
        value = parse_json(well_formed(compact(value)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError(f"`{shorten(cell, 60)}` is not valid JSON", _CALLS_REMEDY) from None
    names, arguments = [], []
    for call in value if isinstance(value, list) else [value]:
        name = call
        own: Any = {}
        if isinstance(call, dict):
            name, own = _name_and_arguments(call)
        if not isinstance(name, str) or not name.strip() or not isinstance(own, dict):
            raise InputError(f"`{shorten(compact(call), 60)}` is no call", _CALLS_REMEDY)
        names.append(name.strip())
        arguments.append(own)
    return names, arguments


def _name_and_arguments(call: JsonObject) -> tuple[Any, Any]:
    if isinstance(call.get("function"), dict):
        call = call["function"]
    name = None
    arguments: Any = {}
    for key, member in call.items():
        if _NAME_KEY.fullmatch(key):
            name = member
        elif _ARGUMENTS_KEY.fullmatch(key):
            arguments = member or arguments
        elif key not in ("id", "type", "description", "reasoning", "output") and member:
            raise InputError(f"a call has the unknown key `{shorten(key, 60)}`", _CALLS_REMEDY)
    if isinstance(arguments, str) and arguments.startswith("{"):
        [arguments] = read_arguments(arguments)
    return name, arguments


def read_tags(cell: str) -> list[str]:
    return list(dict.fromkeys(map(sys.intern, _split(_NEXT_TAG, cell))))  # rows share them


def read_flag(cell: str, column: str) -> bool:
    flag = _FLAGS.get(cell.strip().lower())
    if flag is None:
        raise InputError(f"`{column}` is `{shorten(cell, 60)}`", "Write yes or no.")
    return flag


def _split(separator: re.Pattern[str], cell: str) -> list[str]:
    """Returns the parts of a cell that hold anything, without the space around them."""
    return [part.strip() for part in separator.split(cell) if part.strip()]


def _pairs(cell: str) -> JsonObject:
    arguments: JsonObject = {}
    for part in _split(_NEXT_PAIR, cell.rstrip(";")):
        pair = _PAIR.fullmatch(part)
        if pair is None:
            problem = f"`{shorten(part, 60)}` under `args` is not name=value"
            raise InputError(problem, _ARGS_REMEDY)
        name, value = pair.groups()
        if name in arguments:
            remedy = "For several calls, write a JSON list with an object for each."
            raise InputError(f"`args` gives `{name}` twice", remedy)
        arguments[sys.intern(name)] = _value(value.strip())
    return arguments


def _value(text: str) -> Any:
    """Reads a value. As in a case file, the tool's schema decides if a bare `1001` is text."""
    if text.startswith(('"', "[", "{")):
        return read_arguments(f'{{"value": {text}}}')[0]["value"]
    if len(text) > 1 and (text[0], text[-1]) in _QUOTES:
        return text[1:-1]
    if text == "null":
        return None
    if _NUMBER_OR_BOOLEAN.fullmatch(text):
        return Unquoted(text)
    return text


class NameReader:
    """Reads `expect` and `forbid`. A `known` name is that tool, whatever it looks like."""

    def __init__(self, known: Container[str], alone: Container[str], remarks: Remarks) -> None:
        """`alone` has the texts that fill a cell of the sheet, for where no tool is known."""
        self._known = known
        self._alone = alone
        self._remarks = remarks

    def alternatives(self, cell: str, at: Location) -> list[list[str]]:
        """Returns the tools of each alternative: `a, b or none` is both a and b, or no call."""
        groups: list[list[str]] = [[]]
        has_bar = False
        for part, joint in self._parts(cell):
            if part:
                groups[-1] += self._names(part, at)
            if joint.lower() in _OR:
                groups.append([])
            if joint == "|":
                has_bar = True
        alternatives = [self._tools(names, cell) for names in groups]
        if has_bar:
            self._explain_bar(cell, alternatives, at)
        return alternatives

    def listed(self, names: list[str], cell: str) -> list[str]:
        """Returns the tools among the names of a JSON list, which are never split."""
        if not names:
            return []
        return self._tools(names, cell)

    def names(self, cell: str, at: Location) -> list[str]:
        """Returns the tools that a cell lists, or none for `no_tool` and its other spellings."""
        if cell.startswith("["):
            return self.listed(read_calls(cell)[0], cell)
        first, *others = self.alternatives(cell, at)
        if others:
            raise _unreadable(cell)
        return first

    def _parts(self, cell: str) -> Iterator[tuple[str, str]]:
        """Yields each part with the joint after it. A joint within a known name is none."""
        pieces = [*_JOINT.split(cell), ""]
        start = 0
        while start < len(pieces):
            end = start + 1
            for later in range(end + 2, min(len(pieces), end + 2 * _MOST_JOINTS + 1), 2):
                if "".join(pieces[start:later]).strip() in self._known:
                    end = later
            yield "".join(pieces[start:end]).strip(), pieces[end]
            start = end + 1

    def _names(self, part: str, at: Location) -> list[str]:
        """Reads `a&b` and `a+b`, which may be one name or two."""
        pieces = _TIGHT_JOINT.split(part)
        if part in self._known or len(pieces) == 1:
            return [part]
        if self._are_known(pieces):
            return pieces
        shown = shorten(part, 60)
        if all(pieces) and ("&" not in part or all(piece in self._alone for piece in pieces)):
            self._remarks.add(f"Read `{shown}` as several tools (for one, give --tools)", at)
            return pieces
        self._remarks.add(f"Read `{shown}` as one tool's name (for two, write `a, b`)", at)
        return [part]

    def _tools(self, names: list[str], cell: str) -> list[str]:
        """Returns the tools among one alternative's names. `no_tool` can't stand beside one."""
        tools = []
        for name in names:
            if name not in self._known:
                if _means_no_tool(name):
                    continue
                if not _NAME.fullmatch(name):
                    raise _unreadable(cell)
            tools.append(sys.intern(name))  # rows share them
        if not names or 0 < len(tools) < len(names):
            raise _unreadable(cell)
        return tools

    def _are_known(self, names: list[str]) -> bool:
        return all(name in self._known for name in names)

    def _explain_bar(self, cell: str, alternatives: list[list[str]], at: Location) -> None:
        """Says that `|` was read as `or`, or refuses it where it may be a part of a name."""
        if _TIGHT_BAR.search(cell) and not all(map(self._are_known, alternatives)):
            problem = f"`{shorten(cell, 60)}` may be one tool's name, or several tools"
            remedy = "Write `a or b` for either and `a, b` for both. For a name, give --tools."
            raise InputError(problem, remedy)
        self._remarks.add("Read `|` as `or`, so any one passes (for both, write `a, b`)", at)


def _means_no_tool(name: str) -> bool:
    return _NO_TOOL.fullmatch(" ".join(name.split())) is not None


def _unreadable(cell: str) -> InputError:
    return InputError(f"`{shorten(cell, 60)}` does not name tools", _NAMES_REMEDY)


class ValueReader:
    """Reads a sheet's `12,5` and `yes` as a number and a boolean, where a tool takes no text."""

    def __init__(self, column: str, *, may_group_by_points: bool) -> None:
        """`may_group_by_points`: the sheet has decimal commas, so `1.234` may be a thousand."""
        self._column = column
        self._may_group_by_points = may_group_by_points

    def read(self, value: Any, schema: SchemaView, name: str) -> Any:
        """Returns the value of the argument `name`, with the types that its schema asks for."""
        if isinstance(value, dict):
            members = {}
            for key, member in value.items():
                members[key] = self.read(member, schema.member(key), key)
            return members
        if isinstance(value, list):
            return [self.read(item, schema.element(), name) for item in value]
        if not isinstance(value, str) or schema.says_string:
            return value
        text = value.strip().replace("−", "-")
        cell = f"the column `{self._column}` has `{shorten(value, 60)}` for `{name}`"
        takes_number = not schema.types.isdisjoint(("number", "integer"))
        if takes_number and (number := self._number(text, schema, cell)):
            return Unquoted(number)
        if "boolean" in schema.types and text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        if takes_number:
            remedy = "Write only the number, as in 1234.5, or leave the argument out."
            raise InputError(f"{cell}, which takes a number", remedy)
        if "boolean" in schema.types:
            raise InputError(f"{cell}, which takes a boolean", "Write true or false.")
        return value

    def _number(self, text: str, schema: SchemaView, cell: str) -> str | None:
        """Returns the number as JSON spells it, or None if the text is none."""
        if found := _TWO_READINGS.fullmatch(text):
            mark = found["mark"]
            if mark == "," or self._may_group_by_points or "number" not in schema.types:
                whole, small = text.replace(mark, ""), text.replace(mark, ".")
                remedy = f"Write {whole}, or {small}0 if it has decimals."
                raise InputError(f"{cell}, which may mean {whole} or {small}", remedy)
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
