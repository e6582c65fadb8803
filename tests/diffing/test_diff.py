import pytest
from support.endpoint import call
from support.project import shop_tools, tool
from support.reports import report, result, write_flips, write_sides

CASES = [
    {"id": "order", "prompt": "Look up A1", "expect": "get_order"},
    {"id": "stock", "prompt": "Stock of B2?", "expect": "get_inventory"},
    {"id": "sum", "prompt": "What is 1+1?", "expect": "no_tool"},
]
ANSWERS = {
    "Look up A1": call("get_order", order_id="A1"),
    "Stock of B2?": call("get_inventory", product_id="B2"),
}


@pytest.fixture
def shop(project, endpoint):
    project.suite(CASES)
    endpoint.script = dict(ANSWERS)
    return project


def compared(project, *args):
    return project.misroute("diff", "--format", "json", *args).json["comparisons"]


def statuses(project, *args):
    kinds = ("broken", "significant", "change")
    return [project.misroute("diff", *args, "--fail-on", kind).status for kind in kinds]


IN_WORDS = {
    "regression": "Worse",
    "inconclusive": "Worse",
    "improvement": "Better",
    "unchanged": "No worse",
}


@pytest.mark.parametrize(
    ("cases", "broken", "fixed", "p_value", "verdict", "expected"),
    [
        (40, 8, 0, "0.0078", "regression", [1, 1, 1]),
        (40, 6, 0, "0.031", "regression", [1, 1, 1]),
        (40, 3, 0, "0.250", "inconclusive", [1, 0, 1]),
        (40, 0, 8, "0.0078", "improvement", [0, 0, 1]),
        (40, 0, 0, "1.000", "unchanged", [0, 0, 0]),
        (2195, 57, 53, "0.775", "inconclusive", [1, 0, 1]),
    ],
)
def test_verdicts(project, cases, broken, fixed, p_value, verdict, expected):
    write_flips(project, cases, broken, fixed)
    [comparison] = compared(project)
    selection = comparison["selection"]
    assert (comparison["paired"], selection["verdict"]) == (cases, verdict)
    assert (len(selection["broken"]), len(selection["fixed"])) == (broken, fixed)
    assert selection["p_value"] == pytest.approx(float(p_value), abs=0.0005)
    assert selection["delta"] == pytest.approx(selection["head"] - selection["base"])
    assert selection["interval"][0] < selection["delta"] < selection["interval"][1]
    shown = project.misroute("diff", "--all")
    assert shown.status == 0
    assert shown.out.startswith(f"{IN_WORDS[verdict]}: {broken} of {cases:,} cases broke")
    assert p_value in shown.out
    assert statuses(project) == expected


def test_one_tools_regression_shows_through_anothers_gain(project):
    def side(orders, stock):
        own = [result(f"o{n}", orders) for n in range(8)]
        return own + [result(f"s{n}", stock, tool="get_inventory") for n in range(8)]

    write_sides(project, side("pass", "wrong_tool"), side("wrong_tool", "pass"))
    [comparison] = compared(project)
    assert comparison["overall"]["verdict"] == "inconclusive"
    verdicts = {each["tool"]: each["verdict"] for each in comparison["tools"]}
    assert verdicts == {"get_order": "regression", "get_inventory": "improvement"}
    assert statuses(project) == [1, 1, 1]


@pytest.mark.parametrize(
    ("before", "after", "moved", "still"),
    [
        ("pass", "wrong_arguments", "overall", "selection"),
        ("wrong_arguments", "wrong_tool", "selection", "overall"),
    ],
)
def test_either_accuracy_trips_the_gate(project, before, after, moved, still):
    write_sides(project, *([result(f"c{n}", each) for n in range(6)] for each in (before, after)))
    [comparison] = compared(project)
    assert (comparison[moved]["verdict"], comparison[still]["verdict"]) == (
        "regression",
        "unchanged",
    )
    assert statuses(project) == [1, 1, 1]


def test_models_are_never_pooled(project):
    def side(outcome):
        return [result(f"c{n}", outcome, model=model) for n in range(3) for model in "ab"]

    write_sides(project, side("pass"), side("wrong_tool"))
    assert [each["overall"]["verdict"] for each in compared(project)] == ["inconclusive"] * 2


def test_edited_added_and_removed_cases(shop):
    shop.accept()
    renamed = {**CASES[0], "expect": "search_orders"}
    reworded = {**CASES[1], "prompt": "How many B2?"}
    shop.suite([renamed, reworded, {"id": "new", "prompt": "Hi", "expect": "no_tool"}])
    shop.record()
    [comparison] = compared(shop)
    lists = [comparison[key] for key in ("added", "removed", "edited", "not_run")]
    assert lists == [["new"], ["sum"], ["order", "stock"], []]
    assert (comparison["paired"], comparison["overall"]["broken"]) == (1, ["order"])
    out = shop.misroute("diff").out
    assert out.splitlines()[0] == "Worse: 2 of 2 cases broke, and 1 was deleted; 1 new case"
    for said in ("1 new case: new", "it was    Stock of B2?", "The case itself was edited"):
        assert said in out


def test_a_partial_run_removes_nothing_and_passes_no_gate(shop):
    shop.accept()
    shop.run("-k", "stock")
    [comparison] = compared(shop)
    assert (comparison["removed"], comparison["not_run"]) == ([], ["order", "sum"])
    assert "2 cases that did not run: order, sum" in shop.misroute("diff").out
    assert statuses(shop) == [2, 2, 2]


def test_without_a_key_the_comment_says_what_was_edited_and_who_can_record(shop, snapshot):
    shop.accept()
    tools = shop_tools()
    tools[1]["description"] = "Get one purchase by its id."
    tools[1]["parameters"]["properties"]["order_id"]["type"] = "integer"
    shop.suite(catalogue=tools)
    shop.run()
    [comparison] = compared(shop)
    assert (comparison["paired"], comparison["overall"]["verdict"]) == (0, None)
    assert comparison["not_run"] == comparison["unscored"] == ["order", "stock", "sum"]
    shown = shop.misroute("diff", "--fail-on", "broken")
    assert (shown.status, "3 cases need recording" in shown.err) == (2, True)
    comment = shop.misroute("diff", "--format", "markdown").out
    assert comment == snapshot


def test_a_label_on_one_side_pairs_with_nothing(project):
    write_sides(project, [result("a", model="old")], [result("a", model="new")])
    out = project.misroute("diff").out
    assert "in        shop[old]\n    It was deleted, with all cases of its suite" in out
    assert "1 case of a new suite or model, in shop[new]" in out
    assert statuses(project) == [2, 2, 2]


def test_an_edit_is_listed_once_across_models_and_cases_own_tools(shop):
    cases = [CASES[0], {**CASES[1], "tools": shop_tools()[:1]}]
    models = {"a": shop.model(), "b": shop.model()}
    shop.suite(cases, system="Be kind.", models=models)
    shop.accept()
    shop.suite(cases, system="Be brief.", models=models)
    shop.record()
    assert [each["edits"] for each in compared(shop)] == [[{"tool": None, "kind": "system"}]] * 2
    assert shop.misroute("diff").out.count("Be brief.") == 1


@pytest.mark.parametrize(
    ("keys", "answers", "said"),
    [
        ({"cases": [*CASES, {"prompt": "Hi", "expect": "no_tool"}]}, {}, "1 case added"),
        ({"cases": CASES[1:]}, {}, "1 case removed"),
        ({"samples": 2}, {}, "3 cases edited"),
        ({"cases": [{**CASES[0], "tags": ["x"]}, *CASES[1:]]}, {}, "other tags"),
        ({"system": "Be brief."}, {}, "3 cases with other tools, system prompt"),
        ({"model": {"price": {"input": 1, "output": 1}}}, {}, "model settings"),
        ({}, {"Look up A1": call("get_order", order_id="a1")}, "other calls"),
    ],
)
def test_every_way_in_which_a_baseline_is_out_of_date(shop, endpoint, keys, answers, said):
    shop.accept()
    assert statuses(shop) == [0, 0, 0]
    shop.suite(**keys)
    endpoint.script |= answers
    shop.run("--misroute=rerecord")
    assert statuses(shop) == [0, 0, 1]
    assert said in shop.misroute("diff", "--fail-on", "change").err
    shop.accept()
    assert statuses(shop) == [0, 0, 0]


def test_a_variant_is_compared_with_its_base_and_gates_only_then(shop, endpoint):
    shop.suite(variants={"overlap": {"tools": {"lookup": tool("lookup")}}})
    shop.accept("--misroute-variant=overlap")
    shop.run()
    assert [each["variant"] for each in compared(shop)] == [None]
    assert "a variant that did not run" in shop.misroute("diff").out
    assert statuses(shop) == [0, 0, 0]
    endpoint.script = lambda seen: call("lookup") if "lookup" in seen.tools else ANSWERS
    shop.run("--misroute=rerecord", "--misroute-variant=overlap")
    assert statuses(shop) == [0, 0, 0]
    assert shop.misroute("diff").out.startswith("No worse")
    [comparison] = compared(shop, "--variant", "overlap")
    assert comparison["variant"] == "overlap"
    assert comparison["edits"] == [{"tool": "lookup", "kind": "added"}]
    assert comparison["selection"]["broken"] == ["order", "stock", "sum"]
    assert statuses(shop, "--variant", "overlap") == [1, 0, 1]


def test_an_unscored_variant_matters_only_when_it_is_asked_for(project):
    plain = [result("a"), result("b")]
    write_sides(
        project, plain, [*plain, result("a", variant="v"), result("b", "stale", variant="v")]
    )
    assert statuses(project) == [0, 0, 0]
    assert statuses(project, "--variant", "v") == [2, 2, 2]


def test_two_models_within_one_run(shop, endpoint):
    price = {"input": 1, "output": 1}
    shop.suite(models={"big": shop.model(price=price), "small": shop.model(model="tiny")})
    endpoint.script = lambda seen: "No idea." if seen.body["model"] == "tiny" else ANSWERS
    shop.record()
    [comparison] = compared(shop, "--models", "big", "small")
    assert (comparison["base_model"], comparison["model"]) == ("big", "small")
    assert comparison["overall"]["broken"] == ["order", "stock"]
    assert comparison["edits"] == [{"tool": None, "kind": "model"}]
    assert comparison["usage"]["base"]["cost"] > 0
    assert comparison["usage"]["head"]["cost"] is None
    assert statuses(shop, "--models", "big", "small") == [1, 0, 1]
    assert statuses(shop, "reports/latest.json", "--models", "small", "big") == [0, 0, 1]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--models", "main", "mian"], "Did you mean `main`?"),
        (["--models", "main", "main"], "two different labels"),
        (["--variant", "vague"], "--misroute-variant"),
        (["a", "b", "--variant", "vague"], "within one report"),
        (["gone.json"], "can't read gone.json"),
        ([""], "is empty"),
        (["newer.json"], "Upgrade misroute"),
        (["cut.json"], "cut.json:1: the report is damaged"),
        (["nameless.json"], "the configuration k has a bad tool"),
    ],
)
def test_bad_input_exits_with_2_and_a_remedy(project, args, said):
    write_flips(project, 1, 0, 0)
    project.write("newer.json", {"format": 2})
    project.write("cut.json", '{"format": 1, "resu')
    nameless = {"k": {"tools": [{}], "system": None, "model": {}}}
    project.write("nameless.json", report([], configurations=nameless))
    shown = project.misroute("diff", *args)
    assert (shown.status, shown.out) == (2, "")
    assert said in shown.err


def test_missing_default_reports_name_the_command_that_makes_them(project):
    assert "--misroute-accept" in project.misroute("diff").err
    project.write("reports/baseline.json", report([]))
    assert "Run pytest" in project.misroute("diff").err


def test_a_flag_is_not_taken_for_a_longer_one(project):
    output = project.misroute("diff", "--variant", "vague", "--model", "main")
    assert output.status == 2
    assert "unrecognized arguments: --model" in output.err
