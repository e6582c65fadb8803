"""What `misroute report` and `init` say of tools without a case."""

import shlex
from pathlib import Path

import pytest
from support.apps import HANDED_OVER, TRIAGE, write_app
from support.endpoint import Raw, call
from support.project import tool
from support.reports import report, result
from support.writer import Writer

TOOLS = [tool("track"), tool("refund"), tool("find_user"), tool("find_users")]
CASES = [{"prompt": "a", "expect": "track"}, {"prompt": "b", "expect": "refund"}]
SHOWN = """\
Coverage: shop[main]
  Tools with a passing case: 1 of 4.
  Expected, but no case passes by calling it (1): refund
  No case (2): find_user, find_users

  1 look-alike pair with no case on either side: find_user and find_users

  To draft the cases that are lacking:

misroute generate shop --tool=find_user --tool=find_users
"""


def coverage(project, *args):
    return project.misroute("report", "--format=json", *args).json["summaries"][0]["coverage"]


def test_the_report_names_what_is_untested_and_a_command_that_helps(project, endpoint):
    project.suite(CASES, catalogue=TOOLS)
    project.write("shop/__init__.py", "")  # a folder with the suite's name
    endpoint.script = call("track")
    project.accept()
    found = coverage(project)
    assert found == coverage(project, "reports/baseline.json")
    assert found == {
        "tools": 4,
        "no_passing_case": ["refund", "find_user", "find_users"],
        "no_case": ["find_user", "find_users"],
        "unscored": [],
        "look_alikes": [["find_user", "find_users"]],
        "command": "misroute generate shop --tool=find_user --tool=find_users",
    }
    assert SHOWN in project.misroute("report").out
    for format in ("markdown", "html"):
        out = project.misroute("report", "--format", format).out
        assert found["command"] in out
        assert "1 look-alike pair with no case" in out

    endpoint.script = Writer()
    assert project.misroute(*shlex.split(found["command"])[1:]).status == 0
    project.run()
    found = coverage(project)
    assert (found["no_case"], found["command"]) == (["find_user", "find_users"], None)

    [drafts] = project.path.rglob("*-generated.yaml")
    drafts.write_text(drafts.read_text().replace("draft: true", "draft: false"))
    project.run()
    found = coverage(project)
    assert (found["no_case"], found["look_alikes"], found["command"]) == ([], [], None)
    assert found["unscored"] == ["find_user", "find_users"]


def test_only_an_expected_call_that_was_made_covers_a_tool(project, endpoint):
    cases = [
        {"prompt": "a", "expect": {"any_of": ["track", "refund"]}, "forbid": ["find_user"]},
        {"prompt": "b", "expect": "track", "tools": [tool("track"), tool("its_own")]},
        {"prompt": "c", "expect": "find_users"},
    ]
    project.suite(cases, catalogue=TOOLS)
    endpoint.script = {"a": call("track"), "b": call("track"), "c": Raw(status=400)}
    project.record()
    found = coverage(project)
    assert found["no_passing_case"] == ["refund", "find_user", "find_users"]
    assert (found["no_case"], found["look_alikes"]) == (["find_user"], [])


def test_skills_count_as_tools(project, endpoint):
    for name in ("forms", "notes"):
        project.write(f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: {name}\n---")
    project.suite("- {prompt: PDF, expect: forms}", tools={"skills": "../skills"})
    endpoint.script = call("activate_skill", name="forms")
    project.record()
    assert coverage(project)["no_passing_case"] == ["notes"]


def test_every_agent_s_tools_count(project, endpoint):
    write_app(project, TRIAGE, [HANDED_OVER], handoffs=["transfer_*"])
    endpoint.script = iter([call("transfer_to_billing"), "Hello."])
    project.record()
    configuration = next(iter(project.report()["configurations"].values()))
    [agent, *_] = configuration["agents"].values()
    assert {each["name"] for each in agent["tools"]} < set(coverage(project)["no_case"])


def test_a_report_of_the_first_release_has_coverage(project):
    found = coverage(project, Path(__file__).parents[1] / "stored/format-1/reports/baseline.json")
    assert "rest" in found["no_case"]
    assert "find" not in found["no_passing_case"]


def test_it_stays_short_with_a_thousand_tools(project):
    names = [f"get_thing{chr(0x4E00 + n // 2)}{'_v2' * (n % 2)}" for n in range(1000)]
    configuration = {"tools": [{"name": name} for name in names], "system": None, "model": {}}
    results = [result("a", tool=names[0], expected_tools=names[:1], configuration="c")]
    project.write("reports/latest.json", report(results, configurations={"c": configuration}))
    found = coverage(project)
    assert (len(found["no_case"]), len(found["look_alikes"])) == (999, 499)
    assert found["command"] == "misroute generate shop"
    out = project.misroute("report").out
    assert "and 959 more" in out
    assert len(out.splitlines()) < 60


@pytest.mark.parametrize("source", ["--tools", "--app"])
def test_init_says_how_many_tools_have_no_case(project, source):
    names = [f"list_{letter}" for letter in "abcdefghij"] + ["get_me"]
    if source == "--tools":
        given = project.write("tools.json", [tool(name) for name in names])
    else:
        write_app(project, f"chat(tools=[tool(name, 'Does it.') for name in {names}])", CASES)
        (project.path / "evals/shop.eval.yaml").unlink()
        given = "{python} -S agent.py {prompt}"
    output = project.misroute("init", source, given)
    assert "3 of 11 tools have no case" in output.out
    assert "  misroute generate\n" in output.out
    assert "# writer: {model: " in (project.path / "evals/agent.eval.yaml").read_text()
    assert "use-get_me" in (project.path / "cases/agent.yaml").read_text()
