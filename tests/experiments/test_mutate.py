"""`misroute mutate`, with a scripted router."""

import itertools
import json
import shlex
from types import SimpleNamespace

import pytest
from support.apps import write_app
from support.endpoint import Raw, call
from support.project import tool
from support.screens import screen
from support.writer import Writer

import misroute

TOOLS = [
    tool("track", "Follow a parcel to the door."),
    tool("refund", "Pay money back for a parcel."),
    tool("weather", "Tell the forecast."),
    tool("wrap", "Add gift paper."),
    tool("stock", "Count what is left."),
]
CASES = [
    {"id": "door", "prompt": "door", "expect": "track"},
    {"id": "by-name", "prompt": "refund", "expect": "refund"},
    {"id": "money", "prompt": "money", "expect": "refund"},
    {"id": "weather", "prompt": "weather", "expect": "weather"},
    {"id": "failing", "prompt": "ribbon", "expect": "wrap"},
    {"id": "chat", "prompt": "thanks", "expect": "no_tool"},
]


def router(request):
    """Calls the tool that the prompt names, or else one whose description has the prompt."""
    if request.prompt in request.tools:
        return call(request.prompt)
    for wanted in (request.prompt, "every request"):
        for name, each in request.tools.items():
            if wanted in each.get("description", ""):
                return call(name)
    return "Hello."


@pytest.fixture
def recorded(project, endpoint):
    project.suite(CASES, catalogue=TOOLS)
    endpoint.script = router
    project.accept()
    endpoint.requests.clear()


def mutate(project, *args):
    output = project.misroute("mutate", "--format=json", *args)
    assert output.status == 0, output.err
    return output.json


def caught(found):
    catches = {}
    for each in found["tools"]:
        catches[each["tool"]] = [mutant["caught_by"] for mutant in each["mutants"]]
    return catches


def test_a_tool_is_protected_if_its_own_case_notices(project, endpoint, recorded):
    before = project.files("cassettes", "reports", "evals", "cases")
    found = mutate(project)
    assert caught(found) == {
        "track": ["door", "door", "chat"],
        "refund": ["money", "money", "chat"],
        "weather": [None, None, "chat"],
        "wrap": [None, None, "chat"],
        "stock": [None, None, "chat"],
    }
    why = [each.get("why") for each in found["tools"]]
    assert why == [None, None, "name_alone", "no_passing_case", "no_passing_case"]
    assert (found["score"], found["requests"]) == (0.4, len(endpoint.requests))
    assert "ribbon" not in endpoint.prompts
    assert project.files("cassettes", "reports", "evals", "cases") == before

    again = mutate(project)
    assert (again["requests"], again["tools"]) == (0, found["tools"])
    for share, status in [("0.4", 0), ("41%", 1), ("80", 2), ("nan", 2)]:
        assert project.misroute("mutate", "--fail-under", share).status == status
    for format in ("terminal", "markdown", "html"):
        assert "name alone" in project.misroute("mutate", "--format", format).out


def test_the_terminal_says_why_each_tool_is_not_protected(project, recorded, snapshot):
    assert screen(project.misroute("mutate", "--concurrency=1")) == snapshot


def test_the_printed_command_drafts_more_cases(project, endpoint, recorded):
    (weather,) = mutate(project, "--tool=weather")["tools"]
    assert weather["command"] in project.misroute("mutate", "--tool=weather").out
    endpoint.script = Writer()
    assert "Kept 3 cases" in project.misroute(*shlex.split(weather["command"])[1:]).out
    endpoint.script = router
    assert mutate(project, "--tool=weather")["unrecorded"] == 3


def test_a_failure_by_chance_protects_nothing(project, endpoint, recorded):
    answers = iter(["Hello."])
    endpoint.script = lambda request: next(answers, None) or router(request)
    found = mutate(project, "--tool=weather", "--concurrency=1")
    assert found["score"] == 0


def test_a_case_that_now_fails_anyway_protects_nothing(project, endpoint, recorded):
    endpoint.script = "Hello."
    assert mutate(project, "--tool=track")["score"] == 0


def test_what_was_not_finished_is_not_protected(project, endpoint, recorded):
    kept = project.files(".misroute/answers")
    estimate = mutate(project, "--dry-run")["estimate"]
    assert estimate["requests"] > 0
    assert (endpoint.requests, project.files(".misroute/answers")) == ([], kept)
    found = mutate(project, "--tool=track", "--max-requests=3")
    assert (found["score"], found["tools"][0]["why"]) == (0, "unfinished")
    assert len(endpoint.requests) == 3
    endpoint.script = Raw("down", 503)
    assert project.misroute("mutate", "--fail-under=0").status == 2


def test_it_needs_recordings(project, endpoint):
    project.suite(CASES, catalogue=TOOLS)
    with pytest.raises(misroute.MisrouteError, match="--misroute=record"):
        misroute.mutate()
    assert not endpoint.requests


def test_each_skill_is_a_tool(project, endpoint):
    for name, description in [("forms", "Fill in a PDF."), ("notes", "Write a changelog.")]:
        project.write(
            f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: {description}\n---"
        )

    def host(request):
        lines = request.tools["activate_skill"]["description"].splitlines()
        if any("forms" in line and "PDF" in line for line in lines):
            return call("activate_skill", name="forms")
        return "Hello."

    endpoint.script = host
    project.suite("- {id: pdf, prompt: PDF, expect: forms}", tools={"skills": "../skills"})
    project.record().assert_outcomes(passed=1)
    assert caught(misroute.mutate().to_dict()) == {
        "forms": ["pdf", "pdf", None],
        "notes": [None] * 3,
    }


def test_an_application_s_request_changes_only_in_the_description(project, endpoint):
    code = 'chat(tools=[tool("track", "To the door."), tool("wrap", "Gifts.")], temperature=0.3)'
    write_app(project, code, CASES[:1])
    endpoint.script = router
    project.record().assert_outcomes(passed=1)
    own = json.loads(json.dumps(endpoint.requests.pop().body))
    assert misroute.mutate(tools="track", concurrency=1).score == 1
    del own["tools"][0]["function"]["description"]
    assert endpoint.requests[0].body == own


def test_a_break_through_the_neighbour_s_description_protects_nothing(project, endpoint):
    steps = [{"expect": "track"}, {"user": "refund", "expect": "refund"}]
    project.suite([{"id": "both", "prompt": "door", "steps": steps}], catalogue=TOOLS[:2])

    def by_last_words(request):
        said = [each["content"] for each in request.body["messages"] if each["role"] == "user"]
        return router(SimpleNamespace(prompt=said[-1], tools=request.tools))

    endpoint.script = by_last_words
    project.record().assert_outcomes(passed=1)
    assert [each.get("why") for each in mutate(project)["tools"]] == [None, "name_alone"]


def test_an_alternative_that_was_never_called_is_not_protected(project, endpoint):
    either = {"any_of": ["track", {"tool": "refund", "args": {"sum": 5}}]}
    tools = [TOOLS[0], tool("refund", "Pay money back for a parcel.", sum="integer")]
    project.suite([{"prompt": "door", "expect": either}], catalogue=tools)
    endpoint.script = router
    project.record().assert_outcomes(passed=1)
    assert [each.get("why") for each in mutate(project)["tools"]] == [None, "no_passing_case"]


def test_a_case_with_its_own_tools_is_no_passing_case(project, endpoint):
    project.suite([CASES[0] | {"tools": TOOLS[:1]}], catalogue=TOOLS[:1])
    endpoint.script = router
    project.record().assert_outcomes(passed=1)
    assert mutate(project)["tools"][0]["why"] == "no_passing_case"


def test_a_break_that_the_case_s_pass_rate_forgives_protects_nothing(project, endpoint):
    project.suite([CASES[0] | {"samples": 10, "pass_rate": 0.1}], catalogue=TOOLS[:1])
    endpoint.script = router
    project.record().assert_outcomes(passed=1)
    blanks = itertools.count(1)

    def right_at_times(request):
        if "description" not in request.tools["track"] and next(blanks) % 10 == 0:
            return call("track")
        return router(request)

    endpoint.script = right_at_times
    assert mutate(project)["score"] == 0


def test_a_filter_may_need_a_description(project, endpoint):
    code = """
        def pick(messages, tools):
            functions = [each["function"] for each in tools]
            return [each["name"] for each in functions if "parcel" in each["description"]]
    """
    project.write("evals/pick.py", code)
    tools = [{"type": "function", "function": each} for each in TOOLS]
    project.suite(CASES[:1], catalogue=tools, filter="pick.py:pick")
    endpoint.script = router
    project.record().assert_outcomes(passed=1)
    assert caught(mutate(project, "--tool=track"))["track"][0] == "door"


def test_a_long_command_stays_on_one_line(project, endpoint):
    name = "a_long_name" * 5
    project.suite([CASES[-1]], catalogue=[tool(name)])
    endpoint.script = "Hello."
    project.record()
    assert mutate(project)["tools"][0]["command"] in project.misroute("mutate").out
