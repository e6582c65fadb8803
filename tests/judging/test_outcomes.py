"""The outcome table. Each table of rows is one suite, and one run of pytest."""

import pytest
from support.bodies import Call, completion
from support.endpoint import Raw, call
from support.project import shop_tools, tool

ORDER = call("get_order", order_id="A1")
A, B = call("get_inventory", product_id="A"), call("get_inventory", product_id="B")
SEARCH = call("search_orders")
STOCK_OF = "{{tool: get_inventory, args: {{product_id: {}}}}}".format
ORDER_ENTRY = {"id": "1", "function": {"name": "get_order", "arguments": '{"order_id": "A1"}'}}


def outcomes_of(project, rows, **suite):
    cases = "".join(f"- {{id: c{n}, prompt: p{n}, {row[0]}}}\n" for n, row in enumerate(rows))
    project.suite(cases, **suite)
    project.endpoint.script = {f"p{n}": row[1] for n, row in enumerate(rows)}
    project.record()
    live = project.outcomes()
    project.run()
    assert project.outcomes() == live
    return [(*row[:2], live[f"c{n}"]) for n, row in enumerate(rows)]


TABLES = {
    "no tool": [
        ("expect: no_tool", "2", "pass"),
        ("expect: [no_tool]", "I could use get_order for that.", "pass"),
        ("expect: no_tool", ORDER, "unwanted_call"),
        ("expect: no_tool", "", "empty"),
        ("expect: no_tool", " \n", "empty"),
        ("expect: no_tool", '<tool_call>{"name": "x"}</tool_call>', "malformed_call"),
        ("expect: no_tool", Raw(completion("length", content="It is")), "truncated"),
        ("expect: no_tool", Raw(completion("content_filter", content="a")), "blocked"),
        ("expect: no_tool, reply: {$contains: TWO}", "It is two.", "pass"),
        ("expect: no_tool, reply: 2", "2", "pass"),
        ("expect: no_tool, reply: {$regex: '^2'}", "It is 2", "wrong_reply"),
    ],
    "one call": [
        ("expect: get_order", ORDER, "pass"),
        ("expect: get_order", ["Let me see.", ORDER], "pass"),
        ("expect: get_order", "Which one?", "missed_call"),
        ("expect: get_order", SEARCH, "wrong_tool"),
        ("expect: get_order", [ORDER, SEARCH], "unwanted_call"),
        ("expect: get_order", [ORDER, ORDER], "unwanted_call"),
        ("expect: get_order", [ORDER, call("nope")], "unknown_tool"),
        ("expect: get_order", call("get_order"), "invalid_arguments"),
        ("expect: get_order", call("get_order", order_id=1), "invalid_arguments"),
        ("expect: get_order", Call("get_order", '{"order_id": '), "invalid_arguments"),
        ("expect: search_orders", Call("search_orders", "[]"), "invalid_arguments"),
        ("expect: search_orders", Call("search_orders", '{"a": NaN}'), "invalid_arguments"),
        ("expect: search_orders", Call("search_orders", "[" * 5000), "invalid_arguments"),
        ("expect: search_orders", Call("search_orders", '{"end": "\\ud83d"}'), "pass"),
        ("expect: {tool: get_order, args: {order_id: B}}", ORDER, "wrong_arguments"),
        ("expect: get_order", Raw(completion("length", tool_calls=[ORDER_ENTRY])), "truncated"),
    ],
    "lists": [
        (f"expect: [{STOCK_OF('A')}, {STOCK_OF('B')}]", [B, A], "pass"),
        (f"expect: [get_inventory, {STOCK_OF('A')}]", [A, B], "pass"),  # first fit fails this
        (f"expect: [{STOCK_OF('A')}, {STOCK_OF('B')}]", [A], "missed_call"),
        (f"expect: [{STOCK_OF('A')}, {STOCK_OF('B')}]", [A, A], "wrong_arguments"),
        ("expect: [get_inventory, get_order]", [A, SEARCH], "wrong_tool"),
        ("expect: [get_order, {tool: search_orders, optional: true}]", ORDER, "pass"),
        ("expect: [get_order, {tool: search_orders, optional: true}]", [SEARCH, ORDER], "pass"),
        ("expect: [get_order, {tool: search_orders, optional: true}]", SEARCH, "missed_call"),
        (f"expect: [{{tool: get_inventory, optional: true}}, {STOCK_OF('A')}]", A, "pass"),
        ("expect: {tool: get_order, optional: true}", "No.", "pass"),
    ],
    "in_order and any_of": [
        ("expect: {in_order: [get_order, get_inventory]}", [ORDER, A], "pass"),
        ("expect: {in_order: [get_order, get_inventory]}", [A, ORDER], "wrong_tool"),
        ("expect: {in_order: [get_order, get_inventory]}", [A], "missed_call"),
        ("expect: {in_order: [get_order, get_inventory]}", [ORDER, SEARCH, A], "unwanted_call"),
        ("expect: {in_order: [get_order, get_inventory]}", [A, SEARCH, ORDER], "wrong_tool"),
        (f"expect: {{in_order: [{STOCK_OF('A')}, {STOCK_OF('B')}]}}", [B, A], "wrong_arguments"),
        ("expect: {in_order: [{tool: get_order, optional: true}, get_order]}", ORDER, "pass"),
        (
            "expect: {in_order: [get_order, get_inventory]}, allow: get_inventory",
            [A, ORDER, A],
            "pass",
        ),
        ("expect: {any_of: [no_tool, search_orders]}", "Which?", "pass"),
        ("expect: {any_of: [no_tool, search_orders]}", SEARCH, "pass"),
        ("expect: {any_of: [no_tool, search_orders]}", ORDER, "wrong_tool"),
        (f"expect: {{any_of: [no_tool, {STOCK_OF('B')}]}}", A, "wrong_arguments"),
        ("expect: {any_of: [get_order, [get_inventory, get_inventory]]}", [A, B], "pass"),
    ],
    "forbid": [
        ("forbid: search_orders", ORDER, "pass"),
        ("forbid: [search_orders]", "No.", "pass"),
        ("forbid: [search_orders]", "", "empty"),
        ("forbid: [search_orders]", call("get_order"), "invalid_arguments"),
        ("forbid: [search_orders]", [call("nope"), SEARCH], "forbidden_tool"),
        ("expect: get_order, forbid: [search_orders]", [ORDER, SEARCH], "forbidden_tool"),
        (f"forbid: [{STOCK_OF('A')}]", B, "pass"),
        (f"forbid: [{STOCK_OF('A')}]", A, "forbidden_tool"),
    ],
}


@pytest.mark.parametrize("table", TABLES)
def test_outcome(project, table):
    assert outcomes_of(project, TABLES[table]) == TABLES[table]


def test_route_by_makes_an_argument_part_of_the_selection(project):
    expect = "expect: {tool: issue, args: {method: read, number: 1}}"
    rows = [
        (expect, call("issue", method="read", number=1), "pass"),
        (expect, call("issue", method="read", number=2), "wrong_arguments"),
        (expect, call("issue", method="close", number=1), "wrong_tool"),
        (expect, call("issue", number=1), "wrong_tool"),
        ("expect: issue", call("issue", method="close"), "pass"),
    ]
    catalogue = [tool("issue", method="string", number="integer")]
    assert outcomes_of(project, rows, catalogue=catalogue, route_by=["method"]) == rows
    routes = project.results()["c2"]["samples"][0]["steps"][0]["routes"]
    assert routes == [["issue", 'issue(method="close")']]


def test_selection_counts_the_right_tool_with_wrong_arguments(project):
    outcomes_of(project, [(f"expect: {STOCK_OF('A')}", B), ("expect: get_order", B)])
    verdicts = [(each["passed"], each["selected"]) for each in project.results().values()]
    assert verdicts == [(False, True), (False, False)]


def test_invalid_arguments_are_reported_as_they_came(project):
    outcomes_of(project, [("expect: get_order", Call("get_order", "{oops"))])
    step = project.results()["c0"]["samples"][0]["steps"][0]
    assert step["calls"] == [{"name": "get_order", "arguments": "{oops"}]


def test_a_remote_reference_is_never_fetched(project, endpoint):
    catalogue = [*shop_tools(), tool("remote", item={"$ref": f"{endpoint.url}/schema.json"})]
    rows = [
        ("expect: remote", call("remote", item=1), "error"),
        ("expect: get_order", ORDER, "pass"),
    ]
    assert outcomes_of(project, rows, catalogue=catalogue) == rows
    assert "never fetched" in project.results()["c0"]["samples"][0]["reason"]


def test_an_invalid_schema_is_refused_before_a_request(project, endpoint):
    project.suite("[{prompt: a, expect: no_tool}]", catalogue=[tool("odd", size="float")])
    project.record().stdout.fnmatch_lines(["*schema of odd is not valid: properties.size.type*"])
    assert not endpoint.requests


def test_a_no_tool_step_counts_once_however_many_calls_it_gets(project):
    outcomes_of(project, [("expect: no_tool", [A, ORDER])])
    routes = project.results()["c0"]["samples"][0]["steps"][0]["routes"]
    assert routes == [["no_tool", "get_inventory"], [None, "get_order"]]


def test_schemas_are_read_as_their_standard_means_them(project):
    catalogue = [
        tool("pay", amount={"multipleOf": 0.01}, who={"pattern": r"^\p{L}+$"}, now="boolean")
    ]
    rows = [
        ("expect: pay", call("pay", amount=19.99, who="Zoë"), "pass"),
        ("expect: pay", call("pay", amount=19.995), "invalid_arguments"),
        ("expect: pay", call("pay", who="R2"), "invalid_arguments"),
        ("forbid: [{tool: pay, args: {now: yes}}]", call("pay", now=True), "error"),
    ]
    assert outcomes_of(project, rows, catalogue=catalogue) == rows
