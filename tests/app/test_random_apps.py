"""Each request that misroute judges is one that the application sends when it runs alone."""

import json
import os
import random
import subprocess
import sys

import pytest
from support.endpoint import call
from support.staged import model, write_staged

STAGES = {
    "retrieve": "system += f' Policy {embed(prompt)[0] % 3}.'",
    "guard": "if side('Guard against rude', prompt) == 'block': return",
    "route": "system += ' Desk: ' + json.loads(side('Route it.', prompt))['queue']",
    "rewrite": "prompt = side('Rewrite it.', prompt)",
    "choose tools": "tools = tools[: 1 + len(prompt) % 3]",
    "quote": "system += ' They wrote ' + json.dumps(prompt)",
}
WORDS = ["refund", "rude", "order", "a", '"', "\n", "{x}", "é", "user", "Policy", "2"]


def searching(request):
    if request.body.get("tools") and len(request.messages) == 2 and len(request.prompt) % 2:
        return call("search", query=request.prompt)
    return model(request)


def judged(endpoint):
    bodies = [request.body for request in endpoint.requests if request.body.get("tools")]
    return {json.dumps(body, sort_keys=True) for body in bodies}


@pytest.mark.parametrize("seed", range(6))
def test_each_judged_request_is_one_that_it_sends_alone(project, endpoint, seed):
    generator = random.Random(seed)
    stages = generator.choices(list(STAGES.values()), k=generator.randint(1, 4))
    lines = ["system, tools = 'You help.', ['search', 'cancel', 'track']", *stages]
    code = "\n    ".join(["def answer(prompt):", *lines, "agent(prompt, system, tools)"])
    prompts = ["Hi " + " ".join(generator.choices(WORDS, k=size)) for size in (1, 1, 2, 3, 5, 8)]
    prompts.append(prompts[0])
    cases = [
        {"id": f"case-{number}", "prompt": prompt, "expect": "no_tool", "allow": "search"}
        for number, prompt in enumerate(prompts)
    ]
    endpoint.script = searching
    write_staged(project, code, cases, way=("function", "command")[seed % 2], run=["search"])

    env = os.environ | {"OPENAI_BASE_URL": endpoint.url}
    for prompt in prompts:
        subprocess.run([sys.executable, "-S", "agent.py", prompt], env=env, check=True)
    alone = judged(endpoint)
    endpoint.requests.clear()

    project.record().assert_outcomes(passed=len(cases))
    assert judged(endpoint) == alone != set()
    recorded = project.report()
    project.run().assert_outcomes(passed=len(cases))
    assert project.report() == recorded
