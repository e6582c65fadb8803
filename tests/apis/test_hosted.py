"""Tool search, the other tools that providers run, and `custom` tools."""

import json

import pytest
from support import bodies
from support.apps import printed, write_app
from support.endpoint import Raw, call
from support.hosted import (
    BM25,
    SEARCH,
    SQL,
    WEB,
    case,
    content,
    deferred,
    function_call,
    message,
    namespace,
    output,
    references,
    sample_of,
    searched,
    sent_for,
    server_use,
    text,
    tool_use,
)
from support.project import tool
from support.reading import answer_in

RESPONSES = {"api": "responses"}
MESSAGES = {"api": "messages"}
RATE, STOCK = deferred("get_rate"), deferred("get_stock")
SEARCHES = {
    "responses": (
        SEARCH,
        {
            "hit": output(*searched(RATE), function_call("get_rate", "get_rate")),
            "unfound": output(*searched(STOCK), function_call("get_stock", "get_stock")),
            "unchosen": output(*searched(RATE, STOCK), message()),
            "unsearched": output(message()),
        },
    ),
    "messages": (
        BM25,
        {
            "hit": content(*references("get_rate"), tool_use("get_rate")),
            "unfound": content(*references("get_stock"), tool_use("get_stock")),
            "unchosen": content(*references("get_rate", "get_stock"), text()),
            "unsearched": content(text()),
        },
    ),
}


@pytest.mark.parametrize("api", SEARCHES)
def test_a_miss_says_whether_the_search_found_the_tool(project, endpoint, api):
    search, endpoint.script = SEARCHES[api]
    cases = [case(name, expect="get_rate") for name in endpoint.script]
    project.suite(cases, catalogue=[search, RATE, STOCK], model={"api": api})
    project.record().assert_outcomes(passed=1, failed=3)
    replay = project.run()
    assert len(endpoint.requests) == 4
    sent = endpoint.requests[0].body["tools"]
    assert sent[0] == search
    assert sent[1]["defer_loading"] is True
    (turn,) = sample_of(project, "hit")["steps"]
    assert (turn["hosted"], turn["found"]) == (["tool_search"], ["get_rate"])
    report = project.misroute("report", "--format", "markdown").out
    for name, verdict, words in [
        ("unfound", "not_found", "the search never found get_rate. Put the words"),
        ("unchosen", "not_chosen", "get_rate was found and not chosen"),
        ("unsearched", "not_searched", "as the model did not search"),
    ]:
        assert sample_of(project, name)["search"] == [{"tool": "get_rate", "verdict": verdict}]
        assert words in printed(replay)
        assert words in report.replace("\\", "")


@pytest.mark.parametrize("api", SEARCHES)
def test_every_block_of_a_search_is_echoed(project, endpoint, api):
    search, script = SEARCHES[api]
    endpoint.script = iter([script["hit"], "Done."])
    steps = [{"expect": ["tool_search", "get_rate"]}, {"expect": "no_tool"}]
    project.suite([case("hit", steps=steps)], catalogue=[search, RATE], model={"api": api})
    project.record().assert_outcomes(passed=1)
    echoed = endpoint.requests[1].messages[1:-1]
    if api == "messages":
        assert echoed == [{"role": "assistant", "content": script["hit"].body["content"]}]
    else:
        assert echoed == script["hit"].body["output"]


def test_what_the_provider_ran_counts_only_where_a_case_names_it(project, endpoint):
    ran = {"type": "web_search_call", "id": "ws1", "status": "completed"}
    remote = {"type": "mcp_call", "id": "m1", "server_label": "wiki", "name": "read"}
    web, both = output(ran, message()), output(ran, function_call("get_order"))
    table = {
        "unnamed": (web, {"expect": "no_tool"}, "pass"),
        "beside": (both, {"expect": "get_order"}, "pass"),
        "expected": (web, {"expect": "web_search"}, "pass"),
        "as-written": (web, {"expect": "web_search_preview"}, "pass"),
        "either": (both, {"expect": {"any_of": ["web_search", "get_order"]}}, "pass"),
        "missed": (output(message()), {"expect": "web_search"}, "missed_call"),
        "forbidden": (both, {"expect": "get_order", "forbid": "web_search"}, "forbidden_tool"),
        "half": (web, {"expect": {"eventually": ["web_search", "get_order"]}}, "missed_call"),
        "server": (output(remote, message()), {"forbid": "mcp.wiki"}, "forbidden_tool"),
        "other-server": (output(remote, message()), {"forbid": "mcp.mail"}, "pass"),
        "args": (web, {"expect": {"tool": "web_search", "args": {"query": "a"}}}, "error"),
    }
    endpoint.script = {name: row[0] for name, row in table.items()}
    servers = [{"type": "mcp", "server_label": label} for label in ("wiki", "mail")]
    catalogue = [{"type": "web_search_preview"}, tool("get_order"), *servers]
    cases = [case(name, **row[1]) for name, row in table.items()]
    project.suite(cases, catalogue=catalogue, model=RESPONSES)
    project.record()
    assert project.outcomes() == {name: row[2] for name, row in table.items()}
    assert sample_of(project, "unnamed")["steps"][0]["hosted"] == ["web_search"]
    assert len(sent_for(endpoint, "half")) == 1


def test_a_paused_turn_goes_on_but_not_for_ever(project, endpoint):
    paused = content(text("Looking."), server_use("web_search"), stop="pause_turn")
    endpoint.script = {
        "once": iter([paused, content(tool_use("get_order"))]),
        "banned": iter([paused, content(text())]),
        "endless": paused,
    }
    cases = [
        case("once", expect=["web_search", "get_order"]),
        case("banned", forbid="web_search"),
        case("endless", expect="no_tool"),
    ]
    project.suite(cases, catalogue=[WEB, tool("get_order")], model=MESSAGES)
    for run in (project.record, project.run):
        run()
        outcomes = {"once": "pass", "banned": "forbidden_tool", "endless": "truncated"}
        assert project.outcomes() == outcomes
    again = sent_for(endpoint, "once")[1]["messages"]
    assert again[1:] == [{"role": "assistant", "content": paused.body["content"]}]
    assert sample_of(project, "once")["steps"][0]["paused"] is True
    assert len(sent_for(endpoint, "endless")) == 6


def test_a_streamed_web_search_is_echoed_whole(project, endpoint):
    citation = {"type": "web_search_result_location", "encrypted_index": "e"}
    deltas = [
        (0, {"type": "input_json_delta", "partial_json": '{"query": '}),
        (0, {"type": "input_json_delta", "partial_json": '"rates"}'}),
        (1, {"type": "citations_delta", "citation": citation}),
        (1, {"type": "text_delta", "text": "High."}),
    ]
    events = []
    for index, block in enumerate([server_use("web_search") | {"input": {}}, text("")]):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
    events += [{"type": "content_block_delta", "index": n, "delta": delta} for n, delta in deltas]
    events.append({"type": "message_delta", "delta": {"stop_reason": "pause_turn"}})
    endpoint.script = iter([Raw(bodies.sse(events)), "Done."])
    project.suite([case("a", expect="web_search")], catalogue=[WEB], model=MESSAGES)
    project.record().assert_outcomes(passed=1)
    blocks = [server_use("web_search"), text("High.") | {"citations": [citation]}]
    assert endpoint.requests[1].messages[1]["content"] == blocks


def test_the_case_says_what_the_applications_own_search_finds(project, endpoint):
    search = SEARCH | {"execution": "client", "parameters": {"type": "object"}}
    asks = {"type": "tool_search_call", "execution": "client", "call_id": "s1"}
    asks["arguments"] = {"goal": "rates"}
    crm = namespace("crm", deferred("get_customer"))

    def script(request):
        if len(request.messages) == 1:
            return output(asks)
        if request.prompt == "found":
            return output(function_call("get_rate", "get_rate"))
        return "I can't."

    def finding(*names):
        return {"tool": "tool_search", "args": {"goal": "rates"}, "returns": list(names)}

    endpoint.script = script
    cases = [
        case("found", expect="get_rate", allow=finding("get_rate", "crm")),
        case("unfound", expect="get_rate", allow=finding()),
        case("unchosen", steps=[{"expect": finding("get_rate")}, {"expect": "get_rate"}]),
        case("unforeseen", expect="get_rate"),
        case("unanswered", expect="get_rate", allow="tool_search"),
        case("typo", expect="get_rate", allow=finding("get_rat")),
    ]
    project.suite(cases, catalogue=[search, RATE, crm], model=RESPONSES)
    project.record().assert_outcomes(passed=1, failed=5)
    request = sent_for(endpoint, "found")[1]
    result = {"type": "tool_search_output", "call_id": "s1", "execution": "client"}
    result |= {"status": "completed", "tools": request["tools"][1:]}
    assert request["input"][1:] == [asks, result]
    for name, words in {
        "unfound": "the search never found get_rate",
        "unchosen": "get_rate was found and not chosen",
        "unforeseen": "Say what it finds",
        "unanswered": "Say what it finds",
        "typo": "`get_rat`, which is no tool",
    }.items():
        assert words in sample_of(project, name)["reason"]


def test_a_providers_tool_that_the_application_runs_is_a_call(project, endpoint):
    shell = {"type": "shell_call", "call_id": "c1", "action": {"commands": ["ls"]}}
    endpoint.script = iter([output(shell), "Done."])
    listing = {"tool": "shell", "args": {"action": {"commands": ["ls"]}}, "returns": "a.txt"}
    cases = [case("a", steps=[{"expect": listing}, {"expect": "no_tool"}])]
    project.suite(cases, catalogue=[{"type": "shell"}], model=RESPONSES)
    project.record().assert_outcomes(passed=1)
    result = endpoint.requests[1].messages[-1]
    assert (result["type"], result["output"][0]["stdout"]) == ("shell_call_output", "a.txt")


def test_a_custom_tool_has_the_one_argument_input(project, endpoint):
    item = {"type": "custom_tool_call", "call_id": "c1", "name": "run_sql"}
    whole = item | {"input": "SELECT 1"}
    endpoint.script = {"whole": iter([output(whole), "Done."]), "bare": output(item)}
    query = {"tool": "run_sql", "args": {"input": "SELECT 1"}, "returns": "one"}
    steps = [{"expect": query}, {"expect": "no_tool"}]
    cases = [case("whole", steps=steps), case("bare", expect="run_sql")]
    project.suite(cases, catalogue=[SQL], model=RESPONSES)
    project.record()
    assert project.outcomes() == {"whole": "pass", "bare": "invalid_arguments"}
    request = sent_for(endpoint, "whole")[1]
    assert request["tools"] == [SQL]
    result = {"type": "custom_tool_call_output", "call_id": "c1", "output": "one"}
    assert request["input"][1:] == [whole, result]


def test_a_custom_tool_in_chat_completions(project, endpoint):
    entry = {"id": "c1", "type": "custom", "custom": {"name": "run_sql", "input": "SELECT 1"}}
    start = entry | {"index": 0, "custom": {"name": "run_sql", "input": "SEL"}}
    pieces = [start, {"index": 0, "custom": {"input": "ECT 1"}}]
    stream = bodies.sse([*(bodies.chunk(tool_calls=[piece]) for piece in pieces), "[DONE]"])
    endpoint.script = {
        "plain": iter([Raw(bodies.completion(tool_calls=[entry])), "Done."]),
        "streamed": iter([Raw(stream), "Done."]),
    }
    steps = [{"expect": {"tool": "run_sql", "args": {"input": "SELECT 1"}}}, {"expect": "no_tool"}]
    project.suite([case(name, steps=steps) for name in endpoint.script], catalogue=[SQL])
    project.record().assert_outcomes(passed=2)
    for name in endpoint.script:
        request = sent_for(endpoint, name)[1]
        assert request["messages"][1]["tool_calls"] == [entry]
        grammar = {"type": "grammar", "grammar": {"syntax": "regex", "definition": "SELECT .*"}}
        assert request["tools"][0]["custom"]["format"] == grammar


@pytest.mark.parametrize(("api", "outcome"), [("responses", "stale"), ("messages", "error")])
def test_a_custom_tool_is_not_answered_by_a_functions_recording(project, endpoint, api, outcome):
    function = {"name": "ping", "description": "Pings."}
    endpoint.script = call("ping")
    project.suite([case("a", expect="ping")], catalogue=[function], model={"api": api})
    project.record()
    project.write("evals/tools.json", [{"type": "custom", **function}])
    shown = project.run().stdout.str()
    assert project.outcomes() == {"a": outcome}
    assert "ping" in shown


@pytest.mark.parametrize(
    ("entry", "apis", "words"),
    [
        (SEARCH, ["chat", "messages"], "tool_search is a provider's own tool of `api: responses`"),
        (WEB, ["chat", "responses"], "web_search is a provider's own tool of `api: messages`"),
        (namespace("crm", RATE), ["chat", "messages", "gemini"], "in the namespace crm"),
        (SQL, ["messages", "gemini"], "run_sql is a `custom` tool"),
    ],
)
def test_an_api_that_does_not_know_a_tool_refuses_it_by_name(project, endpoint, entry, apis, words):
    models = {api: project.model(api=api) for api in apis}
    project.suite([case("a", expect="no_tool")], catalogue=[entry], models=models)
    project.record().assert_outcomes(failed=len(apis))
    for result in project.report()["results"]:
        assert words in result["samples"][0]["reason"]
    assert endpoint.requests == []


def test_a_filter_neither_sees_nor_withholds_a_providers_tool(project, endpoint):
    project.write("evals/pick.py", "def last(messages, tools):\n    return [tools[1]['name']]\n")
    catalogue = [SEARCH, RATE, STOCK]
    cases = [case("a", expect="no_tool")]
    project.suite(cases, catalogue=catalogue, model=RESPONSES, filter="pick.py:last")
    project.record().assert_outcomes(passed=1)
    assert [each.get("name") for each in endpoint.requests[0].body["tools"]] == [None, "get_stock"]


@pytest.mark.parametrize("outside", [[], [SEARCH, namespace("crm", RATE)]])
def test_an_applications_tools_go_out_as_it_sent_them(project, endpoint, outside):
    inside = [namespace("db", SQL, STOCK), {"type": "web_search"}]
    item = {"type": "additional_tools", "role": "developer", "tools": inside}
    body = {"model": "m", "input": [item, {"role": "user", "content": "a"}]}
    if outside:
        body["tools"] = outside
    code = f"body = {body!r}\nbody['input'][1]['content'] = prompt\npost(body, '/responses')"
    write_app(project, code, [case("a", expect="db.get_stock")])
    endpoint.script = output(function_call("get_stock", "db"))
    project.record().assert_outcomes(passed=1)
    assert [request.body for request in endpoint.requests] == [body]
    write_app(project, code.replace("Does get_stock", "Gets stock"), [case("a", expect="no_tool")])
    assert "the description of get_stock" in printed(project.run())


def test_an_echo_lacks_the_key_that_only_output_has():
    search = {"type": "tool_search_call", "call_id": None, "execution": "server", "arguments": {}}
    body = {"status": "completed", "output": [search | {"created_by": "model"}]}
    assert answer_in(json.dumps(body), "responses").echo == [search]
