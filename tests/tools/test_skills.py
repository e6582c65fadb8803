"""Skills are one tool on the wire, and each a tool of its own everywhere else."""

import json

import pytest
import yaml
from support.endpoint import call
from support.project import tool

from misroute.tools.rewriting import in_skill

FORMS = "Fill in PDF forms. Use when: a form is attached."
CASE = "- {id: form, prompt: Fill it in, expect: pdf-forms}"
SKILLS = {"skills": "../skills"}


def activate(name):
    return call("activate_skill", name=name)


def write_skill(project, folder, description, name=None, more=""):
    name = name or folder.rpartition("/")[2]
    text = f"---\nname: {name}\ndescription: {description}\n{more}---\n\n# Steps\n"
    project.write(f"skills/{folder}/SKILL.md", text)


def listed(project):
    output = project.misroute("tools", "{skills: skills}", "--format", "json")
    assert output.status == 0, output.err
    return {
        each["function"]["name"]: each["function"]["description"] for each in output.json["tools"]
    }


@pytest.fixture(autouse=True)
def _skills(project, endpoint):
    write_skill(project, "pdf-forms", FORMS)
    write_skill(project, "team/release-notes", "Write the notes of a release.")
    write_skill(project, "deploy", "Deploy.", more="disable-model-invocation: true\n")
    write_skill(project, "pdf-forms/templates/sample", "Part of another skill.")
    endpoint.script = activate("pdf-forms")


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_model_is_offered_one_tool_and_is_given_back_its_own_call(project, endpoint, api):
    cases = """
        - id: both
          messages:
            - {role: user, content: Notes}
            - role: assistant
              tool_calls: [{id: a, function: {name: release-notes}}]
            - {role: tool, tool_call_id: a, content: Loaded}
            - {role: user, content: Fill it in}
          steps: [{expect: pdf-forms}, {expect: get_order}]
    """
    endpoint.script = iter([activate("pdf-forms"), call("get_order")])
    project.suite(cases, tools=[tool("get_order"), SKILLS], model={"api": api})
    project.record().assert_outcomes(passed=1)
    first, second = endpoint.requests
    assert list(first.tools) == ["get_order", "activate_skill"]
    sent = first.tools["activate_skill"]
    schema = sent.get("parameters") or sent["input_schema"]
    assert schema["properties"]["name"]["enum"] == ["pdf-forms", "release-notes"]
    assert f"- pdf-forms: {FORMS}" in sent["description"]
    assert json.dumps(second.messages).count('"name": "activate_skill"') == 2


def test_each_kind_of_wrong_answer_has_its_outcome(project, endpoint):
    answers = {
        "wrong_tool": activate("release-notes"),
        "unknown_tool disabled": activate("deploy"),
        "unknown_tool direct": call("pdf-forms"),
        "unknown_tool tool": activate("get_order"),
        "invalid_arguments": call("activate_skill", skill="pdf-forms"),
        "malformed_call": 'activate_skill(name="pdf-forms")',
    }
    endpoint.script = answers
    cases = [
        {"id": each.replace(" ", "-"), "prompt": each, "expect": "pdf-forms"} for each in answers
    ]
    project.suite(cases, tools=[SKILLS, tool("get_order")])
    project.record()
    assert project.outcomes() == {each.replace(" ", "-"): each.split()[0] for each in answers}


def test_an_edit_is_named_by_its_skill_when_stale_in_diff_and_by_blame(project, endpoint):
    def choose(request):
        if "any document" in request.tools["activate_skill"]["description"]:
            return activate("release-notes")
        return activate("pdf-forms")

    endpoint.script = choose
    project.suite(CASE, tools=SKILLS)
    project.accept().assert_outcomes(passed=1)
    write_skill(project, "team/release-notes", "Write any document.")
    write_skill(project, "zip-files", "Pack files.")
    stale = project.run().stdout.str()
    assert "the description of release-notes" in stale
    assert "the new tool zip-files" in stale
    assert "activate_skill" not in stale
    project.record().assert_outcomes(failed=1)
    sides = ("reports/baseline.json", "reports/latest.json")
    assert "description of release-notes" in project.misroute("diff", *sides).out
    blamed = project.misroute("blame", *sides).out
    assert "description of release-notes" in blamed
    assert all(list(request.tools) == ["activate_skill"] for request in endpoint.requests)


def test_variants_and_filters_work_on_single_skills(project, endpoint):
    project.write("evals/pick.py", "def pick(messages, tools):\n    return ['pdf-forms']\n")
    patches = {"pdf-forms": {"description": "Forms."}, "new-one": {"description": "New."}}
    variants = {"edited": {"tools": patches}, "picked": {"filter": "pick.py:pick"}}
    project.suite(CASE, tools=SKILLS, variants=variants)
    project.record("--misroute-variant=all").assert_outcomes(passed=3)
    lists = set()
    for request in endpoint.requests:
        lists.add(request.tools["activate_skill"]["description"].partition("skills:\n")[2])
    notes = "- release-notes: Write the notes of a release."
    assert lists == {
        f"- pdf-forms: {FORMS}\n{notes}",
        f"- pdf-forms: Forms.\n{notes}\n- new-one: New.",
        f"- pdf-forms: {FORMS}",
    }


def test_a_saved_copy_makes_the_same_requests(project):
    project.suite(CASE, tools=SKILLS)
    project.record()
    project.misroute("tools", "{skills: skills}", "--format", "json", "--output", "evals/copy.json")
    project.suite(CASE, tools="copy.json")
    project.run().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff---\r\nname: pdf-forms\r\ndescription: Use when: forms\r\n---\r\n",
        "\n--- \ndescription: >\n  Use when:\n  forms\n---",
        "---\ndescription: |\n  Use when: forms\nargument-hint: [a] [b]\n---\n---\n",
        "---\n# Ours\ndescription: Use\n  when: forms\ntools:\n- Read\n---\n",
        "---\ndescription: 'Use when: forms'\ndisable-model-invocation: false\n---\n",
    ],
)
def test_front_matter_is_read_as_people_write_it(project, text):
    project.write("skills/pdf-forms/SKILL.md", text.encode())
    assert listed(project)["pdf-forms"] == "Use when: forms"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Forms\n", "SKILL.md:1: the skill has no front matter"),
        ("---\ndescription: a\x00\n---\n", "SKILL.md:2: a control character"),
        ("---\nname: x\n", "SKILL.md:1: the front matter never ends"),
        ("---\nDescription: x\n---\n", "in place of `Description`"),
        ("---\nname: x\ndescription: [a]\n---\n", "SKILL.md:3: `description` is not text"),
        ("---\ndescription: a\ndescription: b\n---\n", "SKILL.md:3: the key `description` is rep"),
        ("---\nname: release-notes\ndescription: b\n---\n", "pdf-forms/SKILL.md:3)"),
    ],
)
def test_a_broken_skill_is_named_with_its_line(project, text, message):
    project.write("skills/pdf-forms/SKILL.md", text)
    output = project.misroute("tools", "{skills: skills}")
    assert output.status == 2
    assert message in output.err


def test_a_link_to_a_skill_is_followed_once(project):
    (project.path / "skills/team/up").symlink_to(project.path / "skills")
    project.write("elsewhere/SKILL.md", "---\ndescription: Linked.\n---\n")
    (project.path / "skills/linked").symlink_to(project.path / "elsewhere")
    assert list(listed(project)) == ["linked", "pdf-forms", "release-notes"]


def test_lint_holds_skills_against_the_standard(project):
    write_skill(project, "a" * 64, "b" * 1024, more=f"compatibility: {'c' * 500}\n")
    write_skill(project, "d" * 65, "Has a long name.")
    write_skill(project, "Big_Name", "Has capitals.")
    write_skill(project, "two--hyphens", "Repeats a sign.")
    write_skill(project, "wordy", "e" * 1025)
    write_skill(project, "mute", "")
    write_skill(project, "folder", "Lies elsewhere.", name="moved")
    write_skill(project, "needy", "Needs much.", more=f"compatibility: {'c' * 501}\n")
    output = project.misroute("lint", "{skills: skills}", "--format", "json")
    assert output.status == 1
    found = {
        each["tool"]: each["rule"] for each in output.json["findings"] if "skill" in each["rule"]
    }
    assert found == {
        **dict.fromkeys(["d" * 65, "Big_Name", "two--hyphens"], "invalid_skill_name"),
        **dict.fromkeys(["wordy", "mute"], "invalid_skill_description"),
        **dict.fromkeys(["moved", "needy"], "skill_front_matter"),
    }
    assert "skills/wordy/SKILL.md:3" in project.misroute("lint", "{skills: skills}").out


def test_init_names_the_skills_from_the_suite(project, endpoint):
    model = ["--model", "scripted", "--base-url", endpoint.url]
    assert project.misroute("init", "--tools", "{skills: skills}", *model).status == 0
    assert yaml.safe_load((project.path / "evals/agent.eval.yaml").read_text())["tools"] == SKILLS


def import_triggers(project, entries, skill="pdf-forms"):
    project.write("triggers.json", entries)
    model = ["--model", "scripted", "--base-url", project.endpoint.url]
    where = ["--skills", "skills", "--skill", skill, "--out", "evals"]
    return project.misroute("import", "triggers", "triggers.json", *where, *model)


def test_a_trigger_that_is_false_forbids_only_that_skill(project, endpoint):
    wanted = {"form": True, "notes": False, "greedy": False, "chat": "false"}
    entries = [{"query": query, "should_trigger": value} for query, value in wanted.items()]
    assert import_triggers(project, entries).status == 0
    forms = activate("pdf-forms")
    endpoint.script = {"form": forms, "notes": activate("release-notes"), "greedy": forms}
    project.record()
    expected = {"form": "pass", "notes": "pass", "greedy": "forbidden_tool", "chat": "pass"}
    assert project.outcomes() == expected


def test_bad_triggers_are_named_and_nothing_is_written(project):
    entries = [{"query": "a", "should_trigger": True}, {"query": "b"}]
    assert "triggers.json:6: `should_trigger`" in import_triggers(project, entries).err
    assert "pdf-forms" in import_triggers(project, entries[:1], "pdf-form").err
    assert not (project.path / "evals").exists()


@pytest.mark.parametrize("written", ["For taxes, or visas", "[For taxes, or visas]"])
def test_when_to_use_follows_the_description_and_an_edit_is_stale(project, endpoint, written):
    write_skill(project, "pdf-forms", "Fill in forms.", more=f"when_to_use: {written}\n")
    project.suite(CASE, tools=SKILLS)
    project.record().assert_outcomes(passed=1)
    told = "Fill in forms. - For taxes, or visas"
    assert f"- pdf-forms: {told}\n" in endpoint.requests[0].tools["activate_skill"]["description"]
    assert listed(project)["pdf-forms"] == told
    write_skill(project, "pdf-forms", "Fill in forms.", more="when_to_use: Never\n")
    result = project.run()
    assert result.ret == 1
    assert "stale" in result.stdout.str()


@pytest.mark.parametrize(("more", "findings"), [(533, 0), (534, 1)])
def test_a_description_with_when_to_use_has_the_hosts_limit(project, endpoint, more, findings):
    write_skill(project, "pdf-forms", "d" * 1000, more=f"when_to_use: {'w' * more}\n")
    output = project.misroute("lint", "{skills: skills}", "--format=json")
    assert output.out.count("the description of pdf-forms has") == findings
    project.suite(CASE, tools=SKILLS)
    project.record()
    assert f" - {'w' * 533}\n" in endpoint.requests[0].tools["activate_skill"]["description"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("when", [" Taxes", " >\n  Taxes", "\n- Taxes"])
@pytest.mark.parametrize(("new", "stays"), [("PDFs. - Taxes", True), ("PDFs, for taxes.", False)])
def test_a_rewritten_skill_tells_just_the_new_text(project, line_end, when, new, stays):
    text = f"---\ndescription: Forms.\nwhen_to_use:{when}\nlicense: MIT\n---\n"
    rewritten = in_skill(text.replace("\n", line_end), new, "Taxes")
    project.write("skills/pdf-forms/SKILL.md", rewritten.encode())
    assert listed(project)["pdf-forms"] == new
    assert ("when_to_use" in rewritten) == stays
    assert f"{line_end}license: MIT{line_end}" in rewritten
