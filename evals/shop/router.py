"""A keyword filter, for when the shop has more tools than a small model can choose from."""

import re
from typing import Any

MOST_TOOLS = 5
_FILLER = {"the", "and", "for", "use", "when", "user", "not", "what", "how", "you", "are", "one"}


def shortlist(messages: list[dict[str, Any]], tools: list[dict[str, Any]]) -> list[str]:
    """The tools that share the most words with what the user said last."""
    said = words([each["content"] for each in messages if each["role"] == "user"][-1])
    functions = [tool["function"] for tool in tools]
    scores = {
        each["name"]: 2 * len(said & words(each["name"])) + len(said & words(each["description"]))
        for each in functions
    }
    ranked = sorted(scores, key=lambda name: -scores[name])
    return [name for name in ranked[:MOST_TOOLS] if scores[name]]


def words(text: str) -> set[str]:
    words = set(re.findall("[a-z]{3,}", text.lower())) - _FILLER
    return {word.removesuffix("s") for word in words}
