"""Validates arguments against a tool's JSON Schema, and checks the schema itself."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from misroute.core.environment import ENVIRONMENT_LOCK
from misroute.core.errors import CaseError
from misroute.core.garbage import importing
from misroute.core.jsontext import JsonObject
from misroute.core.text import shorten
from misroute.core.tool import Tool
from misroute.judging.plain_arguments import plainly_fits
from misroute.judging.plain_schemas import is_plainly_valid

if TYPE_CHECKING:
    from jsonschema.exceptions import ValidationError
    from jsonschema.protocols import Validator


@cache
def load_jsonschema() -> None:
    """Imports jsonschema, which is slow and which plain schemas and arguments do without.

    Users' modules are imported under the same lock: two threads that enter a library at once can
    find it half made.
    """
    with ENVIRONMENT_LOCK, importing():
        from misroute.judging.dialects import validator_of

        validator_of({})


def violation(tool: Tool, arguments: JsonObject) -> str | None:
    """Says how the arguments break the tool's schema, or returns None if they don't."""
    if _has_plain_schema(tool) and plainly_fits(arguments, tool.parameters or {}):
        return None
    load_jsonschema()
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        error = best_match(_validator(tool).iter_errors(arguments))
    except CaseError as slow_pattern:
        raise CaseError(f"in the schema of {tool.name}, {slow_pattern}") from None
    except Unresolvable as unresolvable:
        raise CaseError(
            f"the schema of {tool.name} refers to {unresolvable.ref}, which is not in it and is "
            "never fetched. Put the definition under `$defs`."
        ) from None
    except Exception as failure:  # jsonschema promises nothing for a schema that is not valid
        problem = schema_problem(tool) or f"the schema of {tool.name} can't be applied: {failure}"
        raise CaseError(f"{problem}. Mend the schema.") from None
    if error is None:
        return None
    return _describe(error)


@lru_cache(maxsize=4096)
def schema_problem(tool: Tool) -> str | None:
    """Says why the tool's schema is not valid JSON Schema, or returns None if it is valid."""
    if _has_plain_schema(tool):
        return None
    load_jsonschema()
    from jsonschema.exceptions import best_match

    from misroute.judging.dialects import dialect_of

    schema = tool.parameters or {}
    dialect = dialect_of(schema)
    error = best_match(dialect(dialect.META_SCHEMA).iter_errors(schema))
    if error is None:
        return None
    return f"the schema of {tool.name} is not valid: {_describe(error)}"


@lru_cache(maxsize=4096)
def _has_plain_schema(tool: Tool) -> bool:
    return is_plainly_valid(tool.parameters or {})


@lru_cache(maxsize=4096)
def _validator(tool: Tool) -> "Validator":
    from misroute.judging.dialects import validator_of

    return validator_of(tool.parameters or {})


def _describe(error: "ValidationError") -> str:
    message = shorten(error.message, 300)
    place = ".".join(map(str, error.absolute_path))
    if place:
        return f"{place}: {message}"
    return message
