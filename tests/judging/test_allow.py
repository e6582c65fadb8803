"""`allow` with globs and `annotations`, in a case and in a suite."""

import random
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest
from support.endpoint import call
from support.judged import a, answer, b, load_trial
from support.project import shop_tools, tool

from misroute.core.answers import Call, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location
from misroute.core.steps import Alternative, CallPattern, Step
from misroute.core.tool import Tool
from misroute.core.trials import Sampling
from misroute.diffing.weakened import weakenings
from misroute.diffing.widened import ToolChanges
from misroute.judging.allowing import entries_for
from misroute.judging.progress import StepProgress
from misroute.judging.steps import judge
from misroute.suites.checks import Checks

READS = {"annotations": {"readOnlyHint": True}}
TOOLS = [tool("a", n="integer"), tool("b", n="integer") | READS, tool("c")]


def judged(folder, case, given, tools=TOOLS):
    trial = load_trial(folder, case, tools)
    assert trial.problem is None
    return judge(trial.steps[0], given, trial.setup, trial.setup.catalogue)


@pytest.mark.parametrize(
    ("case", "given", "outcome"),
    [
        ("expect: a, allow: '*'", answer("b", "a", "c"), "pass"),
        ("expect: a, allow: '*'", answer("b"), "missed_call"),
        ("expect: a, allow: '*', forbid: c", answer("a", "c"), "forbidden_tool"),
        ("expect: a, allow: '*'", answer("a", "zzz"), "unknown_tool"),
        ("expect: a, allow: '*'", answer("a", b(n="x")), "unwanted_call"),
        ("expect: a, allow: b", answer("a", b(n="x")), "pass"),
        ("expect: {tool: a, args: {n: 1}}, allow: '*'", answer(a(n=2)), "wrong_arguments"),
        ("expect: a, allow: annotations", answer("a", "b"), "pass"),
        ("expect: a, allow: annotations", answer("a", "c"), "unwanted_call"),
        ("expect: a, allow: [annotations, c]", answer("a", "b", "c"), "pass"),
        ("steps: [{expect: a, allow: 'b*'}]", answer("a", "b"), "pass"),
        ("expect: a, allow: {tool: '*', args: {n: 1}}", answer("a", b(n=1)), "pass"),
        ("expect: a, allow: {tool: '*', args: {n: 1}}", answer("a", b(n=2)), "unwanted_call"),
    ],
)
def test_outcomes(tmp_path, case, given, outcome):
    assert judged(tmp_path, case, given).outcome == outcome


def test_a_name_gives_its_result_before_a_glob(tmp_path):
    case = "expect: a, allow: [{tool: '*', returns: any}, {tool: b, returns: own}]"
    assert judged(tmp_path, case, answer("b", "c")).results == ("own", "any")


def test_a_tool_named_annotations_is_a_name(tmp_path):
    case, tools = "expect: a, allow: annotations", [*TOOLS, tool("annotations")]
    assert judged(tmp_path, case, answer("a", "annotations"), tools).outcome == "pass"
    assert judged(tmp_path, case, answer("a", "b"), tools).outcome == "unwanted_call"


def test_a_tool_that_a_glob_fits_is_harmless(tmp_path):
    found = judged(tmp_path, "expect: b, allow: 'a*'", answer(a(n="x"), Call("c", {"n": 200})))
    assert [route.name for route in found.risky] == ["c"]


def test_allowed_calls_for_ever_fail_at_the_limit(tmp_path):
    trial = load_trial(tmp_path, "expect: no_tool, allow: '*'")
    progress = StepProgress(trial.steps[0])
    found = [progress.judge(answer("b"), trial.setup, trial.setup.catalogue) for _ in range(4)]
    assert [each.detour for each in found] == [True, True, True, False]
    assert found[-1].outcome == "unwanted_call"


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("expect: a, allow: x_*", "there is no tool `x_*`"),
        ("expect: a, allow: annotations", "`readOnlyHint: true`, and none has that"),
        ("expect: a, allow: {tool: '*', args: {nn: 1}}", "has no argument `nn`"),
        ("forbid: b*", "Only `allow` takes globs"),
    ],
)
def test_a_glob_without_a_tool_is_a_slip(tmp_path, case, words):
    assert words in load_trial(tmp_path, case).problem


@pytest.mark.parametrize("written", ["*", "[*]", "[b, *]", "[*_docs]"])
def test_a_bare_star_is_told_to_be_quoted(tmp_path, written):
    with pytest.raises(InputError, match="in quotes"):
        load_trial(tmp_path, f"expect: a, allow: {written}")


CASE = {"prompt": "cancel", "expect": "cancel_order"}


def shop(**changes):
    """The shop's tools. `get_order` only reads, and `search_orders` gets the changes."""
    tools = shop_tools()
    tools[1] |= READS
    tools[2] |= changes
    return tools


@pytest.mark.parametrize("in_suite", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "tools", "words"),
    [
        ("annotations", "annotations", shop(**READS), "search_orders now has `readOnlyHint`"),
        ("get_*", "get_*", shop(name="get_orders"), "search_orders is now get_orders"),
        ("get_*", "*", shop(), "`allow`"),
        ("*", "annotations", shop(**READS), None),
        ("annotations", "get_order", shop(), None),
        ("search_*", "find_*", shop(name="find_orders"), None),
        ("get_*", "get_*", [*shop(**READS), tool("get_weather")], None),
    ],
)
def test_widening_is_red_until_accepted(project, endpoint, in_suite, before, after, tools, words):
    def write(allow, catalogue):
        if in_suite:
            project.suite([CASE], catalogue=catalogue, allow=allow)
        else:
            project.suite([CASE | {"allow": allow}], catalogue=catalogue)

    endpoint.script = lambda request: call("cancel_order", order_id="A1")
    write(before, shop())
    project.accept()
    write(after, tools)
    run = project.record()
    assert run.ret == project.misroute("diff", "--fail-on=lost").status == bool(words)
    if words:
        assert words in run.stdout.str()
        project.accept()
        assert project.run().ret == 0


def test_widening_is_a_loss_where_it_touches_only_known_failures(project, endpoint):
    endpoint.script = lambda request: "No."
    project.suite([CASE], catalogue=shop())
    project.accept()
    project.suite([CASE], catalogue=shop(), allow=["search_orders"])
    run = project.record()
    assert run.ret == project.misroute("diff", "--fail-on=lost").status == 1
    assert "the suite's `allow` now excuses search_orders" in run.stdout.str()
    [found] = project.misroute("diff", "--format=json").json["comparisons"]
    assert [loss["why"] for loss in found["lost"]] == [
        "weakened: the suite's `allow` now excuses search_orders"
    ]


@pytest.mark.parametrize("looks_up", [False, True])
def test_narrowing_leaves_a_known_failure_known(project, endpoint, looks_up):
    def script(request):
        if looks_up and len(request.messages) == 1:
            return call("search_orders")
        return "No."

    endpoint.script = script
    project.suite([CASE], catalogue=shop(), allow=["search_orders"])
    project.accept()
    project.suite([CASE], catalogue=shop(), allow=[])
    assert project.run().ret == 0
    diff = project.misroute("diff", "--fail-on=lost", "--fail-on=broken")
    assert (diff.status, diff.out.splitlines()[0]) == (0, "No worse: 0 of 1 case broke")


def test_narrowing_hides_no_known_failure_that_got_worse(project, endpoint):
    endpoint.script = lambda request: "No."
    case = CASE | {"forbid": "get_order"}
    project.suite([case], catalogue=shop(), allow=["search_orders"])
    project.accept()
    endpoint.script = lambda request: call("get_order", order_id="A1")
    project.suite([case], catalogue=shop(), allow=[], system="Look first.")
    assert project.record().ret == project.misroute("diff", "--fail-on=lost").status == 1


def test_a_glob_follows_a_variants_rename(project, endpoint):
    def script(request):
        if len(request.messages) > 1:
            return call("cancel_order", order_id="A1")
        return call("find_orders" if "find_orders" in str(request.body) else "search_orders")

    endpoint.script = script
    variants = {"find": {"tools": {"search_orders": {"name": "find_orders"}}}}
    project.suite([CASE | {"allow": "search_*"}], variants=variants)
    project.record("--misroute-variant=find")
    assert [each["outcome"] for each in project.report()["results"]] == ["pass", "pass"]


def test_a_variants_annotations_are_not_taken_for_the_suites(project, endpoint):
    endpoint.script = lambda request: call("cancel_order", order_id="A1")
    variants = {"writes": {"tools": {"get_order": {"annotations": {"readOnlyHint": False}}}}}
    project.suite([CASE], catalogue=shop(), allow="annotations", variants=variants)
    assert project.accept("--misroute-variant=writes").ret == 0
    assert project.run().ret == 0


def test_suites_that_differ_only_in_annotations_are_kept_apart(project, endpoint):
    endpoint.script = lambda request: call("cancel_order", order_id="A1")
    project.suite([CASE], catalogue=shop(**READS), allow="annotations")
    other = {"models": {"main": project.model()}, "cases": [CASE], "allow": "annotations"}
    project.write("evals/zoo.eval.yaml", other | {"tools": shop()})
    assert project.accept().ret == project.run().ret == 0

    project.write("evals/zoo.eval.yaml", other | {"tools": shop(**READS)})
    project.run().assert_outcomes(passed=1, failed=1)
    assert project.misroute("diff", "--fail-on=lost").status == 1


def test_accepting_one_case_does_not_accept_what_another_now_allows(project, endpoint):
    endpoint.script = lambda request: call("cancel_order", order_id="A1")
    cases = [CASE, CASE | {"id": "other", "prompt": "drop"}]
    project.suite(cases, catalogue=shop(), allow="annotations")
    project.accept()
    project.suite(cases, catalogue=shop(**READS), allow="annotations")
    assert project.run("--misroute-accept", "-k", "other").ret == 0
    project.run().assert_outcomes(passed=1, failed=1)
    assert project.misroute("diff", "--fail-on=lost").status == 1


NAMES = ["get_a", "get_b", "put_a", "put_b"]
ENTRIES = [*NAMES, "*", "get_*", "*_a", "p?t_b", "annotations"]


def random_step(rng, expected):
    def patterns(names, most):
        chosen = rng.sample(names, rng.randint(0, most))
        return tuple(CallPattern(name, Location(Path())) for name in chosen)

    step = Step((Alternative(expected),), patterns(NAMES, 1), patterns(ENTRIES, 2))
    suite, run = rng.sample(ENTRIES, rng.randint(0, 2)), rng.sample(ENTRIES[:-1], 1)
    return replace(step, suite_allow=entries_for(step, suite, run))


def random_setup(rng, setup):
    tools = [Tool(name, annotations={"readOnlyHint": rng.random() < 0.5}) for name in NAMES]
    return replace(setup, catalogue=Catalogue(tools))


def test_no_failing_answer_passes_after_an_edit_that_is_no_loss(tmp_path):
    rng = random.Random(1)
    plain = load_trial(tmp_path, "expect: a").setup
    sampling = Sampling(1, Fraction(1), 0)
    harmless_edits = 0
    for _ in range(600):
        wanted = rng.sample(NAMES, rng.randint(0, 1))
        expected = tuple(CallPattern(name, Location(Path())) for name in wanted)
        old = random_step(rng, expected)
        new = rng.choice([old, replace(random_step(rng, expected), forbid=old.forbid)])
        base, head = random_setup(rng, plain), random_setup(rng, plain)
        tools = ToolChanges((base.configuration, head.configuration), {})
        sides = Checks((old,), sampling), Checks((new,), sampling)
        is_loss = any(weakenings(*sides, critical=False, tools=tools))
        harmless_edits += not is_loss
        for extra in NAMES:
            given = answer(*wanted, extra)
            before = judge(old, given, base, base.catalogue)
            after = judge(new, given, head, head.catalogue)
            is_excused = after.outcome is Outcome.PASS or after.detour
            if extra in [each.tool for each in new.forbid]:
                assert not is_excused
            if is_excused and not is_loss:
                assert before.outcome is Outcome.PASS or before.detour, (old, new, extra)
            if wanted and extra not in wanted:
                assert judge(new, answer(extra), head, head.catalogue).outcome is not Outcome.PASS
    assert 200 < harmless_edits < 500
