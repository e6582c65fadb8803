import itertools
import json
import xml.etree.ElementTree as ET

import pytest
from support.bodies import completion
from support.endpoint import Raw, call
from support.project import shop_tools, tool
from support.screens import screen

RIGHT = call("get_order", order_id="A1")
WRONG_ID = call("get_order", order_id="B2")
SEARCH, CANCEL = call("search_orders"), call("cancel_order", order_id="A1")
EXPECT = {"tool": "get_order", "args": {"order_id": "A1"}}
CASE = {"id": "order", "prompt": "Look up A1", "expect": EXPECT}
OTHER = {"id": "sum", "prompt": "1+1?", "expect": "no_tool"}


def ask_again(project, *answers):
    project.endpoint.script = itertools.cycle(answers)
    return project.run("--misroute=rerecord", "--misroute-concurrency=1")


def accept(project, *answers, case=CASE, **suite):
    project.suite([case], **suite)
    project.endpoint.script = itertools.cycle(answers)
    assert project.accept("--misroute-concurrency=1").ret == 0


def test_a_failure_says_what_happened_where_and_what_to_do(project):
    accept(project, RIGHT)
    project.suite(catalogue=[*shop_tools(), tool("lookup", query="string")])
    ask_again(project, call("lookup", query="A1")).stdout.fnmatch_lines(
        [
            "cases/shop.yaml:1: wrong_tool (passed in the baseline)",
            "  prompt    Look up A1",
            '  expected  get_order(order_id="A1")',
            '  got       lookup(query="A1")',
            "  changed   the new tool lookup",
            "  Mend it, or keep it as a known failure: pytest evals --misroute-accept",
            "1 case broke: order[[]main[]]",
            "`misroute diff` shows the edits, and `misroute blame` finds the one that did it.",
        ],
    )


def test_a_new_tool_that_no_case_covers_is_named_in_a_green_run(project):
    accept(project, RIGHT)
    tools = [*shop_tools(), tool("lookup", query="string"), tool("track")]
    covering = {"id": "track", "prompt": "Track it", "expect": "track"}
    draft = {"prompt": "Find it", "expect": "lookup", "draft": True}
    project.suite([CASE, covering, draft], catalogue=tools)
    project.endpoint.script = RIGHT
    result = project.record("-k", "order")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["No case of shop covers the new tool lookup. *"])


def test_an_edit_by_someone_without_a_key_is_one_message(project, snapshot):
    project.suite([{"id": f"c{n}", "prompt": f"Hi {n}", "expect": "no_tool"} for n in range(15)])
    project.accept()
    project.suite(catalogue=[*shop_tools(), tool("lookup", "Finds things.")])
    assert screen(project.run()) == snapshot


def test_an_accept_names_the_known_failures(project):
    accept(project, RIGHT)
    project.endpoint.script = lambda request: "Hello."
    result = project.run("--misroute=rerecord", "--misroute-accept")
    result.stdout.fnmatch_lines(["Accepted 1 result*", "Known failures: order[[]main[]]"])


def test_a_new_failure_fails_until_it_is_accepted(project, endpoint):
    project.suite([CASE])
    endpoint.script = SEARCH
    project.record().assert_outcomes(failed=1)
    assert project.run("--misroute-gate=off").ret == 0
    assert project.run("--misroute-accept").ret == 0
    project.run().assert_outcomes(xfailed=1)
    ask_again(project, RIGHT).stdout.fnmatch_lines(["1 case got fixed: order[[]main[]]"])


STEPS = {
    "id": "order",
    "prompt": "Look up A1",
    "steps": [{"expect": EXPECT}, {"expect": "no_tool"}],
}
FORBIDDING = CASE | {"forbid": ["cancel_order"]}
CUT_OFF = Raw(completion("length", tool_calls=[{"function": {"name": "cancel_order"}}]))


@pytest.mark.parametrize(
    ("case", "before", "after", "why"),
    [
        (CASE, [SEARCH], ["No."], None),
        (CASE, [SEARCH], [WRONG_ID], None),
        (CASE, [WRONG_ID], [SEARCH], "it had the right tool"),
        (STEPS, [RIGHT, SEARCH], [WRONG_ID], "it fails at step 1, not 2"),
        (STEPS, [SEARCH], [RIGHT, SEARCH], None),
        (STEPS, [WRONG_ID], [RIGHT, SEARCH], "a new wrong call, search_orders,"),
        (STEPS | {"samples": 3}, [SEARCH, *[RIGHT, SEARCH] * 2], [SEARCH], "it fails at step 1"),
        (FORBIDDING, [SEARCH], [CANCEL], "a forbidden call"),
        (FORBIDDING, [SEARCH], [CUT_OFF], "a forbidden call"),
        (FORBIDDING, [CANCEL], [CANCEL], None),
        (CASE | {"samples": 5}, [RIGHT] * 4 + [SEARCH], [RIGHT] * 3 + [SEARCH] * 2, None),
        (CASE | {"samples": 5}, [RIGHT] * 4 + [SEARCH], [RIGHT] * 2 + [SEARCH] * 3, "half"),
    ],
)
def test_a_known_failure_may_not_get_worse(project, case, before, after, why):
    accept(project, *before, case=case)
    result = ask_again(project, *after)
    result.assert_outcomes(**{"failed" if why else "xfailed": 1})
    assert not why or f"worse than in the baseline: {why}" in result.stdout.str()


def test_a_known_failure_may_not_become_unconfirmed(project):
    policy = "import os\ndef held(name, arguments):\n    return os.path.exists('hold')\n"
    project.write("evals/gate.py", policy)
    hold = project.write("hold", "")
    case = CASE | {"expect": EXPECT | {"confirm": True}}
    accept(project, WRONG_ID, case=case, confirm="gate.py:held")
    hold.unlink()
    project.run().stdout.fnmatch_lines(["*wrong_arguments (worse*an unconfirmed call)"])


@pytest.mark.parametrize(
    ("change", "is_edit"),
    [
        ({"prompt": "Find A1"}, True),
        ({"expect": "get_order"}, True),
        ({"forbid": ["cancel_order"]}, True),
        ({"samples": 2}, True),
        ({"tags": ["orders"]}, False),
        ({"system": "Be brief."}, False),
        ({"expect": [dict(reversed(EXPECT.items()))]}, False),
    ],
)
def test_an_edited_case_is_no_known_failure(project, change, is_edit):
    accept(project, SEARCH)
    project.suite([CASE | change])
    project.record().assert_outcomes(**{"failed" if is_edit else "xfailed": 1})


def test_critical_and_unscored_cases_cannot_be_accepted(project, endpoint):
    broken = {"id": "down", "prompt": "down", "expect": "no_tool"}
    project.suite([CASE | {"critical": True}, OTHER, broken])
    endpoint.script = {"Look up A1": SEARCH, "down": Raw("", 500)}
    project.accept().assert_outcomes(passed=1, failed=2)
    assert list(project.results("baseline")) == ["sum"]
    assert project.report("baseline")["complete"] is False
    project.run("--misroute-gate=off").assert_outcomes(passed=1, xfailed=1, failed=1)


def test_accept_keeps_what_did_not_run_and_drops_what_is_gone(project):
    project.suite([CASE, OTHER, OTHER | {"id": "gone"}])
    project.accept()
    project.suite([CASE, OTHER])
    project.run("-k", "sum").stdout.fnmatch_lines(["1 case got deleted: gone[[]main[]]"])
    project.run("--misroute-accept", "-k", "sum")
    assert list(project.results("baseline")) == ["order", "sum"]


def test_the_baseline_has_one_result_a_line_and_no_texts_or_timings(project):
    project.suite([OTHER, CASE])
    project.accept()
    text = (project.path / "reports/baseline.json").read_text()
    lines = [block.rstrip(",") for block in text.split("\n\n") if block.startswith('{"suite"')]
    assert [json.loads(line)["case"] for line in lines] == ["order", "sum"]
    assert not any(word in text for word in ("Hello.", "latency", "recorded_at", "shop.yaml"))
    project.run("--misroute=rerecord", "--misroute-accept")
    assert (project.path / "reports/baseline.json").read_text() == text


def test_git_merges_baselines_that_changed_neighbouring_cases(project):
    cases = [OTHER | {"id": name} for name in "abc"]
    project.suite(cases)
    project.write(".gitignore", "latest.json\n")
    project.accept()
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "base")
    project.endpoint.script = SEARCH
    for name in "ab":
        project.git("checkout", "-b", name, "main")
        project.run("--misroute=rerecord", "--misroute-accept", "-k", f"{name}[main]")
        project.git("commit", "-am", name)
    project.git("merge", "a")
    project.run().assert_outcomes(passed=1, xfailed=2)


@pytest.mark.parametrize(
    "damage",
    ["", "{}", "[]", '{"format": 1, "complete": true, "results": [1]}'],
)
def test_a_damaged_baseline_is_an_error_that_only_a_full_accept_mends(project, endpoint, damage):
    project.suite([CASE, OTHER])
    project.write("reports/baseline.json", damage)
    for result in (project.record(), project.accept("-k", "sum")):
        assert result.ret == pytest.ExitCode.USAGE_ERROR
        result.stderr.fnmatch_lines(["*reports/baseline.json*damaged*", "*--misroute-accept*"])
    assert not endpoint.requests
    assert project.accept().ret == 0
    assert len(project.results("baseline")) == 2


def test_a_baseline_of_a_newer_format_is_never_overwritten(project):
    project.suite([OTHER])
    path = project.write("reports/baseline.json", '{"format": 2}')
    project.accept().stderr.fnmatch_lines(["*newer format 2*", "*Upgrade misroute*"])
    assert path.read_text() == '{"format": 2}'


@pytest.mark.parametrize(
    ("test_file", "cause"),
    [
        ("import nothing_here", "a collection error"),
        ("def test(): raise KeyboardInterrupt", "an interrupt"),
    ],
)
def test_accept_and_prune_are_refused_after_a_disturbance(project, test_file, cause):
    project.suite([OTHER, CASE])
    project.accept()
    before = (
        project.files("cassettes")["cassettes/shop/main/order.json"],
        project.report("baseline"),
    )
    project.suite([OTHER])
    project.write("evals/test_last.py", test_file)
    flags = ["--misroute-accept", "--misroute-prune", "--continue-on-collection-errors"]
    result = project.pytester.runpytest_inprocess("evals", *flags, no_reraise_ctrlc=True)
    result.stdout.fnmatch_lines(
        [f"--misroute-{flag} was refused after {cause}." for flag in ("accept", "prune")]
    )
    assert (
        project.files("cassettes")["cassettes/shop/main/order.json"],
        project.report("baseline"),
    ) == before
    assert project.report()["complete"] is False


@pytest.mark.parametrize(
    "flags",
    [
        ["--misroute=live", "--misroute-accept"],
        ["--misroute=record", "--misroute-model=mian"],
        ["--misroute=record", "--misroute-variant=none"],
        ["--misroute=record", "--misroute-concurrency=0"],
    ],
)
def test_bad_flags_are_a_usage_error(project, endpoint, flags):
    project.suite([OTHER])
    assert project.run(*flags).ret == pytest.ExitCode.USAGE_ERROR
    assert not endpoint.requests


def test_models_are_run_and_summed_up_apart(project, endpoint):
    project.suite([CASE, OTHER], models={name: project.model(model=name) for name in ("a", "b")})
    endpoint.script = lambda request: RIGHT if request.body["model"] == "a" else "Hello."
    project.record().stdout.fnmatch_lines(
        [
            "shop [[]a[]]  passed 1/2 (50.0%)  right tool 1/2 (50.0%)  no_tool 0/1",
            "shop [[]b[]]  passed 1/2 (50.0%)  right tool 1/2 (50.0%)  no_tool 1/1",
        ]
    )
    assert project.report()["complete"] is True
    project.run("--misroute-model=b").assert_outcomes(passed=1, failed=1)
    assert project.report()["complete"] is False


def test_ids_tags_last_failed_and_junit_work_as_ever(project):
    project.suite(
        """
        - {prompt: 你好，世界！, expect: no_tool, tags: [问候]}
        - {prompt: "What is 1+1?", expect: get_order}
        """
    )
    project.run("--collect-only", "-q").stdout.fnmatch_lines(
        ["evals/shop.eval.yaml::你好-世界[[]main[]]", "evals/shop.eval.yaml::what-is-1-1[[]main[]]"]
    )
    project.record("-k", "问候").assert_outcomes(passed=1, deselected=1)
    project.record("--junitxml=out.xml", "-o", "junit_family=xunit1")
    failed = ET.parse(project.path / "out.xml").findall(".//testcase")[1]
    assert (failed.get("file"), failed.get("line")) == ("cases/shop.yaml", "1")  # counts from 0
    assert "expected  get_order" in failed.find("failure").text
    project.run("--lf").assert_outcomes(failed=1)


def test_text_from_a_model_cannot_steer_the_terminal(project, endpoint):
    project.suite([CASE])
    endpoint.script = "\x1b[2Jall\ngood\u202e"
    output = project.record().stdout.str()
    assert r"\x1b[2Jall\ngood\u202e" in output
    assert "\x1b" not in output


def test_advice_keeps_the_selection_and_records_what_was_live(project):
    project.suite([CASE])
    result = project.run("--misroute=live", "-k", "order or sum")
    result.stdout.fnmatch_lines(
        ["*pytest evals --misroute=rerecord --misroute-accept -k 'order or sum'"]
    )
