"""Gemini's requests and responses, for the scripted model."""


def response(*parts, finish="STOP", usage=None, **more):
    candidate = {"content": {"parts": list(parts), "role": "model"}, "index": 0, **more}
    if finish:
        candidate["finishReason"] = finish
    return {"candidates": [candidate], "usageMetadata": usage or {}}


def answer(text, calls, tokens, cut):
    """Returns the plain response, and the events of the streamed one."""
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 10}
    called = [{"functionCall": {"name": each.name, "args": each.arguments}} for each in calls]
    said = [{"text": text}] if text else []
    pieces = [{"text": piece} for piece in cut(text) if text]
    events = [response(part, finish=None) for part in pieces + called]
    events.append(response({"text": ""}, usage=usage))
    return response(*said, *called, usage=usage), events


def last_said(body):
    parts = [part for turn in body["contents"] if turn["role"] == "user" for part in turn["parts"]]
    return [part["text"] for part in parts if "text" in part][-1]


def declarations(body):
    entries = body.get("tools", [])
    return {each["name"]: each for e in entries for each in e.get("functionDeclarations", [])}
