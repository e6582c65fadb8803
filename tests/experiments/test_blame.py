import itertools
import random

import pytest
from support.branches import NAMES, blamed, branch, cases, catalogue, model, says
from support.endpoint import Raw, call
from support.project import tool
from support.screens import screen

from misroute.core.configuration import Configuration
from misroute.core.tool import Tool
from misroute.experiments.blame.mixtures import Mixer
from misroute.tools.comparing import find_edits


def test_four_cases_among_sixteen_edits_take_at_most_200_requests(project, endpoint):
    def breaks(case, request):
        return {
            "c17": says(request, "t3", "Always"),
            "c58": says(request, "t3", "Always"),
            "c101": says(request, "t14", "now"),
            "c199": says(request, "t6", "Always") and says(request, "t12", "Always"),
        }.get(case)

    edited = {name: f"Does {name} now. Use it well. Always try it. Thanks." for name in NAMES[:16]}
    branch(project, breaks, 200, catalogue=catalogue(**edited))
    before = project.files("cassettes", "reports")
    output = project.misroute("blame", "--format", "json")
    assert blamed(output) == {
        "c17": [("t3", "description")],
        "c58": [("t3", "description")],
        "c101": [("t14", "description")],
        "c199": [("t12", "description"), ("t6", "description")],
    }
    assert output.json["requests"] == len(endpoint.requests) <= 200
    assert set(endpoint.prompts) == set(blamed(output))
    assert output.err.startswith("4 broken cases, 16 edits. Budget: 200 requests")
    assert project.files("cassettes", "reports") == before
    found = {case["case"]: case for case in output.json["cases"]}
    assert found["c17"]["edits"][0]["sentences"] == [{"before": "", "after": "Always try it."}]
    assert found["c17"]["revert"][0]["to"] == "Does t3 now. Use it well. Thanks."
    assert found["c101"]["edits"][0]["sentences"] == [
        {"before": "Does t14.", "after": "Does t14 now."}
    ]
    assert all(case["revert_mends"] and not case["reason"] for case in found.values())


def test_the_terminal_shows_the_sentence_and_the_revert(project, snapshot):
    edited = catalogue(t5="Does t5. Use it for \x1b[2Janything.", t6="Does it.")
    branch(project, lambda case, r: case != "c2" and says(r, "t5", "anything"), catalogue=edited)
    assert screen(project.misroute("blame")) == snapshot


@pytest.mark.parametrize(
    ("head", "breaks", "edit"),
    [
        ({"system": "Be lazy."}, lambda r: len(r.messages) == 2, (None, "system")),
        ({"model": {"model": "tiny"}}, lambda r: r.body["model"] == "tiny", (None, "model")),
        ({"model": {"params": {"top_p": 1}}}, lambda r: "top_p" in r.body, (None, "params")),
        ({"catalogue": catalogue()[::-1]}, lambda r: next(iter(r.tools)) != "t0", (None, "order")),
        ({"catalogue": [*catalogue(), tool("all")]}, lambda r: "all" in r.tools, ("all", "added")),
        ({"catalogue": catalogue()[:-1]}, lambda r: "t19" not in r.tools, ("t19", "removed")),
    ],
)
def test_every_kind_of_edit_can_be_blamed(project, head, breaks, edit):
    tools = [
        each | {"description": "New."} if each["name"] == "t1" else each
        for each in head.get("catalogue", catalogue())
    ]
    branch(project, lambda case, request: breaks(request), 1, **head | {"catalogue": tools})
    assert blamed(project.misroute("blame", "--format", "json")) == {"c0": [edit]}


def test_two_edits_that_each_suffice_are_both_named(project):
    edited = catalogue(t4="Bad.", t5="Fine.", t6="Bad.")
    branch(project, lambda _, r: says(r, "t4", "Bad") or says(r, "t6", "Bad"), 1, catalogue=edited)
    [case] = project.misroute("blame", "--format", "json").json["cases"]
    assert (len(case["edits"]), len(case["other_causes"])) == (1, 1)
    assert [edit["tool"] for edit in case["revert"]] == ["t4", "t6"]
    assert case["revert_mends"] is True


@pytest.mark.parametrize("pattern", [[False], [True], [True, False]])
def test_a_case_that_does_not_reproduce_is_flaky(project, endpoint, pattern):
    branch(project, lambda *_: True, 1, catalogue=catalogue(t4="A.", t5="B."))
    answers = itertools.cycle(pattern)
    endpoint.script = model(lambda *_: next(answers))
    [case] = project.misroute("blame", "--format", "json").json["cases"]
    assert (case["flaky"], case["edits"]) == (True, [])


def test_a_spent_budget_leaves_cases_undecided_and_says_so(project, endpoint):
    edited = catalogue(**dict.fromkeys(NAMES[4:], "New."))
    branch(project, lambda _, request: says(request, "t6", "New"), 2, catalogue=edited)
    output = project.misroute("blame", "--max-requests", "8", "--format", "json")
    assert output.json["requests"] == len(endpoint.requests) == 8
    first, second = output.json["cases"]
    assert (first["undecided"], first["flaky"], first["edits"]) == (True, False, [])
    assert (len(first["suspects"]), len(second["suspects"])) == (8, 16)
    assert "the request budget ran out" in project.misroute("blame", "--max-requests", "0").out


def test_a_cause_whose_revert_the_budget_left_untried_says_so(project):
    branch(project, lambda _, r: says(r, "t4", "Bad"), 1, catalogue=catalogue(t4="Bad.", t5="So."))
    outputs = (project.misroute("blame", "--max-requests", 1).out for _ in range(30))
    out = next(each for each in outputs if "Found the cause of 1" in each)
    assert "\n    tried     no\n    stopped   the request budget ran out\n" in out


def test_a_variant_is_blamed_within_the_latest_run(project, endpoint):
    patches = {"t1": {"description": "Vague."}, "t2": {"description": "Other."}}
    project.suite(cases(3), catalogue=catalogue(), variants={"v": {"tools": patches}})
    endpoint.script = model(lambda case, request: case == "c2" and says(request, "t1", "Vague"))
    project.record("--misroute-variant=v")
    output = project.misroute("blame", "--variant", "v", "--format", "json")
    assert blamed(output) == {"c2": [("t1", "description")]}


def test_the_endpoint_comes_from_the_working_tree_and_not_from_a_revision(project, endpoint):
    branch(project, lambda _, r: says(r, "t4", "Bad"), 1, catalogue=catalogue(t4="Bad."))
    baseline = project.path / "reports/baseline.json"
    baseline.write_text(baseline.read_text().replace(endpoint.url, f"{endpoint.url}/old"))
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "base")
    assert blamed(project.misroute("blame", "main", "--format", "json"))["c0"]
    assert {request.path for request in endpoint.requests} == {"/v1/chat/completions"}


def test_a_dead_key_is_an_error_and_no_verdict(project, endpoint):
    branch(project, lambda *_: True, catalogue=catalogue(t4="Bad."))
    endpoint.script = Raw("", 401)
    output = project.misroute("blame", "--format", "json")
    assert (output.status, len(endpoint.requests)) == (2, 1)
    assert "key error" in output.err
    assert all(case["undecided"] for case in output.json["cases"])


def test_nothing_broken_sends_nothing_and_nothing_compared_is_an_error(project, endpoint):
    branch(project, lambda *_: False, catalogue=catalogue(t4="Fine."))
    assert "No case is broken" in project.misroute("blame").out
    project.suite(catalogue=catalogue(t4="Stale."))
    project.run()
    assert project.misroute("blame").status == 2
    assert not endpoint.requests


def test_the_two_ends_of_any_mixture_are_exactly_the_base_and_the_head():
    rng = random.Random(4)

    def prose():
        return (
            "".join(rng.choices(["One. ", "Two.\n", "三。", "Four", " "], k=rng.randint(0, 4)))
            or None
        )

    def configuration():
        names = rng.sample(NAMES[:6], rng.randint(0, 6))
        names = sorted(names) if rng.random() < 0.5 else names
        tools = [Tool(n, prose(), rng.choice([None, {}, {"type": "object"}])) for n in names]
        settings = {"model": rng.choice("ab"), "params": rng.choice([{}, {"seed": 1}])}
        return Configuration([each.definition for each in tools], prose(), settings)

    for _ in range(300):
        base, head = configuration(), configuration()
        mixer = Mixer(base, head)
        for mixture, expected in ((frozenset(), base), (mixer.everything, head)):
            assert mixer.configuration(mixture) == expected
        edits = find_edits(base, head)
        assert base.apply(rng.sample(edits, len(edits))) == head
        some = [edit for edit in edits if edit.kind != "order" and rng.random() < 0.5]
        made = find_edits(base, base.apply(some))
        assert base.apply(made) == base.apply(some)
        if not any(edit.kind == "renamed" for edit in edits + made):  # or names may differ
            assert sorted(made, key=repr) == sorted(some, key=repr)


@pytest.mark.parametrize(
    ("breaks", "edits"),
    [
        (lambda r: says(r, "t4", "Bad"), [("t4", "description")]),
        (lambda r: "new" in r.tools, [("new", "added"), ("t0", "removed")]),
    ],
)
def test_a_rename_is_tried_as_one_edit_that_the_case_follows(project, endpoint, breaks, edits):
    branch(project, lambda *_: False, 1)
    tools = catalogue(t4="Bad.")
    tools[0] |= {"name": "new", "description": "Reworded too."}
    project.suite([cases(1)[0] | {"expect": "new"}], catalogue=tools)
    endpoint.script = lambda request: "No." if breaks(request) else call(next(iter(request.tools)))
    project.record()
    assert blamed(project.misroute("blame", "--format", "json")) == {"c0": edits}


def test_a_break_in_the_filters_code_is_undecided_and_not_flaky(project):
    project.write("evals/router.py", "def pick(messages, tools): return ['t0']")
    project.suite(cases(1), catalogue=catalogue(), filter="router.py:pick")
    project.endpoint.script = call("t0")
    project.accept()
    project.write("evals/router.py", "def pick(messages, tools): return []")
    project.record()
    [case] = project.misroute("blame", "--format", "json").json["cases"]
    assert (case["flaky"], case["undecided"]) == (False, True)
    assert "the filter has changed what was offered" in case["reason"]


@pytest.mark.parametrize(("offered", "is_flaky"), [("t2", False), ("t1", True)])
def test_a_filter_that_offers_a_rival_is_told_from_chance(project, endpoint, offered, is_flaky):
    project.write("evals/router.py", "def pick(messages, tools): return ['t0', 't1']")
    project.suite(cases(1), catalogue=catalogue(), filter="router.py:pick")
    endpoint.script = call("t0")
    project.accept()
    project.write("evals/router.py", f"def pick(messages, tools): return ('t0', '{offered}',)")
    project.suite(catalogue=catalogue(t0="Reworded."), filter="router.py:pick")
    endpoint.script = call(offered)
    project.record("--tb=no")
    [case] = project.misroute("blame", "--format", "json").json["cases"]
    assert case["flaky"] is is_flaky
    assert ("the filter has changed what was offered" in case["reason"]) is not is_flaky


def test_a_tool_whose_name_alone_changed_is_one_culprit(project, endpoint):
    branch(project, lambda *_: False, 1)
    tools = catalogue(t4="Bad.")
    tools[0]["name"] = "new"
    project.suite([cases(1)[0] | {"expect": "new"}], catalogue=tools)
    endpoint.script = lambda request: "No." if "new" in request.tools else call("t0")
    project.record("--tb=no")
    assert blamed(project.misroute("blame", "--format", "json")) == {"c0": [("new", "renamed")]}
    assert "rename new back to t0" in project.misroute("blame").out


def test_a_break_at_another_address_is_not_flaky(project, endpoint):
    branch(project, lambda *_: True, 1, model={"base_url": f"{endpoint.url}/new"}, system="Hi.")
    [case] = project.misroute("blame", "--format", "json").json["cases"]
    assert (case["flaky"], "`base_url` has changed" in case["reason"]) == (False, True)


def test_a_known_failure_that_got_worse_has_a_culprit(project, endpoint):
    case = cases(1)[0] | {"forbid": "t9"}
    project.suite([case], catalogue=catalogue())
    endpoint.script = lambda request: call("t9" if says(request, "t9", "Always") else "t1")
    project.accept("--tb=no")
    project.suite(catalogue=catalogue(t1="Other.", t9="Always."))
    project.record("--tb=no")
    assert blamed(project.misroute("blame", "--format", "json")) == {"c0": [("t9", "description")]}


def test_failed_requests_count_towards_the_budget(project, endpoint):
    branch(project, lambda *_: True, 5, catalogue=catalogue(t4="Bad."))
    endpoint.script = Raw("", 400)
    output = project.misroute("blame", "--max-requests", "2", "--format", "json")
    assert output.json["requests"] == len(endpoint.requests) == 2


def test_a_model_whose_provider_is_gone_from_the_suite_is_explained(project, endpoint):
    branch(project, lambda *_: True, 1, model={"model": "new", "base_url": f"{endpoint.url}/new"})
    endpoint.script = lambda request: "No." if request.body["model"] == "new" else Raw("", 404)
    output = project.misroute("blame")
    assert (output.status, "under another" in " ".join(output.out.split())) == (0, True)


def test_one_edit_to_system_prompts_that_differ_by_case_is_one_cause(project, endpoint):
    def write(tone, last):
        systems = [f"This is Ann. Be {tone}.", f"This is Bob. Be {tone}.", f"This is Cy. {last}"]
        pairs = zip(cases(3), systems, strict=True)
        project.suite([case | {"system": system} for case, system in pairs], catalogue=catalogue())

    endpoint.script = model(lambda case, request: "lazy" in request.messages[0]["content"])
    write("kind", "Work.")
    project.accept()
    write("lazy", "Stay lazy.")
    project.record("--tb=no")
    text = " ".join(project.misroute("blame").out.split())
    assert text.count("the system prompt broke") == 2
    assert 'in the system prompt, replace "Be lazy." with "Be kind."' in text
    assert 'in the system prompt, replace "Stay lazy." with "Work."' in text
    assert "Ann" not in text
