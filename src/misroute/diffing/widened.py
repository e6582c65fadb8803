"""Finds the calls that `allow` excuses in the head, and did not in the base.

An edit to `allow` can do that. So can an edit to a tool: a name that fits a glob, or a new
`readOnlyHint`. A tool that is new widens nothing, as no call of it was judged before.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from misroute.core.configuration import Configuration
from misroute.core.jsontext import JsonObject
from misroute.core.steps import CallPattern, Step, tools_of
from misroute.core.tool import Tool
from misroute.diffing.broken import Renames
from misroute.judging.allowing import allowing, covers, fits, is_glob
from misroute.judging.matchers import narrows

SUITE_ALLOWS = "the suite's `allow` now excuses"


@dataclass
class ToolChanges:
    """The tools of the base and the head, by the names that they have in the base."""

    configurations: tuple[Configuration, Configuration] | None
    renames: Renames

    @property
    def may_differ(self) -> bool:
        """Whether a tool was renamed or has other annotations. This reads no tool."""
        if self.configurations is None:
            return False
        before, after = map(_annotations, self.configurations)
        return bool(self.renames) or before != after

    @cached_property
    def changed(self) -> list[str]:
        """The tools that were renamed, or have other annotations."""
        if not self.may_differ:
            return []
        names = []
        for name, tool in self.in_head.items():
            old = self.in_base.get(name)
            if old and (old.name, old.annotations) != (tool.name, tool.annotations):
                names.append(name)
        return names

    @cached_property
    def in_base(self) -> dict[str, Tool]:
        if self.configurations is None:
            return {}
        return _tools(self.configurations[0])

    @cached_property
    def in_head(self) -> dict[str, Tool]:
        if self.configurations is None:
            return {}
        tools = _tools(self.configurations[1])
        return {self.renames.get(name, name): tool for name, tool in tools.items()}


UNKNOWN_TOOLS = ToolChanges(None, {})


def _annotations(configuration: Configuration) -> dict[str, JsonObject]:
    annotations: dict[str, JsonObject] = {}
    for agent in [*configuration.agents.values(), configuration]:
        annotations.update(agent.annotations or {})
    return annotations


def _tools(configuration: Configuration) -> dict[str, Tool]:
    """Returns the tools of all agents, with as much of each as `allow` goes by."""
    annotations = _annotations(configuration)
    tools = {}
    for agent in [*configuration.agents.values(), configuration]:
        for definition in agent.tools:
            name = definition["name"]
            tools[name] = Tool(name, None, annotations=annotations.get(name, {}), extras=definition)
    return tools


def widenings(old: Step, new: Step, tools: ToolChanges) -> Iterator[str]:
    """Yields what `new` excuses and `old` did not. Both call the tools by their old names."""
    for entry in new.allowed:
        if includes(old, entry, tools, with_result=True) or _follows_a_rename(old, entry, tools):
            continue
        if entry.of_suite:
            yield f"{SUITE_ALLOWS} {entry}"
        else:
            yield f"its `allow` of {entry} is new or changed"
        return
    if not new.allowed:
        return  # without reading the tools
    for name in sorted(set(tools_of(old.expected)) - set(tools_of(new.expected))):
        if allowing(new, Tool(name, None)) and not allowing(old, Tool(name, None)):
            yield f"{name} is no longer expected, so `allow` excuses it"
    for name in tools.changed:
        tool = tools.in_head[name]
        for entry in _entries_now(new, name, tool):
            if not includes(old, replace(entry, tool=name), tools):
                why = "now has `readOnlyHint`" if tool.name == name else f"is now {tool.name}"
                yield f"the tool {name} {why}, so `allow` excuses it as {entry.tool}"
                break


def _entries_now(step: Step, old_name: str, tool: Tool) -> list[CallPattern]:
    """Returns the globs that fit a tool of the head."""
    if old_name in tools_of(step.expected):
        return []
    return [each for each in step.allowed if is_glob(each.tool) and fits(each.tool, tool)]


def includes(
    step: Step, entry: CallPattern, tools: ToolChanges, *, with_result: bool = False
) -> bool:
    """Whether a step allows every call that an entry does, with its result if that is asked."""
    candidates = [each for each in step.allowed if covers(each.tool, entry.tool)]
    if not is_glob(entry.tool) and not (entry.of_suite and candidates):
        candidates = allowing(step, tools.in_base.get(entry.tool) or Tool(entry.tool, None))
    for each in candidates:
        has_result = not with_result or each.returns == entry.returns
        if has_result and narrows(entry.args, each.args):
            return True
    return False


def _follows_a_rename(old: Step, entry: CallPattern, tools: ToolChanges) -> bool:
    """Whether a new glob fits a renamed tool, and none that was not allowed before."""
    if not tools.renames or not is_glob(entry.tool):
        return False
    names = {name for name, tool in tools.in_head.items() if fits(entry.tool, tool)}
    names -= set(tools_of(old.expected))
    if names.isdisjoint(tools.renames.values()):
        return False
    return all(includes(old, replace(entry, tool=name), tools, with_result=True) for name in names)
