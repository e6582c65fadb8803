"""The likeliest breaks are asked first, `-x` ends at them, and a quick run asks no others."""

import shutil
import time

import pytest
from support.apps import write_app
from support.endpoint import call
from support.project import tool

import misroute
from misroute.core.errors import InputError

THINGS = ["invoice", "parcel", "coupon", "ticket", "review", "budget", "meeting", "salary"]
TOOLS = {f"get_{thing}": f"Shows a {thing}." for thing in THINGS}
CASES = [
    {"id": f"{thing}-{n}", "prompt": f"Find the {thing} {n}", "expect": f"get_{thing}"}
    for thing in THINGS
    for n in range(7)
]
CASES += [{"id": f"chat-{n}", "prompt": f"Good morning {n}", "expect": "no_tool"} for n in range(4)]
PROMPTS = [case["prompt"] for case in CASES]
ONE_BY_ONE = "--misroute-concurrency=1"
VAGUE = {"get_salary": "Shows data."}
HARMLESS = {"get_salary": "Shows a salary, in euros."}


def route(request):
    """Calls the first tool whose description has the prompt's noun. `anything` takes small talk."""
    noun = request.prompt.split()[2] if request.prompt.startswith("Find") else "anything"
    for name, definition in request.tools.items():
        if noun in definition["description"]:
            return call(name)
    return "Hello."


def edit(project, descriptions, cases=CASES, **keys):
    catalogue = [tool(name, text) for name, text in (TOOLS | descriptions).items()]
    project.suite(cases, catalogue=catalogue, **keys)
    project.endpoint.requests.clear()


@pytest.fixture
def shop(project, endpoint):
    endpoint.script = route
    edit(project, {})
    project.accept(ONE_BY_ONE).assert_outcomes(passed=60)
    return project


def test_without_a_baseline_or_an_edit_the_order_is_the_files(shop, endpoint):
    assert endpoint.prompts == PROMPTS
    edit(shop, {})
    shop.run("--misroute=rerecord", ONE_BY_ONE)
    assert endpoint.prompts == PROMPTS


@pytest.mark.parametrize(
    ("descriptions", "most"),
    [
        (VAGUE, 1),
        ({"get_invoice": "Shows an invoice, or a salary."}, 5),
        ({"lookup": "Looks up anything."}, 4),
    ],
    ids=["own cases", "steals by its words", "steals small talk"],
)
def test_exitfirst_ends_a_bad_edit_within_a_few_requests(shop, endpoint, descriptions, most):
    edit(shop, descriptions)
    result = shop.record("-x", ONE_BY_ONE)
    assert (result.ret, result.parseoutcomes()["failed"]) == (1, 1)
    assert len(endpoint.requests) <= most


def test_exitfirst_waits_for_one_retest_and_asks_little_else(shop, endpoint):
    endpoint.script = lambda request: time.sleep(0.05) or route(request)
    edit(shop, VAGUE, retest=None)
    result = shop.record("-x")
    assert result.parseoutcomes()["failed"] == 1
    result.stdout.fnmatch_lines(["  retest    *that is not chance"])
    assert len(endpoint.requests) <= 32  # two rounds of eight, and the retest
    assert len(set(endpoint.prompts)) <= 16


def test_exitfirst_goes_on_after_noise(shop, endpoint):
    slips = iter(["Hello."])
    endpoint.script = lambda request: next(slips, None) or route(request)
    edit(shop, HARMLESS, retest=None)
    shop.record("-x").assert_outcomes(passed=59, xfailed=1)


def test_exitfirst_and_quick_under_xdist(shop, endpoint):
    edit(shop, VAGUE)
    flags = ["evals", "-n2", "--misroute=record", ONE_BY_ONE]
    assert shop.pytester.runpytest_subprocess(*flags, "-x", timeout=180).ret != 0
    assert len(endpoint.requests) == 1
    result = shop.pytester.runpytest_subprocess(*flags, "--misroute-quick", timeout=180)
    assert (result.ret, result.parseoutcomes()["skipped"], len(endpoint.requests)) == (1, 48, 12)


def test_order_changes_no_report_and_no_place_of_a_test(shop, endpoint, monkeypatch):
    shop.write("evals/test_own.py", "def test_own():\n    assert __name__\n")
    edit(shop, VAGUE, retest=None)
    shutil.copytree(shop.path / "cassettes", shop.path / "before")

    def record():
        result = shop.record("-v", ONE_BY_ONE)
        report = shop.report()
        for entry in report["results"]:
            for turn in entry["samples"][0]["steps"]:
                del turn["latency"], turn["recorded_at"]
        tests = [line for line in result.outlines if line.startswith("evals/") and "::" in line]
        return result.ret, tests, report

    ranked = record()
    assert "salary" in endpoint.prompts[0]
    shutil.rmtree(shop.path / "cassettes")
    shutil.rmtree(shop.path / ".misroute", ignore_errors=True)
    shutil.copytree(shop.path / "before", shop.path / "cassettes")
    endpoint.requests.clear()
    monkeypatch.setattr("misroute.engine.cost.schedule.Schedule.ranks", False)
    assert record() == ranked
    assert endpoint.prompts[0] == PROMPTS[0]
    assert len(ranked[1]) == 61


def test_unsteady_cases_come_early_and_known_failures_last(shop, endpoint):
    endpoint.script = lambda request: "No." if request.prompt == PROMPTS[49] else route(request)
    shop.run("--misroute=rerecord", "--misroute-accept")
    baseline = shop.report("baseline")
    next(r for r in baseline["results"] if r["case"] == "ticket-3")["steadiness"] = [6, 9]
    shop.write("reports/baseline.json", baseline)
    edit(shop, HARMLESS)
    shop.record(ONE_BY_ONE)
    assert "Find the ticket 3" in endpoint.prompts[:8]
    assert endpoint.prompts[-1] == PROMPTS[49] == "Find the salary 0"


def test_each_model_is_asked_in_one_stretch(project, endpoint):
    endpoint.script = route
    models = {"a": project.model(model="a"), "b": project.model(model="b")}
    edit(project, {}, CASES[::7], models=models)
    project.accept()
    edit(project, HARMLESS, CASES[::7], models=models)
    project.record(ONE_BY_ONE)
    assert [request.body["model"] for request in endpoint.requests] == ["a"] * 9 + ["b"] * 9


def test_quick_asks_a_fifth_and_says_so(shop, endpoint):
    edit(shop, HARMLESS)
    shop.record("--misroute-quick", "--misroute-dry-run").stdout.fnmatch_lines(["*send 12 req*"])
    for mode in ("record", "record", "replay"):
        result = shop.run(f"--misroute={mode}", "--misroute-quick")
        result.assert_outcomes(passed=12, skipped=48)
        result.stdout.fnmatch_lines(["Quick run: skipped 48 of 60 cases*", "To ask them all: *"])
        assert len(endpoint.requests) == 12
    assert shop.misroute("diff", "--fail-on", "broken").status == 2
    shop.record().assert_outcomes(passed=60)
    shop.record("--misroute-quick").assert_outcomes(passed=60)
    assert len(endpoint.requests) == 60
    shop.run("--misroute=live", "--misroute-quick").assert_outcomes(passed=12, skipped=48)


def test_quick_asks_a_new_case_and_at_least_a_few(shop, endpoint):
    edit(shop, {}, [*CASES, {"prompt": "Hi there", "expect": "no_tool"}])
    shop.record("--misroute-quick").assert_outcomes(passed=61)
    edit(shop, HARMLESS)
    shop.record("--misroute-quick", "-k", "salary").assert_outcomes(passed=3, skipped=4)


def test_quick_changes_no_baseline_and_prunes_nothing(shop, endpoint):
    edit(shop, VAGUE)
    files = shop.files("cassettes", "reports")
    for flag in ("--misroute-accept", "--misroute-prune"):
        result = shop.record("--misroute-quick", flag)
        result.stderr.fnmatch_lines([f"*{flag} can't go with --misroute-quick*"])
    assert (shop.files("cassettes", "reports"), endpoint.requests) == (files, [])
    run = misroute.evaluate(mode="record", quick=True)
    assert (run.ok, len(run.results)) == (False, 12)
    assert run.warnings[0].startswith("Quick run")
    with pytest.raises(InputError, match="quick run"):
        run.accept()


def test_an_application_is_ranked_by_what_its_first_case_shows(project, endpoint):
    def write(descriptions):
        code = f"chat(tools=[tool(*each) for each in {list((TOOLS | descriptions).items())}])"
        write_app(project, code, CASES[:56:3], suite={"retest": False})
        endpoint.requests.clear()

    endpoint.script = route
    write({})
    project.accept().assert_outcomes(passed=19)
    write(VAGUE)
    assert project.record("-x", ONE_BY_ONE).parseoutcomes()["failed"] == 1
    assert len(endpoint.requests) == 2
    project.record("--misroute-quick").assert_outcomes(passed=2, failed=2, skipped=15)
    assert len(endpoint.requests) == 4
