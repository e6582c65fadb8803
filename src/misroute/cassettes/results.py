"""A real tool's result as a recording, which lies in the cassette beside the model's answers."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from misroute.apis.credentials import recorded_without_credentials
from misroute.cassettes.index import Question
from misroute.cassettes.recordings import Recording, Slot
from misroute.cassettes.store import AnswerStore, Mode, NoRecording
from misroute.core.answers import Call, Outcome, Response
from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.mcp import RealTool
from misroute.core.messages import Illustrated, Image, ToolResult
from misroute.core.results import Key
from misroute.files.jsonfile import parse_json
from misroute.tools.mcp_calls import Servers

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


class ToolResults:
    """Finds a real tool's result, or else calls the tool, as the store's mode allows."""

    def __init__(self, store: AnswerStore) -> None:
        self._store = store
        self._servers = Servers()

    def result(self, key: Key | None, own_key: Key, sample: int, call: RealCall) -> ToolResult:
        """`key` and the errors are those of `AnswerStore.answer`.

        `own_key` is the trial's, which differs from `key` in a retest and in an experiment.
        """
        store, slot = self._store, call.slot(sample)
        response = self._earlier(key, own_key, slot, call)
        if response is None or _read_result(response) is None:
            if not store.may_ask or key in store.withheld:
                raise self._refusal(key, slot, call)
            store.cassettes.check_saving()
            response = _response_of(self._servers.call(call.tool, call.arguments))
            if store.mode is not Mode.LIVE:
                with suppress(OSError):  # the cassette matters more
                    store.archive.keep(key, sample, call.recording(response), response)
        if key is not None and store.may_save:
            self._save(key, slot, call.recording(response))
        result = _read_result(response)
        assert result is not None
        return result

    def close(self) -> None:
        self._servers.close()

    def _earlier(
        self, key: Key | None, own_key: Key, slot: Slot, call: RealCall
    ) -> Response | None:
        """A result stays with the answer that made its call, wherever that answer is reused.

        Failing that, a retest or an experiment takes what the case itself was told.
        """
        store = self._store
        if store.mode is Mode.LIVE:
            return None
        own = key and store.cassettes.get(key).recordings.get(slot)
        if store.mode is Mode.REPLAY:
            return own.response if own else None
        found = None
        if key is None or not store.has_bought(key, [Slot(slot.sample, slot.turn)]):
            if own and own.identity == call.identity:
                return own.response
            question = call.question(slot.sample)
            found = store.archive.find_result(key, question) or store.index.find(question, own_key)
        if found is None and key != own_key:
            for its_slot, recording in sorted(store.folder.open(own_key).recordings.items()):
                if (its_slot.turn, its_slot.call) == (slot.turn, slot.call):
                    return recording.response
        return found

    def _refusal(self, key: Key | None, slot: Slot, call: RealCall) -> NoRecording:
        reason = f"No result of {call} is recorded."
        if key and Slot(slot.sample, slot.turn + 1) in self._store.cassettes.get(key).recordings:
            return NoRecording(Outcome.STALE, reason)
        return NoRecording(Outcome.UNRECORDED, reason)

    def _save(self, key: Key, slot: Slot, recording: Recording) -> None:
        cassettes = self._store.cassettes
        cassettes.note_used(key, [slot])
        if cassettes.get(key).recordings.get(slot) != recording:
            with cassettes.changing(key):
                cassettes.get(key).save(slot, recording)


def _response_of(result: JsonObject) -> Response:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return Response(200, "application/json", compact(result), recorded_at=now)


def _read_result(response: Response) -> ToolResult | None:
    """Returns what the model is told. A damaged result counts as none."""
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
