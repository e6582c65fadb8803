"""One suite with a model of every API."""

import json

import pytest
from support import bedrock
from support.endpoint import call

from misroute.apis.table import APIS

LOOKED_UP = {"name": "get_order", "arguments": '{"order_id": "A1"}'}
HISTORY = [
    {"role": "user", "content": "Look up order A1"},
    {"role": "assistant", "tool_calls": [{"id": "functions.get_order:0", "function": LOOKED_UP}]},
    {"role": "tool", "tool_call_id": "functions.get_order:0", "content": "It holds a teapot."},
    {"role": "user", "content": "Cancel it if the product is out of stock"},
]
STEPS = [
    {"expect": {"tool": "get_inventory", "args": {"product_id": "P7"}}, "returns": "None left."},
    {"expect": {"tool": "cancel_order", "args": {"order_id": "A1"}}, "returns": "Cancelled."},
    {"expect": "no_tool"},
]
# What a last request must hold, in this order.
SAID = ["Look up order A1", "teapot", "out of stock", "P7", "None left.", "Cancelled."]


def models(project):
    entries = {}
    for api in APIS:
        entries[api] = project.model(api=api, model=f"scripted-{api}")
        if api != "converse":
            entries[f"{api}-streamed"] = entries[api] | {"stream": True}
    entries["converse"]["base_url"] = bedrock.address(project.endpoint)
    return entries


def answer(request):
    """Takes the next step, going by the results in the request."""
    told = json.dumps(request.body)
    reply = call("get_inventory", product_id="P7")
    if "Cancelled." in told:
        reply = "Done."
    elif "None left." in told:
        reply = call("cancel_order", order_id="A1")
    if not request.path.endswith("/converse"):
        return reply
    if isinstance(reply, str):
        return bedrock.response({"text": reply})
    return bedrock.response(bedrock.use(reply.name, reply.name, **reply.arguments))


def test_a_history_and_several_steps_are_recorded_and_replayed(project, endpoint):
    entries = models(project)
    case = {"id": "cancel", "messages": HISTORY, "steps": STEPS}
    project.suite([case], models=entries, system="Be brief.")
    endpoint.script = answer
    project.record().assert_outcomes(passed=len(entries))
    assert len(endpoint.requests) == len(STEPS) * len(entries)
    bodies = [json.dumps(seen.body) for seen in endpoint.requests]
    assert all("Be brief." in body and "search_orders" in body for body in bodies)
    last = [body for body in bodies if "Cancelled." in body]
    assert len(last) == len(entries)
    for body in last:
        assert sorted(SAID, key=body.index) == SAID

    recorded = [each["samples"] for each in project.report()["results"]]
    endpoint.requests.clear()
    project.run().assert_outcomes(passed=len(entries))
    assert [each["samples"] for each in project.report()["results"]] == recorded
    assert endpoint.requests == []


def test_a_history_is_sent_whole_or_refused_by_name(project, endpoint):
    def showing(part):
        return [{"role": "user", "content": [part, {"type": "text", "text": "Look"}]}]

    def calling(**keys):
        made = HISTORY[1]["tool_calls"][0] | keys
        return [HISTORY[0], {"role": "assistant", "tool_calls": [made]}, *HISTORY[2:]]

    pdf = {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0="}
    image = {"url": "data:image/png;base64,iVBORw0=", "detail": "low"}
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "thought-1"}
    thinking = {"role": "assistant", "content": "Hi.", "thinking_blocks": [thought]}
    # By the word that a refusal uses: the history, a mark of its part, and the APIs that take it.
    rows = {
        "pdf": (showing({"type": "file", "file": pdf}), "JVBERi0=", set(APIS)),
        "file_id": (
            showing({"type": "file", "file": {"file_id": "file-1"}}),
            "file-1",
            {"chat", "responses"},
        ),
        "detail": (
            showing({"type": "image_url", "image_url": image}),
            '"low"',
            {"chat", "responses"},
        ),
        "midway": (
            [HISTORY[0], {"role": "system", "content": "Be brief."}],
            "Be brief.",
            {"chat", "responses", "messages"},
        ),
        "thinking_blocks": (
            [HISTORY[0], thinking, HISTORY[3]],
            "thought-1",
            {"chat", "messages", "converse"},
        ),
        "extra_content": (
            calling(extra_content={"google": {"thought_signature": "sign-1"}}),
            "sign-1",
            {"chat", "gemini"},
        ),
        "name": ([HISTORY[0] | {"name": "ann"}], '"ann"', {"chat"}),
    }
    cases = []
    for word, (messages, _, _) in rows.items():
        cases.append({"id": word, "messages": messages, "expect": "get_inventory"})
    entries = {label: entry for label, entry in models(project).items() if label in APIS}
    project.suite(json.dumps(cases), models=entries)
    endpoint.script = answer
    project.record()
    results = project.report()["results"]
    assert len(results) == len(rows) * len(APIS)
    for result in results:
        word, api = result["case"], result["model"]
        _, mark, takers = rows[word]
        sent = [seen.path + json.dumps(seen.body) for seen in endpoint.requests]
        was_sent = any(mark in each and f"scripted-{api}" in each for each in sent)
        if api in takers:
            assert (result["outcome"], was_sent) == ("pass", True), (word, api)
        else:
            assert (result["outcome"], was_sent) == ("error", False), (word, api)
            assert word in result["samples"][0]["reason"], api


@pytest.mark.parametrize(
    ("api", "key"),
    [
        ("messages", "system"),
        ("responses", "instructions"),
        ("gemini", "systemInstruction"),
        ("gemini", "system_instruction"),
        ("converse", "system"),
    ],
)
def test_params_never_replace_the_system_prompt(project, endpoint, api, key):
    cases = [{"prompt": "Hello", "expect": "no_tool"}]
    project.suite(cases, system="Be brief.", model={"api": api, "params": {key: "Be long."}})
    assert f"`{key}` in `params`" in " ".join(project.record().stdout.str().split())
    assert endpoint.requests == []
    assert project.outcomes() == {"hello": "error"}

    project.suite(cases, system=None, model={"api": api, "params": {key: "Be long."}})
    project.record()
    assert endpoint.requests[0].body[key] == "Be long."
