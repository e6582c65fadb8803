"""`init --app` starts a project from an application, and `lint` and `tools` see its tools."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator
from support.apps import starts, write_app
from support.endpoint import call
from support.linting import findings
from support.screens import screen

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


GUARDED = """
verdict = {"type": "object", "properties": {"is_safe": {"type": "boolean"}}}
form = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": verdict}}
assert len(post({"model": "e", "input": [prompt]}, "/embeddings")["data"][0]["embedding"]) == 1536
if json.loads(chat(system="Judge.", tools=[], response_format=form)["content"])["is_safe"]:
    chat(tools=["get_order", "ask_billing", "ask_user", "transfer_to_sales"])
    open("tool-ran", "w")
"""


def test_what_a_new_user_is_told(project, endpoint, snapshot):
    code = GUARDED.replace("chat(tools=[", "chat(system=time.strftime('Today is %F.'), tools=[")
    only_the_application(project, code)
    output = project.misroute("init", "--app", COMMAND, "--base-url", endpoint.url)
    assert screen(output) == snapshot
    assert endpoint.requests == []
    assert not (project.path / "tool-ran").exists()
    assert written_suite(project)["app"].keys() == {"command", "cwd", "pin"}
    text = (project.path / "evals/agent.eval.yaml").read_text()
    assert "# handoffs: [transfer_to_sales]" in text
    assert "# run: [ask_billing]" in text


def as_function(project, code):
    only_the_application(project, code)
    source = (project.path / "agent.py").read_text()
    project.write("agent.py", source.replace("sys.argv[1] if", "'' if True else '' if", 1))


@pytest.mark.parametrize(
    ("typed", "keys"),
    [
        ("agent.py:answer", {}),
        (
            '{function: "agent.py:answer", kwargs: {user: "{input.user.name}", loud: true}}',
            {"kwargs": {"user": "{input.user.name}", "loud": True}},
        ),
    ],
)
def test_a_function_is_written_and_its_suite_records(project, endpoint, typed, keys):
    as_function(project, "def answer(text, user=None, loud=False): chat(text)")
    assert project.misroute("init", "--app", typed, "--base-url", endpoint.url).status == 0
    assert written_suite(project)["app"] == {"function": "agent.py:answer", "cwd": "..", **keys}
    endpoint.script = {"Please get order.": call("get_order")}
    project.record().assert_outcomes(passed=3)


def test_what_varies_is_pinned_so_that_a_replay_holds_and_an_edited_date_shows(project, endpoint):
    code = """
    import itertools, uuid
    calls, names = itertools.count(), ["get_order", "refund", "track"]
    if len(open("starts.log").readlines()) % 2:
        names.reverse()
    def answer(text):
        chat(text, system=f"Judge request {uuid.uuid4()} now.", tools=[])
        system = (
            f"Today is {time.strftime('%Y-%m-%d')}. Returns end on 2025-01-15. Files are in "
            f"{os.getcwd()}. You are worker {os.getpid()}, in call number {next(calls)}."
        )
        chat(text, system=system, tools=[tool(name, "Since 2024-03-01.") for name in names])
    """
    as_function(project, code)
    project.misroute("init", "--app", "agent.py:answer", "--base-url", endpoint.url)
    app = written_suite(project)["app"]
    assert app["sort_tools"] is True
    assert len(app["pin"]) == 5
    assert str(project.path) not in str(app)
    project.accept()
    assert "Since 2024-03-01." in str(endpoint.requests[-1].body)
    source = Path("agent.py").read_text().replace("time.strftime('%Y-%m-%d')", "'2031-02-03'")
    project.write("agent.py", source.replace("os.getcwd()", "'/srv/shop'"))
    assert project.run().ret == 0
    project.write("agent.py", source.replace("2025-01-15", "2025-02-15"))
    project.run()
    assert set(project.outcomes().values()) == {"stale"}


def test_a_service_is_recognised_long_before_the_time_out(project):
    code = "import socket; server = socket.create_server(('127.0.0.1', 0)); time.sleep(120)"
    only_the_application(project, code)
    output = project.misroute("init", "--app", "{python} -S agent.py --port 8000")
    assert output.status == 2
    assert """{serve: ["{python}", "-S", "agent.py", "--port", "{port}"], request:""" in output.err
    assert "was still running" not in output.err


def test_a_forced_call_is_not_taken_for_the_agent_and_is_answered_only_if_listed(project):
    code = """
    forced = {"type": "function", "function": {"name": "screen"}}
    said = chat(tools=[tool("screen", safe={"type": "boolean"})], tool_choice=forced)
    if json.loads(said["tool_calls"][0]["function"]["arguments"])["safe"]:
        chat()
    """
    only_the_application(project, code)
    assert "under both `run` and `allow`" in project.misroute("init", "--app", COMMAND).out
    assert "# run: [screen]" in (project.path / "evals/agent.eval.yaml").read_text()
    assert "expect: screen" not in (project.path / "cases/agent.yaml").read_text()
    shutil.rmtree(project.path / "evals")
    shutil.rmtree(project.path / "cases")
    project.misroute("init", "--app", f"{{command: '{COMMAND}', run: [screen]}}")
    assert written_suite(project)["allow"] == ["screen"]
    assert "expect: get_order" in (project.path / "cases/agent.yaml").read_text()


@pytest.mark.parametrize(
    ("word", "said"), [("no", "offers 1 tool"), ("sesame", "saw none of your tools")]
)
def test_the_suite_works_whether_or_not_a_stand_in_opens_the_way(project, endpoint, word, said):
    only_the_application(project, f"chat(tools=[])['content'] == '{word}' and chat()")
    assert said in project.misroute("init", "--app", COMMAND, "--base-url", endpoint.url).out
    endpoint.script = lambda request: "Hello." if request.body.get("tools") else word
    project.record("-k", "greeting or thanks")
    assert project.outcomes() == {"greeting": "pass", "thanks": "pass"}


@pytest.mark.parametrize("command", [["lint", "evals"], ["tools", "evals/shop.eval.yaml"]])
def test_tools_are_seen_behind_side_requests_with_no_recording(project, endpoint, command):
    write_app(project, GUARDED)
    output = project.misroute(*command)
    assert "ask_billing" in output.out, output.err
    assert endpoint.requests == []
    assert not (project.path / "tool-ran").exists()
    assert not (project.path / "cassettes").exists()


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


def test_a_failure_shows_the_user_s_own_app_with_the_key_that_it_may_lack(project):
    project.write("agent.py", "import its_own_library")
    failed = project.misroute("init", "--app", "agent.py:answer")
    keys = '{"function": "agent.py:answer", "python": ".venv/bin/python"}'
    assert failed.status == 2
    assert f"misroute init --app '{keys}'" in failed.err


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
        (["--app", "{serve: a, request: {headers: {Authorization: sk-0123456789ab}}}"], "a secret"),
        (["--app", "{serve: [a]}"], "needs `request`"),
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


def test_lint_reads_each_agent_s_catalogue_by_itself(project, endpoint):
    code = """
    same = "Get the status and the items of one order of a customer."
    tools = ["transfer_to_billing", tool("get_order", same)]
    said = chat(system="Today is 2026-08-20.", tools=tools)
    day = {"type": "string", "format": "date", "description": "The day, as YYYY-MM-DD."}
    tools = [tool("fetch_order", same), tool("bad name", "Refund a whole day's orders.", day=day)]
    chat(system="You bill.", tools=tools, more=answered(said, "Done."))
    """
    suite = {"lint": {"tools": {"fetch_order": ["untested_tool"]}}}
    case = {"prompt": "Bill me", "expect": "no_tool", "allow": "transfer_to_billing"}
    write_app(project, code, [case], handoffs=["transfer_to_*"], suite=suite)
    endpoint.script = iter([call("transfer_to_billing"), "Done."])
    project.record()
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
