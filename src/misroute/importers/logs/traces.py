"""Reads the records of one trace together, for what each of them can't tell alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from misroute.apis.wire import as_objects
from misroute.core import limits
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact
from misroute.importers.logs.exchanges import Record, decoded, dig, first_of
from misroute.importers.logs.formats import opened
from misroute.importers.logs.histories import unwrapped
from misroute.importers.logs.records import EXPORTS, read_objects
from misroute.importers.logs.requests import conversation_of, request_in
from misroute.importers.logs.responses import is_prose, mentions_call

_HELD_BYTES = 6 * limits.MB  # a trace whose records lie further apart is read in parts
_RECORD_BYTES = 500  # what holding even an empty one costs
_WORD_KEYS = ("messages", "new_message", "contents", "parts", "content", "text", "prompt", "input")
_NAMED_BY_USERS = ("message", "question", "query", "user_input", "user_message", "args", "kwargs")


def read_records(path: Path) -> Iterator[Record | InputError]:
    """Yields each record, or the error of a bad line. Raises InputError if it can't go on."""
    traces: dict[str, list[Record]] = {}
    sizes: dict[str, int] = {}
    held = 0
    kinds = set()
    for found in read_objects(path):
        if isinstance(found, InputError):
            yield found
            continue
        logged, at = found
        try:
            record = opened(logged, at)
        except InputError as error:
            yield error
            continue
        kinds.add(record.kind == "trace")
        if not record.trace_id:
            yield record
            continue
        size = len(compact(logged)) + _RECORD_BYTES
        traces.setdefault(record.trace_id, []).append(record)
        sizes[record.trace_id] = sizes.get(record.trace_id, 0) + size
        held += size
        while held > _HELD_BYTES:
            oldest = next(iter(traces))
            held -= sizes.pop(oldest)
            yield from _joined(traces.pop(oldest))
    if kinds == {True}:
        raise InputError(
            "the file lists traces without their observations", EXPORTS, Location(path)
        )
    for trace in traces.values():
        yield from _joined(trace)


def _joined(records: list[Record]) -> list[Record]:
    """Returns a trace's records in the order of their start, each with what the others add."""
    if len(records) == 1:
        return records
    if all(record.started for record in records if record.kind != "trace"):
        records.sort(key=lambda record: (record.started, record.kind != "tool"))
    by_id = {record.id: record for record in records if record.id and record.kind != "trace"}
    words = ""
    for record in sorted(records, key=lambda record: record.kind != "trace"):
        if record.kind != "model" and not record.parent_id.strip("0"):
            words = words or next(filter(None, map(_user_words, record.inputs)), "")

    last: Record | None = None  # the latest whole call to a model
    asked = ""  # in the latest one that was not made for a tool, as a sub-agent's is
    tools: list[Any] = []  # of the latest one that lists any
    in_tools = set()
    around: dict[str, Record] = {}  # by a record's id, the call to a model that it lies in
    for record in records:
        parent = by_id.get(record.parent_id)
        if record.kind == "tool" or (parent and parent.id in in_tools):
            in_tools.add(record.id)
        if parent and parent.kind == "model":
            around[record.id] = parent
        elif parent and parent.id in around:
            around[record.id] = around[parent.id]
        if record.kind == "tool":
            for caller in filter(None, (last, around.get(record.id))):
                caller.shows_call = True
            last = None
        if record.kind != "model" or not any(record.outputs):
            continue
        request = request_in(record)
        if not request:
            if last and last.parent_id == record.parent_id and mentions_call(record.outputs):
                _add_block(last, record)
            continue
        if last and _goes_on_with_call(request_in(last), request):
            last.shows_call = True
        if parent and parent.kind == "model":
            parent.left_out = "a span within it records the same call"
            record.tools += [request_in(parent).get("tools"), parent.params.get("tools")]
            record.tools += parent.tools
        tools = request.get("tools") or tools
        if mentions_call(record.outputs):  # some tracers list the tools only once
            record.tools.append(tools)
        if record.id not in in_tools and not (last and mentions_call(last.outputs)):
            asked = _user_words(request)
        record.user_words = words or asked
        last = record
    return [record for record in records if record.kind != "trace"]


def _goes_on_with_call(earlier: JsonObject, later: JsonObject) -> bool:
    """Whether the later request shows that the earlier one was answered with a call."""
    before, after = conversation_of(earlier), conversation_of(later)
    return after[: len(before)] == before and mentions_call(after[len(before) :][:1])


def _add_block(answer: Record, block: Record) -> None:
    """Joins an answer that has a record for each block, as the Claude Agent SDK's have."""
    so_far, added = decoded(answer.outputs[0]), decoded(block.outputs[0])
    answer.shows_call = True
    if dig(added, "role") and (isinstance(so_far, list) or dig(so_far, "role")):
        answer.outputs = [[*(as_objects(so_far) or [so_far]), added]]
        block.left_out = "it is a part of the answer before it"


def _user_words(given: Any) -> str:
    """Returns the last thing that the user says in an application's input, if it is plain."""
    given = decoded(given)
    if isinstance(given, dict):
        given = unwrapped(given)
        if given.get("role", "user") not in ("user", "human") or "tool" in str(given.get("type")):
            return ""
        inner = first_of(given, *_WORD_KEYS, *_NAMED_BY_USERS, "inputs")
        if inner is None and len(given) == 1:
            [inner] = given.values()
        return _user_words(inner)
    if isinstance(given, list):
        if len(given) == 2 and given[0] in ("user", "human"):  # LangChain's short form
            return _user_words(given[1])
        if len([each for each in given if isinstance(each, str) and is_prose(each)]) > 1:
            return ""  # a function's arguments, of which any may be the user's
        if any("role" in unwrapped(each) for each in as_objects(given)):
            given = given[::-1]
        return next(filter(None, map(_user_words, given)), "")
    if is_prose(given):
        return str(given)
    return ""
