"""The writer's tasks: which cases the suite lacks, and how they are asked for."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from misroute.apis import wire
from misroute.core.answers import NO_TOOL
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import readable
from misroute.core.schemas import properties_of, required_of
from misroute.core.text import one_line, shorten
from misroute.core.tool import Tool
from misroute.core.trials import Case, Setup
from misroute.experiments.writing import Task
from misroute.reports.coverage import cases_per_tool
from misroute.suites.suite import Suite
from misroute.tools.similarity import Neighbours, find_look_alikes

MOST_SHOWN = 30  # of a larger catalogue, the writer sees a tool and those nearest to it
_TOOLS_PER_NEAR_MISS = 4

_SAMPLES = 2

BOUNDARY = "boundary"
MOST_AT_ONCE = 6  # prompts in one answer

_STYLES = {
    "short": "a terse request of under 12 words",
    "indirect": "one sentence in which the user says what they need, without giving an order",
    "long": "a sentence of background, and then the request",
    "question": "a casual question",
}
_NEAR_MISS_STYLES = {
    "general": "the user asks what a common term means",
    "remark": "the user says thanks for something that is done already, and asks nothing",
    "why": "the user asks a question of history or general knowledge, out of curiosity",
}
_LISTED_LENGTH = 200
_FULL_LENGTH = 1000
_MOST_TO_AVOID = 6
_TOKENS_A_PROMPT = 40


@dataclass(frozen=True, eq=False)
class Gap:
    tool: Tool  # for near misses, the one that they come close to
    label: str  # what its cases expect: the tool's name, or `no_tool`
    wanted: int
    shown: tuple[Tool, ...]  # the tools that the writer is told of
    look_alike: Tool | None = None
    handoffs: tuple[str, ...] = ()  # the calls that lead to the tool's agent


def find_gaps(
    suite: Suite, cases: Iterable[Case], tools: Sequence[Tool], per_tool: int, *, near_misses: bool
) -> list[Gap]:
    """Returns the gaps, those of the tools with the fewest cases first."""
    have = cases_per_tool(cases, suite.all_tools.aliases)
    setup = suite.trials[0].setup
    homes = [_Home(suite.catalogue, ())]
    for agent in setup.agents.values():
        homes.append(_Home(agent.catalogue, _handoffs(setup)))

    gaps = []
    for tool in sorted(tools, key=lambda tool: have[tool.name]):
        for home in homes:
            if tool.name in home.catalogue and have[tool.name] < per_tool:
                gaps.append(home.gap(tool, tool.name, per_tool - have[tool.name]))
                break
    topics = [tool for tool in tools if tool.name in suite.catalogue]
    if near_misses and topics:
        lacking = max(per_tool, len(tools) // _TOOLS_PER_NEAR_MISS) - have[NO_TOOL]
        for tool, wanted in _spread(lacking, topics).items():
            gaps.append(homes[0].gap(tool, NO_TOOL, wanted))
    return gaps


def _spread(cases: int, tools: list[Tool]) -> Counter[Tool]:
    """Deals so many cases out among the tools, at even distances."""
    step = max(1, len(tools) // max(1, cases))
    dealt: Counter[Tool] = Counter()
    for number in range(cases):
        dealt[tools[number * step % len(tools)]] += 1
    return dealt


def _handoffs(setup: Setup) -> tuple[str, ...]:
    """Returns the tools that lead to the other agents. An agent goes by the call to it."""
    tools = []
    for call in setup.agents:
        tools.append(call.partition("(")[0])
    return tuple(dict.fromkeys(tools))


class _Home:
    """A catalogue in which tools compete: the suite's own, or an agent's."""

    def __init__(self, catalogue: Catalogue, handoffs: tuple[str, ...]) -> None:
        self.catalogue = Catalogue(tool for tool in catalogue if not tool.is_hosted)
        self._handoffs = handoffs
        self._neighbours = Neighbours(self.catalogue)
        self._look_alikes: dict[str, Tool] = {}
        for pair in find_look_alikes(self.catalogue):
            self._look_alikes.setdefault(pair.first.name, pair.second)
            self._look_alikes.setdefault(pair.second.name, pair.first)

    def gap(self, tool: Tool, label: str, wanted: int) -> Gap:
        look_alike = self._look_alikes.get(tool.name)
        near = {tool, look_alike, *self._neighbours.of(tool.name, MOST_SHOWN - 1)}
        shown = tuple(each for each in self.catalogue if each in near)
        return Gap(tool, label, wanted, shown, look_alike, self._handoffs)


@dataclass(frozen=True)
class Language:
    instruction: str  # for the writer
    script: str | None = None  # that a draft must use, such as `CYRILLIC`

    @classmethod
    def choose(cls, named: str | None, prompts: Sequence[str]) -> "Language":
        """Returns the language that was named, or else that of most of the prompts."""
        scripts = Counter(filter(None, map(_script, prompts)))
        if named or not scripts:
            return cls(f"Users write in {named or 'English'}.")
        script = scripts.most_common(1)[0][0]
        samples = []
        for prompt in prompts:
            if _script(prompt) == script:
                samples.append(readable(shorten(prompt, 100)))
        quoted = " and ".join(samples[:_SAMPLES])
        return cls(f"Users write in the same language as {quoted}.", script)

    def fits(self, prompt: str) -> bool:
        return self.script is None or _script(prompt) == self.script


def _script(text: str) -> str | None:
    """Returns a text's script. Latin counts only alone, as ids and brands use it everywhere."""
    scripts: Counter[str] = Counter()
    for char in filter(str.isalpha, unicodedata.normalize("NFKC", text[:500])):
        script = unicodedata.name(char, "").partition(" ")[0]
        if script.startswith(("HIRAGANA", "KATAKANA")):
            script = "CJK"
        scripts[script] += 1
    if not scripts:
        return None
    for script, letters in scripts.most_common():
        if script != "LATIN" and letters > 1:
            return script
    return "LATIN"


@dataclass(frozen=True)
class Tasks:
    language: Language
    system: str | None  # the suite's

    def drafting(
        self, gap: Gap, styles: dict[str, str], avoid: Sequence[str], attempt: int
    ) -> Task:
        """Returns the task of drafting one prompt in each style."""
        lines = _goal(gap)
        lines.append(
            "Each message is typed to the assistant by another user, and is about another thing. "
            "Answer with a JSON object that has one message under each key:"
        )
        lines += [f"- {key}: {style}" for key, style in styles.items()]
        if avoid:
            shown = [shorten(prompt, 120) for prompt in avoid[-_MOST_TO_AVOID:]]
            lines.append(f"Write nothing like these: {readable(shown)}")
        fields = {key: {"type": "string"} for key in styles}
        tokens = _TOKENS_A_PROMPT * len(styles)
        return Task(
            self._instructions(gap),
            "\n".join(lines),
            fields,
            tokens,
            temperature=0.6,
            attempt=attempt,
        )

    def labelling(self, gap: Gap, prompt: str) -> Task:
        """Returns the task of labelling a prompt. Nothing in it tells what it was drafted for."""
        text = (
            f"A user writes: {readable(prompt)}\n"
            f"Which tool should the assistant call first? Say {NO_TOOL} if it can reply without "
            'any. Answer with a JSON object: {"tool": NAME}'
        )
        names = [*(tool.name for tool in gap.shown), NO_TOOL]
        fields = {"tool": {"type": "string", "enum": names}}
        return Task(self._instructions(gap), text, fields, 10, temperature=0)

    def _instructions(self, gap: Gap) -> str:
        lines = ["You help to test an AI assistant that picks tools for its users' messages."]
        if self.system:
            lines.append(f"The assistant is told: {readable(one_line(self.system, 400))}")
        lines.append("Its tools:")
        for tool in gap.shown:
            lines.append(f"- {tool.name}: {one_line(tool.description or '', _LISTED_LENGTH)}")
        lines.append(
            "Real users know nothing of these tools. They say in their own everyday words what "
            "they want, with specific made-up names and numbers, and never with placeholders. "
            + self.language.instruction
        )
        return "\n".join(lines)


def choose_styles(gap: Gap, start: int, wanted: int, *, with_boundary: bool) -> dict[str, str]:
    """Returns so many styles by their keys, taking them in turn from the one at `start`."""
    styles = {}
    choices = list(_STYLES.items())
    if gap.label == NO_TOOL:
        choices = list(_NEAR_MISS_STYLES.items())
    elif with_boundary and gap.look_alike:
        styles[BOUNDARY] = (
            f"it could be mistaken for a job for {gap.look_alike.name}, but one detail shows that "
            f"it needs {gap.tool.name}"
        )
    for number in range(min(wanted, MOST_AT_ONCE) - len(styles)):
        key, style = choices[(start + number) % len(choices)]
        if key in styles:
            key += "_2"
        styles[key] = style
    return styles


def _goal(gap: Gap) -> list[str]:
    name = gap.tool.name
    description = one_line(gap.tool.description or "", _FULL_LENGTH)
    if gap.label == NO_TOOL:
        return [
            f"Write messages from users that touch the subject of {name}, but that need no tool: "
            "nothing has to be looked up or done, and the assistant replies in words alone."
        ]
    lines = [f"Write messages from users for which the assistant must call {name}, and no other."]
    if description:
        lines.append(f"What it does: {description}")
    lines.append("Each message must plainly ask for that, so that no other tool would do.")
    if required := _required_arguments(gap.tool):
        lines.append(f"Each message must mention a concrete value for: {'; '.join(required)}.")
    lines.append("Don't name the tool, and don't copy its description.")
    return lines


def _required_arguments(tool: Tool) -> list[str]:
    schema = tool.parameters or {}
    described = []
    for name in required_of(schema):
        member = wire.as_object(properties_of(schema).get(name))
        hint = wire.as_text(member.get("description"))
        if "enum" in member:
            hint = f"one of {readable(member['enum'])}"
        described.append(f"{name} ({one_line(hint, 80)})" if hint else name)
    return described
