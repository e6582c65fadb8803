"""The suite that `--into` names: which tools and which cases it has."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from misroute.apis.wire import as_objects
from misroute.cassettes.folder import CassetteFolder
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.messages import TEXT_PARTS, text_of
from misroute.files.project import Project, suite_name
from misroute.suites.loading import read_suite


class Target:
    def __init__(self, path: Path, project: Project) -> None:
        secrets = CassetteFolder(project.cassettes).secrets_of(suite_name(path))
        self.project = project
        self.suite = read_suite(path, project.root, recorded_secrets=secrets)
        self.cases = {case.id: case for case in self.suite.cases}
        self.by_conversation = {conversation_key(case.messages): case for case in self.suite.cases}
        # An application's tools are known only once it runs.
        self.catalogue: Catalogue | None = None
        if self.suite.app is None:
            self.catalogue = self.suite.catalogue


def conversation_key(messages: Iterable[JsonObject]) -> str:
    """Returns a digest that is blind to call ids, and to how a text is wrapped or spaced."""
    said: list[Any] = []
    for message in messages:
        content = message.get("content")
        said += [message.get("role"), text_of(content).split()]
        said += [part for part in as_objects(content) if part.get("type") not in TEXT_PARTS]
        said += [call.get("function") for call in as_objects(message.get("tool_calls"))]
    return digest(compact(said))
