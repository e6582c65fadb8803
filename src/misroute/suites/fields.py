"""Takes YAML mappings and lists apart, and keeps the place at which each part was written."""

from collections.abc import Iterator
from typing import Any

from misroute.core.errors import InputError, Location
from misroute.files.yamlfile import locate

Placed = tuple[Any, Location]
# The keys of a case or a step, each with its place. A variant's keys are laid over its case's.
Fields = dict[str, Placed]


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
