"""Tells a reply from the thinking that a server left in the model's text."""

import re

_NAMES = (
    r"(?:\w{1,16}:)?(?:think(?:ing)?|thoughts?|reasoning|reflection|scratch_?pad|inner_monologue)"
)
_TAG = re.compile(
    rf"[<\[◁][|\uff5c]?(?:(?P<closes>/|end_(?:of_)?)|(?:begin|start)_(?:of_)?)?"
    rf"(?P<name>{_NAMES})(?:(?P<ends>_end)|_start|_begin)?[|\uff5c]?[>\]▷]",
    re.I,
)
# Some models name a channel instead. It lasts until the token that ends the message.
_CHANNEL = re.compile(r"\s*<\|channel\|?>(?:analysis<\|message\|>|thought\b)")
_CHANNEL_END = re.compile(
    r"<channel\|>|<\|end\|>(?:<\|start\|>assistant)?(?:<\|channel\|>final<\|message\|>)?"
)


def without_thinking(text: str) -> tuple[str, str]:
    """Returns the reply, and any thinking that was never closed. Closed blocks are dropped."""
    if channel := _CHANNEL.match(text):
        end = _CHANNEL_END.search(text)
        if end is None:
            return "", text[channel.end() :]
        text = text[end.end() :]
    reply: list[str] = []
    position = 0
    open_name = None
    has_words = False  # whether the reply holds any so far
    for tag in _TAG.finditer(text):
        name = tag["name"].lower()
        closes = tag["closes"] or tag["ends"]
        if open_name is not None:
            if closes and name == open_name:
                open_name = None
                position = tag.end()
        elif _is_quoted(text, tag):
            continue
        elif closes:
            if name.endswith("think") or position == 0:  # the prompt opened the block
                position = tag.end()
        else:
            before = text[position : tag.start()]
            reply.append(before)
            has_words = has_words or bool(before.strip())
            # After a reply has begun, a `<reasoning>` may be an element of the XML that it holds.
            if has_words and name != "think" and not _is_thinking_line(text, tag):
                reply.append(tag[0])
            else:
                open_name = name
            position = tag.end()
    if open_name is not None:
        return "".join(reply).strip(), text[position:]
    return "".join([*reply, text[position:]]).strip(), ""


def text_for_filters(text: str) -> str:
    """Returns the text less its `<think>` blocks only, which is what a suite's filter is given.

    A filter may choose tools by this text, so a change to it would make recordings stale.
    """
    reply = []
    *closed, rest = text.split("</think>")
    for part in closed:
        before, opened, _ = part.partition("<think>")
        if opened:  # else all of it is thinking: some templates open the block in the prompt
            reply.append(before)
    reply.append(rest.partition("<think>")[0])
    return "".join(reply).strip()


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    """Returns whether the tag stands in inline code, or is the text of a Markdown link."""
    before = text[max(tag.start() - 1, 0) : tag.start()]
    after = text[tag.end() : tag.end() + 1]
    if tag[0].startswith("["):
        return after == "(" or before == "`" or not tag[0].isupper()
    return before == "`" and after == "`"


def _is_thinking_line(text: str, tag: re.Match[str]) -> bool:
    """Returns whether the tag starts a line, and has a name that data would hardly use."""
    return text[tag.start() - 1] == "\n" and "think" in tag["name"].lower()
