"""A suite with `app` sends what the application would send."""

import json
import os
import random
import re
import subprocess
import sys

import pytest
from support.apps import TRIAGE, printed, shows_change, starts, write_app
from support.endpoint import call
from support.screens import retested

from misroute.apis.template import with_placeholders, with_prompt

AWKWARD = ' Say "hi"\n{x} ${HOME} {url} \\1 <b> & 你好 ⟦system⟧\n'


def sent_directly(project, prompt):
    env = os.environ | {"OPENAI_BASE_URL": project.endpoint.url}
    subprocess.run([sys.executable, "-S", "agent.py", prompt], env=env, check=True)
    return project.endpoint.requests.pop().body


@pytest.mark.parametrize(
    "code",
    [
        "chat(temperature=0, tool_choice='auto', stream=False)",
        "chat(f'<q>{prompt.strip()}</q>', system=f'They asked: {prompt}')",
        "chat([{'type': 'text', 'text': 'Task: ' + json.dumps({'q': prompt})}])",
        "chat(f'{prompt!r}', more=[{'role': 'system', 'content': 'Be brief.'}])",
        "chat(tools=[{'type': 'function', 'x': 1, 'function': {'name': 'a', 'strict': None}}])",
        "post({'model': 'm', 'input': prompt, 'tools': [{'type': 'function', 'name': 'a'}]},"
        " '/responses')",
        "post({'model': 'm', 'max_tokens': 9, 'tools': [{'name': 'a', 'type': 'custom'}],"
        " 'system': [{'type': 'text', 'text': 'A', 'cache_control': {}}, {'text': 'Longer'}],"
        " 'messages': [{'role': 'user', 'content': prompt}]}, '/messages')",
    ],
)
def test_a_case_sends_the_very_request_of_the_application(project, endpoint, code):
    write_app(project, code, [{"prompt": AWKWARD, "expect": "no_tool"}])
    expected = sent_directly(project, AWKWARD)
    project.record().assert_outcomes(passed=1)
    assert [request.body for request in endpoint.requests] == [expected]


def test_placeholders_give_back_any_text():
    pieces = ["a", "prompt", " ", "\n", '"', "'", "<", "\\", "é", "⟦", "|"]
    generator = random.Random(3)
    for _ in range(500):
        prompt = "".join(generator.choices(pieces, k=generator.randint(1, 5)))
        fields = {"text": f"{json.dumps(prompt)} and {prompt.strip()}, {prompt}"}
        assert with_prompt(with_placeholders(fields, prompt), prompt) == fields


def test_a_command_starts_for_the_probe_and_each_case_and_never_for_a_deselected_suite(project):
    write_app(project, "chat()", [{"prompt": text, "expect": "no_tool"} for text in "abc"])
    project.run("-k", "unrelated")
    project.run("--collect-only")
    assert starts(project) == []
    project.record().assert_outcomes(passed=3)
    assert len(starts(project)) == 4
    project.run().assert_outcomes(passed=3)
    assert len(starts(project)) == 8


def test_one_word_makes_it_stale_and_the_diff_shows_that_word(project):
    write_app(project, "chat()")
    project.accept()
    write_app(project, "chat(system='You help pirates.')")
    assert shows_change(printed(project.run()), "shoppers", "pirates")
    assert project.outcomes() == {"hello": "stale"}
    project.record()
    assert "pirates" in project.misroute("diff").out


def test_unseen_keys_are_dropped_and_the_prompt_may_go_to_standard_input(project, endpoint):
    code = "chat(user=str(time.time()), metadata={'a': os.getpid()})"
    write_app(project, code, command=["{python}", "-S", "agent.py"])
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[0].body.keys() == {"model", "messages", "tools"}
    assert endpoint.prompts == ["Hello"]


def test_a_history_goes_before_the_prompt_and_later_turns_after_it(project, endpoint):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]
    case = {
        "messages": [*history, {"role": "user", "content": "Order?"}],
        "steps": [{"expect": "no_tool"}, {"user": "Thanks", "expect": "no_tool"}],
    }
    write_app(project, "chat('Q: ' + prompt)", [case])
    project.record().assert_outcomes(passed=1)
    texts = [message["content"] for message in endpoint.requests[1].messages]
    assert texts == ["You help shoppers.", "Hi", "Yes?", "Q: Order?", "Hello.", "Thanks"]


def test_a_label_overrides_the_model_and_single_parameters(project, endpoint):
    label = {"model": "other", "params": {"temperature": 1, "seed": None}}
    write_app(project, "chat(temperature=0, top_p=0.5, seed=os.getpid())", label=label)
    project.record().assert_outcomes(passed=1)
    body = endpoint.requests[0].body
    assert (body["model"], body["temperature"], body["top_p"]) == ("other", 1, 0.5)
    assert "seed" not in body


def test_a_label_with_another_api_names_what_is_left_out(project, endpoint):
    write_app(project, "chat('Q: ' + prompt, top_p=0.5, seed=3)", label={"api": "messages"})
    result = project.record()
    body = endpoint.requests[0].body
    assert (body["system"], body["top_p"]) == ("You help shoppers.", 0.5)
    assert body["messages"] == [{"role": "user", "content": "Q: Hello"}]
    assert "left out: `seed`" in printed(result)


def test_a_variant_patches_the_application_s_tools_and_prompt(project, endpoint):
    variants = {"v": {"tools": {"get_order": {"description": "New."}}, "system": None}}
    write_app(project, "chat()", suite={"variants": variants})
    project.record("--misroute-variant=v", "--misroute-concurrency=1")
    request = endpoint.requests[-1]
    assert request.tools["get_order"]["description"] == "New."
    assert [message["role"] for message in request.messages] == ["user"]


def test_what_varies_is_shown_and_a_pin_mends_it_but_spares_the_prompt(project, endpoint):
    code = "chat(system=f'Today is {time.time_ns()}.')"
    cases = [{"prompt": "Order 123456789012345", "expect": "no_tool"}]
    write_app(project, code, cases)
    project.record()
    output = printed(project.run())
    assert re.search(r"before +Today is \d+\.\n +now +Today is \d+\.", output)
    assert "`pin" in output
    endpoint.requests.clear()
    write_app(project, code, cases, pin={r"\d{12,}": "Monday"})
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    texts = [message["content"] for message in endpoint.requests[0].messages]
    assert texts == ["Today is Monday.", "Order 123456789012345"]


def test_a_pin_mends_what_varies_in_a_tool(project, endpoint):
    function = "{'name': 'get_order', 'description': f'Orders up to {time.time_ns()}.'}"
    code = f"chat(tools=[{{'type': 'function', 'function': {function}}}])"
    write_app(project, code, [{"prompt": "Hi", "expect": "no_tool"}], pin={r"\d{12,}": "Monday"})
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    (tool,) = endpoint.requests[0].body["tools"]
    assert tool["function"]["description"] == "Orders up to Monday."


def test_an_application_may_pick_tools_by_the_prompt(project, endpoint):
    code = "chat(tools=['refund'] if 'money' in prompt else ['get_order'])"
    cases = [{"prompt": "My money!", "expect": "refund"}, {"prompt": "user", "expect": "no_tool"}]
    endpoint.script = {"My money!": call("refund")}
    write_app(project, code, cases)
    project.record().assert_outcomes(passed=2)
    assert {request.prompt: list(request.tools) for request in endpoint.requests} == {
        "My money!": ["refund"],
        "user": ["get_order"],
    }
    before = len(starts(project))
    project.run("-k", "money").assert_outcomes(passed=1, deselected=1)
    assert len(starts(project)) == before + 2


def test_earlier_requests_without_tools_get_the_reply(project, endpoint):
    write_app(project, "chat(system=chat(tools=[])['content'])", reply="Be kind.")
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[0].messages[0]["content"] == "Be kind."


REFUND = {
    "id": "refund",
    "prompt": "Refund me",
    "steps": [{"expect": "transfer_to_billing"}, {"expect": "refund"}],
}


def route(request):
    if "refund" in request.tools and "never" not in request.messages[0]["content"]:
        return call("refund")
    return call("transfer_to_billing") if "get_order" in request.tools else "No."


def test_a_case_follows_a_handoff_and_an_edit_names_its_agent(project, endpoint):
    endpoint.script = route
    write_app(project, TRIAGE, [REFUND], handoffs=["transfer_to_*"], suite={"retest": True})
    project.accept().assert_outcomes(passed=1)
    second = endpoint.requests[1]
    assert (second.body["model"], list(second.tools)) == ("billing-model", ["refund"])
    assert [message["role"] for message in second.messages] == [
        "system",
        "user",
        "assistant",
        "tool",
    ]
    assert second.messages[3]["content"] == "Billing has taken over."
    assert not (project.path / "tool-ran").exists()

    edited = TRIAGE.replace("You handle", "You never handle")
    write_app(project, edited, [REFUND], handoffs=["transfer_to_*"], suite={"retest": True})
    assert "(agent transfer_to_billing)" in printed(project.run())
    assert retested(project.record(), "refund") == "real"
    assert "system prompt (agent transfer_to_billing)" in project.misroute("diff").out
    assert '"agent": "transfer_to_billing"' in project.misroute("diff", "--format=json").out
    assert "agent transfer_to_billing" in project.misroute("blame").out


def test_one_tool_may_lead_to_several_agents_which_may_not_see_the_handoff(project, endpoint):
    code = """
    said = chat(tools=[tool("transfer", to={"enum": ["sales", "billing"]})])
    chosen = json.loads(said["tool_calls"][0]["function"]["arguments"])["to"]
    chat(system=f"You are {chosen}.", tools=["refund"] if chosen == "billing" else [])
    """
    endpoint.script = iter([call("transfer", to="billing"), call("refund")])
    case = {"prompt": "Refund me", "expect": "refund", "allow": "transfer"}
    write_app(project, code, [case], handoffs=["transfer"])
    project.record().assert_outcomes(passed=1)
    texts = [message["content"] for message in endpoint.requests[1].messages]
    assert texts == ["You are billing.", "Refund me"]


@pytest.mark.parametrize(
    ("code", "keys", "said"),
    [
        ("sys.exit('no config found')", {}, ["status 1", "no config found", "`command`"]),
        ("print('waiting'); time.sleep(60)", {"timeout": 1}, ["`timeout`", "waiting", "`env"]),
        ("", {"command": ["no-such-program"]}, ["can't start `no-such-program`"]),
        ("", {"cwd": "nowhere"}, ["Correct `cwd`"]),
        ("", {"pin": {"(": "x"}}, ["no regular expression"]),
        ("", {"handoff": []}, ["Did you mean `handoffs`"]),
        ("", {"suite": {"system": "Hi"}}, ["takes no `system`"]),
    ],
)
def test_a_failure_shows_what_happened_and_names_the_key(project, endpoint, code, keys, said):
    write_app(project, code, **keys)
    result = project.record()
    assert result.ret != 0
    for text in ["shop.eval.yaml:", *said]:
        assert text in printed(result)
    assert "Traceback" not in printed(result)
    assert endpoint.requests == []
