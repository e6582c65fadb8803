"""A request to a model. Its tools are kept apart, so that they are serialised and stored once."""

from dataclasses import dataclass
from functools import cached_property

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject, compact
from misroute.core.tool import Api


@dataclass(frozen=True)
class Request:
    api: Api
    url: str  # as the suite has it: no variable is expanded
    body: JsonObject  # without the tools
    tools: Catalogue

    @property
    def payload(self) -> str:
        """The body as it is sent."""
        if not self.tools:
            return compact(self.body)
        return f'{compact(self.body)[:-1]},"tools":{self.tools.serialised(self.api).text}}}'

    @cached_property
    def identity(self) -> str:
        """The body as it is stored and matched: with the tools' hash in place of the tools."""
        if not self.tools:
            return compact(self.body)
        return compact(self.body | {"tools": self.tools.serialised(self.api).hash})
