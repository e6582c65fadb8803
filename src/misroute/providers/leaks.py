"""Tells a reply from the model's thinking, and from a call that leaked into the text."""

import re
from collections.abc import Collection

_MARKUP = re.compile(
    r"<\|?tool_calls?(_begin|s_section_begin)?\|?>|</tool_call>|\[TOOL_CALLS\]|<function=|<\|python_tag\|>"
    r"|<function_calls?>|<invoke name=|\bto=functions\."
    r"|[|\uff5c]DSML[|\uff5c]|<[|\uff5c]tool\u2581calls?\u2581begin",
    re.I,
)
# A JSON object with a name, whole or not: a call with broken JSON has leaked all the same.
_NAME = re.compile(r"""[{,]\s*["']name["']\s*:\s*["'](?:functions\.)?([^"'\n]{1,128})["']""")
_CALL = r"(?:functions\.)?([\w.-]{1,128})\([^()]*\)"
_PYTHON_CALL = re.compile(rf"(?:```\w*\s+)?\[?{_CALL}(?:,\s*{_CALL})*\]?\s*(?:```)?")


def without_thinking(text: str) -> tuple[str, str]:
    """The reply, and any thinking that was never closed. Closed blocks are dropped."""
    reply = []
    *closed, rest = text.split("</think>")
    for part in closed:
        before, opened, _ = part.partition("<think>")
        if opened:  # else all of it is thinking: some templates open the block in the prompt
            reply.append(before)
    last, _, unclosed = rest.partition("<think>")
    return "".join([*reply, last]).strip(), unclosed


def has_leaked_call(text: str, offered: Collection[str]) -> bool:
    """Returns whether the text holds a call. Prose that only mentions a tool's name does not."""
    if _MARKUP.search(text) or any(name in offered for name in _NAME.findall(text)):
        return True
    bare = _PYTHON_CALL.fullmatch(text.strip())
    return bare is not None and bare[1] in offered
