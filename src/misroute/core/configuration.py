"""What a model is told apart from a case. Reports store it, so its fields are a file format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from misroute.core.edits import Edit, edited_annotations, edited_tools
from misroute.core.jsontext import JsonObject, compact, digest


@dataclass(slots=True)
class Configuration:
    """All that a model is told apart from a case, and which model that is."""

    tools: list[JsonObject]  # as Tool.definition gives them
    system: str | None
    model: JsonObject  # model, api, stream, params; base_url, price and host where set
    filter: str | None = None  # its source, as written
    # By tool, for those that have any; None if unknown. No model sees them, nor does the hash.
    annotations: dict[str, JsonObject] | None = None
    frame: JsonObject | None = None  # an application's request around the prompt
    agents: dict[str, "Configuration"] = field(default_factory=dict)  # those it hands off to
    # The names in its `${NAME}`s that stand for a secret. They are no part of the hash.
    secrets: list[str] = field(default_factory=list, compare=False)
    # The case's side requests, in a fixed order. None without an application, or if unknown.
    # Each has no tools. One that is no chat has its kind as `api`, and its body as `frame`.
    side: list["Configuration"] | None = None
    app_model: str | None = None  # the application's own model, where a label replaces it
    # Whether its cases allow `annotations`. Then the tools that only read are part of the hash,
    # so that cases which allow different calls never share one entry of a report.
    allows_read_only: bool = False

    @property
    def text(self) -> str:
        """All that its own model is told, as JSON."""
        return compact([self.tools, self.system, self.model, self.frame])

    @property
    def is_cut_short(self) -> bool:
        """Whether the application ended before it offered tools, as when a guardrail trips."""
        return self.side is not None and self.frame is None

    @property
    def side_requests(self) -> list["Configuration"]:
        """Its own side requests, and then those that came before each later agent."""
        requests = list(self.side or [])
        for agent in self.agents.values():
            requests += agent.side or []
        return requests

    def hash_with(self, tools_hash: str, agent_hashes: Mapping[str, str]) -> str:
        """Returns its key in a report. The hashes of its parts are given, as they take long."""
        facts: list[object] = [tools_hash, self.system, self.model, self.filter]
        if self.frame is not None:
            facts += [self.frame, sorted(agent_hashes.items())]
        if self.side or self.app_model:
            side = [request.hash_with("", {}) for request in self.side or []]
            facts += [side, self.app_model]
        if self.allows_read_only:
            hints = self.annotations or {}
            facts.append(sorted(name for name in hints if hints[name].get("readOnlyHint") is True))
        return digest(compact(facts))

    def describing(self, descriptions: Mapping[str, str | None]) -> list[Edit]:
        """Returns the edits that give these tools these descriptions, at every agent."""
        edits = []
        for agent, configuration in [(None, self), *self.agents.items()]:
            for tool in configuration.tools:
                name, before = tool["name"], tool.get("description")
                if name in descriptions:
                    edits.append(Edit("description", name, before, descriptions[name], agent=agent))
        return edits

    def apply(self, edits: Iterable[Edit]) -> "Configuration":
        """Returns a copy with the edits made. `base.apply(find_edits(base, head))` is the head.

        Any selection of those edits applies too. No edit changes the model's price, or what an
        application asked only because the model took another path.
        """
        by_agent: dict[str | None, list[Edit]] = {None: []}
        for edit in edits:
            by_agent.setdefault(edit.agent, []).append(edit)
        agents = dict(self.agents)
        for name, own in by_agent.items():
            if name is None:
                continue
            if own[0].kind != "agent":
                agents[name] = agents[name]._with_own(own)
            elif own[0].after is None:
                del agents[name]
            else:
                agents[name] = _from_fields(own[0].after)
        return replace(self._with_own(by_agent[None]), agents=agents)

    def _side_with(self, edits: list[tuple[int, Edit]]) -> list["Configuration"]:
        """Returns the side requests after the edits, each of which comes with its position."""
        kept = dict(enumerate(self.side or []))
        added = {}
        for position, edit in edits:
            if edit.kind != "side":
                kept[position] = kept[position]._with_own([replace(edit, side=None)])
            elif edit.after is None:
                del kept[position]
            else:
                added[position] = _from_fields(edit.after)
        requests = list(kept.values())
        for position in sorted(added):
            requests.insert(position, added[position])
        return requests

    def _with_own(self, edits: list[Edit]) -> "Configuration":
        system, model, source, frame = self.system, dict(self.model), self.filter, self.frame
        app_model = self.app_model
        of_side = []
        for edit in edits:
            if edit.side:
                of_side.append((edit.side.position, edit))
                continue
            match edit.kind:
                case "app_model":
                    app_model = edit.after
                case "system":
                    system = edit.after
                case "model":
                    model.update(edit.after)
                case "params":
                    model["params"] = edit.after
                case "base_url" | "host" if edit.after is None:
                    model.pop(edit.kind, None)
                case "base_url" | "host":
                    model[edit.kind] = edit.after
                case "filter":
                    source = edit.after
                case "frame":
                    frame = edit.after
        annotations = None
        if self.annotations is not None:
            annotations = edited_annotations(self.annotations, edits)
        tools = edited_tools(self.tools, edits)
        own = replace(self, tools=tools, system=system, model=model, filter=source, frame=frame)
        if of_side:
            own.side = self._side_with(of_side)
        return replace(own, annotations=annotations, agents={}, app_model=app_model)


def _from_fields(fields: JsonObject) -> Configuration:
    """Returns the configuration that an edit holds."""
    configuration = Configuration(**fields)
    if fields.get("side"):
        configuration.side = [Configuration(**each) for each in fields["side"]]
    return configuration
