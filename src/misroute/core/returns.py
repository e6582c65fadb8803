"""What a case says that a call returns, and what the model is then told."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from misroute.core.jsontext import JsonObject, digest


@dataclass(frozen=True)
class Image:
    media_type: str  # such as image/png
    data: str = field(repr=False)  # in base64

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"

    @cached_property
    def digest(self) -> str:
        return digest(self.data)


@dataclass(frozen=True, slots=True)
class Computed:
    """A result that a function makes of the call's arguments. A report has only its source."""

    source: str
    function: Callable[[JsonObject], str] | None = field(default=None, compare=False)
    code: str | None = field(default=None, compare=False)  # a digest of the function's code


ToolResult = str | Image  # what the model is told
Returns = ToolResult | Computed  # what a case says
