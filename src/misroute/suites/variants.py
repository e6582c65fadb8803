"""Variants: experiments that patch a suite's tools, system prompt or filter."""

from dataclasses import dataclass, field, replace
from typing import Any

from misroute.apis.credentials import masked
from misroute.apis.toolsets import read_declared
from misroute.core.catalogue import Catalogue, skill
from misroute.core.errors import InputError, Location, suggest
from misroute.core.tool import FREE_TEXT, IN_NAMESPACE, SCHEMA_KEYS, ShapeError, Tool, described
from misroute.suites.fields import Fields, fields_of, named_entries
from misroute.suites.prompts import read_system
from misroute.suites.specs import VariantSpec
from misroute.tools.loading import definition_from_yaml
from misroute.tools.python import PythonSources, UserFunction


@dataclass(frozen=True, eq=False)
class Variant:
    """One entry of a suite's `variants`."""

    patches: Fields = field(default_factory=dict)  # by the name of a tool or namespace
    added: frozenset[str] = frozenset()  # the patches that add a tool
    overrides: dict[str, Any] = field(default_factory=dict)  # `system` and `filter`, where set

    @property
    def renames(self) -> dict[str, str]:
        """The new name of each tool that the variant renames."""
        renames = {}
        for name, (patch, _) in self.patches.items():
            if patch and patch.get("name"):
                renames[name] = patch["name"]
        return renames

    def knowing(self, known: set[str]) -> "Variant":
        """Returns the variant for a suite with these tools: a patch of any other name adds one."""
        for name, (patch, at) in self.patches.items():
            if patch is None and name not in known:
                raise InputError(f"there is no tool {name} to remove", suggest(name, known), at)
        return replace(self, added=frozenset(self.patches.keys() - known))

    def apply(self, catalogue: Catalogue) -> Catalogue:
        """Returns the catalogue with the variant's new tools, and the patches of those it has."""
        if not self.patches:
            return catalogue
        originals = list(catalogue)
        for name in self.patches:
            if name in self.added and name not in catalogue:
                originals.append(_blank(name, self.patches[name][0], catalogue))
        patches = {}  # by each tool's own name, where the variant gives an alias
        for name, patch in self.patches.items():
            patches[catalogue.name_of(name)] = patch
        tools: dict[str, Tool] = {}
        for tool in originals:
            patched: Tool | None = tool
            if tool.namespace in self.patches and tool.namespace not in catalogue:
                patched = _in_patched_namespace(tool, *self.patches[tool.namespace])
            if patched and tool.name in patches:
                patched = _patched(patched, *patches[tool.name])
            if patched is None:
                continue
            if patched.name in tools:
                problem = f"this variant has two tools named {patched.name}"
                raise InputError(problem, "Choose another name.", self._first_rename_at())
            tools[patched.name] = patched
        return Catalogue(tools.values())

    def _first_rename_at(self) -> Location | None:
        for patch, at in self.patches.values():
            if patch and "name" in patch:
                return at
        return None


def read_filter(source: str | None, at: Location, python: PythonSources) -> UserFunction | None:
    if not source:
        return None
    return python.function(source, at)


def read_variant(entry: Any, at: Location, python: PythonSources) -> Variant:
    spec = VariantSpec.read(entry, at, "a variant")
    fields = fields_of(entry, at)
    patches: Fields = {}
    for name, (patch, where) in named_entries(*fields.get("tools", (None, at)), "tools").items():
        if not isinstance(patch, dict | None):
            remedy = "Write what changes, as in `{description: ...}`, or null to remove the tool."
            raise InputError(f"the patch of {name} must be a mapping", remedy, where)
        patches[name] = (masked(definition_from_yaml(patch), python.vault), where)
    overrides: dict[str, Any] = {}
    if "system" in fields:
        overrides["system"] = read_system(*fields["system"], python)
    if "filter" in fields:
        overrides["filter"] = read_filter(spec.filter, fields["filter"][1], python)
    return Variant(patches, overrides=overrides)


def merge_patch(target: Any, patch: Any) -> Any:
    """Applies a JSON merge patch (RFC 7386) to a copy. Keys that stay keep their place."""
    if not isinstance(patch, dict):
        return patch
    merged = {}
    if isinstance(target, dict):
        merged.update(target)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def _blank(name: str, patch: Any, catalogue: Catalogue) -> Tool:
    """Returns what a patch that adds a tool starts from. Among skills alone, it adds a skill.

    The name `namespace.name` adds it to that namespace.
    """
    for tool in catalogue:
        if tool.namespace and tool.namespace == name.partition(".")[0]:
            return Tool(name, extras={IN_NAMESPACE: tool.extras[IN_NAMESPACE]})
    has_only_skills = catalogue.skills and len(catalogue.skills) == len(catalogue)
    if has_only_skills and patch.keys().isdisjoint(("function", *SCHEMA_KEYS)):
        return skill(name, None)
    return Tool(name)


def _in_patched_namespace(tool: Tool, patch: Any, at: Location) -> Tool | None:
    if patch is None:
        return None
    if patch.keys() != {"description"} or not isinstance(patch["description"], str | None):
        problem = f"of the namespace {tool.namespace}, a variant can change only the description"
        raise InputError(problem, f"Patch a tool in it by its name, as in {tool.full_name}.", at)
    return replace(tool, extras=described(tool.extras, {tool.namespace: patch["description"]}))


def _patched(tool: Tool, patch: Any, at: Location) -> Tool | None:
    if patch is None:
        return None
    try:
        if tool.is_hosted or patch.get("type") not in (None, "function", "custom"):
            return _patched_entry(tool, patch)
        return _patched_function(tool, patch)
    except ShapeError as error:
        raise InputError(error.problem, error.remedy, at) from None


def _patched_entry(tool: Tool, patch: Any) -> Tool:
    """Patches a provider's own tool as it is written. A patch may also add one."""
    made = read_declared(merge_patch(tool.hosted_entry, patch))
    if not made[0].is_hosted:
        problem = f"this patch makes {tool.name} neither a function nor a provider's own tool"
        raise ShapeError(problem, "Write a second suite for that.")
    return replace(made[0], extras=tool.extras | made[0].extras)


def _patched_function(tool: Tool, patch: Any) -> Tool:
    if isinstance(patch.get("function"), dict):
        patch = patch["function"]
    changes = {}
    for key, value in patch.items():
        if key in SCHEMA_KEYS:
            key = "parameters"
        if key == "format" and tool.is_free_text:
            key, value = FREE_TEXT, {key: value}
        changes[key] = value
    definition = tool.definition | {"annotations": tool.annotations}
    patched = Tool.read(merge_patch(definition, changes))
    return replace(patched, given_under=tool.given_under)
