"""Handoffs of an application: their arguments, guardrails, and the commands that follow a run."""

import datetime
import uuid
from typing import Literal

import pytest
from pydantic import BaseModel, Field
from support.apps import TRIAGE, printed, write_app
from support.endpoint import call

import misroute
from misroute.app.stand_ins import made_up

REFUND = {
    "id": "refund",
    "prompt": "Refund me",
    "steps": [{"expect": "transfer_to_billing"}, {"expect": "refund"}],
}
# The guardrail's request comes after the answer, as it may when the two run side by side.
GUARDED = """
said = chat(system="You triage.", tools=["transfer_to_billing"])
if chat(system="Is it rude?", tools=[])["content"] != "No.":
    sys.exit("no verdict")
if said.get("tool_calls"):
    chat(system="You only talk.", tools=[])
"""


def route(request):
    return call("refund" if "refund" in request.tools else "transfer_to_billing")


class Part(BaseModel):
    parent: "Part | None"
    kind: Literal["only"]
    code: str = Field(max_length=3)


class Form(BaseModel):
    parts: list[Part] = Field(min_length=2)
    either: int | str
    day: datetime.date
    id: uuid.UUID
    story: str = Field(min_length=50)
    sku: str = Field(pattern=r"^A\d$", examples=["A1"])
    large: int = Field(gt=1000)
    negative: int = Field(le=-5)
    share: float = Field(gt=0, lt=1)
    one: int = Field(ge=1, le=1)


def test_made_up_arguments_pass_the_application_s_validation():
    schema = Form.model_json_schema()
    form = Form.model_validate(made_up(schema, schema))
    assert (form.large, form.share) == (1001, 0.5)


@pytest.mark.parametrize(("reply", "outcome"), [("No.", "pass"), ("ok", "error")])
def test_the_application_acts_on_the_reply_to_a_late_guardrail(project, endpoint, reply, outcome):
    endpoint.script = call("transfer_to_billing")
    steps = [{"expect": "transfer_to_billing"}, {"expect": "no_tool"}]
    case = {"id": "hi", "prompt": "Hi", "steps": steps}
    write_app(project, GUARDED, [case], handoffs=["transfer_to_*"], reply=reply)
    assert ("no verdict" in printed(project.record())) is (outcome == "error")
    assert project.outcomes() == {"hi": outcome}
    assert [request.messages[0]["content"] for request in endpoint.requests] == ["You triage."]


def test_evaluate_tools_and_lint_reach_the_agent_after_a_handoff(project, endpoint):
    endpoint.script = route
    write_app(project, TRIAGE, [REFUND], handoffs=["transfer_to_*"])
    misroute.evaluate("evals", mode="record")
    models = [request.body["model"] for request in endpoint.requests]
    assert models == ["own-model", "billing-model"]
    assert "refund" in project.misroute("tools", "evals/shop.eval.yaml").out
    assert "refund is described only as" in project.misroute("lint").out


def test_the_next_agent_gets_the_model_s_own_argument(project, endpoint):
    code = """
    said = chat(tools=[tool("delegate", task={"type": "string"})])
    task = json.loads(said["tool_calls"][0]["function"]["arguments"])["task"]
    chat(f"Do this: {task}", system=f"You are here to {task}.", tools=["refund"])
    """
    endpoint.script = iter([call("delegate", task='refund "A1"'), call("refund")])
    case = {"prompt": "Money back", "steps": [{"expect": "delegate"}, {"expect": "refund"}]}
    write_app(project, code, [case], handoffs=["delegate"])
    project.record().assert_outcomes(passed=1)
    texts = [message["content"] for message in endpoint.requests[1].messages]
    assert texts == ['You are here to refund "A1".', 'Do this: refund "A1"']
    project.run().assert_outcomes(passed=1)


def test_the_next_agent_gets_the_history_as_the_application_retells_it(project, endpoint):
    endpoint.script = route
    retold = "[{'role': 'assistant', 'content': 'I called ' + said['tool_calls'][0]['id']}]"
    code = TRIAGE.replace('answered(said, "Billing has taken over.")', retold)
    write_app(project, code, [REFUND], handoffs=["transfer_to_*"])
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[1].messages[-1]["content"].startswith("I called call")
    project.run().assert_outcomes(passed=1)


def test_any_of_a_handoff_s_enums_may_pick_the_agent(project, endpoint):
    code = """
    desk = {"anyOf": [{"enum": ["sales", "billing"]}, {"type": "null"}]}
    said = chat(tools=[tool("transfer", haste={"enum": ["low", "high"]}, desk=desk)])
    chosen = json.loads(said["tool_calls"][0]["function"]["arguments"])
    chat(system=f"You are {chosen['desk']}.", tools=["refund"], more=answered(said, "ok"))
    """
    endpoint.script = iter([call("transfer", desk="billing", haste="high"), call("refund")])
    case = {"prompt": "Refund me", "expect": "refund", "allow": "transfer"}
    write_app(project, code, [case], handoffs=["transfer"])
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[1].messages[0]["content"] == "You are billing."
    [result] = project.results().values()
    assert result["samples"][0]["steps"][1]["agent"] == "transfer(high, billing)"


def test_a_forbid_that_never_reaches_its_agent_is_warned_of(project, endpoint):
    endpoint.script = route
    cases = [
        {"prompt": "ends", "forbid": "refund"},
        {"prompt": "goes on", "forbid": "refund", "allow": "transfer_to_billing"},
        {"prompt": "own", "forbid": "get_order"},
    ]
    write_app(project, TRIAGE, cases, handoffs=["transfer_to_*"])
    assert printed(project.record()).count("its `forbid` tests nothing") == 1
    assert project.outcomes() == {"ends": "pass", "goes-on": "forbidden_tool", "own": "pass"}
