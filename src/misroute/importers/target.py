"""The suite that `--into` names: which tools and which cases it has."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from misroute.apis.wire import as_object, as_objects
from misroute.cassettes.folder import CassetteFolder
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.messages import TEXT_PARTS, text_of
from misroute.core.trials import Case
from misroute.files.disk import read_text
from misroute.files.project import Project, suite_name
from misroute.suites.cases import STAND_IN
from misroute.suites.loading import read_suite

_MARK = re.compile(r"\(request [0-9a-f]{10}\)")


class Target:
    def __init__(self, path: Path, project: Project, *, may_be_empty: bool = False) -> None:
        secrets = CassetteFolder(project.cassettes).secrets_of(suite_name(path))
        self.project = project
        # The loader asks for no cases if it is given a file of drafts, even one that can't exist.
        no_file = path / "none" if may_be_empty else None
        suite = read_suite(path, project.root, drafts=no_file, recorded_secrets=secrets)
        self.suite = replace(suite, cases=[case for case in suite.cases if case.id != STAND_IN])
        self.cases = {case.id: case for case in self.suite.cases}
        self.by_conversation = {conversation_key(case.messages): case for case in self.suite.cases}
        # An application's tools are known only once it runs.
        self.catalogue: Catalogue | None = None
        if self.suite.app is None:
            self.catalogue = self.suite.catalogue
        self.allow: set[str] = set()
        for case in self.suite.cases:
            self.allow.update(case.steps[0].suite_allow)

    @cached_property
    def imported(self) -> dict[str, Case]:
        """The cases that came from a log, by the `request_mark` in the comments above them."""
        texts: dict[Path, list[str]] = {}
        marked = {}
        for case in self.suite.cases:
            if case.at.path not in texts:
                texts[case.at.path] = read_text(case.at.path).split("\n")
            lines = texts[case.at.path]
            above = (case.at.line or 1) - 2
            while above >= 0 and lines[above].lstrip().startswith("#"):
                if found := _MARK.search(lines[above]):
                    marked[found[0]] = case
                above -= 1
        return marked

    def case_for(self, messages: list[JsonObject]) -> Case | None:
        """Returns the case with this conversation, or the one that had it before an edit."""
        same = self.by_conversation.get(conversation_key(messages))
        return same or self.imported.get(request_mark(messages))


def request_mark(messages: list[JsonObject]) -> str:
    return f"(request {conversation_key(messages)[:10]})"


def conversation_key(messages: Iterable[JsonObject]) -> str:
    """Returns a digest that is blind to call ids, and to how a text is wrapped or spaced."""
    said: list[Any] = []
    for message in messages:
        content = message.get("content")
        said += [message.get("role"), text_of(content).split()]
        said += [part for part in as_objects(content) if part.get("type") not in TEXT_PARTS]
        for call in as_objects(message.get("tool_calls")):
            function = as_object(call.get("function"))
            said += [function.get("name"), function.get("arguments")]
    return digest(compact(said))
