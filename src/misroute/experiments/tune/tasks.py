"""What the writer is told: to rewrite a description, and to check a rewrite for untrue claims."""

from collections.abc import Mapping, Sequence

from misroute.core.jsontext import readable
from misroute.core.text import one_line, shorten
from misroute.core.tool import Tool
from misroute.experiments.tune.checks import cautions
from misroute.experiments.writing import Task

SUPPORTED, UNSUPPORTED = "supported", "unsupported"

_INSTRUCTIONS = (
    "You edit the descriptions of an AI assistant's tools. The assistant picks a tool by its "
    "description alone. A description must be true: it never claims what the tool can't do."
)
_MOST_PROMPTS = 6
_LONGEST_PROMPT = 300
_LONGEST_SCHEMA = 2000


def rewriting(
    tool: Tool,
    description: str,
    neighbours: Mapping[str, str],
    prompts: tuple[Sequence[str], Sequence[str]],
    attempt: int,
) -> Task:
    """Returns the task of rewriting. `prompts` are those that it missed, and those that it drew."""
    missed, drawn = prompts
    lines = [f"Rewrite the description of the tool {tool.name}.", *_facts(tool, description)]
    lines.append("Other tools, which stay as they are:")
    for name, text in neighbours.items():
        lines.append(f"- {name}: {one_line(text, 200)}")
    if missed:
        lines.append("It should have been picked for these requests, and was not:")
        lines += _listed(missed)
        lines.append("Say what kinds of request it is for, in the words that users use.")
    if drawn:
        lines.append("It was picked for these requests, which are not its job:")
        lines += _listed(drawn)
        lines.append("Make it narrower, so that it no longer seems to fit them.")
    if kept := cautions(tool.description or ""):
        lines.append(f"Keep word for word: {readable(kept)}")
    length = "one short sentence" if attempt % 2 else "at most three sentences"
    lines.append(
        "Add no ability. Copy no name, brand, place or number from a request. Write "
        f"{length}, in the language of "
        'the description. Answer with a JSON object: {"description": TEXT}'
    )
    fields = {"description": {"type": "string"}}
    return Task(_INSTRUCTIONS, "\n".join(lines), fields, 80, temperature=0.5, attempt=attempt)


def checking(tool: Tool, text: str, attempt: int) -> Task:
    """Returns the task of holding a rewrite against the old description and the schema."""
    lines = [f"Check a new description of the tool {tool.name}."]
    lines += _facts(tool, tool.description or "")
    lines.append(f"New description: {readable(text)}")
    lines.append(
        f"Say {UNSUPPORTED} if the new one claims an ability that the tool's name, description and "
        f"parameters don't support, or drops a warning or a limit. Otherwise say {SUPPORTED}: "
        "other words, examples and what it is not for are fine. "
        'Answer with a JSON object: {"verdict": WORD}'
    )
    fields = {"verdict": {"type": "string", "enum": [SUPPORTED, UNSUPPORTED]}}
    return Task(_INSTRUCTIONS, "\n".join(lines), fields, 10, temperature=0, attempt=attempt)


def _facts(tool: Tool, description: str) -> list[str]:
    lines = [f"Description: {readable(description)}"]
    if properties := (tool.parameters or {}).get("properties"):
        lines.append(f"Parameters: {shorten(readable(properties), _LONGEST_SCHEMA)}")
    return lines


def _listed(prompts: Sequence[str]) -> list[str]:
    lines = []
    for prompt in prompts[:_MOST_PROMPTS]:
        lines.append(f"- {readable(one_line(prompt, _LONGEST_PROMPT))}")
    return lines
