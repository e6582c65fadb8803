"""Builds what a host would send at any point of a conversation, from its first request."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from misroute.apis import wire
from misroute.apis.conversation import Conversation, with_written_calls
from misroute.apis.request import Request, build_request
from misroute.apis.serving import Sent
from misroute.apis.table import APIS
from misroute.apis.template import calls_and_results, entries_of, plain_texts
from misroute.apis.toolsets import read_tools, write_tools
from misroute.app.host_names import HostNames, flat_name
from misroute.app.hosting import Found, Offer
from misroute.core.jsontext import compact, map_texts, only
from misroute.core.models import Model
from misroute.core.tool import Tool
from misroute.core.trials import Setup
from misroute.hosts.host import Host

_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}


def search_mark(number: int) -> str:
    """Stands for the result of a search, in a form that every API takes for one."""
    return compact([f"⟦search {number}⟧"])


class HostRequest:
    """A label with an API that the host doesn't speak gets its texts, and plain functions."""

    def __init__(self, host: Host, offer: Offer, label: Model, found: Sequence[Found]) -> None:
        self._host = host
        self._offer = offer
        self._found = found
        self._is_translated = label.settings.api != offer.sent.api
        key = (label, compact([[tool.full_name for tool in each.all_tools] for each in found]))
        if key not in offer.framed:
            offer.framed[key] = self._frame(label)
        self._agent = offer.framed[key]
        self.model = self._agent.model
        self.names = HostNames(host, offer.servers, offer.catalogue, is_flat=self._is_translated)
        self.names.learn(self._agent.catalogue)
        for each in found:
            self.names.learn(each.all_tools)

    def request(self, conversation: Conversation) -> Request:
        has_namespaces = self.model.settings.api == "responses"
        rename = partial(self.names.as_written_by_host, has_namespaces=has_namespaces)
        conversation = with_written_calls(conversation, rename)
        request = build_request(self._agent, conversation, self._agent.catalogue)
        for number, found in enumerate(self._found):
            request = replace(request, body=self._with_result(request, number, found))
        return request

    def _with_result(self, request: Request, number: int, found: Found) -> dict[str, object]:
        """Returns the body with a search's real result in the place of its mark."""
        mark = search_mark(number)
        if self._is_translated:
            names = compact([flat_name(tool.full_name) for tool in found.all_tools])
            return dict(map_texts(request.body, lambda text: text.replace(mark, names)))
        body = dict(map_texts(request.body, str))  # a copy
        for _, holder in calls_and_results(body):
            for key, value in holder.items():
                if mark.strip('["]') in compact(value):
                    holder[key] = found.result.get(key, [])
        return body

    def _frame(self, label: Model) -> Setup:
        offer = self._offer
        entries = list(offer.sent.tools)
        for found in self._found:
            entries += [entry for entry in found.tools if entry not in entries]
        sent = replace(offer.sent, tools=entries)
        if self._is_translated:
            sent = self._plain(sent)
        agent = offer.agents.agent(sent, label, offer.destination)
        if self._is_translated or not (label.settings.base_url and offer.destination):
            return agent
        kept = only(dict(offer.destination.headers), self._host.kept_headers)
        changes = only(vars(agent.model.settings), ["model", "api", "stream", "params"])
        changes["headers"] = kept | label.settings.headers
        return replace(agent, model=offer.agents.model(label, changes, offer.destination))

    def _plain(self, sent: Sent) -> Sent:
        """Returns the request without what only its own API has."""
        tools = read_tools(sent.tools, sent.api)
        for found in self._found:
            tools += found.all_tools
        functions = {}
        for tool in tools:
            name, entry = flat_name(tool.full_name), tool.hosted_entry
            if tool.is_free_text:
                functions[name] = Tool(name, tool.description, _FREE_TEXT)
            elif not tool.is_hosted:
                functions[name] = Tool(name, tool.description, tool.parameters)
            elif "parameters" in entry:  # a tool search that the host runs
                functions[name] = Tool(name, entry.get("description"), entry["parameters"])
        api = APIS[sent.api]
        texts = [
            each for each in wire.as_objects(entries_of(api, sent.fields)) if plain_texts(each)
        ]
        fields = sent.fields | {api.serving.conversation_key: texts}
        return replace(sent, tools=write_tools(functions.values(), sent.api), fields=fields)
