"""The workflow that `init --github` writes."""

import pytest
import yaml

URL = "http://127.0.0.1:1/v1"


def steps(project, *args):
    assert project.misroute("init", "--github", *args).status == 0
    workflow = yaml.safe_load((project.path / ".github/workflows/misroute.yml").read_text())
    return {step.get("name"): step for job in workflow["jobs"].values() for step in job["steps"]}


def secrets(*names):
    return {name: "${{ secrets.%s }}" % name for name in names}  # noqa: UP031


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ([], ["OPENAI_API_KEY"]),
        (["--model", "m", "--api", "messages"], ["ANTHROPIC_API_KEY"]),
        (["--model", "m", "--base-url", URL, "--api-key-env", "MY_KEY"], ["MY_KEY"]),
        (["--model", "m", "--base-url", URL], []),
    ],
)
def test_it_names_the_new_models_key(project, args, names):
    assert steps(project, *args)["Ask the model"].get("env", {}) == secrets(*names)


def test_it_names_the_variables_of_suites_that_exist(project):
    models = {
        "a": {"model": "m", "api": "messages"},
        "b": {"model": "m", "base_url": "${URL}", "headers": {"X-Key": "Bearer ${TOKEN}"}},
    }
    project.suite([], models=models)
    assert steps(project)["Ask the model"]["env"] == secrets("ANTHROPIC_API_KEY", "TOKEN", "URL")


def test_a_label_lets_a_loss_through(project):
    step = steps(project)["Compare with main"]
    assert "--fail-on lost" in step["run"]
    assert "labels.*.name, 'misroute-allow-loss'" in step["continue-on-error"]
