"""Response bodies in the shape of each API. `cut` splits a text into a stream's pieces."""

import json
from dataclasses import dataclass

from support import gemini


@dataclass
class Call:
    name: str
    arguments: object  # text is sent as it is

    @property
    def text(self):
        given = self.arguments
        return given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def render(path, parts, request, cut=halves):
    text = "".join(part for part in parts if isinstance(part, str))
    calls = [part for part in parts if isinstance(part, Call)]
    if "contents" in request:
        plain, events = gemini.answer(text, calls, len(json.dumps(request)) // 4, cut)
        return sse(events) if ":stream" in path else json.dumps(plain, ensure_ascii=False)
    shape = {"completions": chat, "responses": responses, "messages": messages}
    tokens = len(json.dumps(request)) // 4
    plain, events = shape[path.partition("?")[0].rpartition("/")[2]](text, calls, tokens, cut)
    return sse(events) if request.get("stream") else json.dumps(plain, ensure_ascii=False)


def sse(events):
    lines = (e if isinstance(e, str) else json.dumps(e, ensure_ascii=False) for e in events)
    return "".join(f"data: {line}\n\n" for line in lines)


def completion(finish="stop", usage=None, **message):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    return {"choices": [choice], "usage": usage}


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def chat(text, calls, tokens, cut):
    finish = "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": tokens, "completion_tokens": 10}
    entries = [
        {"id": f"call_{n}", "type": "function", "function": {"name": c.name, "arguments": c.text}}
        for n, c in enumerate(calls)
    ]
    events = [chunk(content=piece) for piece in cut(text) if text]
    for n, each in enumerate(calls):
        start = {"index": n, "id": f"call_{n}", "type": "function", "function": {"name": each.name}}
        pieces = [{"index": n, "function": {"arguments": piece}} for piece in cut(each.text)]
        events += [chunk(tool_calls=[fragment]) for fragment in [start, *pieces]]
    events += [chunk(finish), {"choices": [], "usage": usage}, "[DONE]"]
    return completion(finish, usage, content=text or None, tool_calls=entries or None), events


def responses(text, calls, tokens, cut):
    output = [
        {"type": "function_call", "call_id": f"call_{n}", "name": c.name, "arguments": c.text}
        for n, c in enumerate(calls)
    ]
    if text:
        content = [{"type": "output_text", "text": text}]
        output.insert(0, {"type": "message", "role": "assistant", "content": content})
    usage = {"input_tokens": tokens, "output_tokens": 10}
    events = []
    for n, item in enumerate(output):
        is_call = item["type"] == "function_call"
        empty = item | ({"arguments": ""} if is_call else {"content": []})
        kind = f"response.{'function_call_arguments' if is_call else 'output_text'}.delta"
        events.append({"type": "response.output_item.added", "output_index": n, "item": empty})
        pieces = cut(item["arguments"] if is_call else text)
        events += [{"type": kind, "output_index": n, "delta": piece} for piece in pieces]
    # Bare, as some gateways send it, so that the pieces have to be put together.
    events.append({"type": "response.completed", "response": {"usage": usage, "output": []}})
    return {"status": "completed", "output": output, "usage": usage}, events


def messages(text, calls, tokens, cut):
    content = [{"type": "text", "text": text}] if text else []
    content += [
        {"type": "tool_use", "id": f"call_{n}", "name": c.name, "input": c.arguments}
        for n, c in enumerate(calls)
    ]
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    events = [{"type": "message_start", "message": {"usage": {"input_tokens": tokens}}}]
    for n, block in enumerate(content):
        if block["type"] == "text":
            empty = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in cut(text)]
        else:
            empty = block | {"input": {}}
            pieces = cut(Call("", block["input"]).text)
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        events.append({"type": "content_block_start", "index": n, "content_block": empty})
        events += [{"type": "content_block_delta", "index": n, "delta": delta} for delta in deltas]
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}})
    events.append({"type": "message_stop"})
    usage = {"input_tokens": tokens, "output_tokens": 10}
    return {"content": content, **stop, "usage": usage}, events
