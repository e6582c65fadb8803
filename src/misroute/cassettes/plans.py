"""What a recorded retest was a test of, so that a replay can repeat it after an accept."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import NonNegativeInt, PositiveInt, TypeAdapter

from misroute.cassettes.cassette import (
    CONFIGURATIONS,
    cassette_name,
    plan_of,
    read_or_empty,
    retest_key,
)
from misroute.core.configuration import Configuration
from misroute.core.results import Key, Result, RetestKind, RetestStop, RetestVerdict
from misroute.files.disk import write_text
from misroute.files.jsonfile import parse_json

_AGAINST = re.compile(rb'"against": "([0-9a-f]{16})"')

Stored = TypeVar("Stored")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Plan:
    """The fields that name a configuration hold its hash."""

    against: str
    configuration: str  # the head's
    messages_hash: str
    expectation_hash: str
    baseline: str | None  # the case's configuration in the working tree's baseline at the time
    suspects: PositiveInt  # see SequentialTest
    known_failure: Result | None = None  # the base's result, if the case failed there too
    kind: RetestKind = RetestKind.BREAK
    steadiness: tuple[NonNegativeInt, NonNegativeInt] | None = None  # the baseline's, for a break
    shortlists: tuple[str, ...] = ()  # what a filter offered in the base's turns
    server: str | None = None  # the one that gave the base's first answer; see Turn.server
    has_other_headers: bool = False  # than the base had, or another query
    anew: bool = False  # it was made by `rerecord`
    stop: RetestStop | None = None  # why it was skipped
    verdict: RetestVerdict | None = None  # only to count to ten: a replay judges the answers

    @property
    def subject(self) -> tuple[str, str, str]:
        return self.configuration, self.messages_hash, self.expectation_hash

    @property
    def has_base(self) -> bool:
        """Whether there is an older configuration to ask."""
        return self.kind is RetestKind.BREAK and self.against != self.configuration


class Plans:
    """A plan lies beside its retest's cassette. Each base configuration is stored once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._configurations: dict[str, Configuration | None] = {}

    def load(self, key: Key) -> Plan | None:
        """Returns the plan of a trial's retest. A damaged one counts as none."""
        return _read(self._path(key), Plan)

    def configuration(self, plan: Plan) -> Configuration | None:
        """Returns the base's configuration, or None if its file is lost or damaged."""
        if plan.against not in self._configurations:
            path = self._configuration_path(plan.against)
            self._configurations[plan.against] = _read(path, Configuration)
        return self._configurations[plan.against]

    def save(self, key: Key, plan: Plan, base: Configuration | None) -> None:
        """Writes whichever of the two files is missing or differs. Raises OSError."""
        if base and self.configuration(plan) is None:
            _write(self._configuration_path(plan.against), base)
            self._configurations[plan.against] = base
        if self.load(key) != plan:
            _write(self._path(key), plan)

    def discard(self, key: Key) -> None:
        """Raises OSError."""
        self._path(key).unlink(missing_ok=True)

    def _path(self, key: Key) -> Path:
        return self._folder / plan_of(cassette_name(retest_key(key)))

    def _configuration_path(self, name: str) -> Path:
        return self._folder / CONFIGURATIONS / f"{re.sub('[^0-9a-f]', '', name)}.json"


def configurations_named(data: bytes) -> set[str]:
    """Returns the hashes of the base configurations that a plan names, damaged or not."""
    return {name.decode() for name in _AGAINST.findall(data)}


def _read(path: Path, kind: type[Stored]) -> Stored | None:
    data = read_or_empty(str(path))
    if not data:
        return None
    try:
        value: Stored = _adapter(kind).validate_python(parse_json(data))
    except ValueError:
        return None
    return value


def _write(path: Path, value: object) -> None:
    data = _adapter(type(value)).dump_python(value, exclude_defaults=isinstance(value, Plan))
    write_text(path, json.dumps(data, ensure_ascii=False, indent=1) + "\n")
