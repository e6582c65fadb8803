"""Finds descriptions that send the model to a deprecated tool."""

import re
from collections.abc import Iterator

from misroute.core.tool import Tool
from misroute.core.words import words
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer

_RETIRED = r"(?:deprecated|obsolete|no longer supported)"
_IS_RETIRED = rf"(?:is|was|has been|will be)(?: now| being)? {_RETIRED}"
# What a tool says of itself, unlike "List deprecated packages" or "`sort` is deprecated".
_ADMISSION = re.compile(
    rf"(?:^|[.!\n])[\W_]{{0,8}}(?:(?:note|warning)\W{{1,4}})?{_RETIRED}"
    r"(?! +(?!(?:in|since|as|use|please|and|tool|function|alias|do)\b)\w)"
    rf"|[(\[]{_RETIRED}(?:[)\]] *(?:$|[.\n])|[,;:] use)"
    rf"|\bthis(?: (?:tool|function|endpoint|method|command|api|skill))? {_IS_RETIRED}"
    r"|(?:^|[。【\[(（]|[此该本](?:工具|接口|函数))已(?:弃用|废弃|过时)",
    re.IGNORECASE,
)
_OPENING = r"\s*(?:the\s+)?(?:old\s+|legacy\s+)?[`'\"“]?$"
_WARNS_OFF = re.compile(
    r"(?:\b(?:replaces|supersedes|instead of|than|unlike|over|avoid|formerly|deprecated|not|never"
    r"|(?:not|never|don't) (?:use|call)|(?:successor|replacement) (?:to|of|for))"
    rf"|取代|替代|代替|不要(?:使用|用|调用)){_OPENING}",
    re.IGNORECASE,
)
_ADVISES = re.compile(rf"(?:\b(?:use|using|call|calling|see|via|try|prefer)|用){_OPENING}|`$", re.I)
_CALLED_RETIRED = re.compile(
    rf"[`'\"”]?(?: tool)?,? (?:(?:which )?{_IS_RETIRED}|\({_RETIRED})", re.IGNORECASE
)
_REACH = 40  # characters before the name


def check(offer: Offer) -> Iterator[Finding]:
    deprecated = [tool for tool in offer.catalogue if _is_deprecated(tool)]
    if not deprecated:
        return
    for tool in offer.catalogue:
        prose = parts.prose_of(tool)
        for other in deprecated:
            if other is not tool and _points_at(prose, other.name):
                message = f"{tool.name} points at {other.name}, which is deprecated"
                yield Finding(rules.DEPRECATED_TOOL_MENTIONED, message, tool, other)


def _is_deprecated(tool: Tool) -> bool:
    description = tool.description or ""
    if tool.annotations.get("deprecated") is True or _ADMISSION.search(description):
        return True
    if isinstance(tool.parameters, dict) and tool.parameters.get("deprecated") is True:
        return True
    own_mentions = _places(description, tool.name)
    return any(_CALLED_RETIRED.match(description, end) for _, end in own_mentions)


def _points_at(prose: str, name: str) -> bool:
    """Whether the prose names the tool, other than to warn of it. A plain word takes a "use"."""
    for start, end in _places(prose, name):
        reach = max(start - _REACH, 0)
        if _WARNS_OFF.search(prose, reach, start) or _CALLED_RETIRED.match(prose, end):
            continue
        if len(words(name)) > 1 or _ADVISES.search(prose, reach, start):
            return True
    return False


def _places(prose: str, name: str) -> list[tuple[int, int]]:
    if not name or name not in prose:
        return []
    pattern = rf"(?<![A-Za-z0-9_-]){re.escape(name)}(?![A-Za-z0-9_-])"
    return [found.span() for found in re.finditer(pattern, prose)]
