"""Reads a suite's `host`, or a label's, and finds that program on this machine."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from misroute.core.catalogue import SourceNotes
from misroute.core.errors import InputError, Location, did_you_mean
from misroute.core.jsontext import compact, digest
from misroute.core.text import one_line
from misroute.files.yamlfile import locate
from misroute.hosts.host import Host
from misroute.hosts.table import HOSTS
from misroute.suites.fields import Fields, named_entries
from misroute.tools.skills import settings_of_skill

if TYPE_CHECKING:
    from misroute.suites.suite import Suite

SYSTEM_VARIABLES = ("PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC")  # all that a host inherits
_VERSION = re.compile(r"\d+\.\d+\.\d+")
_SECONDS_FOR_VERSION = 60


@dataclass(eq=False)
class NamedHost:
    """A host as one suite names it. Nothing is looked for until it is needed."""

    host: Host
    at: Location
    notes: SourceNotes  # those of the suite's sources
    driver: Any = field(default=None, repr=False)  # kept here by app/hosting.py

    @cached_property
    def program(self) -> str:
        found = shutil.which(self.host.name)
        if found is None:
            raise self.unusable("is not installed, or not on PATH")
        return os.path.abspath(found)

    @cached_property
    def title(self) -> str:
        """Its name and version. Raises InputError if it is missing or too old."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            env = {name: os.environ[name] for name in SYSTEM_VARIABLES if name in os.environ}
            try:
                printed = subprocess.run(
                    [self.program, "--version"],
                    env=env | {"HOME": home, "USERPROFILE": home},
                    cwd=home,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=_SECONDS_FOR_VERSION,
                    encoding="utf-8",
                    errors="replace",
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                raise self.unusable(f"doesn't start: {error}") from None
        found = _VERSION.search(printed.stdout)
        if found is None:
            said = one_line(printed.stderr or printed.stdout, 200) or "nothing"
            raise self.unusable(f"doesn't say its version. It printed: {said}")
        if _numbers(found[0]) < _numbers(self.host.version):
            raise self.unusable(f"has the version {found[0]}, which is too old for misroute")
        return f"{self.host.name} {found[0]}"

    @cached_property
    def sources(self) -> dict[str, str]:
        """What it chooses each tool or skill by, apart from what a catalogue holds."""
        sources = {}
        for listing in self.notes.listings:
            for entry in listing.tools:
                sources[str(entry.get("name"))] = f"the server {listing.name or 'without a name'}"
        for name, path in self.notes.skill_files.items():
            sources[name] = f"the skill {name}"
            if settings := settings_of_skill(path):
                sources[name] += f" with {', '.join(settings)} ({digest(compact(settings))[:6]})"
        return sources

    def close(self) -> None:
        if self.driver:
            self.driver.close()

    def unusable(self, problem: str, first_remedy: str | None = None) -> InputError:
        remedy = f"Install a version that works: {self.host.how_to_install}"
        if first_remedy:
            remedy = f"{first_remedy}, or install a version that works: {self.host.how_to_install}"
        return InputError(f"the host {self.host.name} {problem}", remedy, self.at)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def find_host(name: Any, at: Location | None = None) -> Host:
    key = str(name).strip().lower()
    if key not in HOSTS:
        remedy = f"{did_you_mean(key, HOSTS)} Write one of {', '.join(HOSTS)}.".lstrip()
        raise InputError(f"there is no host `{name}`", remedy, at)
    return HOSTS[key]


def installed_title(host: Host) -> str:
    """Returns the name and version of a host that no suite names yet. Raises as `title` does."""
    try:
        return NamedHost(host, Location(Path()), SourceNotes()).title
    except InputError as error:
        raise InputError(error.problem, error.remedy) from None


def read_hosts(fields: Fields, notes: SourceNotes, *, has_app: bool) -> dict[str, NamedHost]:
    """Returns the host of each label that has one: its own, or else the suite's."""
    named: dict[str, NamedHost] = {}

    def read(name: Any, at: Location) -> NamedHost:
        if has_app:
            remedy = "Remove one: `app` tests your own agent, and `host` your tools in another's."
            raise InputError("a suite can't have both `app` and `host`", remedy, at)
        host = find_host(name, at)
        return named.setdefault(host.name, NamedHost(host, at, notes))

    name, at = fields["host"]
    labels = named_entries(*fields["models"], "models") or {"main": (None, at)}
    hosts = {}
    if name is not None:
        hosts = dict.fromkeys(labels, read(name, at))
    for label, (entry, label_at) in labels.items():
        if isinstance(entry, dict) and entry.get("host") is not None:
            hosts[label] = read(entry["host"], locate(entry, "host", default=label_at))
    return hosts


def is_of_host(name: str) -> bool:
    """Whether it names a host's own tool, as `codex:exec_command` does. No catalogue has those."""
    return ":" in name and name.partition(":")[0] in HOSTS


def instructions_in(notes: SourceNotes) -> str | None:
    """Returns what stands for the system prompt beside a host: all that the servers say."""
    texts = [listing.instructions for listing in notes.listings]
    texts += [text for text in notes.instructions if text not in texts]  # from saved lists
    return "\n\n".join(filter(None, texts)) or None


def refuse_system(suite: "Suite", place: dict[str, Location]) -> None:
    """Refuses a system prompt that no label would send."""
    if not all(model.host for model in suite.models.values()):
        return
    places = [case.at for case in suite.cases if "system" in case.overrides]
    if any("system" in variant.overrides for variant in suite.variants.values()):
        places.append(place["variants"])
    if suite.system is not None:
        places.append(place["system"])
    if places:
        remedy = "Remove `system`. An MCP server can tell the model things in its `instructions`."
        raise InputError("a host sends its own system prompt", remedy, places[-1])
