"""With no option set, the gate is red when a run got worse, and not for a rename."""

import pytest
from support.endpoint import call
from support.project import shop_tools, tool

import misroute
from misroute.core.configuration import Configuration
from misroute.tools.comparing import find_edits, tool_renames

STOCK = call("get_inventory", product_id="P1")
ORDER = call("get_order", order_id="A1")
CANCEL = call("cancel_order", order_id="A1")
SEARCH = call("search_orders")
CASE = {"id": "a", "prompt": "a", "expect": "get_inventory"}
POLICY = """
    def lets_through(name, arguments):
        return False

    def raises(name, arguments):
        raise KeyError(name)
"""


def is_worse(project, before, after, case=CASE, **keys):
    """Accepts some answers, and judges others after an edit, by pytest and by `diff` alike."""
    project.write("evals/policy.py", POLICY)
    project.suite([case], **keys)
    project.endpoint.script = iter(before)
    project.accept("--misroute-concurrency=1").assert_outcomes(xfailed=1)
    project.suite(system="Edited.", **keys)
    project.endpoint.script = iter(after)
    status = project.record("--misroute-concurrency=1").ret
    assert project.results()["a"]["passed"] is False
    assert project.run().ret == status
    for kind in ("broken", "lost"):
        assert project.misroute("diff", "--fail-on", kind).status == status
    return status == 1


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (SEARCH, CANCEL, True),
        ("No.", CANCEL, True),
        (SEARCH, [SEARCH, CANCEL], True),
        (SEARCH, [STOCK, CANCEL], True),
        (SEARCH, call("cancel_order"), True),
        (CANCEL, call("cancel_order", order_id="B2"), False),
        ([SEARCH, CANCEL], CANCEL, False),
        (SEARCH, "No.", False),
        (SEARCH, [STOCK, STOCK], False),
    ],
)
def test_a_known_failure_is_worse_with_a_new_wrong_tool(project, before, after, expected):
    assert is_worse(project, [before], [after]) is expected


def annotated(**hints):
    tools = shop_tools()
    tools[1]["annotations"] = hints
    return tools


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"case": CASE | {"allow": "get_order"}}, False),
        ({"catalogue": annotated(readOnlyHint=True)}, False),
        ({"catalogue": annotated(destructiveHint=False)}, True),
        ({"catalogue": annotated(destructiveHint=False), "confirm": "annotations"}, False),
        ({"confirm": "policy.py:lets_through"}, False),
        ({"confirm": "policy.py:raises"}, True),
        ({"confirm": "annotations"}, True),
    ],
)
def test_a_new_wrong_tool_that_is_known_to_be_harmless_is_no_worse(project, keys, expected):
    assert is_worse(project, [SEARCH], [[SEARCH, ORDER]], **keys) is expected


@pytest.mark.parametrize(("known", "expected"), [(SEARCH, True), (CANCEL, False)])
def test_a_new_wrong_tool_counts_in_any_sample(project, known, expected):
    before, after = [known, SEARCH, SEARCH], [SEARCH, SEARCH, CANCEL]
    assert is_worse(project, before, after, samples=3) is expected


def test_a_new_wrong_tool_counts_in_a_later_step(project):
    first = {"tool": "cancel_order", "args": {"order_id": "B2"}}
    case = {"id": "a", "prompt": "a", "steps": [{"expect": first}, {"expect": "no_tool"}]}
    assert is_worse(project, [CANCEL], [call("cancel_order", order_id="B2"), CANCEL], case)


@pytest.mark.parametrize(("method", "expected"), [("delete", True), ("get", False)])
def test_route_by_tells_a_new_wrong_call(project, method, expected):
    tools = [*shop_tools(), tool("issue", method="string", number="integer")]
    before, after = call("issue", method="get", number=1), call("issue", method=method, number=2)
    assert is_worse(project, [before], [after], catalogue=tools, route_by="method") is expected


@pytest.mark.parametrize(("then", "verdict"), [(CANCEL, "real"), (SEARCH, "noise")])
def test_a_new_wrong_tool_is_retested(project, then, verdict):
    project.suite([CASE], system="A", retest=None)
    project.endpoint.script = SEARCH
    project.accept()
    project.suite(system="B", retest=None)
    first = iter([CANCEL])

    def route(request):
        if request.messages[0]["content"] == "A":
            return SEARCH
        return next(first, then)

    project.endpoint.script = route
    result = project.record()
    assert project.results()["a"]["retest"]["verdict"] == verdict
    assert result.ret == project.misroute("diff", "--fail-on", "broken").status
    assert ("a new wrong call, cancel_order," in result.stdout.str()) is (verdict == "real")


GET = tool("get_order", "Get one order by its id.", order_id="string")
STOP = tool("cancel_order", "Cancel one order.", order_id="string")


@pytest.mark.parametrize(
    ("old", "new", "is_rename"),
    [
        (GET, tool("fetch_order", "Fetch one order by its id.", order_id="string"), True),
        (GET, tool("order_details", "Get one order by its number.", order_id="string"), True),
        (GET, tool("get_purchase", "Get one purchase by its id.", order_id="string"), True),
        (GET, tool("show", "Get one order by its id.", number="integer"), True),
        (GET, tool("lookupOrder", "Get one order by its number.", number="string"), True),
        (GET, tool("get_order_v2", "All about a sale.", order_id="string", full="boolean"), True),
        (STOP, tool("stop_order", "Cancel an order.", order_id="string"), True),
        (GET, tool("send_mail", "Send an email.", to="string"), False),
        (GET, tool("get_customer", "Get one customer by its id.", customer_id="string"), False),
        (GET, tool("delete_order", "Delete one order by its id.", order_id="string"), False),
        (GET, tool("track", "Say where a parcel is.", order_id="string"), False),
        (STOP, tool("refund_order", "Refund one order.", order_id="string"), False),
        (tool("list_orders", "List all orders."), tool("list_users", "List all users."), False),
    ],
)
def test_what_counts_as_a_rename(old, new, is_rename):
    base, head = Configuration([old], None, {}), Configuration([new], None, {})
    assert bool(tool_renames(base, head)) is is_rename
    assert base.apply(find_edits(base, head)) == head


def test_a_tool_that_was_split_in_two_was_not_renamed():
    parts = [GET | {"name": name, "description": "Get an order by its id."} for name in "xy"]
    assert tool_renames(Configuration([GET], None, {}), Configuration(parts, None, {})) == {}


def use(project, tools, *names):
    """Writes five cases for each tool, and a model that calls it."""
    cases = []
    for number in range(5 * len(names)):
        cases.append({"id": f"c{number}", "prompt": str(number), "expect": names[number // 5]})
    project.suite(cases, catalogue=tools, retest=None)
    project.endpoint.script = lambda request: call(names[int(request.prompt) // 5], order_id="A1")


@pytest.fixture
def renamed(project):
    """The shop's tools, two of which were renamed and edited after the accept."""
    tools = shop_tools()
    use(project, tools, "get_order", "cancel_order")
    project.accept()
    tools[1] |= {"name": "fetch_order", "description": "Get one order by its number."}
    tools[3] |= {"name": "void_order", "description": "Cancel an order."}
    tools[3]["parameters"]["properties"]["reason"] = {"type": "string"}
    return tools


def test_cases_that_name_renamed_tools_get_one_message(project, renamed):
    use(project, renamed, "get_order", "cancel_order")
    result = project.run()
    result.assert_outcomes(failed=10)
    out = result.stdout.str()
    assert out.count("`get_order`: it seems to have been renamed to `fetch_order`") == 1
    assert out.count("`cancel_order`: it seems to have been renamed to `void_order`") == 1
    assert out.count("Replace the old name with the new one in your cases") == 1
    assert len(result.outlines) < 30


def test_cases_that_name_a_removed_tool_get_one_message(project):
    use(project, shop_tools()[:3], "cancel_order")
    out = project.run().stdout.str()
    assert out.count("there is no tool `cancel_order`") == 1
    assert "renamed" not in out


def test_nothing_is_lost_once_the_cases_follow_a_rename(project, renamed):
    use(project, renamed, "fetch_order", "void_order")
    result = project.record()
    result.assert_outcomes(passed=10)
    assert result.ret == 0
    assert project.misroute("diff", "--fail-on", "lost").status == 0


def test_a_rename_hides_no_switch_to_another_tool(project, renamed):
    use(project, renamed, "fetch_order", "fetch_order")
    project.record()
    assert [each["case"] for each in misroute.diff().lost] == ["c5", "c6", "c7", "c8", "c9"]


@pytest.mark.parametrize("kind", ["broken", "lost", "significant", "change"])
def test_fail_on_refuses_a_run_that_is_out_of_date(project, kind):
    use(project, shop_tools(), "get_order")
    project.accept()
    assert project.misroute("diff", "--fail-on", kind).status == 0
    project.write("evals/tools.json", annotated(readOnlyHint=True))
    for sides in ([], ["reports/baseline.json", "reports/latest.json"]):
        refused = project.misroute("diff", *sides, "--fail-on", kind)
        assert refused.status == 2
        assert refused.err.count("out of date: evals/tools.json") == 1
        assert "pytest evals/" in refused.err
    with pytest.raises(misroute.MisrouteError, match="out of date: evals/tools"):
        misroute.diff().failures(kind)
    assert project.misroute("diff").status == 0
    project.run()
    assert project.misroute("diff", "--fail-on", kind).status == (kind == "change")


def test_blame_tells_a_rename_from_the_edit_that_came_with_it(project, renamed):
    use(project, renamed, "fetch_order", "void_order")

    def route(request):
        [getter] = [name for name in request.tools if name in ("get_order", "fetch_order")]
        [stopper] = [name for name in request.tools if name in ("cancel_order", "void_order")]
        if int(request.prompt) >= 5:
            return call(stopper, order_id="A1")
        if "by its number" in str(request.body):
            return SEARCH
        return call(getter, order_id="A1")

    project.endpoint.script = route
    project.record().assert_outcomes(passed=5, failed=5)
    found = project.misroute("blame", "--format", "json").json["cases"]
    assert len(found) == 5
    for case in found:
        [edit] = case["edits"]
        assert (edit["tool"], edit["kind"]) == ("fetch_order", "description")


def test_without_init_git_is_offered_only_what_belongs_in_it(project):
    use(project, shop_tools(), "get_order")
    project.accept()
    project.git("init")
    project.git("add", ".")
    added = project.git("ls-files", "reports", ".misroute").stdout.split()
    assert added == ["reports/.gitignore", "reports/baseline.json"]
