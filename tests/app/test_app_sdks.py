"""An application on a real SDK sends its requests by itself, and misroute must send the same."""

import os
import subprocess
import sys

import pytest
from support import sdk_apps
from support.apps import printed, shows_change
from support.endpoint import Raw

from misroute.apis.table import APIS
from misroute.core.answers import Answer, Call

AWKWARD = ' Say "hi"\n{x} ${HOME} {url} \\1 <b> & 你好\n'


def answering(answer_to):
    """Returns a script whose bodies have every field, as the SDKs check them."""

    def script(request):
        for api in APIS.values():
            if sent := api.serving.read(request.path.partition("?")[0], request.body):
                return Raw(api.serving.write(answer_to(sent), sent).body)
        raise AssertionError(request.path)

    return script


def write_suite(project, steps, **keys):
    app = {"command": ["{python}", "agent.py", "{prompt}"], "cwd": "..", "timeout": 300, **keys}
    models = {"main": {"base_url": project.endpoint.url, "retries": 0}}
    cases = [{"id": "awkward", "prompt": AWKWARD, "steps": steps}]
    return project.write("evals/shop.eval.yaml", {"app": app, "models": models, "cases": cases})


def taken_with_tools(endpoint):
    requests = [(each.path, each.body) for each in endpoint.requests if each.tools]
    endpoint.requests.clear()
    return requests


def sent_directly(project):
    url = project.endpoint.url
    variables = {
        "OPENAI_BASE_URL": url,
        "OPENAI_API_KEY": "none",
        "ANTHROPIC_BASE_URL": url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": "none",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LANGSMITH_TRACING": "false",
    }
    subprocess.run([sys.executable, "agent.py", AWKWARD], env=os.environ | variables, check=True)
    return taken_with_tools(project.endpoint)


def accept(project, steps, **keys):
    write_suite(project, steps, **keys)
    project.accept().assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("code", "path", "is_streamed"),
    [
        pytest.param(sdk_apps.AGENTS_SDK, "/v1/responses", True, id="agents"),
        pytest.param(sdk_apps.PYDANTIC_AI, "/v1/chat/completions", False, id="pydantic-ai"),
        pytest.param(sdk_apps.LANGCHAIN, "/v1/chat/completions", True, id="langchain"),
        pytest.param(sdk_apps.ANTHROPIC, "/v1/messages", False, id="anthropic"),
    ],
)
def test_the_request_is_the_same_and_one_word_makes_it_stale(
    project, endpoint, code, path, is_streamed
):
    endpoint.script = answering(lambda sent: Answer(text="Kind."))
    project.write("agent.py", code)
    [(own_path, own_body)] = sent_directly(project)
    assert (own_path, own_body.get("stream", False)) == (path, is_streamed)
    accept(project, [{"expect": "no_tool"}], reply="Kind.")
    assert taken_with_tools(endpoint) == [(path, own_body)]

    project.write("agent.py", code.replace("shoppers", "pirates"))
    assert shows_change(printed(project.run()), "shoppers", "pirates")
    assert project.outcomes() == {"awkward": "stale"}
    shown = project.misroute("diff").out
    edits = " ".join(shown.partition("Edits")[2].split())
    assert edits.startswith("The system prompt changed before You help shoppers. now You help pira")


@pytest.mark.parametrize(
    "code", [sdk_apps.HANDOFFS_BY_RESPONSES, sdk_apps.HANDOFFS_BY_CHAT], ids=["responses", "chat"]
)
def test_the_requests_after_handoffs_of_the_agents_sdk_are_the_same(project, endpoint, code):
    verdict = '{"is_rude": false}'
    to_billing = Call("transfer_to_billing", {"order": {"number": 4711}, "amount": 9.5})
    answers = {
        "guard-model": Answer(text=verdict),
        "own-model": Answer(calls=(to_billing,), call_ids=("call_a",)),
        "billing-model": Answer(calls=(Call("transfer_to_legal", {}),), call_ids=("call_b",)),
        "legal-model": Answer(text="See you in court."),
    }
    endpoint.script = answering(lambda sent: answers[sent.model])
    project.write("agent.py", code)
    steps = [{"expect": name} for name in ("transfer_to_billing", "transfer_to_legal", "no_tool")]
    own = sent_directly(project)
    assert [body["model"] for _, body in own] == ["own-model", "billing-model", "legal-model"]
    accept(project, steps, handoffs=["transfer_to_*"], reply=verdict)
    assert taken_with_tools(endpoint) == own
