"""Results from functions and files."""

import base64

import pytest
from support.endpoint import call

PNG = b"\x89PNG\r\n\x1a\n\x00lamp"
DATA = base64.b64encode(PNG).decode()
URL = f"data:image/png;base64,{DATA}"
ORDER = call("get_order", order_id="A1")
STOCK = call("get_inventory", product_id="Z9")
CANCEL = call("cancel_order", order_id="A1")
FAKES = """
    import datetime

    def order(arguments):
        return {"id": arguments.pop("order_id"), "on": datetime.date(2026, 1, 2)}

    async def later(arguments):
        return "späť " + arguments["order_id"]

    def fails(arguments):
        return arguments["missing"]

    def a_set(arguments):
        return {"a", "b"}

    def an_object(arguments):
        return object()
"""


def allowing(project, returns, **keys):
    project.write("cases/fakes.py", FAKES)
    allow = f"[{{tool: get_order, returns: {returns}}}, get_inventory]"
    project.suite(f"- {{id: c, prompt: p, expect: cancel_order, allow: {allow}}}", **keys)


@pytest.mark.parametrize(
    ("returns", "told"),
    [
        ("{$python: fakes.py:order}", '{"id": "A1", "on": "2026-01-02"}'),
        ("{$python: fakes.py:later}", "späť A1"),
        ("{$literal: {$python: fakes.py:order}}", '{"$python": "fakes.py:order"}'),
    ],
)
def test_the_model_is_told_what_a_function_returns(project, endpoint, returns, told):
    allowing(project, returns)
    endpoint.script = iter([ORDER, CANCEL])
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    assert endpoint.requests[1].messages[-1]["content"] == told
    first = project.results()["c"]["samples"][0]["steps"][0]
    assert first["calls"][0]["arguments"] == {"order_id": "A1"}


@pytest.mark.parametrize(
    ("name", "words"), [("fails", "KeyError"), ("a_set", "sort it"), ("an_object", "JSON data")]
)
def test_a_function_that_fails_is_an_error_and_its_answer_is_kept(project, endpoint, name, words):
    allowing(project, f"{{$python: fakes.py:{name}}}")
    endpoint.script = iter([ORDER, CANCEL])
    project.record()
    [sample] = project.results()["c"]["samples"]
    assert sample["outcome"] == "error"
    assert words in sample["reason"]
    allowing(project, "{$python: fakes.py:order}")
    project.record().assert_outcomes(passed=1)
    assert len(endpoint.requests) == 2


def test_a_function_does_not_run_for_a_call_that_fails_the_case(project, endpoint):
    project.write("cases/fakes.py", FAKES)
    project.suite("""
        - id: c
          prompt: p
          steps:
            - expect: {tool: get_order, args: {order_id: B}, returns: {$python: fakes.py:fails}}
            - expect: no_tool
    """)
    endpoint.script = iter([ORDER])
    project.record()
    assert project.outcomes() == {"c": "wrong_arguments"}


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_an_image_is_sent_in_the_way_of_each_api(project, endpoint, api):
    project.write("cases/Lamp.JPG", PNG)
    allowing(project, "{$file: Lamp.JPG}", model={"api": api})
    endpoint.script = iter([[ORDER, STOCK], CANCEL])
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    messages = endpoint.requests[1].messages
    if api == "chat":
        assert [message["role"] for message in messages[-3:]] == ["tool", "tool", "user"]
        assert messages[-1]["content"][-1] == {"type": "image_url", "image_url": {"url": URL}}
    elif api == "responses":
        assert messages[-2]["output"] == [{"type": "input_image", "image_url": URL}]
    else:
        source = {"type": "base64", "media_type": "image/png", "data": DATA}
        assert messages[-1]["content"][0]["content"] == [{"type": "image", "source": source}]


@pytest.mark.parametrize(
    ("returns", "words"),
    [
        ("{$file: lamp.png}", "lamp.png is no PNG"),
        ("{$python: fakes.py:ordr}", "Did you mean `order`"),
        ("{$python: fakes.py:order, more: 1}", "bad $python"),
    ],
)
def test_a_bad_result_is_refused_at_its_line(project, returns, words):
    project.write("cases/lamp.png", "version 1\n")
    allowing(project, returns)
    printed = project.run().stdout.str()
    assert "shop.yaml:1" in printed
    assert words in printed
