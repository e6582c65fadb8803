"""A real tool's result as a recording, which lies in the cassette beside the model's answers."""

from dataclasses import dataclass
from datetime import UTC, datetime

from misroute.apis.credentials import recorded_without_credentials
from misroute.cassettes.index import Question
from misroute.cassettes.recordings import Recording, Slot
from misroute.core.answers import Call, Response
from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.mcp import RealTool
from misroute.core.messages import Illustrated, Image, ToolResult
from misroute.files.jsonfile import parse_json

_API = "mcp"
_URL = "mcp://server/tools/call"  # a real address or command may hold a secret
_NOTHING = "(no content)"  # some APIs refuse an empty result


@dataclass(frozen=True)
class RealCall:
    """A model's call of a tool that `run` names."""

    tool: RealTool
    arguments: JsonObject
    answer: Response  # the one that made the call
    turn: int  # of that answer
    repeats: int  # how often the answer made this very call before

    def __str__(self) -> str:
        return str(Call(self._name, self.arguments))

    @property
    def _name(self) -> str:
        return self.tool.server.prefix + self.tool.name

    def slot(self, sample: int) -> Slot:
        call = compact([self._name, sorted(self.arguments.items()), self.repeats])
        return Slot(sample, self.turn, call=digest(call))

    @property
    def identity(self) -> str:
        """It names the answer too, so that a new answer gets a new result."""
        answer = digest(compact([self.answer.body, self.answer.recorded_at, self.repeats]))
        body = {"name": self._name, "arguments": self.arguments, "answer": answer}
        return recorded_without_credentials(compact(body))

    def question(self, sample: int) -> Question:
        return Question.of(self.recording(self.answer), sample)

    def recording(self, response: Response) -> Recording:
        return Recording(_API, _URL, self.identity, response)


def response_of(result: JsonObject) -> Response:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return Response(200, "application/json", compact(result), recorded_at=now)


def read_result(response: Response | None) -> ToolResult | None:
    """Returns what the model is told. A damaged result counts as none."""
    if response is None:
        return None
    try:
        result = parse_json(response.body)
        first, *others = result["content"]
        text = str(first["text"])
        images = tuple(Image(str(part["mimeType"]), str(part["data"])) for part in others)
        if result["isError"]:
            text = f"error: {text}"
    except (ValueError, LookupError, TypeError):
        return None
    if images:
        return Illustrated(text, images)
    return text or _NOTHING
