"""One scripted answer in the form of each API, whole or as a stream of events."""

import json
from uuid import uuid4


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def chat(request, text, calls):
    head = {"id": f"chatcmpl-{uuid4().hex}", "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 12}
    message = {"role": "assistant", "content": text}
    deltas = [dict(message)]
    for index, call in enumerate(calls):
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        whole = {"id": f"call_{uuid4().hex[:12]}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(whole)
        opening = {**whole, "index": index, "function": {**function, "arguments": ""}}
        deltas.append({"tool_calls": [opening]})
        for half in halves(function["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    if not request.get("stream"):
        choices = [{**end, "message": message}]
        return {**head, "object": "chat.completion", "choices": choices, "usage": usage}
    head["object"] = "chat.completion.chunk"
    events = [{**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    return [*events, {**head, "choices": [{**end, "delta": {}}], "usage": usage}]


def responses(request, text, calls):
    output = []
    if text:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output.append({"type": "message", "role": "assistant", "content": content})
    for call in calls:
        item = {"type": "function_call", "call_id": f"call_{uuid4().hex[:12]}"}
        output.append({**item, "name": call["name"], "arguments": json.dumps(call["arguments"])})
    for item in output:
        item.update(id=f"item_{uuid4().hex[:12]}", status="completed")
    # The API repeats the request's settings, and some tracers read them only here.
    response = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    for key in ("model", "instructions", "tools", "tool_choice", "temperature"):
        if key in request:
            response[key] = request[key]
    response.update(id=f"resp_{uuid4().hex}", object="response", created_at=1)
    response.update(status="completed", output=output)
    if not request.get("stream"):
        return response
    events = [{"type": "response.created", "response": {**response, "output": []}}]
    for index, item in enumerate(output):
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return [*events, {"type": "response.completed", "response": response}]


def messages(request, text, calls):
    blocks = []
    if text:
        blocks.append({"type": "text", "text": text})
    for call in calls:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex[:12]}"}
        blocks.append({**block, "name": call["name"], "input": call["arguments"]})
    usage = {"input_tokens": 9, "output_tokens": 3}
    end = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    head = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "usage": usage}
    head["model"] = request["model"]
    if not request.get("stream"):
        return {**head, **end, "content": blocks}
    events = [{"type": "message_start", "message": {**head, "content": []}}]
    for index, block in enumerate(blocks):
        if text:
            opening, delta = {**block, "text": ""}, {"type": "text_delta", "text": text}
        else:
            opening = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events.append({"type": "content_block_start", "index": index, "content_block": opening})
        events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": end, "usage": usage})
    return [*events, {"type": "message_stop"}]


def gemini(text, calls):
    parts = [{"functionCall": {"name": call["name"], "args": call["arguments"]}} for call in calls]
    content = {"role": "model", "parts": parts or [{"text": text}]}
    usage = {"promptTokenCount": 9, "candidatesTokenCount": 3, "totalTokenCount": 12}
    return {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


def reply(path, request, answer):
    """Return a body, or a list of events."""
    text, calls = None, answer
    if isinstance(answer, str):
        text, calls = answer, []
    if "streamGenerateContent" in path:
        return [gemini(text, calls)]
    if "generateContent" in path:
        return gemini(text, calls)
    if "/responses" in path:
        return responses(request, text, calls)
    if "/messages" in path:
        return messages(request, text, calls)
    return chat(request, text, calls)
