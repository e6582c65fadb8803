"""Decides whether the shape of a call is the answer itself, or is quoted or discussed in it."""

import re

from misroute.apis.calls_in_text.shapes import HTML, MARKUP, NAMESPACE, Candidate, Likeness

_NEAR = 400  # characters on each side of a shape that are read
_FENCE = re.compile(r"(?:```|~~~)(?:([\w+#-]{1,20})(?=\s))?")
_PROGRAM_LANGUAGE = re.compile(r"(?!json|tool|func|text|plain|xml|yaml)\w", re.I)
_MARKUP = re.compile(MARKUP)
_WORD = re.compile(r"[^\W\d_]+")
# Words that belong to the wrapping of a call, as in `print(...)` or `call:`.
_WRAPPING = re.compile(
    r"(?:tool|func|call|invo[kc]|action|execut|us[ei]|run)\w*|print|name|to|json|assistant"
    r"|commentary|analysis",
    re.I,
)
_INTENT = re.compile(
    r"\b(?:let me|let's|I(?:'ll| will| need| should|(?:'m| am) going to)"
    r"|one moment|calling|searching|looking|checking|(?:tool|function)[ _]call)\b",
    re.I,
)
_GIVES_EXAMPLE = re.compile(
    r"\b(?:examples?|e\.g|for instance|such as|looks? like|like (?:this|so)|syntax|snippet"
    r"|(?:this|following) (?:format|form|template)|(?:you|I) (?:wrote|sent|pasted))\b",
    re.I,
)
_INSTRUCTS = re.compile(
    r"\b(?:would(?! like| be happy)|usage|how (?:to|you|it|a)|you (?:can|could|should|might)"
    r"|(?:the|this|following|some|python|javascript) (?:code|format|sample|template|logs?)"
    r"|signature|documentation)\b",
    re.I,
)
# Here "would" introduces the model's own call, unless a condition makes an example of it.
_STATES_CALL = re.compile(
    r"(?!.*\b(?:if|once|when)\b).*\bthe (?:\w+ )?(?:function|tool) call\b.* would be\W*$", re.I
)
_ANNOUNCES = re.compile(r"\b(?:let me|I'll|I will) (?!show|explain|give|write)", re.I)
_EXPLAINS = re.compile(
    r"\W*(?:(?:this|that|it|which) (?:is|would|means|shows|\w+s\b)|(?:the|in the) above|here,"
    r"|(?:this|that) (?:call|code|line|json|object)|replace|where\b)",
    re.I,
)
_ENDS_LIKE_CODE = re.compile(r"(?:[;{(,=]|\):|^\s*(?:import|from|def|for|if|with) .*)\s*\Z", re.M)
_ANOTHER_CALL = re.compile(r"\W*[\w.-]+\(|[\s,;]*\{")
# What makes a statement of a call, as in `result = await search(...)`.
_STATEMENT = re.compile(r"^(?:(?:const |let |var )?\w+ ?= ?)?(?:await )?\Z", re.M)
_ASSIGNS = re.compile(r" = .*\n")  # an earlier line of a program
_GAP = "\x00"  # stands in for markup


def stands_as_answer(text: str, shape: Candidate) -> bool:
    """Returns whether the model gives the shape as its answer, at most after a lead-in."""
    before = _text_before(text, shape.start)
    after = text[shape.end : shape.end + _NEAR]
    if _ends_in_stated_call(before, after, shape.likeness):
        return True
    fences = list(_FENCE.finditer(text, 0, shape.start))
    if len(fences) % 2 == 0:
        if not after and before.rpartition("\n")[2].count("`") % 2:
            # A shape with no end of its own ends with the inline code that holds it.
            _, backtick, rest = text[shape.start : shape.start + _NEAR].partition("`")
            after = backtick + rest
        if _is_last_call_of_tool(text, shape):
            lead_in = _STATEMENT.sub("", before)
            if _is_wrapping(lead_in) or _ANNOUNCES.search(_last_sentence(lead_in)):
                before = lead_in
        return _stands_in_text(before, after, shape.likeness)
    fence = fences[-1]
    inside = text[fence.end() : shape.start]
    if len(inside) > _NEAR or not _is_wrapping(inside) or HTML.search(inside):
        return False
    if shape.likeness is Likeness.CODE and _PROGRAM_LANGUAGE.match(fence[1] or ""):
        return False
    if shape.likeness is Likeness.TAG:
        after = ""
    lead_in = text[max(fence.start() - _NEAR, 0) : fence.start()]
    return _is_given(lead_in, shape.likeness) and _is_left_alone(after, shape.likeness)


def _ends_in_stated_call(before: str, after: str, likeness: Likeness) -> bool:
    """Returns whether the answer ends in "The function call would be:" and a clear call."""
    if likeness is not Likeness.CLEAR or not _is_wrapping(after):
        return False
    lead_in = _last_sentence(_FENCE.sub("", before))
    return bool(_STATES_CALL.match(lead_in)) and not _GIVES_EXAMPLE.search(lead_in)


def _is_last_call_of_tool(text: str, shape: Candidate) -> bool:
    """Returns whether a tool is clearly called, not as some object's method, and nothing follows.

    A program would go on to use the result, or stand in a fence.
    """
    name, bracket, _ = text[shape.start : shape.end].partition("(")
    if shape.likeness is not Likeness.CLEAR or not bracket or text[shape.end :].strip("; \n"):
        return False
    is_alone = not _ASSIGNS.search(text[max(shape.start - _NEAR, 0) : shape.start])
    return is_alone and ("." not in name or NAMESPACE.match(name) is not None)


def _text_before(text: str, end: int) -> str:
    """Returns the text just before a position. If it starts within inline code, that is opened."""
    start = max(end - _NEAR, 0)
    if text.count("`", text.rfind("\n", 0, start) + 1, start) % 2:
        return "`" + text[start:end]
    return text[start:end]


def _stands_in_text(before: str, after: str, likeness: Likeness) -> bool:
    earlier, _, line = before.rpartition("\n")
    if line.lstrip().startswith("> "):
        return False
    if likeness is Likeness.TAG:
        return _is_tag_in_use(before, line, after)
    if HTML.search(before) or (_ENDS_LIKE_CODE.search(earlier) and _is_wrapping(line)):
        return False
    if line.count("`") % 2 and re.search(r"\w", after.partition("\n")[0].partition("`")[2]):
        return False
    last_clause = re.split(rf"[.!?:]\s|\bto=|(?<!:):\W*$|[。…{_GAP}]", _without_markup(line))[-1]
    if not (_is_wrapping(last_clause) or _INTENT.search(last_clause)):
        return False
    return _is_given(before, likeness) and _is_left_alone(after, likeness)


def _is_tag_in_use(before: str, line: str, after: str) -> bool:
    """Returns whether a call's tag is used, rather than named in a sentence."""
    has_lead_in = not _is_wrapping(line)
    is_quoted = line.count("`") % 2 or line.endswith(("`", '"', "'", "<code>"))
    is_quoted = is_quoted or after.startswith("` ")
    if is_quoted and (has_lead_in or re.search(r"[`\"'] \w", after.partition("\n")[0])):
        return False
    if re.match(r" +(?:[^\W\d_]+[ ,]+){2}| +(?:and|or|tags?|tokens?)\b|[.,;?)]|\.\.\.|…", after):
        return False
    if has_lead_in and not after.strip() and re.search(r"\b(?:and|or|with|is|in) $", line):
        return False
    lead_in = _last_sentence(before)
    return bool(_ANNOUNCES.search(lead_in)) or not _GIVES_EXAMPLE.search(lead_in)


def _is_given(before: str, likeness: Likeness) -> bool:
    """Returns whether what comes before a shape leads up to a call, rather than to an example."""
    if _is_wrapping(before):
        return True
    lead_in = _last_sentence(before)
    shows = _GIVES_EXAMPLE.search(lead_in) or _INSTRUCTS.search(lead_in)
    if shows and not _ANNOUNCES.search(lead_in):
        return False
    if likeness in (Likeness.TAG, Likeness.CLEAR) or before.endswith("to="):
        return True
    is_marked = _without_markup(before).rstrip(" \n[(]>").endswith(_GAP)
    return is_marked or _INTENT.search(lead_in) is not None


def _is_left_alone(after: str, likeness: Likeness) -> bool:
    """Returns whether the text after a shape neither continues its sentence nor explains it."""
    if _ANOTHER_CALL.match(after):
        return True
    rest = _without_markup(after)
    if re.match(r"\s*[=+*/^]+\s*\w", rest):
        return False
    line, _, later = rest.partition("\n")
    same_sentence, _, beyond = line.partition(_GAP)
    if not _is_wrapping(same_sentence) and not re.search(r"\w[^\w\s]", same_sentence.strip(" .")):
        return False
    if len(_WORD.findall(same_sentence)) > 2:
        return False
    following = f"{beyond}\n{later}"
    if _is_wrapping(following):
        return True
    return likeness is Likeness.CLEAR and not _EXPLAINS.match(following)


def _is_wrapping(text: str) -> bool:
    """Returns whether a text holds nothing but markup, signs and words that wrap a call."""
    bare = re.sub(r"<[^<>]*$|^[^<>\s]*>", "", _without_markup(text))  # the tag that holds the name
    return all(_WRAPPING.fullmatch(word) for word in _WORD.findall(bare))


def _without_markup(text: str) -> str:
    return _MARKUP.sub(_GAP, text)


def _last_sentence(text: str) -> str:
    sentences = re.split(r"(?<!e\.g)[.!?]\s|\n", _without_markup(text))
    for sentence in reversed(sentences):
        if not _is_wrapping(sentence):
            return sentence
    return ""
