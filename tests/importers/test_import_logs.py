import json
import random

import pytest
from support import bodies
from support.endpoint import call
from support.logs import ORDER, TOOLS, history, line, request, response
from support.project import tool

from misroute.files.yamlfile import as_json, read_yaml


@pytest.fixture
def run_import(project, endpoint):
    def run(lines, *args):
        texts = (each if isinstance(each, str) else json.dumps(each) for each in lines)
        project.write("log.jsonl", "\r\n".join(texts).encode())
        options = ("--out=evals", "--base-url", endpoint.url, *args)
        return project.misroute("import", "logs", "log.jsonl", *options)

    return run


def cases(project):
    return as_json(read_yaml(project.path / "evals/log.cases.yaml"))


def test_the_cases_send_the_logged_requests_and_pin_their_routing(project, endpoint, run_import):
    keys = {"temperature": 0}
    lines = [
        line("Look up A1", ORDER, **keys),
        line("Hello", "Hi.", **keys),
        line("Hello", "Hi.", tools=TOOLS[:1], **keys),
        line("Hello", "Hi.", system=None, **keys),
        line(history("call_1"), "It has shipped.", **keys),
        line([{"role": "user", "content": [{"type": "text", "text": "Parts"}]}], "Hi.", **keys),
    ]
    assert run_import(lines, "--reviewed").status == 0
    endpoint.script = lambda seen: ORDER if seen.messages[-1]["content"] == "Look up A1" else "Hi."
    project.record("--misroute-concurrency=1").assert_outcomes(passed=6)
    assert [seen.body for seen in endpoint.requests] == [each["request"] for each in lines]
    endpoint.script = call("get_order", order_id="B2")
    project.run("--misroute=live").assert_outcomes(failed=6)


def test_equal_requests_make_one_case(project, run_import):
    output = run_import(
        [
            line(history("call_1"), "Shipped."),
            line(history("call_2"), "It has shipped."),
            line("May", call("search_orders", start="05-01", end="05-30")),
            line("May", call("search_orders", end="05-31", start="05-01")),
            line("Cancel", ORDER),
            line("Cancel", "Which one?"),
            line("Cancel", "Which?"),
        ]
    )
    assert [(case["expect"], case.get("tags")) for case in cases(project)] == [
        ("no_tool", None),
        ({"tool": "search_orders", "args": {"start": "05-01"}}, None),
        (
            {"any_of": ["no_tool", {"tool": "get_order", "args": {"order_id": "A1"}}]},
            ["inconsistent"],
        ),
    ]
    assert "equal request: lines 2, 4, 6, 7." in output.out


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"response": {"error": {"message": "Slow down."}}}, "an error"),
        ({"response": None}, "holds no answer"),
        ({"status": 500}, "an error"),
        ({"response": bodies.sse([bodies.chunk(content="I w")])}, "an error"),
        ({"response": bodies.completion("length", content="I will")}, "cut off"),
        ({"response": bodies.completion("content_filter", content="")}, "content filter"),
        ({"response": bodies.completion(content=None)}, "empty"),
        ({"response": response('<tool_call>{"name": "get_order"}')}, "leaked"),
        ({"response": response(call("invented"))}, "not among those offered"),
        ({"response": response(call("get_order"))}, "break the tool's schema"),
        ({"response": response(bodies.Call("get_order", '{"order'))}, "break the tool's schema"),
        ({"request": request("Other", tool_choice="none")}, "`tool_choice`"),
        ({"request": request("Other", tools=None)}, "no tools were offered"),
    ],
)
def test_what_shows_no_routing_makes_no_case(project, run_import, changes, reason):
    output = run_import([line("Hello", "Hi."), line("Other", "Text.") | changes])
    assert [case["id"] for case in cases(project)] == ["hello"]
    assert any(reason in note and "line 2." in note for note in output.out.splitlines())


@pytest.mark.parametrize(
    "form",
    [
        lambda q, a: {"request": {"body": q}, "response": {"status_code": 200, "body": a}},
        lambda q, a: {"request_body": json.dumps(q), "response_body": json.dumps(a)},
        lambda q, a: {"input": q, "output": a},
        lambda q, a: {**q, "response": a},
        lambda q, a: {**q, **a},
        lambda q, a: {"request": q, "response": bodies.sse(chunks())},
        lambda q, a: {"request": q, "response": chunks()[:-1]},
    ],
)
def test_common_forms_of_a_line_are_read(project, run_import, form):
    run_import([form(request("Look up A1"), response(ORDER))])
    assert cases(project)[0]["expect"] == {"tool": "get_order", "args": {"order_id": "A1"}}


def chunks():
    return bodies.chat("", [ORDER], 1, bodies.halves)[1]


def test_no_header_or_key_is_written(project, run_import):
    secrets = {"api_key": "sk-secret", "extra_headers": {"x": "sk-secret"}, "user": "sk-secret"}
    sent = {"headers": {"authorization": "Bearer sk-secret"}, "body": request("Hi", **secrets)}
    refused = {"request": sent, "response": {"error": {"message": "Bad key sk-secret"}}}
    output = run_import([{"request": sent, "response": response("Hi.")}, refused])
    assert output.status == 0
    assert b"sk-secret" not in b"".join([output.out.encode(), *project.files("evals").values()])


def test_a_source_stands_in_for_the_logged_tools(project, endpoint, run_import):
    project.write("app/tools.json", [tool("get_order", "Today's text.", order_id="string")])
    run_import(
        [line("Look up A1", ORDER)],
        "--tools=app/tools.json",
        "--no-args",
        "--model=new",
        "--reviewed",
    )
    endpoint.script = call("get_order", order_id="B2")
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[0].tools["get_order"]["description"] == "Today's text."
    assert endpoint.requests[0].body["model"] == "new"


def random_value(choose, depth=3):
    if depth == 0 or choose.random() < 0.3:
        return choose.choice([None, True, 0, -7, 1.5, 1e-9, 1e22, "", "5", "null", "a\r\nb\n\n"])
    items = [random_value(choose, depth - 1) for _ in range(choose.randrange(3))]
    keys = choose.sample(["a", "b", "1", "", "$not", "$file", "$literal", "tool"], len(items))
    return choose.choice([items, dict(zip(keys, items, strict=True))])


def test_any_logged_call_passes_its_own_case(project, endpoint, run_import):
    choose = random.Random(6)
    tools = [tool("put", a={}, **{"$top": {}})]
    names = ["a", "$top", "undeclared"]
    endpoint.script = {
        f"case {n}": call("put", **{name: random_value(choose) for name in choose.sample(names, 2)})
        for n in range(40)
    }
    run_import(
        [line(prompt, made, tools=tools) for prompt, made in endpoint.script.items()], "--reviewed"
    )
    project.run("--misroute=live").assert_outcomes(passed=40)


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ('{"request": {"messages": [', "not valid JSON"),
        ("7", "not a JSON object"),
        ({"level": "info"}, "no Chat Completions request"),
        ({"request": request("Hi")}, "no `response`"),
        (line("\ud83d", "Hi."), "surrogate"),
        (line("Hi", "Hi.", tools=["trap.py:TOOLS"]), "a tool can't be"),
        (line("Hi", "Hi.", tools=[{"mcp": ["trap"]}]), "a tool has no name"),
        (line("Hi", "Hi.", tools=TOOLS * 2), "two tools are named"),
        (line([{"role": "usr", "content": "Hi"}], "Hi."), "Did you mean `user`?"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_written(project, run_import, bad, said):
    output = run_import([line("Hello", "Hi."), "", bad, line("Bye", "Bye.")])
    assert output.status == 2
    assert "log.jsonl:3: " in output.err
    assert said in output.err
    assert not (project.path / "evals").exists()


def test_a_log_without_routing_or_lines_is_refused_with_the_reason(run_import):
    assert "give --tools" in run_import([line("Hello", "Hi.", tools=[])]).err
    assert "the file is empty" in run_import([""]).err


def test_a_request_keeps_its_own_parameters(project, endpoint, run_import):
    own = {"tool_choice": "required", "response_format": {"type": "json_object"}, "max_tokens": 90}
    lines = [line("Look up A1", ORDER, **own), line("Look up A1", ORDER)]
    run_import(lines)
    assert [case.get("params") for case in cases(project)] == [own, None]
    endpoint.script = ORDER
    project.record("--misroute-concurrency=1").assert_outcomes(passed=2)
    assert [seen.body for seen in endpoint.requests] == [each["request"] for each in lines]


def test_redacted_text_reaches_no_file(project, endpoint, run_import):
    escaped = '{"to": "Hi\\nann\\u0040shop.example", "ann@shop.example": 5551234}'
    made = {"id": "c5551234", "function": {"name": "get_order", "arguments": escaped}}
    said = [
        {"role": "user", "name": "u5551234", "content": [{"type": "text", "text": "5551234"}]},
        {"role": "assistant", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "c5551234", "content": escaped},
        {"role": "user", "content": "Mail ann@shop.example"},
    ]
    tools = [tool("mail", "Sends as ann@shop.example.", to="string", text="string")]
    mail = call("mail", to="ann@shop.example", text="Hi")
    lines = [line(said, mail, system="You serve ann@shop.example.", tools=tools, stop=["5551234"])]
    output = run_import(lines, r"--redact=\w+@shop\.example", r"--redact=\d{7}", "--redact=Zed")
    written = b"".join(project.files("evals").values())
    assert b"shop" not in written
    assert b"5551234" not in written
    assert "personal data" in output.out
    assert "`Zed` matched nothing" in output.out
    [case] = cases(project)
    assert (case["id"], case["expect"]["args"]) == ("mail-redacted", {"text": "Hi"})
    assert case["messages"][1]["tool_calls"][0]["id"] == case["messages"][2]["tool_call_id"]
    endpoint.script = mail
    project.record().assert_outcomes(passed=1)
    assert "not a regular expression" in run_import(lines, "--redact=(", "--name=other").err


def test_a_pasted_fence_is_named(run_import):
    output = run_import(["```jsonl", line("Look up A1", ORDER), "```"])
    assert (output.status, "log.jsonl:1: a Markdown code fence" in output.err) == (2, True)
