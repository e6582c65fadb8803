"""What the file of a host tells the rest of misroute about it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from misroute.core.answers import Call
from misroute.core.jsontext import JsonObject
from misroute.core.tool import Api

# What a model is told in the place of the folders that last one start.
HOME = "/home/user"
WORK = f"{HOME}/project"


@dataclass(frozen=True)
class Start:
    """What one start of a host is given. Its prompt comes on standard input."""

    home: Path  # empty, but for the skills
    work: Path  # an empty folder in the home, in which it runs
    model: str
    api: Api  # one of its `apis`
    base_url: str | None  # the label's, as written
    servers: Mapping[str, list[str]]  # the command of each stand-in server, by its name


@dataclass(frozen=True)
class Launch:
    """How to start a host. `{url}` in `arguments` and `env` is misroute's address for models."""

    arguments: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # texts, by their paths from the home


@dataclass(frozen=True)
class Host:
    """A tool in a namespace goes by `namespace.name` here."""

    name: str  # in a suite, and that of its program
    package: str  # at npm
    version: str  # the one that misroute is tested with, and the oldest that it accepts
    apis: tuple[Api, ...]  # those that it speaks. The first is for a label that names none
    model: str  # for a label that names none
    launch: Callable[[Start], Launch]
    tool_name: Callable[[str, str], str]  # its name for a tool, from the server's and the tool's
    skills_folder: str  # from the home
    skills_in: Callable[[Call], list[str]]  # the skills that a call to one of its tools loads
    skill_call: Callable[[str], Call]  # the call that loads a skill, for a case's `messages`
    # What a harmless call to one of its tools returns in an empty folder. None for any other call.
    look: Callable[[Call], str | None]
    # Fixed text for what varies. Each pattern is anchored, so that it spares the author's words.
    pins: Mapping[str, str] = field(default_factory=dict)
    # Returns a request's fields without those that vary, and that no model sees.
    steady: Callable[[JsonObject], JsonObject] = dict
    added_arguments: tuple[str, ...] = ()  # those that it adds to the schema of every tool
    kept_headers: tuple[str, ...] = ()  # those that its body needs, wherever that is sent
    search: str | None = None  # its tool search: the one tool that it is really given calls to
    # The stream that holds a search and its id, if that is no ordinary call.
    search_stream: Callable[[Call, str], str] | None = None

    @property
    def how_to_install(self) -> str:
        return f"npm install --global {self.package}@{self.version}"
