"""`misroute.evaluate`, `diff`, `blame` and `lint` agree with pytest and with the command."""

import asyncio
import shutil

import pytest
from support.endpoint import Raw, call
from support.project import shop_tools

import misroute

CASES = [
    {"id": "passes", "prompt": "order A1", "expect": "get_order"},
    {"id": "known", "prompt": "known", "expect": "search_orders"},
    {"id": "breaks", "prompt": "stock", "expect": "get_inventory", "samples": 2},
    {"id": "critical", "prompt": "hello", "expect": "no_tool", "critical": True},
]
LATER_CASES = [
    {"id": "new", "prompt": "new", "expect": "cancel_order"},
    {"id": "faulty", "prompt": "faulty", "expect": "no_tool"},
    {"id": "typo", "prompt": "typo", "expect": "get_ordr"},
]
VARIANTS = {"terse": {"system": "Be brief."}}


def route(request):
    is_vague = request.tools["get_inventory"]["description"] == "Get things."
    answers = {
        "order A1": call("get_order", order_id="A1"),
        "stock": "No idea." if is_vague else call("get_inventory", product_id="P1"),
        "faulty": Raw({"error": {"message": "no"}}, 400),
    }
    return answers.get(request.prompt, "Hello.")


def vague_tools():
    tools = shop_tools()
    tools[0]["description"] = "Get things."
    return tools


@pytest.fixture
def accepted(project, endpoint):
    endpoint.script = route
    project.suite(CASES, variants=VARIANTS)
    project.accept()
    return project


def without_timings(value):
    if isinstance(value, dict):
        kept = value.keys() - {"latency", "recorded_at"}
        return {key: without_timings(value[key]) for key in kept}
    return [without_timings(item) for item in value] if isinstance(value, list) else value


def pytest_rulings(result):
    rulings = {}
    for report in result.reprec.getreports("pytest_runtest_logreport"):
        if report.when == "call":
            status = "excused" if hasattr(report, "wasxfail") else report.outcome
            text = getattr(report, "wasxfail", None) or str(report.longrepr or "")
            rulings[report.nodeid.partition("::")[2]] = (status, text.removeprefix("reason: "))
    return rulings


@pytest.mark.parametrize("mode", ["replay", "record", "rerecord", "live"])
@pytest.mark.parametrize("edit", ["nothing", "cases", "tools"])
def test_pytest_and_evaluate_give_the_same_results_and_rulings(
    accepted, endpoint, tmp_path, mode, edit
):
    project = accepted
    cases = CASES + LATER_CASES if edit == "cases" else CASES
    project.suite(cases, catalogue=vague_tools() if edit == "tools" else None, variants=VARIANTS)
    variants = [] if edit == "nothing" else ["terse"]
    shutil.copytree(project.path / "cassettes", tmp_path / "cassettes")
    endpoint.requests.clear()
    result = project.run(f"--misroute={mode}", *(f"--misroute-variant={v}" for v in variants))
    report, requests, files = project.report(), len(endpoint.requests), project.files("cassettes")

    shutil.rmtree(project.path / "cassettes")
    shutil.rmtree(project.path / ".misroute", ignore_errors=True)
    shutil.copytree(tmp_path / "cassettes", project.path / "cassettes")
    (project.path / "reports/latest.json").unlink()
    endpoint.requests.clear()
    run = misroute.evaluate("evals", mode=mode, variants=variants)

    names = [f"{each.case}[{each.key.column}]" for each in run.results]
    rulings = [(ruling.status, ruling.text) for ruling in run.rulings]
    assert dict(zip(names, rulings, strict=True)) == pytest_rulings(result)
    assert without_timings(project.report()) == without_timings(report)
    assert (len(endpoint.requests), project.files("cassettes").keys()) == (requests, files.keys())
    assert run.ok is (result.ret == 0) is (edit == "nothing")


def test_a_run_gives_a_frame_and_can_be_accepted(accepted):
    accepted.suite(CASES, catalogue=vague_tools())
    run = misroute.evaluate(mode="record")
    frame = run.frame().set_index("case")
    assert frame["passed"].sum() == 2
    assert list(frame.loc["breaks", ["outcome", "status"]]) == ["missed_call", "failed"]
    assert frame.loc["passes", "called_tools"] == ["get_order"]
    assert not run.ok
    run.accept()
    assert misroute.evaluate().ok
    accepted.run().assert_outcomes(passed=2, xfailed=2)


def test_accepting_an_older_run_keeps_the_cases_accepted_since(accepted):
    accepted.suite(CASES[1:])
    older = misroute.evaluate()
    accepted.suite([*CASES[1:], CASES[1] | {"id": "later"}])
    accepted.accept()
    older.accept()
    assert accepted.results("baseline").keys() == {"later", *(case["id"] for case in CASES[1:])}


def test_an_unrecorded_run_says_that_it_has_nothing_to_accept_or_time(project):
    project.suite(CASES)
    run = misroute.evaluate()
    with pytest.raises(misroute.MisrouteError, match="nothing was accepted"):
        run.accept()
    assert "No case has an answer, so there are no timings." in project.misroute("report").out


def test_a_live_run_cannot_be_accepted(accepted):
    with pytest.raises(misroute.MisrouteError, match="no cassette would back"):
        misroute.evaluate(mode="live").accept()


def test_each_function_gives_the_commands_json(accepted):
    project = accepted
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "base")
    project.suite(CASES, catalogue=vague_tools())
    run = misroute.evaluate("evals/", mode="record")
    change = misroute.diff("main", run)
    assert change.to_dict() == project.misroute("diff", "main", "--format", "json").json
    assert str(change) + "\n" == project.misroute("diff", "main").out.rstrip("\n") + "\n"
    assert change.verdict == "inconclusive"
    assert change.failures("broken", "significant") == {"broken": "1 broken case"}
    assert run.to_dict() == project.misroute("report", "--format", "json").json
    assert misroute.lint().to_dict() == project.misroute("lint", "--format", "json").json
    [blamed] = misroute.blame("main", run).cases
    assert [blamed] == project.misroute("blame", "main", "--format", "json").json["cases"]
    assert blamed["edits"][0]["tool"] == "get_inventory"


def test_two_runs_are_compared_without_a_baseline(project, endpoint):
    endpoint.script = route
    project.suite(CASES)
    before = misroute.evaluate(mode="live")
    project.suite(CASES, catalogue=vague_tools())
    [comparison] = misroute.diff(before, misroute.evaluate(mode="live")).to_dict()["comparisons"]
    assert comparison["overall"]["broken"] == ["breaks"]


def test_all_work_inside_a_running_loop_and_print_nothing(accepted, capsys):
    pick = "async def pick(messages, tools):\n    return [tool['name'] for tool in tools]\n"
    accepted.write("app.py", pick)
    accepted.suite(CASES, catalogue=vague_tools(), filter="../app.py:pick")

    async def notebook():
        run = misroute.evaluate(mode="record")
        return run, misroute.diff(head=run), misroute.blame(), misroute.lint()

    capsys.readouterr()
    run, *others = asyncio.run(notebook())
    assert capsys.readouterr() == ("", "")
    assert [each.outcome for each in run.results] == ["pass", "missed_call", "missed_call", "pass"]
    assert all("<h2>" in each._repr_html_() for each in (run, *others))


def test_a_notebook_shows_a_models_text_as_text(project, endpoint):
    endpoint.script = "<script>alert(1)</script>"
    project.suite([{"prompt": "<img src=x>", "expect": "get_order"}])
    html = misroute.evaluate(mode="record")._repr_html_()
    assert "&lt;script&gt;alert(1)" in html
    assert "<script" not in html
    assert "<img" not in html


def test_a_project_is_found_from_another_folder(accepted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert misroute.evaluate(accepted.path / "evals").ok
    run = misroute.evaluate("evals/shop.eval.yaml", root=accepted.path)
    assert run.ok
    assert misroute.diff("reports/baseline.json", run).verdict == "unchanged"
    assert misroute.lint("evals", root=accepted.path).ok
    assert list(tmp_path.iterdir()) == []


def test_without_an_ini_file_the_root_is_pytests(project):
    (project.path / "pytest.ini").unlink()
    project.suite([{"prompt": "a", "expect": "no_tool"}])
    assert misroute.evaluate("evals/shop.eval.yaml", mode="record").ok
    project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: misroute.evaluate("nowhere"), "no suite"),
        (lambda: misroute.evaluate("evals/gone.eval.yaml"), "can't read"),
        (lambda: misroute.evaluate(mode="recrod"), "Did you mean `record`"),
        (lambda: misroute.evaluate(models="mian"), "no suite has the model `mian`"),
        (lambda: misroute.evaluate(concurrency=0), "1 or more"),
        (lambda: misroute.evaluate(5), "not a name"),
        (lambda: misroute.evaluate(root="nowhere"), "no folder"),
        (lambda: misroute.diff("gone.json"), "can't read"),
        (lambda: misroute.diff(5), "no side"),
        (lambda: misroute.diff(models=["main"]), "two labels"),
        (lambda: misroute.diff().failures("brokn"), "Did you mean `broken`"),
        (lambda: misroute.diff().render("pdf"), "no format"),
        (lambda: misroute.blame(max_requests=-1), "below 0"),
        (lambda: misroute.lint(strict_mode="nobody"), "no strict mode"),
    ],
)
def test_bad_input_raises_one_kind_of_error(accepted, action, message):
    with pytest.raises(misroute.MisrouteError, match=message):
        action()


def test_a_run_shows_a_failure_line_by_line(project):
    project.suite(CASES[:1])
    run = misroute.evaluate("evals")
    assert "No recording yet." in [line.strip() for line in str(run).splitlines()]
    for shown in (str(run), run.render("markdown"), run._repr_html_()):
        assert "No recording yet" in shown
        assert "\\n" not in shown


def test_the_latest_run_is_not_compared_with_itself(project, endpoint):
    endpoint.script = route
    project.suite(CASES)
    before = misroute.evaluate("evals", mode="record")
    before.accept()
    project.suite(catalogue=vague_tools())
    after = misroute.evaluate("evals", mode="record")
    with pytest.raises(misroute.MisrouteError, match="head="):
        misroute.diff(after)
    assert misroute.diff(head=after).failures("broken")
    assert misroute.diff(before).failures("broken")
