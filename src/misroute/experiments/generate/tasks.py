"""What the writer is told: once to draft prompts, and once more to label each of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from misroute.apis import wire
from misroute.core.jsontext import readable
from misroute.core.outcomes import NO_TOOL
from misroute.core.text import one_line, shorten
from misroute.core.tool import Tool
from misroute.engine.writing import Task
from misroute.experiments.generate.gaps import Gap
from misroute.experiments.generate.language import Language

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
    properties = wire.as_object(schema.get("properties"))
    required = schema.get("required")
    described = []
    for name in required if isinstance(required, list) else []:
        member = wire.as_object(properties.get(str(name)))
        hint = wire.as_text(member.get("description"))
        if "enum" in member:
            hint = f"one of {readable(member['enum'])}"
        described.append(f"{name} ({one_line(hint, 80)})" if hint else str(name))
    return described
