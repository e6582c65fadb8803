"""A turn keeps the model that its response names."""

import json

import pytest
from support.endpoint import Raw
from support.reading import answer_in

from misroute.apis.wire import as_stream

CHAT = {"model": "m-2", "system_fingerprint": "fp_1"}
SAID = {"role": "assistant", "content": "Hi."}
CANDIDATES = [{"content": {"parts": [{"text": "Hi."}]}, "finishReason": "STOP"}]
ROUTED = {"trace": {"promptRouter": {"invokedModelId": "m-2"}}}
BEDROCK = {"output": {"message": {"content": [{"text": "Hi."}]}}, "stopReason": "end_turn"}


@pytest.mark.parametrize(
    ("api", "body", "served_by"),
    [
        ("chat", CHAT | {"choices": [{"message": SAID}]}, "m-2 (fp_1)"),
        ("chat", {"model": 7, "choices": [{"message": SAID}]}, None),
        (
            "chat",
            [CHAT | {"choices": [{"delta": SAID}]}, {"choices": [{"finish_reason": "stop"}]}],
            "m-2 (fp_1)",
        ),
        ("responses", {"model": "m-2", "output": []}, "m-2"),
        (
            "responses",
            [
                {"type": "response.created", "response": {"model": "m-2"}},
                {"type": "response.completed", "response": {"output": []}},
            ],
            "m-2",
        ),
        ("messages", {"model": "m-2", "content": []}, "m-2"),
        (
            "messages",
            [{"type": "message_start", "message": {"model": "m-2"}}, {"type": "message_stop"}],
            "m-2",
        ),
        ("gemini", {"modelVersion": "m-2", "candidates": CANDIDATES}, "m-2"),
        ("gemini", [{"modelVersion": "m-2"}, {"candidates": CANDIDATES}], "m-2"),
        ("converse", BEDROCK | ROUTED, "m-2"),
        ("converse", BEDROCK, None),
    ],
)
def test_each_api_plain_and_streamed(api, body, served_by):
    text = as_stream(body) if isinstance(body, list) else json.dumps(body)
    assert answer_in(text, api).served_by == served_by


def test_the_baseline_keeps_it_and_a_red_night_names_the_change(project, endpoint):
    project.suite([{"id": "hi", "prompt": "Hi", "expect": "no_tool"}])
    endpoint.script = Raw(CHAT | {"choices": [{"message": SAID}]})
    project.record()
    project.accept()
    [turn] = project.results("baseline")["hi"]["samples"][0]["steps"]
    assert turn["served_by"] == "m-2 (fp_1)"

    blank = {"role": "assistant", "content": ""}
    endpoint.script = Raw({"model": "m-3", "choices": [{"message": blank}]})
    night = project.run("--misroute=live")
    night.assert_outcomes(failed=1)
    assert "answers came from m-2 (fp_1), and now from m-3." in night.stdout.str()
