"""Where a caught request is sent, with what, and how its answer gets back."""

import json
from dataclasses import replace

import pytest
from support.endpoint import Raw
from support.proxied import CHAT

from misroute.apis import wire
from misroute.apis.faults import Fault
from misroute.apis.reading import read_answer
from misroute.apis.request import Request, build_raw_request, build_request
from misroute.apis.serving import Sent
from misroute.apis.table import APIS
from misroute.app.proxy.exchanges import Exchange
from misroute.client.client import Client
from misroute.core.answers import Answer, Call, Response
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError
from misroute.core.models import Model, ModelSettings
from misroute.core.trials import Setup
from misroute.core.vault import Vault

KEY = "sk-real-4f9a8b7c6d5e"
NO_TOOLS = Catalogue([])


def forward(proxied, **label):
    """Sends the next caught request under a label with these settings. Returns that request."""
    exchange = proxied.next()
    to = exchange.destination
    settings = ModelSettings(to.model, to.api, None, None, False, {}, {}, None, 10, 0)
    model = Model("a", replace(settings, **label), proxied.app.at, destination=to)
    if exchange.raw:
        request = build_raw_request(model, exchange.raw)
    else:
        request = build_request(Setup(model, NO_TOOLS, None), CHAT["messages"], NO_TOOLS)
    client = Client(model, lambda request: None)
    try:
        client.ask(request)
    finally:
        client.close()
    return request


def bearer(proxied, variable="OPENAI_API_KEY"):
    return {"authorization": f"Bearer {proxied.variables[variable]}", "x-own": "1"}


@pytest.mark.parametrize("place", ["environment", ".env", "code"])
def test_a_request_goes_where_it_was_meant_to(start, endpoint, monkeypatch, tmp_path, place):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    if place == "environment":
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    elif place == ".env":
        monkeypatch.delenv("OPENAI_BASE_URL")
        monkeypatch.delenv("OPENAI_API_KEY")
        (tmp_path / ".env").write_text(f"OPENAI_BASE_URL={endpoint.url}\nOPENAI_API_KEY={KEY}")
    proxied = start()
    url = endpoint.url if place == "code" else proxied.variables["OPENAI_BASE_URL"]
    proxied.send(f"{url}/chat/completions", CHAT, bearer(proxied))
    assert endpoint.requests == []
    request = forward(proxied)
    (seen,) = endpoint.requests
    assert seen.path == "/v1/chat/completions"
    assert (seen.headers["authorization"], seen.headers["x-own"]) == (f"Bearer {KEY}", "1")
    assert request.url == "https://api.openai.com/v1/chat/completions"  # as it is recorded


def test_another_vendors_variable_leads_to_that_vendor(start):
    proxied = start()
    proxied.send(f"{proxied.variables['DEEPSEEK_API_BASE']}/chat/completions", CHAT)
    assert proxied.next().destination.base_url == "https://api.deepseek.com/v1"


def test_a_base_url_gets_none_of_the_applications_headers(start, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    proxied = start()
    proxied.send("http://models.test/v1/chat/completions", CHAT, bearer(proxied))
    forward(proxied, base_url=endpoint.url)
    assert endpoint.requests[0].headers.keys().isdisjoint(["authorization", "x-own"])


def test_the_labels_key_goes_to_no_other_host(start, endpoint, monkeypatch):
    monkeypatch.setenv("LABEL_KEY", KEY)
    proxied = start()
    proxied.send(f"{endpoint.url}/chat/completions", CHAT, {"authorization": "Bearer own"})
    forward(proxied, api_key_env="LABEL_KEY")
    assert endpoint.requests[0].headers["authorization"] == "Bearer own"


@pytest.mark.parametrize("has_base_url", [False, True])
def test_embeddings_keep_their_model(start, endpoint, monkeypatch, has_base_url):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    proxied = start()
    endpoint.script = Raw({"data": []})
    body = {"model": "e", "input": "Hi"}
    proxied.send(f"{proxied.variables['OPENAI_BASE_URL']}/embeddings", body)
    forward(proxied, model="other", base_url=endpoint.url if has_base_url else None)
    assert (endpoint.requests[0].path, endpoint.requests[0].body) == ("/v1/embeddings", body)


@pytest.mark.parametrize("way", ["true", "stream"])
def test_an_application_that_reads_raw_responses_is_forwarded(start, endpoint, way):
    """LiteLLM does. The header would change what misroute's own SDK returns."""
    proxied = start()
    proxied.send(f"{endpoint.url}/chat/completions", CHAT, {"X-Stainless-Raw-Response": way})
    endpoint.script = Raw({"choices": [{"message": {"content": "Hi"}}]})
    forward(proxied)
    assert len(endpoint.requests) == 1


def test_a_variable_that_langchain_refuses_beside_azure_is_left_unset(start, monkeypatch):
    assert start().variables["OPENAI_API_BASE"]
    assert start(env={"OPENAI_API_BASE": ""}).variables["OPENAI_API_BASE"] == ""
    vault = Vault()
    vault.stand_in_for(["AZURE_OPENAI_ENDPOINT"])
    assert "OPENAI_API_BASE" not in start(vault=vault).variables
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    assert "OPENAI_API_BASE" not in start().variables
    monkeypatch.setenv("OPENAI_API_BASE", "http://gateway.test/v1")
    proxied = start()
    assert proxied.variables["OPENAI_API_BASE"].startswith(proxied.lane.url)


def test_azure_needs_no_settings_and_no_variables_in_a_replay(start, endpoint, monkeypatch):
    azure = {
        "AZURE_OPENAI_ENDPOINT": endpoint.url.removesuffix("/v1"),
        "AZURE_OPENAI_API_KEY": KEY,
        "OPENAI_API_VERSION": "2024-10-21",
    }
    assert azure.keys().isdisjoint(start().variables)  # they would make some choose Azure
    with monkeypatch.context() as patch:
        for name, value in azure.items():
            patch.setenv(name, value)
        proxied = start()
    path = "/openai/deployments/m/chat/completions?api-version=2024-10-21"
    key = {"api-key": proxied.variables["AZURE_OPENAI_API_KEY"]}
    proxied.send(proxied.variables["AZURE_OPENAI_ENDPOINT"] + path, CHAT, key)
    endpoint.script = Raw({"choices": [{"message": {"content": "Hi"}}]})
    forward(proxied, model="other")
    assert endpoint.requests[0].path == path.replace("/m/", "/other/")
    assert endpoint.requests[0].headers["api-key"] == KEY

    vault = Vault()
    vault.stand_in_for(proxied.app.vault.names_to_record(""))
    replay = start(vault=vault)
    assert azure.keys() <= replay.variables.keys()
    assert replay.send(replay.variables["AZURE_OPENAI_ENDPOINT"] + path, CHAT)[0] == 200
    with pytest.raises(CaseError, match="AZURE_OPENAI_ENDPOINT"):
        forward(replay)


def test_a_replay_sets_what_was_in_a_dotenv_file_but_hides_no_real_value(start, tmp_path):
    text = (
        f"AZURE_OPENAI_ENDPOINT=http://own.test/\nOWN_API_KEY={KEY}\nOPENAI_API_VERSION=2024-10-21"
    )
    (tmp_path / ".env").write_text(text)
    proxied = start()
    proxied.send("http://own.test/openai/deployments/m/chat/completions", CHAT, {"api-key": KEY})
    vault = Vault()
    vault.stand_in_for(proxied.app.vault.names_to_record(""))
    assert start(vault=vault).variables["OPENAI_API_VERSION"] == "2024-10-21"
    (tmp_path / ".env").unlink()
    needed = {"AZURE_OPENAI_ENDPOINT", "OWN_API_KEY", "OPENAI_API_VERSION"}
    assert needed <= start(vault=vault).variables.keys()


def test_anthropic_on_vertex_keeps_its_form(start, endpoint):
    proxied = start()
    endpoint.script = Raw({"content": [], "stop_reason": "end_turn"})
    path = "/publishers/anthropic/models/c@1:rawPredict"
    proxied.send(endpoint.url + path, {"messages": []}, {"anthropic-version": "2026-10-21"})
    forward(proxied)
    (seen,) = endpoint.requests
    assert (seen.path, seen.headers["anthropic-version"]) == (f"/v1{path}", "2026-10-21")
    assert "anthropic_version" in seen.body
    assert "model" not in seen.body


def test_bedrock_is_signed_anew(start, endpoint, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", endpoint.url.removesuffix("/v1"))
    proxied = start()
    proxied.python(
        "import boto3\nboto3.client('bedrock-runtime').converse(modelId='a.b:0', "
        "messages=[{'role': 'user', 'content': [{'text': 'Hi'}]}])"
    )
    endpoint.script = Raw({"output": {"message": {"content": []}}, "stopReason": "end_turn"})
    forward(proxied)
    (seen,) = endpoint.requests
    assert seen.path == "/model/a.b%3A0/converse"
    assert "Credential=AKIDOFTHETESTS/" in seen.headers["authorization"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_an_answer_is_written_with_its_text_and_all_its_calls(api, stream):
    calls = (Call("a", {"x": 1}), Call("b", {"y": "é"}))
    exchange = Exchange(sent=Sent(api, "m", stream, [], {}))
    exchange.write(Answer(calls, "On it.", call_ids=("one", "two")))
    body = exchange.reply.body
    if api == "converse" and stream:
        from botocore.eventstream import EventStreamBuffer

        buffer = EventStreamBuffer()
        buffer.add_data(body)
        events = [{each.headers[":event-type"]: json.loads(each.payload)} for each in buffer]
        body = json.dumps(APIS[api].logged.of_events(events)).encode()
    answer = read_answer(Request(api, "", {}, NO_TOOLS), Response(200, "", body.decode()))
    assert (answer.calls, answer.text, answer.call_ids) == (calls, "On it.", ("one", "two"))


def test_a_recorded_body_is_served_as_it_is_with_its_secrets(start, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "shop-4f9a8b7c6d5e")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    proxied = start()
    recorded = Response(
        200, "text/event-stream", 'data: "${SHOP_TOKEN} ${OPENAI_API_KEY} ${X}"\n\n'
    )
    proxied.script = lambda exchange: exchange.serve("chat", recorded, Answer(text="Anew."))
    _, body = proxied.send("/v1/chat/completions", CHAT | {"stream": True})
    stand_in = proxied.variables["OPENAI_API_KEY"]
    assert body.decode() == f'data: "shop-4f9a8b7c6d5e {stand_in} ${{X}}"\n\n'
    _, body = proxied.send("/v1/chat/completions", CHAT)
    assert json.loads(body)["choices"][0]["message"]["content"] == "Anew."


def read_pieces(*pieces):
    events = [{"candidates": [{"content": {"parts": [{"functionCall": each}]}}]} for each in pieces]
    body = wire.as_stream([*events, {"candidates": [{"finishReason": "STOP"}]}])
    return read_answer(Request("gemini", "", {}, NO_TOOLS), Response(200, "", body))


def argument(path, **value):
    return {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}


def test_vertexs_partial_arguments_are_joined():
    answer = read_pieces(
        {"name": "ship", "willContinue": True},
        argument("$.to.city", stringValue="Os", willContinue=True),
        argument("$.to.city", stringValue="lo", willContinue=True),
        argument("$.to.city"),
        argument("$.items[0]['a b']", numberValue=2),
        argument("$.items[1]", boolValue=False),
        argument("$.note", nullValue=None),
        {},
        {"name": "ship", "willContinue": True},
        {},
    )
    arguments = {"to": {"city": "Oslo"}, "items": [{"a b": 2}, False], "note": None}
    assert answer.calls == (Call("ship", arguments), Call("ship", {}))
    assert answer.flaw is None


@pytest.mark.parametrize("path", ["", "$[0]", "$.a[9]", "$.a["])
def test_partial_arguments_that_do_not_add_up_are_a_fault(path):
    with pytest.raises(Fault, match="argument"):
        read_pieces({"name": "ship", "willContinue": True}, argument(path, numberValue=1), {})
