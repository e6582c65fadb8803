"""`init --app` starts a project from an application, and `lint` reads each of its agents."""

import json
import shutil

import pytest
import yaml
from jsonschema import Draft7Validator
from support.apps import TRIAGE, starts, write_app
from support.endpoint import call
from support.linting import findings

COMMAND = "{python} -S agent.py {prompt}"


def only_the_application(project, code):
    write_app(project, code)
    shutil.rmtree(project.path / "evals")
    (project.path / "pytest.ini").unlink()


def written_suite(project):
    suite = yaml.safe_load((project.path / "evals/agent.eval.yaml").read_text())
    schema = json.loads((project.path / "evals/schemas/suite.schema.json").read_text())
    Draft7Validator(schema).validate(suite)
    return suite


def test_the_new_suite_records_the_application_s_own_request(project, endpoint):
    only_the_application(project, "chat()")
    output = project.misroute("init", "--app", COMMAND, "--base-url", endpoint.url)
    assert "the answers of own-model" in output.out
    assert written_suite(project) == {
        "app": {"command": ["{python}", "-S", "agent.py", "{prompt}"], "cwd": ".."},
        "models": {"main": {"base_url": endpoint.url}},
        "cases": ["../cases/*.yaml"],
    }
    endpoint.script = {"Please get order.": call("get_order")}
    project.record().assert_outcomes(passed=3)
    assert {request.body["model"] for request in endpoint.requests} == {"own-model"}


def test_a_likely_handoff_is_named_but_called_only_if_listed(project):
    only_the_application(project, TRIAGE)
    assert "handoffs: transfer_to_billing" in project.misroute("init", "--app", COMMAND).out
    assert len(starts(project)) == 1
    assert "handoffs" not in written_suite(project)["app"]
    assert "# handoffs: [transfer_to_b" in (project.path / "evals/agent.eval.yaml").read_text()

    shutil.rmtree(project.path / "evals")
    keys = f"{{command: '{COMMAND}', handoffs: [transfer_to_*], per_case: true}}"
    assert "1 more agent" in project.misroute("init", "--app", keys).out
    assert written_suite(project)["app"]["per_case"] is True
    assert not (project.path / "tool-ran").exists()


@pytest.mark.parametrize(
    "args", [["--app", COMMAND, "--env", "LLM_URL={url}"], ["--app", f"LLM_URL={{url}} {COMMAND}"]]
)
def test_a_variable_can_be_given_and_a_failure_leaves_nothing(project, args):
    only_the_application(project, "os.environ['OPENAI_BASE_URL'] = os.environ['LLM_URL']; chat()")
    failed = project.misroute("init", "--app", COMMAND, "--github")
    assert failed.status == 2
    assert "KeyError: 'LLM_URL'" in failed.err
    assert "--env" in failed.err
    assert "agent.eval.yaml" not in failed.err
    for name in ("evals", "cases", ".github", "pytest.ini", ".gitignore"):
        assert not (project.path / name).exists()
    assert project.misroute("init", *args).status == 0
    assert written_suite(project)["app"]["env"] == {"LLM_URL": "{url}"}


def test_the_workflow_has_the_key_of_the_application_s_api(project):
    code = """
    post({'model': 'm', 'max_tokens': 9, 'tools': [{'name': 'a', 'input_schema': {}}],
          'system': time.strftime('Today is %Y-%m-%d.'),
          'messages': [{'role': 'user', 'content': prompt}]}, '/messages')
    """
    only_the_application(project, code)
    assert "today's date" in project.misroute("init", "--app", COMMAND, "--github").out
    workflow = (project.path / ".github/workflows/misroute.yml").read_text()
    assert "secrets.ANTHROPIC_API_KEY" in workflow
    assert "starts your application" in workflow
    assert yaml.safe_load(workflow)["jobs"]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--app", COMMAND, "--tools", "tools.json"], "takes no --tools"),
        (["--app", ""], "has no command"),
        (["--app", "node 'a"], "no closing quotation"),
        (["--app", "cd a && node b"], "no shell"),
        (["--app", "{command: [a"], "YAML mapping"),
        (["--app", "{command: a, handof: b}"], "Did you mean `handoffs`"),
        (["--app", COMMAND, "--env", "URL"], "NAME=VALUE"),
        (["--app", COMMAND, "--env", "MY_KEY=sk-0123456789abcdef"], "looks like a secret"),
        (["--app", COMMAND, "--base-url", "nowhere"], "not an http"),
        (["--env", "A=b"], "Add --app"),
    ],
)
def test_bad_options_are_refused_before_anything_starts(project, args, said):
    only_the_application(project, "chat()")
    output = project.misroute("init", *args)
    assert output.status == 2
    assert said in output.err
    assert "sk-0123" not in output.err
    assert starts(project) == []
    assert not (project.path / "evals").exists()


def test_lint_reads_each_agent_s_catalogue_by_itself(project):
    code = """
    same = "Get the status and the items of one order of a customer."
    tools = ["transfer_to_billing", tool("get_order", same)]
    said = chat(system="Today is 2026-08-20.", tools=tools)
    day = {"type": "string", "format": "date", "description": "The day, as YYYY-MM-DD."}
    tools = [tool("fetch_order", same), tool("bad name", "Refund a whole day's orders.", day=day)]
    chat(system="You bill.", tools=tools, more=answered(said, "Done."))
    """
    suite = {"lint": {"tools": {"fetch_order": ["untested_tool"]}}}
    write_app(project, code, handoffs=["transfer_to_*"], suite=suite)
    found = findings(project, "evals")
    messages = "\n".join(finding["message"] for finding in found)
    [error] = [finding["message"] for finding in found if finding["severity"] == "error"]
    assert error.startswith("in the agent transfer_to_billing,")
    assert "expects bad name" in messages
    assert "gives no date" in messages
    assert "fetch_order from" not in messages  # no model ever sees both
    assert "get_order from" not in messages
    assert "expects fetch_order" not in messages
    assert "with `confirm`" not in messages
