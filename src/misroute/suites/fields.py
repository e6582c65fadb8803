"""The fields of suite and case files: their types, their places, and the words for a mistake."""

import re
import shlex
from collections.abc import Iterator
from datetime import datetime
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
)

from misroute.apis.table import APIS
from misroute.core import limits
from misroute.core.errors import InputError, Location, suggest
from misroute.core.results import FEWEST_PAIRS, USUAL_PAIRS
from misroute.core.text import shorten
from misroute.files.yamlfile import as_json, locate

PLACEHOLDER = re.compile(r"\{(prompt|id|url|port|python|input\.[^{}\s]+)\}")


def _share(value: Any) -> Fraction:
    text = str(value).strip()
    try:
        share = Fraction(text.removesuffix("%"))
    except (ValueError, ZeroDivisionError):
        share = Fraction(0)
    if text.endswith("%"):
        share /= 100
    if not 0 < share <= 1:
        raise ValueError("should be above 0 and at most 1, such as 0.8 or 2/3")
    return share


def _pairs(value: Any) -> int:
    text = str(value).strip().lower()
    if text in ("true", "yes", "on"):
        return USUAL_PAIRS
    if text in ("false", "no", "off"):
        return 0
    if text.isdecimal() and len(text) < 9 and FEWEST_PAIRS <= int(text) <= limits.SAMPLES:
        return max(int(text), 2 * FEWEST_PAIRS)
    raise ValueError(f"should be true, false or a number from {FEWEST_PAIRS} to {limits.SAMPLES}")


def _moment(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        raise ValueError("should be an ISO date or time, such as 2026-08-20T09:00:00Z") from None


def _words(value: Any) -> Any:
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    if value is None:
        return []
    return value


def _lower(value: Any) -> Any:
    if isinstance(value, str):
        return value.lower()
    return value


def _mapping(value: Any) -> Any:
    if value is None:
        return {}
    return value


def _word(value: Any) -> Any:
    """Reads `{prompt}` without its quotes, which YAML takes for a mapping."""
    if isinstance(value, dict) and list(value.values()) == [None]:
        written = f"{{{next(iter(value))}}}"
        if PLACEHOLDER.fullmatch(written):
            return written
    return value


def _template(value: Any) -> Any:
    """Reads JSON data whose texts may hold placeholders."""
    value = _word(value)
    if isinstance(value, dict):
        return {key: _template(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_template(item) for item in value]
    return as_json(value)


def _command(value: Any) -> Any:
    if isinstance(value, str):
        return shlex.split(value)
    return value


if TYPE_CHECKING:
    ApiName = str
else:
    ApiName = Literal[*APIS]
Word = Annotated[str, BeforeValidator(_word)]
Command = Annotated[list[Word], BeforeValidator(_command, json_schema_input_type=list[str] | str)]
Words = Annotated[list[str], BeforeValidator(_words, json_schema_input_type=list[str] | str)]
Share = Annotated[Fraction, PlainValidator(_share, json_schema_input_type=float | str)]
Samples = Annotated[int, Field(ge=1, le=limits.SAMPLES)]
Rechecks = Annotated[int, Field(ge=0, le=limits.SAMPLES)]
Detours = Annotated[int, Field(ge=0, le=limits.DETOURS)]
_PairCount = Annotated[int, Field(ge=FEWEST_PAIRS, le=limits.SAMPLES)]
Pairs = Annotated[int, PlainValidator(_pairs, json_schema_input_type=bool | _PairCount)]
Mapping = Annotated[dict[str, Any], BeforeValidator(_mapping)]
Text = Annotated[str, Field(min_length=1)]
Params = Annotated[Mapping, BeforeValidator(as_json)]
Template = Annotated[Any, BeforeValidator(_template)]
TemplateList = list[Template]
TemplateMapping = Annotated[dict[str, Template], BeforeValidator(_mapping)]
TextMapping = Annotated[dict[str, str], BeforeValidator(_mapping)]
Variables = Annotated[dict[str, Word], BeforeValidator(_mapping)]
WordsByName = Annotated[dict[str, Words], BeforeValidator(_mapping)]
AnyCaseApi = Annotated[ApiName, BeforeValidator(_lower)]
Moment = Annotated[datetime | None, BeforeValidator(_moment)]
Placed = tuple[Any, Location]
# The keys of a case or a step, each with its place. A variant's keys are laid over its case's.
Fields = dict[str, Placed]


class Spec(BaseModel):
    """The keys that one kind of mapping may have. Any other key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def read(cls, value: Any, at: Location, what: str) -> Self:
        """Checks the value and returns it. `what` names it in messages, as in "a case"."""
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise cls._explain(error, value, at, what) from None

    @classmethod
    def _explain(cls, failure: ValidationError, value: Any, at: Location, what: str) -> InputError:
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        # A misspelt key also shows as a missing one, and the misspelling is the better clue.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        where = locate(value, *error["loc"], default=at)
        name = ".".join(map(str, error["loc"]))
        if not name:
            remedy = f"Write it as `key: value` lines, with keys out of: {', '.join(keys)}."
            return InputError(f"{what} must be a mapping", remedy, where)
        if error["type"] == "extra_forbidden":
            return InputError(f"unknown key `{name}` in {what}", suggest(name, keys), where)
        if error["type"] == "missing":
            return InputError(f"{what} needs `{name}`", f"Add `{name}:`.", where)
        message = error["msg"].removeprefix("Value error, ")
        message = message.replace("Input s", "s").replace("String s", "s")
        got = "nothing"
        if error["input"] is not None:
            got = shorten(str(as_json(error["input"])), 60)
        remedy = "Correct the value."
        if error["type"] == "string_type" and error["input"] is not None:
            remedy = "Put the text in quotes."
        return InputError(f"`{name}` {message}; got {got}", remedy, where)


class McpSpec(Spec):
    """An MCP server as a source of tools."""

    # It only informs editors. tools/mcp.py reads the source.
    mcp: list[str] | str = Field(description="A command with its arguments, or a URL.")
    cwd: str = Field(".", description="Where the command runs, from this file's folder.")
    env: Variables = Field({}, description="Variables for the command.")
    headers: Variables = Field({}, description="HTTP headers for the URL.")
    timeout: float = Field(60, description="Seconds for listing the tools, and for each call.")
    instructions: bool = Field(False, description="Add its instructions to the system prompt.")
    sort_tools: bool = Field(False, description="Sort its tools and their `required`.")
    as_host: bool = Field(True, description="Leave out the tools that a host hides from a model.")
    prefix: str = Field("", description="Goes before the name of each of its tools.")
    run: Words = Field(
        [], description="Tools that are really called while recording: globs or `annotations`."
    )


Tools = str | McpSpec | dict[str, Any] | list[str | McpSpec | dict[str, Any]]


def fields_of(mapping: dict[str, Any], at: Location) -> Fields:
    """Returns each value of a mapping with its place."""
    return {key: (value, locate(mapping, key, default=at)) for key, value in mapping.items()}


def list_entries(value: Any, at: Location) -> Iterator[Placed]:
    """Yields the entries of a list, without empty ones. Anything else counts as a list of one."""
    if not isinstance(value, list):
        value = [value]
    for index, entry in enumerate(value):
        if entry is not None:
            yield entry, locate(value, index, default=at)


def named_entries(value: Any, at: Location, key: str) -> Fields:
    """Returns the entries of the mapping that was written under `key`, each with its place."""
    if value is not None and not isinstance(value, dict):
        raise InputError(f"`{key}` must be a mapping", "Write each one as `name: ...`.", at)
    return fields_of(value or {}, at)
