"""Tools inside namespaces, and edits to them and to providers' own tools."""

import pytest
from support.apps import printed
from support.hosted import (
    SEARCH,
    SQL,
    case,
    deferred,
    function_call,
    namespace,
    output,
    sample_of,
    searched,
    sent_for,
)

RESPONSES = {"api": "responses"}
CRM = namespace("crm", deferred("get_customer"), deferred("list_notes"))
MAIL = namespace("mail", deferred("list_notes"), description="The mailbox.")
FILES = {"type": "file_search", "vector_store_ids": ["vs_1"], "max_num_results": 2}


def test_a_call_must_be_in_the_right_namespace(project, endpoint):
    table = {
        "short": ("get_customer", function_call("get_customer", "crm"), "pass"),
        "long": ("crm.get_customer", function_call("get_customer", "crm"), "pass"),
        "twin": ("mail.list_notes", function_call("list_notes", "mail"), "pass"),
        "other-twin": ("mail.list_notes", function_call("list_notes", "crm"), "wrong_tool"),
        "astray": ("get_customer", function_call("get_customer", "mail"), "unknown_tool"),
        "ambiguous": ("list_notes", function_call("list_notes", "crm"), "error"),
    }
    endpoint.script = {name: output(*searched(CRM), row[1]) for name, row in table.items()}
    cases = [case(name, expect=row[0]) for name, row in table.items()]
    project.suite(cases, model=RESPONSES, tools=[SEARCH, CRM, MAIL])
    project.record()
    assert project.outcomes() == {name: row[2] for name, row in table.items()}
    assert endpoint.requests[0].body["tools"] == [SEARCH, CRM, MAIL]
    sample = sample_of(project, "other-twin")
    assert sample["steps"][0]["found"] == ["get_customer", "crm.list_notes"]
    assert sample["search"] == [{"tool": "mail.list_notes", "verdict": "not_found"}]


def test_a_call_in_a_history_gets_its_namespace(project, endpoint):
    made = {"id": "c1", "function": {"name": "mail.list_notes", "arguments": {}}}
    messages = [
        {"role": "user", "content": "a"},
        {"role": "assistant", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "c1", "content": "none"},
    ]
    cases = [{"id": "a", "messages": messages, "expect": "no_tool"}]
    project.suite(cases, catalogue=[CRM, MAIL], model=RESPONSES)
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[0].messages[1] == function_call("list_notes", "mail")


def test_variants_patch_namespaces_and_providers_tools(project, endpoint):
    patches = {
        "crm": {"description": "People."},
        "crm.get_customer": {"name": "find_customer"},
        "crm.list_notes": None,
        "crm.add_note": {"description": "Adds a note."},
        "mail": None,
        "file_search": {"max_num_results": 9},
        "run_sql": {"format": {"definition": "WITH .*"}},
        "tool_search": SEARCH,
    }
    endpoint.script = output(function_call("find_customer", "crm"))
    cases = [case("a", expect="get_customer")]
    variants = {"new": {"tools": patches}}
    project.suite(cases, catalogue=[CRM, MAIL, FILES, SQL], model=RESPONSES, variants=variants)
    project.record("--misroute-variant=new")
    outcomes = {result["variant"]: result["outcome"] for result in project.report()["results"]}
    assert outcomes["new"] == "pass"
    crm, *others = next(
        body["tools"] for body in sent_for(endpoint, "a") if SEARCH in body["tools"]
    )
    assert crm["description"] == "People."
    assert [each["name"] for each in crm["tools"]] == ["find_customer", "add_note"]
    sql = SQL | {"format": SQL["format"] | {"definition": "WITH .*"}}
    assert others == [FILES | {"max_num_results": 9}, sql, SEARCH]


def test_diff_and_blame_tell_the_edits_apart(project, endpoint):
    def script(request):
        crm = request.body["tools"][1]
        if (
            "Never"
            in {"a": crm["description"], "b": crm["tools"][0]["description"]}[request.prompt]
        ):
            return "No."
        return output(function_call("get_customer", "crm"))

    endpoint.script = script
    cases = [case(name, expect="get_customer") for name in "ab"]
    project.suite(cases, catalogue=[SEARCH, CRM, FILES], model=RESPONSES)
    project.accept().assert_outcomes(passed=2)
    tools = [deferred("get_customer", "Never use it."), deferred("list_notes")]
    crm = namespace("crm", *tools, description="Customers' records. Never look here.")
    project.write("evals/tools.json", [SEARCH, crm, FILES | {"max_num_results": 9}])
    stale = printed(project.run())
    project.record().assert_outcomes(failed=2)
    assert "the description of the namespace crm" in stale
    assert "changed max_num_results before 2 now 9" in " ".join(stale.split())
    shown = " ".join(project.misroute("diff", "--all").out.split())
    assert "description of the namespace crm changed" in shown
    assert "max_num_results before 2 now 9" in shown
    (comparison,) = project.misroute("diff", "--format", "json").json["comparisons"]
    assert comparison["edits"] == [
        {"tool": "get_customer", "kind": "description"},
        {"tool": "file_search", "kind": "parameters"},
        {"tool": "crm", "kind": "namespace"},
    ]
    blamed = {}
    for found in project.misroute("blame", "--format", "json").json["cases"]:
        blamed[found["case"]] = [(edit["tool"], edit["kind"]) for edit in found["edits"]]
    assert blamed == {"a": [("crm", "namespace")], "b": [("get_customer", "description")]}


def test_a_saved_copy_gives_the_same_request(project, endpoint):
    catalogue = [SEARCH, CRM, MAIL, FILES, SQL]
    project.write("all.json", catalogue)
    assert "crm.get_customer" in project.misroute("tools", "all.json").out
    saved = project.misroute("tools", "all.json", "--format", "json").json
    project.suite([case("a", expect="no_tool")], catalogue=saved, model=RESPONSES)
    assert project.misroute("tools", "all.json", "--check", "evals/tools.json").status == 0
    project.record()
    assert endpoint.requests[0].body["tools"] == catalogue


def test_lint_looks_inside_namespaces_and_past_providers_tools(project):
    many = namespace("bulk", *(deferred(f"read_shelf_{n}") for n in range(130)))
    faulty = namespace("orders", deferred("get_order"), deferred("cancel order"))
    path = project.write("all.json", [SEARCH, CRM, MAIL, FILES, SQL, many, faulty])
    findings = project.misroute("lint", "all.json", "--format", "json").json["findings"]
    (error,) = [finding for finding in findings if finding["severity"] == "error"]
    assert error["rule"] == "invalid_name"
    assert "cancel order" in path.read_text().splitlines()[error["line"] + 1]
    assert not {finding["tool"] for finding in findings} & {"tool_search", "file_search", "run_sql"}
    assert "many_tools" not in [finding["rule"] for finding in findings]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (namespace("crm"), "`crm` holds no tools"),
        (namespace(None, SQL), "a namespace has no name"),
        (namespace("crm", SEARCH), "the namespace crm holds tool_search"),
        (namespace("crm", MAIL), "the namespace crm holds mail"),
        (namespace("crm", 7), "a tool can't be of the type"),
        ({"type": "functoin", "name": "a"}, "`functoin` is not a function"),
        ({"type": "mcp", "server_label": "wiki", "authorization": "x"}, "has credentials"),
    ],
)
def test_a_faulty_entry_is_named_with_its_line(project, entry, words):
    project.write("all.yaml", [{"name": "first"}, entry])
    shown = project.misroute("tools", "all.yaml")
    assert shown.status == 2
    assert "all.yaml:2" in shown.err
    assert words in shown.err
