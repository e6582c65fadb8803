"""A case's `messages`, in the Chat Completions shape, for the Responses and the Messages API."""

import json
from dataclasses import replace

import pytest

from misroute.apis.table import APIS

HELLO = {"role": "user", "content": "Hello"}
PDF = {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0="}
IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}


def showing(part):
    return [{"role": "user", "content": [part]}, HELLO]


def called(call_id="call_1", arguments="{}", **keys):
    call = {"id": call_id, "function": {"name": "get_order", "arguments": arguments}, **keys}
    result = {"role": "tool", "tool_call_id": call_id, "name": "get_order", "content": "ok"}
    return [HELLO, {"role": "assistant", "tool_calls": [call]}, result]


def replied(**keys):
    return [HELLO, {"role": "assistant", "content": "Hi.", **keys}, HELLO]


def write(project, api, histories_by_id, **keys):
    cases = []
    for name, messages in histories_by_id.items():
        cases.append(
            {"id": name, "messages": json.loads(json.dumps(messages)), "expect": "no_tool"}
        )
    project.suite(cases, model={"api": api}, **keys)


def sent(endpoint):
    return json.dumps([seen.messages for seen in endpoint.requests])


def test_what_messages_would_reject_is_translated_or_refused(project, endpoint):
    cases = {
        "ids": called("functions.get_order:0") + called("same") + called("same"),
        "pdf": showing({"type": "file", "file": PDF}),
        "upload": showing({"type": "file", "file": {"file_id": "file-1"}}),
    }
    write(project, "messages", cases)
    run = project.record("--misroute-concurrency=1")
    assert project.outcomes() == {"ids": "pass", "pdf": "pass", "upload": "error"}
    assert "`file_id`" in run.stdout.str()
    ids, pdf = sorted(endpoint.requests, key=lambda seen: -len(seen.messages))
    assert pdf.messages[0]["content"][0]["source"]["data"] == "JVBERi0="
    calls = [message["content"][0]["id"] for message in ids.messages[1::2]]
    assert calls == [message["content"][0]["tool_use_id"] for message in ids.messages[2::2]]
    assert len(set(calls)) == 3
    assert all(each.isidentifier() for each in calls)


def test_an_untranslated_request_is_stale_and_shows_the_part(project, endpoint, monkeypatch):
    write(project, "responses", {"pdf": showing({"type": "file", "file": PDF})})
    with monkeypatch.context() as patch:
        patch.setitem(APIS, "responses", replace(APIS["responses"], translate=list))
        project.record()
    assert "input_file" not in sent(endpoint)
    shown = project.run().stdout.str()
    assert project.outcomes() == {"pdf": "stale"}
    assert "the messages" in shown
    assert "input_file" in shown
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[1].messages[0]["content"] == [{"type": "input_file", **PDF}]


@pytest.mark.parametrize(
    ("api", "mended", "refused"),
    [
        (
            "responses",
            {
                '"detail": "low"': showing(IMAGE),
                "Hi.Never.": replied(refusal="Never."),
                '"phase": "commentary"': replied(phase="commentary"),
            },
            {
                "`extra_content`": called(extra_content={"google": {"thought_signature": "c2ln"}}),
                "`name`": [HELLO | {"name": "ann"}],
            },
        ),
        (
            "messages",
            {
                '"role": "system"': [HELLO, {"role": "system", "content": "Be brief."}],
                json.dumps(THOUGHT): replied(thinking_blocks=[THOUGHT], reasoning_content="Hm."),
            },
            {"`detail`": showing(IMAGE), "`arguments`": called(arguments="{oops")},
        ),
    ],
)
@pytest.mark.parametrize("keys", [{}, {"translate_history": False}, {"translate_history": True}])
def test_no_part_of_a_history_is_lost(project, endpoint, api, mended, refused, keys):
    cases = {f"mended-{n}": messages for n, messages in enumerate(mended.values())}
    cases |= {f"refused-{n}": messages for n, messages in enumerate(refused.values())}
    cases["untouched"] = [{"role": "system", "content": "Be kind."}, *called()]
    write(project, api, cases, **keys)
    run = project.record()
    assert "translate_history" not in run.stdout.str()
    assert len(endpoint.requests) == len(mended) + 1
    assert all(text in sent(endpoint) for text in mended)
    for number, name in enumerate(refused):
        assert name in project.results()[f"refused-{number}"]["samples"][0]["reason"]
