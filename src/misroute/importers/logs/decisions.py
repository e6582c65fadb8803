"""What a model decided in one exchange."""

from dataclasses import dataclass, field

from misroute.core.answers import NO_TOOL, Call
from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject
from misroute.core.tool import Api


@dataclass(slots=True)
class Decision:
    at: Location
    api: Api
    model: str
    model_params: JsonObject
    messages: list[JsonObject]  # the system prompt included
    params: JsonObject
    offer: str  # the key of its logged tools; empty if the log lacks them
    calls: list[Call]  # under the suite's names, and with the arguments that a case may expect
    argument_counts: list[int]  # how many each call really had
    flaw: str | None  # why no case can expect these calls
    trace_id: str
    record_id: str
    user_words: str
    was_offered: bool  # whether the model had the tool of `--expect`
    allow: list[str] = field(default_factory=list)  # what an application calls on its way here

    @property
    def tools(self) -> list[str]:
        return list(dict.fromkeys(call.name for call in self.calls)) or [NO_TOOL]

    @property
    def follows_result(self) -> bool:
        return self.messages[-1].get("role") == "tool"
