"""What changed between two configurations. Stale cases, `diff` and `blame` all speak of edits."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from misroute.core.changes import changes_by_path, shared_keys
from misroute.core.jsontext import JsonObject, compact
from misroute.core.likeness import edited_renames
from misroute.core.mappings import without
from misroute.core.namespaces import described, descriptions_of
from misroute.core.secrets import hide_replaced
from misroute.core.text import marked_diff, printable, shorten
from misroute.core.tool import HOSTED

if TYPE_CHECKING:
    from misroute.core.results import Configuration

EditKind = Literal[
    "added",
    "removed",
    "renamed",
    "description",
    "parameters",
    "order",
    "system",
    "model",
    "params",
    "base_url",
    "filter",
    "annotations",
    "frame",
    "agent",
    "namespace",
]

_MODEL_KEYS = ("model", "api", "stream")
_PART_NAMES = {
    "order": "order of the tools",
    "system": "system prompt",
    "frame": "text around the prompt",
}


@dataclass(frozen=True)
class Edit:
    """One change between two configurations.

    `before` and `after` hold the part that changed, or None where there was none.
    That part is a whole definition for `added` and `removed`, a definition without its name and
    description for `parameters`, the names for `order`, and otherwise the text or the settings.
    A renamed tool goes by its new name, but by its old one in `order`. An edit of the kind `agent`
    adds or removes a whole agent, and holds its configuration. One of the kind `namespace` is to a
    namespace's description, and `tool` is the namespace's name.
    """

    kind: EditKind
    tool: str | None
    before: Any
    after: Any
    # Of an added tool: the names among which it stands, its own too. Without them it goes last.
    among: Sequence[str] = field(default=(), compare=False, repr=False)
    annotations: JsonObject = field(default_factory=dict, compare=False, repr=False)  # likewise
    agent: str | None = None  # the one that it belongs to, unless that is an application's first
    # Of an edit to a tool that was also renamed: its name wherever the rename is not made.
    old_name: str | None = field(default=None, compare=False, repr=False)

    @property
    def title(self) -> str:
        """One line that names the edit, such as `~ description of get_order`."""
        if self.kind == "agent" and self.after:
            return printable(f"+ agent {self.agent}")
        if self.kind == "agent":
            return printable(f"- agent {self.agent}")
        if self.agent:
            return printable(f"{self._own_title} (agent {self.agent})")
        return self._own_title

    @property
    def _own_title(self) -> str:
        if self.tool is None:
            return f"~ {_PART_NAMES.get(self.kind, self.kind)}"
        if self.kind == "added":
            return printable(f"+ tool {self.tool}")
        if self.kind == "removed":
            return printable(f"- tool {self.tool}")
        if self.kind == "namespace":
            return printable(f"~ description of the namespace {self.tool}")
        if self.kind == "renamed":
            return printable(f"~ tool {self.before} renamed to {self.tool}")
        return printable(f"~ {self.kind} of {self.tool}")

    @property
    def is_prose(self) -> bool:
        return self.kind in ("description", "system", "namespace")

    @property
    def details(self) -> list[str]:
        """The change itself, as lines of plain text."""
        if self.is_prose:
            return [marked_diff(self.before or "", self.after or "")]
        if self.kind in ("added", "removed"):
            description = (self.after or self.before).get("description")
            if not description:
                return []
            return [printable(shorten(description, 300))]
        if self.kind == "order":
            return [marked_diff(", ".join(self.before), ", ".join(self.after))]
        if self.kind in ("renamed", "agent"):
            return []
        if self.kind == "frame":
            return changes_by_path(self.before or {}, self.after or {}, into_lists=True)
        if self.kind in ("filter", "base_url"):
            return [printable(f"{self.before or 'none'} -> {self.after or 'none'}")]
        if self.kind == "parameters" and HOSTED in self.before and HOSTED in self.after:
            entries = self.before[HOSTED].get("entry"), self.after[HOSTED].get("entry")
            if lines := changes_by_path(*entries):
                return lines
        return changes_by_path(self.before, self.after)

    def to_dict(self) -> JsonObject:
        """Returns what names the edit in a command's JSON."""
        entry = {"tool": self.tool, "kind": self.kind}
        if self.kind == "renamed":
            entry["old"] = self.before
        if self.agent:
            entry["agent"] = self.agent
        return entry


def find_edits(base: "Configuration", head: "Configuration") -> list[Edit]:
    """Returns the edits that turn the base into the head. Added and removed tools come first."""
    edits = _own_edits(base, head)
    for name in head.agents | base.agents:
        if name not in base.agents:
            edits.append(Edit("agent", None, None, asdict(head.agents[name]), agent=name))
        elif name not in head.agents:
            edits.append(Edit("agent", None, asdict(base.agents[name]), None, agent=name))
        else:
            for edit in _own_edits(base.agents[name], head.agents[name]):
                edits.append(replace(edit, agent=name))
    return edits


def _own_edits(base: "Configuration", head: "Configuration") -> list[Edit]:
    """Returns the edits of one agent, without those of the agents that it hands off to."""
    for one, other in ((base, head), (head, base)):  # either may be the older
        hide_replaced(_told(one), _told(other), other.secrets)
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
    candidates += [
        Edit("order", None, shared_keys(old, kept), list(kept)),
        Edit("system", None, base.system, head.system),
        Edit("frame", None, base.frame, head.frame),
        Edit("model", None, _identity(base.model), _identity(head.model)),
        Edit("params", None, base.model.get("params", {}), head.model.get("params", {})),
        Edit("base_url", None, base.model.get("base_url"), head.model.get("base_url")),
        Edit("filter", None, base.filter, head.filter),
    ]
    for edit in candidates:
        # Compared as text, because a model sees the order of keys, and tells 1 from true.
        if compact(edit.before) != compact(edit.after):
            edits.append(edit)
    return edits


def _told(configuration: "Configuration") -> list[Any]:
    return [configuration.tools, configuration.system, configuration.model, configuration.frame]


def _comparable_tools(
    base: "Configuration", head: "Configuration"
) -> tuple[dict[str, JsonObject], dict[str, JsonObject]]:
    """Returns both sides' tools by name, all with the base's descriptions of their namespaces."""
    descriptions = descriptions_of(base.tools)
    head_tools = [described(tool, descriptions) for tool in head.tools]
    return by_name(base.tools), by_name(head_tools)


def tool_renames(base: "Configuration", head: "Configuration") -> dict[str, str]:
    """Returns the old name of each renamed tool, by its new name. It may have been edited too."""
    renames = {}
    for name, agent in head.agents.items():
        if name in base.agents:
            renames.update(_own_renames(base.agents[name], agent))
    return renames | _own_renames(base, head)


def _own_renames(base: "Configuration", head: "Configuration") -> dict[str, str]:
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
    return renames | edited_renames(left, arrived)


def _annotations_of(configuration: "Configuration", name: str) -> JsonObject:
    """Returns a tool's annotations, sorted: no model sees their order."""
    annotations = configuration.annotations or {}
    return dict(sorted(annotations.get(name, {}).items()))


def by_name(definitions: list[JsonObject]) -> dict[str, JsonObject]:
    return {definition["name"]: definition for definition in definitions}


def signature_of(definition: JsonObject) -> JsonObject:
    """Returns a tool's definition without its name and description."""
    return without(definition, ("name", "description"))


def _identity(model: JsonObject) -> JsonObject:
    return {key: model[key] for key in _MODEL_KEYS if key in model}
