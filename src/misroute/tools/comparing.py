"""Finds the edits between two configurations.

A tool that was renamed and edited is told from one that made way for another by its words.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from misroute.apis.template import with_results_of
from misroute.core.configuration import Configuration
from misroute.core.edits import Edit, SidePlace, by_name, shared_keys, signature_of
from misroute.core.jsontext import JsonObject, compact, without
from misroute.core.secrets import hide_replaced
from misroute.core.text import sentences
from misroute.core.tool import described, descriptions_of
from misroute.tools.side_requests import is_chat, pair_side_requests, side_name
from misroute.tools.similarity import overlap
from misroute.tools.words import FILLER, plain_words

_MODEL_KEYS = ("model", "api", "stream")
_MOST_PAIRS = 250_000  # of tools to compare. With more, none is taken for another.
_ALIKE_TEXT = 0.6
_ALIKE_AGENTS = 0.5
_ALIKE_PARAMETERS = 0.5
_NAME_FILLER = FILLER - {"get"} | {"by", "id", "v"}
_ONE_VERB = {"search": "get", "look": "get", "check": "get", "abort": "cancel", "void": "cancel"}


def find_edits(base: Configuration, head: Configuration) -> list[Edit]:
    """Returns the edits that turn the base into the head. Added and removed tools come first.

    What an application asked on one side only, as it took another path there, is no edit.
    """
    of_side = _side_edits(base, head)
    if base.is_cut_short or head.is_cut_short or _was_rerouted(base, head, of_side):
        edits = []
    else:
        edits = _own_edits(base, head) + _agent_edits(base, head)
    if base.app_model and head.app_model and base.app_model != head.app_model:
        edits.append(Edit("app_model", None, base.app_model, head.app_model))
    return edits + of_side


def is_only_upgraded(base: Configuration, head: Configuration) -> bool:
    """Whether the head differs only by what the older misroute of the base didn't see."""
    if base.side is not None or head.side is None or head.is_cut_short:
        return False
    return not find_edits(base, head)


def _agent_edits(base: Configuration, head: Configuration) -> list[Edit]:
    """An agent was added or removed only if the tool that leads to it was."""
    edits = []
    for name in head.agents | base.agents:
        if name in base.agents and name in head.agents:
            old, new = base.agents[name], head.agents[name]
            new = replace(new, frame=with_results_of(new.frame, old.frame))
            for edit in find_edits(old, new):
                edits.append(replace(edit, agent=name))
        elif name in head.agents and _has_own_way_to(name, head, base):
            edits.append(Edit("agent", None, None, asdict(head.agents[name]), agent=name))
        elif name in base.agents and _has_own_way_to(name, base, head):
            edits.append(Edit("agent", None, asdict(base.agents[name]), None, agent=name))
    return edits


def _has_own_way_to(name: str, one: Configuration, other: Configuration) -> bool:
    """Whether an agent that both have is offered the tool that leads to this one only in `one`."""
    tool = name.partition("(")[0]
    pairs = [(one, other)]
    for shared in shared_keys(one.agents, other.agents):
        pairs.append((one.agents[shared], other.agents[shared]))
    for ours, theirs in pairs:
        if tool in by_name(ours.tools) and tool not in by_name(theirs.tools):
            return True
    return False


def _side_edits(base: Configuration, head: Configuration) -> list[Edit]:
    if base.side is None or head.side is None:
        return []
    pairs = pair_side_requests(base.side, head.side)
    edits = []
    for position, request in enumerate(base.side):
        place = SidePlace(position, side_name(request))
        if position in pairs:
            for edit in _own_edits(request, head.side[pairs[position]]):
                edits.append(replace(edit, side=place))
        elif base.is_cut_short or not head.is_cut_short:  # or the head never got so far
            edits.append(Edit("side", None, asdict(request), None, side=place))
    if base.is_cut_short and not head.is_cut_short:
        return edits
    for position, request in enumerate(head.side):
        if position not in pairs.values():
            place = SidePlace(position, side_name(request))
            edits.append(Edit("side", None, None, asdict(request), side=place))
    return edits


def _was_rerouted(base: Configuration, head: Configuration, of_side: list[Edit]) -> bool:
    """Whether an edit to a side request, such as a router's, led to another first agent."""
    if not of_side or not any(map(is_chat, head.side or [])):
        return False
    return are_other_agents(base, head)


def are_other_agents(one: Configuration, other: Configuration) -> bool:
    """Whether two requests have little in common: not their first sentence, nor most tools."""
    if sentences(one.system or "")[:1] == sentences(other.system or "")[:1]:
        return False
    return overlap(set(by_name(one.tools)), set(by_name(other.tools))) <= _ALIKE_AGENTS


def _own_edits(base: Configuration, head: Configuration) -> list[Edit]:
    """Returns the edits of one agent, without those of the agents that it hands off to."""
    for one, other in ((base, head), (head, base)):  # either may be the older
        hide_replaced(_told(one), _told(other), other.secrets)
    candidates = [
        Edit("system", None, base.system, head.system),
        Edit("frame", None, base.frame, head.frame),
        Edit("model", None, _identity(base.model), _identity(head.model)),
        Edit("params", None, base.model.get("params", {}), head.model.get("params", {})),
        Edit("base_url", None, base.model.get("base_url"), head.model.get("base_url")),
        host_edit(base, head),
        Edit("filter", None, base.filter, head.filter),
    ]
    return _tool_edits(base, head) + _that_change(candidates)


def host_edit(base: Configuration, head: Configuration) -> Edit:
    """Returns the host on both sides, each with the sources of common tools that differ.

    If the two differ, the base can't be asked: only today's host and sources are at hand.
    """
    before, after = [base.model.get("host")], [head.model.get("host")]
    now = head.model.get("sources", {})
    for name, source in base.model.get("sources", {}).items():
        if now.get(name, source) != source:
            before.append(source)
            after.append(now[name])
    was, is_now = (", ".join(dict.fromkeys(filter(None, side))) for side in (before, after))
    return Edit("host", None, was or None, is_now or None)


def _tool_edits(base: Configuration, head: Configuration) -> list[Edit]:
    if base.annotations == head.annotations and compact(base.tools) == compact(head.tools):
        return []
    old, new = _comparable_tools(base, head)
    renames = _own_renames(base, head)
    old_names = {}  # of the tools that both have, by their new names
    new_names = list(new)
    edits = []
    for name in new:
        if name in old or name in renames:
            old_names[name] = renames.get(name, name)
        else:
            hints = _annotations_of(head, name)
            edits.append(Edit("added", name, None, new[name], among=new_names, annotations=hints))
    kept = dict.fromkeys(old_names.values())
    for name in old:
        if name not in kept:
            edits.append(Edit("removed", name, old[name], None))

    candidates = []
    for name, old_name in renames.items():
        candidates.append(Edit("renamed", name, old_name, name))
    for name, old_name in old_names.items():
        before, after = old[old_name], new[name]
        of_tool = [
            Edit("description", name, before.get("description"), after.get("description")),
            Edit("parameters", name, signature_of(before), signature_of(after)),
        ]
        if base.annotations is not None and head.annotations is not None:
            old_hints, new_hints = _annotations_of(base, old_name), _annotations_of(head, name)
            of_tool.append(Edit("annotations", name, old_hints, new_hints))
        for edit in of_tool:
            if name in renames:
                edit = replace(edit, old_name=old_name)
            candidates.append(edit)
    namespaces = descriptions_of(base.tools)
    for name, description in descriptions_of(head.tools).items():
        if name in namespaces:
            candidates.append(Edit("namespace", name, namespaces[name], description))
    candidates.append(Edit("order", None, shared_keys(old, kept), list(kept)))
    return edits + _that_change(candidates)


def _that_change(edits: list[Edit]) -> list[Edit]:
    """Compares as text, because a model sees the order of keys, and tells 1 from true."""
    return [edit for edit in edits if compact(edit.before) != compact(edit.after)]


def _told(configuration: Configuration) -> list[Any]:
    return [configuration.tools, configuration.system, configuration.model, configuration.frame]


def _comparable_tools(
    base: Configuration, head: Configuration
) -> tuple[dict[str, JsonObject], dict[str, JsonObject]]:
    """Returns both sides' tools by name, all with the base's descriptions of their namespaces."""
    descriptions = descriptions_of(base.tools)
    head_tools = [described(tool, descriptions) for tool in head.tools]
    return by_name(base.tools), by_name(head_tools)


def tool_renames(base: Configuration, head: Configuration) -> dict[str, str]:
    """Returns the old name of each renamed tool, by its new name. It may have been edited too."""
    renames = {}
    for name, agent in head.agents.items():
        if name in base.agents:
            renames.update(_own_renames(base.agents[name], agent))
    return renames | _own_renames(base, head)


def _own_renames(base: Configuration, head: Configuration) -> dict[str, str]:
    old, new = _comparable_tools(base, head)
    gone: dict[str, list[str]] = {}
    for name in old:
        if name not in new:
            gone.setdefault(compact(old[name] | {"name": ""}), []).append(name)
    renames = {}
    for name in new:
        if name not in old and (alike := gone.get(compact(new[name] | {"name": ""}))):
            renames[name] = alike.pop(0)
    left = without(old, {*new, *renames.values()})
    arrived = without(new, {*old, *renames})
    return renames | _edited_renames(left, arrived)


def _annotations_of(configuration: Configuration, name: str) -> JsonObject:
    """Returns a tool's annotations, sorted: no model sees their order."""
    annotations = configuration.annotations or {}
    return dict(sorted(annotations.get(name, {}).items()))


def _identity(model: JsonObject) -> JsonObject:
    return {key: model[key] for key in _MODEL_KEYS if key in model}


class _Wording:
    """The words of a tool's name, description and parameters' names."""

    def __init__(self, definition: JsonObject) -> None:
        self.name = set()
        for word in _words(definition["name"]):
            if word not in _NAME_FILLER and not word.isdecimal():
                self.name.add(word)
        self.text = _words(definition.get("description") or "")
        self.parameters = set()
        match definition:
            case {"parameters": {"properties": dict(properties)}}:
                self.parameters = set(map(str.casefold, properties))
        self.everything = self.name | self.text | _words(" ".join(self.parameters))


def _edited_renames(
    gone: Mapping[str, JsonObject], new: Mapping[str, JsonObject]
) -> dict[str, str]:
    """Returns the old name of each new tool that is much like one that is gone, by its new name.

    Each of the two must be more like the other than like any third.
    """
    if not gone or not new or len(gone) * len(new) > _MOST_PAIRS:
        return {}
    before = {name: _Wording(definition) for name, definition in gone.items()}
    scores = {}
    best: dict[str, float] = {}
    for name, definition in new.items():
        after = _Wording(definition)
        for old_name in before:
            if score := _likeness(before[old_name], after):
                scores[name, old_name] = score
                best[name] = max(score, best.get(name, 0))
                best[old_name] = max(score, best.get(old_name, 0))

    claims: Counter[str] = Counter()
    for pair, score in scores.items():
        claims.update(name for name in pair if best[name] == score)
    renames = {}
    for (name, old_name), score in scores.items():
        if best[name] == score == best[old_name] and claims[name] == claims[old_name] == 1:
            renames[name] = old_name
    return renames


def _likeness(old: _Wording, new: _Wording) -> float:
    """Returns how alike two tools are, or 0 if they can't be taken for the same one.

    They must have the same description, or be alike in two of name, description and parameters.
    """
    if old.name - new.everything and (new.name & new.text) - old.everything:
        return 0  # it says that it does something else, as `refund_order` does for `cancel_order`
    text = overlap(old.text, new.text)
    parameters = 1.0
    if old.parameters or new.parameters:
        parameters = overlap(old.parameters, new.parameters)
    name = overlap(old.name, new.name)
    signs = [name == 1, text >= _ALIKE_TEXT, parameters >= _ALIKE_PARAMETERS]
    if text < 1 and sum(signs) < 2:
        return 0
    return name + text + parameters


def _words(text: str) -> set[str]:
    return {_ONE_VERB.get(word, word) for word in plain_words(text)}
