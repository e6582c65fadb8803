"""What a case expects, step by step. A case without `steps` has one step."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from misroute.core.answers import NO_TOOL
from misroute.core.errors import Location
from misroute.core.matchers import Matcher
from misroute.core.messages import Returns, Unstated

DEFAULT_RESULT: str = Unstated("ok")
DEFAULT_DETOURS = 3
_NOWHERE = Location(Path())


@dataclass(frozen=True, slots=True)
class CallPattern:
    """An entry of `expect`, `forbid` or `allow`."""

    tool: str  # in `allow` it may be a glob: see judging/allowing.py
    at: Location
    args: Matcher | None = None
    returns: Returns = DEFAULT_RESULT
    optional: bool = False
    confirm: bool | None = None
    of_suite: bool = False  # an entry of the suite's `allow`

    def names(self, tool: str) -> bool:
        """Whether the case itself gives this very name, and not a glob."""
        return self.tool == tool and not self.of_suite

    def __str__(self) -> str:
        text = self.tool
        if self.args and self.args.kind == "object":
            pairs = [f"{key}={value}" for key, value in self.args.operand.items()]
            text += f"({', '.join(pairs)})"
        elif self.args:
            text += f"({self.args})"
        if self.confirm is True:
            text += " (held for confirmation)"
        elif self.confirm is False:
            text += " (not held)"
        if self.optional:
            text += " (optional)"
        return text


@dataclass(frozen=True, slots=True)
class Alternative:
    """One whole way to be right. With no calls, it is `no_tool`."""

    calls: tuple[CallPattern, ...]
    in_order: bool = False
    eventually: bool = False  # its calls may be spread over several answers

    @property
    def required(self) -> list[CallPattern]:
        return [call for call in self.calls if not call.optional]

    def __str__(self) -> str:
        joint = ", then " if self.in_order else " and "
        text = joint.join(map(str, self.calls)) or NO_TOOL
        if self.eventually:
            return f"eventually {text}"
        return text


@dataclass(frozen=True, slots=True)
class Step:
    """What the model must do next, and what it is then told."""

    alternatives: tuple[Alternative, ...]  # none: whatever is not forbidden will do
    forbid: tuple[CallPattern, ...] = ()
    allow: tuple[CallPattern, ...] = ()
    reply: Matcher | None = None
    user: str | None = None
    returns: Returns = DEFAULT_RESULT  # for a call that pairs with no pattern
    detours: int = DEFAULT_DETOURS  # how often an answer of only allowed calls is asked again
    output: Matcher | None = None  # on a structured answer
    suite_allow: tuple[str, ...] = ()  # the entries of the suite's `allow` that apply to it

    def __str__(self) -> str:
        parts = []
        if self.output:
            parts.append(f"output {self.output}")
        if self.alternatives:
            parts.append(" or ".join(map(str, self.alternatives)))
        if self.reply:
            parts.append(f"reply {self.reply}")
        if self.forbid:
            parts.append(f"never {', '.join(map(str, self.forbid))}")
        return "; ".join(parts)

    @property
    def has_only_output(self) -> bool:
        """Whether a structured answer decides it, whatever is called afterwards."""
        return self.output is not None and not (self.alternatives or self.forbid or self.reply)

    @property
    def is_eventual(self) -> bool:
        return any(alternative.eventually for alternative in self.alternatives)

    @property
    def usual_turns(self) -> int:
        """How many requests it takes without detours, if an `eventually` makes a call in each."""
        turns = 1
        for alternative in self.alternatives:
            if alternative.eventually:
                turns = max(turns, len(alternative.required))
        return turns

    @property
    def expected(self) -> list[CallPattern]:
        """The calls of all alternatives."""
        calls: list[CallPattern] = []
        for alternative in self.alternatives:
            calls += alternative.calls
        return calls

    @property
    def allowed(self) -> list[CallPattern]:
        """The entries of the case's `allow`, and then those of the suite's."""
        entries = list(self.allow)
        for entry in self.suite_allow:
            entries.append(CallPattern(entry, _NOWHERE, returns=self.returns, of_suite=True))
        return entries

    @property
    def patterns(self) -> list[CallPattern]:
        return [*self.expected, *self.forbid, *self.allow]

    def expected_tools(self) -> Iterator[str]:
        """Yields the tools that each alternative requires, or `no_tool` if it requires none."""
        for alternative in self.alternatives:
            if not alternative.required:
                yield NO_TOOL
            for call in alternative.required:
                yield call.tool

    def renamed(self, names: Mapping[str, str]) -> "Step":
        """Returns the step with new names for tools. `names` has them by the old ones."""
        alternatives = []
        for alternative in self.alternatives:
            alternatives.append(replace(alternative, calls=_renamed(alternative.calls, names)))
        return replace(
            self,
            alternatives=tuple(alternatives),
            forbid=_renamed(self.forbid, names),
            allow=_renamed(self.allow, names),
            suite_allow=tuple(names.get(entry, entry) for entry in self.suite_allow),
        )


def _renamed(calls: tuple[CallPattern, ...], names: Mapping[str, str]) -> tuple[CallPattern, ...]:
    renamed = []
    for call in calls:
        renamed.append(replace(call, tool=names.get(call.tool, call.tool)))
    return tuple(renamed)


def renamed_steps(steps: Iterable[Step], names: Mapping[str, str]) -> tuple[Step, ...]:
    return tuple(step.renamed(names) for step in steps)


def tools_of(patterns: Iterable[CallPattern]) -> list[str]:
    return [pattern.tool for pattern in patterns]


def expected_tools(steps: Iterable[Step]) -> list[str]:
    """Returns the tools that any step requires. `no_tool` is listed only if there is no other."""
    tools: dict[str, None] = {}
    for step in steps:
        tools.update(dict.fromkeys(step.expected_tools()))
    if len(tools) > 1:
        tools.pop(NO_TOOL, None)
    return list(tools)
