"""A case's `messages`, in the Chat Completions shape, for the Responses and the Messages API."""

import json

import pytest
import yaml

from misroute.providers import histories, request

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


def test_what_messages_would_reject_is_translated_or_refused_without_the_key(project, endpoint):
    cases = {
        "ids": called("functions.get_order:0") + called("same") + called("same"),
        "pdf": showing({"type": "file", "file": PDF}),
        "upload": showing({"type": "file", "file": {"file_id": "file-1"}}),
    }
    write(project, "messages", cases)
    run = project.record("--misroute-concurrency=1")
    assert project.outcomes() == {"ids": "pass", "pdf": "pass", "upload": "error"}
    assert "`file_id`" in run.stdout.str()
    assert "translate_history" not in run.stdout.str()
    ids, pdf = sorted(endpoint.requests, key=lambda seen: -len(seen.messages))
    assert pdf.messages[0]["content"][0]["source"]["data"] == "JVBERi0="
    calls = [message["content"][0]["id"] for message in ids.messages[1::2]]
    assert calls == [message["content"][0]["tool_use_id"] for message in ids.messages[2::2]]
    assert len(set(calls)) == 3
    assert all(each.isidentifier() for each in calls)


def test_an_untranslated_request_that_a_server_took_still_replays(project, endpoint, monkeypatch):
    write(project, "responses", {"pdf": showing({"type": "file", "file": PDF})})
    with monkeypatch.context() as patch:
        patch.setattr(request, "translate", lambda given, settings: histories.History(given))
        project.record()
    assert "input_file" not in sent(endpoint)
    project.run().assert_outcomes(passed=1)
    project.run("--misroute=rerecord")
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
def test_the_key_mends_or_refuses_what_a_request_loses(project, endpoint, api, mended, refused):
    cases = {f"mended-{n}": messages for n, messages in enumerate(mended.values())}
    cases |= {f"refused-{n}": messages for n, messages in enumerate(refused.values())}
    cases["untouched"] = [{"role": "system", "content": "Be kind."}, *called()]
    write(project, api, cases)
    run = project.record()
    run.assert_outcomes(passed=len(cases))
    assert "translate_history: true" in run.stdout.str()
    assert not any(text in sent(endpoint) for text in mended)

    endpoint.requests.clear()
    write(project, api, cases, translate_history=True)
    run = project.record()
    assert "translate_history" not in run.stdout.str()
    assert len(endpoint.requests) == len(mended)
    assert all(text in sent(endpoint) for text in mended)
    for number, name in enumerate(refused):
        assert name in project.results()[f"refused-{number}"]["samples"][0]["reason"]


def test_init_writes_the_key(project):
    project.misroute("init")
    [suite] = project.path.glob("evals/*.eval.yaml")
    assert yaml.safe_load(suite.read_text())["translate_history"] is True
