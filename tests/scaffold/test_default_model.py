"""The model that `init` and `import` write, and lint's warning of a retired one."""

import json

import pytest
import yaml
from support.linting import findings, sound

from misroute.client.defaults import DEFAULT_MODEL, RETIRED_MODELS

LOCAL = "http://127.0.0.1:1/v1"
OPENAI = "https://api.openai.com/v1"
DEFAULT = {"model": DEFAULT_MODEL, "api": "responses"}


def written_model(project):
    [suite] = project.path.glob("evals/*.eval.yaml")
    return yaml.safe_load(suite.read_text())["models"]["main"]


@pytest.mark.parametrize("command", ["init", "import csv rows.csv --out evals"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", DEFAULT),
        (f"--model {DEFAULT_MODEL}", DEFAULT),
        ("--api-key-env KEY", DEFAULT | {"api_key_env": "KEY"}),
        (f"--base-url {OPENAI}", DEFAULT | {"base_url": OPENAI}),
        ("--api Chat", DEFAULT | {"api": "chat"}),
        ("--model other", {"model": "other"}),
        ("--model other --api messages", {"model": "other", "api": "messages"}),
        (f"--base-url {LOCAL}", {"model": DEFAULT_MODEL, "base_url": LOCAL}),
        (
            f"--model {DEFAULT_MODEL} --base-url {LOCAL}",
            {"model": DEFAULT_MODEL, "base_url": LOCAL},
        ),
    ],
)
def test_the_model_that_is_written(project, command, options, expected):
    project.write("rows.csv", "prompt,expect\nHello,no_tool\n")
    output = project.misroute(*command.split(), *options.split())
    assert written_model(project) == expected
    assert ("Without --model" in output.out) == (options == f"--base-url {LOCAL}")


def test_the_default_suite_is_recorded_over_responses(project, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-loopback")
    project.misroute("init")
    assert project.accept().ret == 0
    asked = {(seen.path, seen.body["model"]) for seen in endpoint.requests}
    assert asked == {("/v1/responses", DEFAULT_MODEL)}


def test_another_makers_api_needs_a_model_and_its_own_key(project):
    output = project.misroute("init", "--api", "messages")
    assert output.status == 2
    assert "Name a model with --model" in output.err
    assert not (project.path / "evals").exists()
    output = project.misroute("init", "--api", "messages", "--model", "other")
    assert "set ANTHROPIC_API_KEY, then record" in output.out


@pytest.mark.parametrize(
    ("options", "expected", "said"),
    [
        ([], {"params": {"seed": 1}}, f"its successor is {DEFAULT_MODEL}"),
        (["--api", "responses"], {"api": "responses"}, "the params seed"),
    ],
)
def test_a_logged_model_is_kept(project, monkeypatch, options, expected, said):
    monkeypatch.delenv("OPENAI_BASE_URL")  # nothing is sent
    messages = [{"role": "user", "content": "Hello"}]
    request = {"model": "gpt-5-mini", "seed": 1, "messages": messages, "tools": [sound()]}
    response = {"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}
    project.write("log.jsonl", json.dumps({"request": request, "response": response}))
    output = project.misroute("import", "logs", "log.jsonl", "--out", "evals", *options)
    assert written_model(project) == {"model": "gpt-5-mini"} | expected
    assert said in output.out


def retired(project, model):
    project.suite([{"prompt": "Hello", "expect": "no_tool"}], catalogue=[sound()])
    suite = f"tools: tools.json\ncases: [../cases/*.yaml]\nmodels:\n  main: {json.dumps(model)}\n"
    project.write("evals/shop.eval.yaml", suite)
    return [finding for finding in findings(project) if finding["rule"] == "retired_model"]


@pytest.mark.parametrize(("host", "name"), RETIRED_MODELS)
def test_lint_warns_of_a_retired_model_only_at_its_provider(project, host, name):
    [finding] = retired(project, {"model": name, "base_url": f"https://{host.upper()}/v1"})
    assert RETIRED_MODELS[host, name].model in finding["message"]
    assert finding["severity"] == "warning"
    assert (finding["file"], finding["line"]) == ("evals/shop.eval.yaml", 4)
    for url in (LOCAL, "${URL}", f"https://{host}.example/v1"):
        assert retired(project, {"model": name, "base_url": url}) == []


def test_without_a_base_url_lint_goes_by_where_the_request_would_go(project, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL)
    assert retired(project, "gpt-5-mini") == []
    monkeypatch.delenv("OPENAI_BASE_URL")  # nothing is sent
    [finding] = retired(project, "gpt-5-mini")
    assert "`api: responses`" in finding["message"]
    assert retired(project, DEFAULT) == []
