"""Finds what has the shape of a call outside JSON: a tag, labels, or a name before arguments."""

import builtins
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from misroute.core.catalogue import Catalogue
from misroute.core.schemas import properties_of
from misroute.core.tool import Tool


class Likeness(Enum):
    """How much a shape is like a call. The less, the more its surroundings must say."""

    TAG = auto()  # markup that exists only to hold calls
    CLEAR = auto()
    POSSIBLE = auto()  # data may look the same
    CODE = auto()  # so may a line of a program


@dataclass(frozen=True, slots=True)
class Candidate:
    """A stretch of text that has the shape of a call."""

    start: int
    end: int
    likeness: Likeness


_DEEPEST_NAME = 8  # brackets around a name, so that no character is read more often than that

NAME_LABEL = (
    r"(?:(?:tool|function|func|fn|action|api|command|recipient|plugin)[_ -]?(?:name|call|id)?"
    r"|name|call|method|use_tool)"
)
ARGUMENTS_LABEL = (
    r"(?:(?:tool|function|func|fn|action)[_ -]?)?(?:arguments?|(?:kw)?args|param(?:eter)?s|inputs?)"
)
# A tag, a special token, or a word between signs, such as `[ARGS]` or `@@call@@`.
MARKUP = (
    r"<[^<>\s][^<>\n]{0,120}>|\[/?[A-Za-z_]{2,40}\]|\b[A-Z]{2,20}(?:_[A-Z]{2,20}){1,4}\b"
    r"""|[^\w\s"'`.,:;()\[\]{}<>=*/-]{1,4}/?\w{1,40}[^\w\s"'`.,:;()\[\]{}<>=*/-]{1,4}"""
)
CALL_TAG = re.compile(
    r"[<\[][/|]{0,2}(?:\w{1,16}[:|_])?(?:(?:start|begin|end)_(?:of_)?)?"
    r"(?:(?:tool|function)s?[_ -]?(?:call|use|request|code|invocation)s?(?![a-z])"
    r"|use_(?:\w{1,8}_)?tool|invoke name=|function=|python_tag)[^<>\[\]\n]{0,120}(?:[>\]]|$)"
    r"|<\|(?:tool|function|action)[^<>\s]{0,40}>|\|DSML\|\w{0,40}"
    r"|\b(?:to=functions\.|call:default_api:)[\w-]{1,128}",
    re.I,
)
_LABELLED = re.compile(
    rf"(?<![\w\"'])(?P<label>{NAME_LABEL})[^\w\s]{{1,4}}\s{{0,8}}[`\"']?(?P<name>[\w.-]{{1,128}}+)"
    rf"(?:</\w{{1,40}}>|\W){{1,24}}?(?P<arguments>{ARGUMENTS_LABEL})[^\w\s]",
    re.I,
)
_NAME = re.compile(r"(?<![\w.])[^\W\d][\w.-]{0,127}+")
_MEMBER = re.compile(rf"""{NAME_LABEL}["']\s*:\s*["']\Z""")
HTML = re.compile(r"</?(?:html|body|div|span|p|li|ul|ol|td|tr|h\d|a|script|button|form|label)\b")
# What may stand between a name and its arguments.
_GLUE = re.compile(
    rf"(?:{MARKUP}|(?i:{ARGUMENTS_LABEL}|json|with|name|parameter)\b|[^\w({{.]|\d){{0,40}}+"
)
_OBJECT = re.compile(r"""\{\s*+(?:\}|$|\\?["'][^"'\n]{0,64}(?:$|["']\s*+:)|\w+\s*+[:=])""")
_LITERAL = re.compile(r"""["'\[{<]|-?\d[\d.]*$|(?:true|false|none|null)$|$""", re.I)
NAMESPACE = re.compile(r"(?:functions?|tools?|default_api|api)\.|(?:tool_call|call_tool)$")
_ACTION = re.compile(
    r"(?:^|_)(?:get|search|find|look_?up|fetch|list|create|update|delete|cancel|send|book|check"
    r"|query|read|write|run|execute|calculate|browse)(?:_|$|(?=[A-Z]))"
)


_STRING = r""""(?:[^"\\]|\\.)*+"?|(?<![\w\\])'(?:[^'\\\n]|\\.)*+'"""
_TOKEN = re.compile(rf"{_STRING}|[()\[\]{{}},]", re.S)
_KEY = re.compile(r"""\s*+\\?["']?([\w$@.-]{1,64})\\?["']?\s*+(?:=>|[:=])\s*+""")


def find_tool(name: str, offered: Catalogue) -> Tool | None:
    """Returns the offered tool of that name, which may stand behind a namespace."""
    for candidate in (name, name.rpartition(".")[2], name.removesuffix(".call")):
        if candidate in offered:
            return offered.by_name[candidate]
    return None


def parameter_names(tool: Tool) -> Collection[str]:
    return properties_of(tool.parameters or {})


def call_tags(text: str, offered: Catalogue) -> Iterator[Candidate]:
    """Yields the tags whose own name says that they hold a call, as `<tool_call>` does."""
    for tag in CALL_TAG.finditer(text):
        is_link = tag[0].startswith("[") and text.startswith("(", tag.end())
        if not is_link:
            yield Candidate(tag.start(), tag.end(), Likeness.TAG)


def labelled(text: str, offered: Catalogue) -> Iterator[Candidate]:
    """Yields names and arguments that each follow a label, as in `Action: x, Action Input: y`."""
    for found in _LABELLED.finditer(text):
        if re.search(r"\btype\W{1,4}(?:object|string)", text[found.end() : found.end() + 60]):
            continue  # a definition
        labels = f"{found['label']} {found['arguments']}".lower()
        if find_tool(found["name"], offered) or re.search("tool|action|arguments", labels):
            yield Candidate(found.start(), len(text), Likeness.CLEAR)
        elif found["label"].lower() != "name":
            yield Candidate(found.start(), len(text), Likeness.POSSIBLE)


def bound_names(text: str, offered: Catalogue) -> Iterator[Candidate]:
    """Yields each name that arguments follow, in brackets, in tags or as pairs."""
    position = 0
    enclosing: list[int] = []  # where the brackets end that were read and are still open
    while name := _NAME.search(text, position):
        tool = find_tool(name[0], offered)
        position = name.end()
        if _MEMBER.search(text, max(name.start() - 40, 0), name.start()):
            continue  # the whole object decides, in `records`
        enclosing = [end for end in enclosing if end > position]
        if len(enclosing) == _DEEPEST_NAME:
            position = min(enclosing)
            continue
        shape = None
        if text.startswith("(", position):
            items, end = split_items(text, position)
            enclosing.append(end)
            shape = _parenthesised(name, tool, items, end)
        else:
            if glue := _glue_before_object(text, position):
                items, end = split_items(text, glue.end())
                enclosing.append(end)
                shape = _before_object(name, glue, tool, items, end)
            shape = shape or _before_pairs(text, name, tool)
        if shape:
            position = max(position, min(shape.end, text.find("\n", position)))
            yield shape


def _parenthesised(
    name: re.Match[str], tool: Tool | None, items: list[str], end: int
) -> Candidate | None:
    keywords = members(items)
    values = list(keywords.values()) or items
    has_values = bool(values) and all(_LITERAL.match(value) for value in values)
    is_keyed = has_values and (len(keywords) == len(items) or items[0].startswith("{"))
    is_plain = "." not in name[0] or name[0].endswith(".call")
    likeness = None
    if NAMESPACE.match(name[0]) or (tool and (is_plain or is_keyed or name[0] == tool.name)):
        likeness = Likeness.CLEAR if has_values else Likeness.POSSIBLE
    elif hasattr(builtins, name[0]) or len(name[0]) < 3:
        return None
    elif _ACTION.search(name[0]) and is_plain and (is_keyed or (has_values and "_" in name[0])):
        likeness = Likeness.POSSIBLE
    elif is_keyed and name[0][0].islower() and (is_plain or _ACTION.search(name[0].split(".")[-1])):
        likeness = Likeness.CODE
    if likeness is None:
        return None
    return Candidate(name.start(), end, likeness)


def _glue_before_object(text: str, position: int) -> re.Match[str] | None:
    """Returns the signs and tags from a name's end to an object, if such an object follows."""
    glue = _GLUE.match(text, position)
    assert glue is not None  # it may be empty
    if not _OBJECT.match(text, glue.end()):
        return None
    if re.match(r"""["']\s*:|\s*=""", glue[0]):  # a member of an object, or an assignment
        return None
    return glue


def _before_object(
    name: re.Match[str], glue: re.Match[str], tool: Tool | None, items: list[str], end: int
) -> Candidate | None:
    """Returns the shape of `name{...}`, whatever signs and tags stand between the two."""
    text = name.string
    keys = members(items).keys()
    if "properties" in keys:
        return None
    is_json = text[glue.end() + 1 : glue.end() + 40].lstrip().startswith('"')
    if tool:
        if is_json or not keys or not keys.isdisjoint(parameter_names(tool)):
            return Candidate(name.start(), end, Likeness.CLEAR)
        return None
    is_marked = re.search(MARKUP, glue[0]) or text.endswith("call:", 0, name.start())
    is_named_like_a_tool = "_" in name[0].strip("_") or _ACTION.search(name[0])
    is_attached = not glue[0].strip("\"'>")  # also as in `<tool name="x">{`
    if (
        is_marked
        or (is_json and is_attached)
        or (is_named_like_a_tool and (is_json or is_attached))
    ):
        return Candidate(name.start(), end, Likeness.POSSIBLE)
    return None


def _before_pairs(text: str, name: re.Match[str], tool: Tool | None) -> Candidate | None:
    """Returns the shape of a name whose arguments are elements, attributes or `key=value`."""
    start = name.start()
    rest = text[name.end() : name.end() + 300]
    is_element = text.endswith("<", 0, start)
    if tool is None:
        is_action = "_" in name[0] and _ACTION.search(name[0])
        if is_element and is_action and re.match(r""">\s*<\w+>|\s+\w+=["']""", rest):
            return Candidate(start - 1, len(text), Likeness.POSSIBLE)
        if not is_element and re.match(r"""(?:["']>)?\s*<(?:arg|param)""", rest):
            return Candidate(start, len(text), Likeness.POSSIBLE)
        return None
    parameters = parameter_names(tool)
    keyword = re.match(r"\s+:([\w-]+)\s", rest)
    if keyword and keyword[1] in parameters and text.endswith("(", 0, start):  # as in Lisp
        return Candidate(start - 1, split_items(text, start - 1)[1], Likeness.CODE)
    for key in re.finditer(r"""([\w-]+)(?:["']?(?:>|=|</)|["']?:\s*\S)""", rest[:120]):
        between = rest[: key.start()]
        words = re.sub(rf"{MARKUP}|<[\w:]+(?:[ =]\w*=?)?|{ARGUMENTS_LABEL}|with", "", between)
        if key[1] in parameters and not re.search(r"[\w.]", words) and not HTML.search(between):
            return Candidate(start, len(text), Likeness.CLEAR)
    if not parameters:
        if is_element and re.match(rf"\s*/>|>\s*</{re.escape(name[0])}>", rest):
            return Candidate(start - 1, len(text), Likeness.POSSIBLE)
        return None
    if is_element and (content := re.match(rf">[^<>]+</{re.escape(name[0])}>", rest)):
        return Candidate(start - 1, name.end() + content.end(), Likeness.POSSIBLE)
    if rest.startswith("["):
        return Candidate(start, split_items(text, name.end())[1], Likeness.CODE)
    return None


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
