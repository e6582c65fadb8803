import re

import pytest
from support.linting import described, findings, rules, sound
from support.screens import screen

import misroute

STOCK = {"id": "stock", "prompt": "How many A1 are left?", "expect": "get_inventory"}
CHAT = {"id": "chat", "prompt": "Hello", "expect": "no_tool"}
CANCEL = sound("cancel_order", "Stop an order before it ships.")
LIST = sound("list_orders", "List a customer's orders. For keywords, use search_orders.")
SEARCH = sound("search_orders", "Search a customer's orders by keyword.")
DATED = sound(day=described("Which day.", format="date"))


def lint(project, cases=(STOCK, CHAT), tools=None, **keys):
    project.suite(list(cases), catalogue=tools or [sound()], **keys)
    return findings(project)


def case(expect, prompt=None, **keys):
    return {"prompt": prompt or f"Please {expect}", "expect": expect, **keys}


def test_a_sound_suite_has_no_findings_and_no_model_is_asked(project, endpoint):
    assert lint(project) == []
    assert project.misroute("lint").out == "0 errors and 0 warnings in 1 tool and 2 cases\n"
    assert not endpoint.requests


def test_the_screen_has_errors_first_and_each_rule_with_its_advice(project, snapshot):
    project.suite("- {id: typo, prompt: Where is it, expect: get_ordr}")
    assert screen(project.misroute("lint")) == snapshot


def test_untested_tools_and_a_missing_no_tool_case(project):
    found = lint(project, [STOCK | {"forbid": "search_orders"}], [sound(), SEARCH])
    assert [(f["rule"], f["tool"]) for f in found] == [
        ("untested_tool", "search_orders"),
        ("no_tool_untested", None),
    ]


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ([case({"any_of": ["list_orders", "search_orders"]})], ["untested_pair"]),
        ([case("list_orders"), case("search_orders")], []),
        ([case("list_orders", forbid="search_orders")], ["untested_tool"]),
    ],
)
def test_look_alikes_need_cases_that_tell_them_apart(project, cases, expected):
    assert rules(lint(project, [CHAT, *cases], [LIST, SEARCH])) == expected


@pytest.mark.parametrize(
    ("annotations", "tool", "is_destructive"),
    [
        ({}, CANCEL, True),
        ({"destructiveHint": False}, CANCEL, False),
        ({}, SEARCH, False),
        ({"readOnlyHint": False}, SEARCH, True),
    ],
)
def test_a_destructive_tool_needs_a_confirm_case(project, annotations, tool, is_destructive):
    tools = [tool | {"annotations": annotations}]
    found = lint(project, [CHAT, case(tool["name"])], tools)
    assert rules(found) == ["untested_confirm"] * is_destructive
    held = case({"tool": tool["name"], "confirm": True})
    assert lint(project, [CHAT, held], tools, confirm="annotations") == []


@pytest.mark.parametrize(
    ("system", "is_dated"),
    [
        (None, False),
        ("Open since 1999.", False),
        ("Today is 2026-08-20.", True),
        ("It is August 20, 2026.", True),
        ("Today is 20 August 2026.", True),
        ("今天是2026年8月20日。", True),
    ],
)
def test_a_date_parameter_needs_a_date_in_the_system_prompt(project, system, is_dated):
    found = lint(project, tools=[DATED], system=system)
    assert rules(found) == ["no_date_in_system"] * (not is_dated)


@pytest.mark.parametrize(
    ("description", "prompt"),
    [
        ('Stock levels, for "how many A1 are left".', STOCK["prompt"]),
        ("查询商品库存，例如“这个商品还有多少”。", "这个商品还有多少？"),
    ],
)
def test_a_prompt_copied_into_a_description(project, description, prompt):
    [finding] = lint(project, [CHAT, STOCK | {"prompt": prompt}], [sound(description=description)])
    assert finding["rule"] == "prompt_in_description"
    assert (finding["file"], finding["line"]) == ("cases/shop.yaml", 4)


@pytest.mark.parametrize(
    ("second", "conflicts"),
    [
        ({"expect": "no_tool"}, True),
        ({"expect": {"tool": "get_inventory", "args": {"product_id": "B2"}}}, True),
        ({"expect": {"any_of": ["no_tool", "get_inventory"]}}, False),
        ({"expect": "no_tool", "system": "Never look anything up."}, False),
    ],
)
def test_one_request_with_two_expectations(project, second, conflicts):
    first = STOCK | {"expect": {"tool": "get_inventory", "args": {"product_id": "A1"}}}
    found = lint(project, [CHAT, first, STOCK | {"id": "again"} | second])
    assert rules(found) == ["conflicting_cases"] * conflicts


def test_an_unknown_name_in_a_case_is_one_error_for_all_models(project):
    models = {"one": project.model(), "two": project.model()}
    [finding] = lint(project, [STOCK, CHAT, case("get_inventry")], models=models)
    assert (finding["rule"], finding["severity"]) == ("unknown_in_case", "error")
    assert "Did you mean `get_inventory`?" in finding["message"]


def test_a_duplicate_name_is_a_finding_at_its_line(project):
    variants = {"short": {"tools": {"get_inventory": {"description": "Stock."}}}}
    [finding] = lint(project, tools=[sound(), sound()], variants=variants)
    lines = (project.path / finding["file"]).read_text().splitlines()
    assert finding["rule"] == "duplicate_name"
    assert lines[finding["line"] - 2 : finding["line"]] == [" },", " {"]


def test_a_cases_own_tools_are_checked_and_a_variants_only_for_errors(project):
    variants = {
        "vague": {"tools": {"get_inventory": {"description": "Get data."}}},
        "dotted": {"tools": {"get_inventory": {"name": "shop.stock"}}},
    }
    found = lint(project, [STOCK, CHAT | {"tools": [{"name": "ring_bell"}]}], variants=variants)
    assert [(f["rule"], f["tool"]) for f in found] == [
        ("invalid_name", "shop.stock"),
        ("missing_description", "ring_bell"),
    ]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ({}, []),
        ({"api": "messages"}, ["strict_mode"]),
        ({"base_url": "https://api.deepseek.com/beta"}, ["strict_mode"]),
        ({"base_url": "https://api.deepseek.com"}, ["strict_mode_doubt"]),
    ],
)
def test_a_strict_tool_is_held_to_the_rules_of_the_suites_models(project, model, expected):
    tool = sound(code=described("As on the box.", maxLength=8), keys={"strict": True})
    assert rules(lint(project, tools=[tool], model=model)) == expected


def test_a_filter_lifts_the_limits_on_the_number_of_tools(project):
    project.write("evals/app.py", "def few(messages, tools): return []")
    tools = [sound(), *({"name": f"tool_{n}"} for n in range(128))]
    assert {"many_tools", "too_many_tools"} <= set(rules(lint(project, tools=tools)))
    found = lint(project, tools=tools, filter="app.py:few")
    assert not {"many_tools", "too_many_tools"} & set(rules(found))


def test_rules_are_switched_off_for_a_suite_a_tool_or_a_run(project):
    tools = [sound(description=None), {"name": "ring.bell"}]
    switches = {"disable": "untested_tool", "tools": {"ring.bell": ["missing_description"]}}
    found = lint(project, tools=tools, lint=switches)
    assert [(f["rule"], f["tool"]) for f in found] == [
        ("invalid_name", "ring.bell"),
        ("missing_description", "get_inventory"),
    ]
    assert findings(project, "--disable", "invalid_name,missing_description") == []


@pytest.mark.parametrize(
    ("switches", "hint"),
    [
        ({"disable": ["untested_tools"]}, "`untested_tool`"),
        ({"tools": {"get_inventry": ["vague_name"]}}, "`get_inventory`"),
        ({"disabled": []}, "`disable`"),
    ],
)
def test_a_misspelt_switch_is_refused(project, switches, hint):
    project.suite([STOCK], catalogue=[sound()], lint=switches)
    output = project.misroute("lint")
    assert output.status == 2
    assert re.search(rf"shop.eval.yaml:\d+: .*\n  Did you mean {hint}", output.err)


def test_without_arguments_every_suite_is_checked_from_any_folder(project, monkeypatch):
    assert project.misroute("lint").status == 2
    project.suite([STOCK], catalogue=[sound(description=None)])
    project.write("evals/other.eval.yaml", (project.path / "evals/shop.eval.yaml").read_bytes())
    monkeypatch.chdir(project.path / "cases")
    found = findings(project)
    assert rules(found) == ["missing_description", "no_tool_untested", "no_tool_untested"]
    assert [finding["suite"] for finding in found[1:]] == ["other", "shop"]


def test_warnings_fit_two_screens_and_json_has_them_all(project):
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    project.write("t.json", [{"name": f"tool_{n}", "parameters": schema} for n in range(110)])
    lines = project.misroute("lint", "t.json").out.splitlines()
    found = findings(project, "t.json")
    assert len(lines) <= 100 < len(found)
    assert max(map(len, lines)) <= 100
    assert {line.split()[0] for line in lines[1:] if line[:1].isalpha()} == set(rules(found))
    assert project.misroute("lint", "t.json", "--all").out.count("\n  - ") == len(found)


def test_a_tools_text_stays_text(project):
    project.write("t.json", [{"name": "\x1b[2J<b>@you"}])
    assert "\x1b" not in project.misroute("lint", "t.json").out
    markdown = project.misroute("lint", "t.json", "--format", "markdown").out
    assert "@you" in markdown
    assert "@you" not in re.sub("`[^`]*`", "", markdown)


def test_a_tool_whose_cases_are_all_known_failures(project, endpoint):
    assert lint(project) == []
    project.accept()
    [found] = lint(project, [STOCK | {"id": "renamed"}, CHAT])
    assert (found["rule"], found["tool"]) == ("only_known_failures", "get_inventory")
    assert found["message"].endswith("is a known failure: renamed")
    assert lint(project, [STOCK, CHAT, case("get_inventory", "Is B2 sold out?")]) == []
    assert lint(project, [STOCK | {"prompt": "Any A1 left?"}, CHAT]) == []
    project.write("reports/baseline.json", "<<<<<<< HEAD")
    assert lint(project) == []


def test_fail_on_warning(project):
    lint(project)
    assert project.misroute("lint", "--fail-on", "warning").status == 0
    assert rules(lint(project, [STOCK])) == ["no_tool_untested"]
    assert project.misroute("lint", "--fail-on", "warning").status == 1
    assert misroute.lint().ok
    assert not misroute.lint(fail_on="warning").ok
    with pytest.raises(misroute.MisrouteError, match="can't fail on `warnings`"):
        misroute.lint(fail_on="warnings")


@pytest.mark.parametrize(
    ("old", "pointer", "is_found"),
    [
        ("DEPRECATED: use search_orders.", "For one order, use find_order.", True),
        ("[Deprecated] Find an order.", "Not for one order: use `find_order`.", True),
        ("Find an order. This tool is deprecated.", "Takes an id from find_order.", True),
        ("Find an order (deprecated).", "See find_order.", True),
        ("Find an order. Deprecated in favour of search.", "See find_order.", True),
        ("find_order has been deprecated.", "See find_order.", True),
        ("已弃用：查询订单。", "单个订单请用find_order。", True),
        ("Deprecated.", "Replaces find_order.", False),
        ("Deprecated.", "Use this instead of `find_order`. Do not use find_order.", False),
        ("Deprecated.", "List orders, as find_order is deprecated.", False),
        ("Deprecated.", "See find_orders.", False),
        ("Find an order. The `sort` parameter is deprecated.", "See find_order.", False),
        ("Deprecated products are left out.", "See find_order.", False),
    ],
)
def test_a_description_that_points_at_a_deprecated_tool(project, old, pointer, is_found):
    project.write("tools.json", [sound("find_order", old), sound("list_orders", pointer)])
    found = findings(project, "tools.json")
    pointing = [each["tool"] for each in found if each["rule"] == "deprecated_tool_mentioned"]
    assert pointing == (["list_orders"] if is_found else [])
