"""Side requests: those of an application that offer no tools."""

from dataclasses import dataclass, replace

from misroute.apis import wire
from misroute.apis.request import Request, build_raw_request, build_request
from misroute.apis.serving import Sent
from misroute.apis.template import with_prompt
from misroute.app.agents import Agents
from misroute.app.framing import PINNED_ID, Framer, Past
from misroute.app.proxy.exchanges import Exchange
from misroute.cassettes.recordings import Slot
from misroute.cassettes.side_answers import SideAnswers
from misroute.core.answers import Answer, Answered, Response
from misroute.core.catalogue import Catalogue
from misroute.core.configuration import Configuration
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, compact, without
from misroute.core.models import Model
from misroute.core.results import Key, SideAnswer
from misroute.core.trials import Setup
from misroute.suites.app import Application

_NO_TOOLS = Catalogue([])


@dataclass(frozen=True)
class SideRequest:
    setup: Setup
    request: Request
    configuration: Configuration
    reply: str | None  # the fixed text that answers it, if no model is to
    invocation_id: str

    @property
    def hash(self) -> str:
        return self.configuration.hash_with("", {})

    def answer(
        self, app: Application, answers: SideAnswers, key: Key, place: Slot, kept: Answered | None
    ) -> tuple[Slot | None, Answered]:
        """Returns its slot, if it has one, and an answer that the application may be given."""
        if self.reply is not None:
            return None, (Response(200, "", ""), Answer(text=self.reply))
        slot, answered = answers.answer(key, place, self.setup, self.request, kept)
        for call in answered[1].calls:
            if not app.may_run(call.name):
                raise CaseError(
                    f"the model called {call.name} in a request that offered no tools, so its "
                    "answer was held back.\nIf that tool may really run, list it under `run`."
                )
        return slot, answered

    def serve(self, exchange: Exchange, answered: Answered) -> None:
        if self.reply is None:
            serve(exchange, self.request, answered, self.invocation_id)
        else:
            exchange.write(answered[1])

    def reported(self, answered: Answered) -> SideAnswer:
        response, answer = answered
        model = self.configuration.model
        said = SideAnswer(model["model"], model["api"], answer.text or None)
        if self.reply is not None:
            return replace(said, fixed=True)
        return replace(
            said, usage=answer.usage, latency=response.latency, recorded_at=response.recorded_at
        )


def read_side(
    exchange: Exchange, label: Model, past: Past, framer: Framer, agents: Agents
) -> SideRequest:
    """Returns the request as the label would have it sent. Raises CaseError if it can't be."""
    if exchange.raw:
        body, bare = framer.raw(exchange.raw, past)
        model = agents.model(label, {}, exchange.destination)
        raw = replace(exchange.raw, body=with_prompt(body, past.prompt))
        request = build_raw_request(model, raw)
        named: JsonObject = {"model": str(body.get("model", "")), "api": raw.kind}
        configuration = Configuration([], None, named, frame=without(bare, ["model"]))
        configuration.secrets = label.vault.names_in(configuration.text)
        setup = Setup(model, _NO_TOOLS, None)
        return SideRequest(setup, as_meant(request, exchange), configuration, None, past.id)
    assert exchange.sent is not None
    check_servers(agents.app, exchange.sent)
    whole, bare_sent = framer.chat(exchange.sent, past)
    setup = agents.agent(whole, label, exchange.destination)
    request = build_request(setup, [{"role": "user", "content": past.prompt}], setup.catalogue)
    configuration = agents.agent(bare_sent, label, exchange.destination).configuration
    return SideRequest(setup, as_meant(request, exchange), configuration, agents.app.reply, past.id)


def as_meant(request: Request, exchange: Exchange) -> Request:
    """Returns the request with this exchange's own headers, if it goes where it was meant to."""
    if request.destination is None:
        return request
    return replace(request, destination=exchange.destination)


def serve(exchange: Exchange, request: Request, answered: Answered, invocation_id: str) -> None:
    """Gives the application an answer, with its own `{id}` where the model repeats that."""
    response, answer = answered
    response = replace(response, body=response.body.replace(PINNED_ID, invocation_id))
    exchange.serve(request.api, response, answer)


def check_servers(app: Application, sent: Sent) -> None:
    """Refuses a request with an MCP server that `run` doesn't list: the provider would call it."""
    names = [server.get("name") for server in wire.as_objects(sent.fields.get("mcp_servers"))]
    for tool in sent.tools:
        if tool.get("type") == "mcp" and tool.get("require_approval", "always") != "always":
            names.append(tool.get("server_label"))
    for name in names:
        if not app.may_run(str(name)):
            raise CaseError(
                f"the application gives the provider the MCP server {compact(name)}, whose tools "
                "would run before misroute could hold an answer back. Nothing was sent.\n"
                "If they may really run, list the server's name under `run`."
            )
