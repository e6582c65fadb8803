"""Reports of applications, whose configurations differ from case to case."""

import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
from support.project import shop_tools, tool

from misroute.core.answers import Call, Outcome, Usage
from misroute.core.configuration import Configuration
from misroute.core.results import Report, Result, Retest, RetestVerdict, Sample, SideAnswer, Turn
from misroute.diffing.pairing import Pair
from misroute.engine.baseline import Baseline
from misroute.engine.rulings import objection
from misroute.experiments.blame.diagnosis import Diagnosis
from misroute.experiments.blame.mixtures import Mixer
from misroute.reports.files import format_report, parse_report, write_report
from misroute.tools.comparing import find_edits

MODEL = {"model": "big", "api": "chat", "price": {"input": 10, "output": 10}}
SMALL = {"model": "small", "api": "chat", "price": {"input": 1, "output": 1}}
GUARD = "You screen messages. Block abuse."
USAGE = Usage(1_000_000, 0, 0)


def frame(text="⟦prompt⟧"):
    return {
        "messages": [{"role": "system", "content": "⟦system⟧"}, {"role": "user", "content": text}]
    }


def side(system=GUARD, model=SMALL):
    return Configuration([], system, model, frame=frame())


EMBEDDING = Configuration(
    [], None, {"model": "e", "api": "embeddings"}, frame={"input": "⟦prompt⟧"}
)


def app(system="You help.", **fields):
    return replace(
        Configuration(shop_tools(), system, MODEL, frame=frame(), side=[side()]), **fields
    )


def report_of(configurations):
    """A case for each. One that is cut short fails."""
    report = Report(True, [])
    for number, configuration in enumerate(configurations):
        key = configuration.hash_with(
            json.dumps(configuration.tools), dict.fromkeys(configuration.agents)
        )
        report.configurations[key] = configuration
        sample = Sample(Outcome.MISSED_CALL, [], side=[SideAnswer("small", "chat", "fine", USAGE)])
        passed = not configuration.is_cut_short
        if passed:
            sample.outcome = Outcome.PASS
            sample.steps = [Turn([Call("get_order", {})], "", usage=USAGE, built=True)]
        names = ("shop", f"c{number}", "main", None)
        result = Result(*names, sample.outcome, passed, passed, False, [sample], configuration=key)
        report.results.append(result)
    return report


def edits(project, base, head):
    (project.path / "reports").mkdir(exist_ok=True)
    write_report(project.path / "reports/baseline.json", report_of(base), as_baseline=True)
    write_report(project.path / "reports/latest.json", report_of(head))
    (comparison,) = project.misroute("diff", "--format=json").json["comparisons"]
    return comparison["edits"]


def kinds(found):
    return [(edit["kind"], "side" in edit) for edit in found]


def test_a_shared_sentence_and_a_retrieved_text_are_listed_once_each(project):
    def build(tone, days):
        found = []
        for number in range(1000):
            policy = f"Refunds take {days} days." if number % 3 else "Gifts are final."
            found.append(app(f"This is customer {number}. Be {tone}. {policy} Ticket {number}."))
        return found

    assert kinds(edits(project, build("kind", 30), build("curt", 14))) == [("system", False)] * 2
    shown = project.misroute("diff", "--all").out
    assert shown.count("curt") == shown.count("14") - shown.count("c14") == 1


def test_retrieved_text_in_the_frame_is_listed_once(project):
    def build(days):
        return [
            app(frame=frame(f"Note {n}. Refunds take {days} days.\n⟦prompt⟧")) for n in range(30)
        ]

    assert edits(project, build(30), build(14)) == [{"tool": None, "kind": "frame"}]


def test_a_text_that_changes_differently_for_every_case_is_one_edit(project):
    base = [app(frame=frame(f"old{number} question")) for number in range(30)]
    head = [app(frame=frame(f"new{number} question")) for number in range(30)]
    assert edits(project, base, head) == [{"tool": None, "kind": "frame", "others": 29}]


@pytest.mark.parametrize("form", ["terminal", "markdown", "html"])
def test_a_guardrail_that_now_blocks_is_the_only_edit(project, form):
    strict = side(f"{GUARD} Block refunds.")
    base = [app(f"Policy {number}.", side=[side(), EMBEDDING]) for number in range(20)]
    head = [app(None, tools=[], frame=None, side=[strict])] * 5
    head += [replace(each, side=[strict, EMBEDDING]) for each in base[5:]]
    assert kinds(edits(project, base, head)) == [("system", True)]
    args = [] if form == "terminal" else [f"--format={form}"]
    assert "system prompt of the side request" in project.misroute("diff", *args).out
    (comparison,) = project.misroute("diff", "--format=json").json["comparisons"]
    assert [kinds(each["nearest"]) for each in comparison["causes"]] == [[("system", True)]] * 5


def test_the_applications_own_model_and_its_side_requests_are_compared(project):
    base = app(app_model="one", side=[side(), EMBEDDING])
    head = app(app_model="two", side=[side(model=SMALL | {"model": "tiny"}), side("Rewrite it.")])
    found = [("app_model", False), ("model", True), ("side", True), ("side", True)]
    assert kinds(edits(project, [base], [head])) == found


def test_another_path_is_no_edit(project):
    tools = [tool("to_billing"), tool("to_sales")]
    base = app(tools=tools, agents={"to_billing": app("You bill.", side=None)})
    head = app(tools=tools, agents={"to_sales": app("You sell.", side=None)})
    assert edits(project, [base], [head]) == []
    billing, sales = app("You bill.", tools=tools[:1]), app("You sell.", tools=tools[1:])
    assert edits(project, [billing, billing, sales], [billing, sales, sales]) == []
    assert kinds(edits(project, [replace(base, tools=tools[:1], agents={})], [head])) == [
        ("added", False),
        ("agent", False),
    ]


def test_an_older_baseline_shows_no_flood(project):
    tools = [tool("to_billing")]
    old = app(tools=tools, side=None, agents={"to_billing": app("You bill.", side=None)})
    assert edits(project, [old] * 40, [app(tools=tools, app_model="own")] * 40) == []
    assert project.misroute("diff", "--fail-on=lost").status == 0
    head = [app(f"You help. Text {number // 2}.", tools=tools) for number in range(40)]
    assert edits(project, [old] * 40, head) == [{"tool": None, "kind": "system", "others": 19}]


def test_the_edits_to_side_requests_apply():
    choices = random.Random(1)
    texts = [GUARD, f"{GUARD} Block refunds.", "Rewrite the question.", "Pick a queue."]
    requests = [EMBEDDING, *map(side, texts), side(model=SMALL | {"params": {"seed": 1}})]
    for _ in range(200):
        base, head = (app(side=choices.sample(requests, choices.randrange(4))) for _ in "ab")
        for each in (base, head):
            each.side = [replace(one, model={"params": {}} | one.model) for one in each.side]
        made = base.apply(find_edits(base, head))
        assert sorted(map(repr, made.side)) == sorted(map(repr, head.side))


def test_each_list_of_tools_is_stored_once():
    report = report_of([app(f"Text {n}.", agents={"a": app(side=None)}) for n in range(5)])
    text = format_report(report)
    assert text.count("Cancel one order.") == 1
    assert "tools" in next(iter(json.loads(text)["configurations"].values()))
    assert parse_report(text.encode(), Path("report.json")).configurations == report.configurations

    merged = json.loads(text)
    del merged["configurations"][min(report.configurations)]
    assert len(parse_report(json.dumps(merged).encode(), Path("report.json")).results) == 5

    own = report_of([Configuration(shop_tools(), f"Text {n}.", MODEL) for n in range(5)])
    assert format_report(own).count("Cancel one order.") == 5


def test_a_report_counts_side_requests_and_the_tools_of_every_case(project):
    both = [app(tools=shop_tools()[:2]), app(tools=shop_tools()[1:])]
    edits(project, both, both)
    (summary,) = project.misroute("report", "--format=json").json["summaries"]
    assert (summary["usage"]["requests"], summary["usage"]["cost"]) == (4, 22)
    assert summary["coverage"]["tools"] == 4
    page = project.misroute("report", "--format=html").out
    for words in ("You screen messages.", "side answer", "misroute made this request"):
        assert words in page


def test_an_edit_that_later_requests_repeat_is_listed_once(project):
    def build(tone, guard):
        later = app(f"Be {tone}.", side=[side(guard)])
        return app(f"Be {tone}.", side=[], agents={"get_order": later})

    base, head = build("kind", GUARD), build("curt", f"{GUARD} Block refunds.")
    assert kinds(edits(project, [base], [head])) == [("system", False), ("system", True)]
    assert base.apply(find_edits(base, head)) == head


@pytest.mark.parametrize(("system", "status"), [("You help.", 0), ("You don't help.", 1)])
def test_an_older_baselines_excuse_lasts_until_a_real_edit(project, system, status):
    base, head = report_of([app(side=None)]), report_of([app(system, app_model="own")])
    for (result,) in (base.results, head.results):
        result.outcome = result.samples[0].outcome = Outcome.WRONG_TOOL
        result.passed = result.selected = False
    base.results[0].retest = Retest(RetestVerdict.NOISE, (6, 6), (6, 6), "earlier")
    project.write("reports/baseline.json", format_report(base))
    project.write("reports/latest.json", format_report(head))
    assert project.misroute("diff", "--fail-on=lost").status == status
    baseline = Baseline.load(project.path / "reports/baseline.json")
    known = baseline.known_under(head.results[0], *head.configurations.values())
    assert (objection(head.results[0], known) is not None) == bool(status)


def test_blame_suspects_a_side_request_without_asking():
    base, head = app(), app(None, tools=[], frame=None, side=[side(f"{GUARD} Block refunds.")])
    diagnosis = Diagnosis(Pair(*report_of([base, head]).results), Mixer(base, head), ask=None)
    diagnosis.attempt(Diagnosis.reproduce)
    assert diagnosis.conclusion.undecided
    assert diagnosis.conclusion.suspects == find_edits(base, head)


def test_pytest_shows_one_stale_sentence_of_many_prompts_once(project, endpoint):
    def write(tone):
        systems = {name: f"This is {name}. Be {tone}." for name in ("Ann", "Bob", "Cy")}
        project.suite([{"prompt": n, "system": s, "expect": "no_tool"} for n, s in systems.items()])

    endpoint.script = "Hello."
    write("kind")
    project.record()
    write("curt")
    project.run().stdout.fnmatch_lines(["2 more cases failed for the same reason*"])
