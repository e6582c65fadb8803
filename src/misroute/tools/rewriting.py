"""Puts a tool's new description into the text of its source. No other character changes.

Each function returns None if it can't tell where the old description stands.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from misroute.core.catalogue import BEFORE_WHEN_TO_USE, WHEN_TO_USE
from misroute.core.text import BOM

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_JSON_NULL = re.compile(r'"description"\s*:\s*(null)')
_YAML_NULL = "tag:yaml.org,2002:null"
_SKILL_VALUE = r"[ \t]*:[ \t]*(.*?(?:(?:\r?\n[ \t]*)*\r?\n(?:[ \t]+\S|- ).*?)*)[ \t]*\r?$"
_SKILL_DESCRIPTION = re.compile(f"^description{_SKILL_VALUE}", re.MULTILINE)
_SKILL_WHEN_TO_USE = re.compile(f"^{WHEN_TO_USE}{_SKILL_VALUE}\n", re.MULTILINE)
_FRONT_MATTER = re.compile(r"---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)", re.DOTALL | re.MULTILINE)
_BLOCK_COMMENT = re.compile(r"[|>][-+\d]*([ \t]+#[^\r\n]*)?")


def in_json(text: str, name: str, old: str | None, new: str) -> str | None:
    """Returns JSON with the new description. It tries each string that could be the old one."""
    literal = json.dumps(new, ensure_ascii=text.removeprefix(BOM).isascii())
    if old is None:
        for found in _JSON_NULL.finditer(text):
            attempt = _spliced(text, *found.span(1), literal)
            if _describes(attempt, name, new):
                return attempt
    for found in _JSON_STRING.finditer(text):
        value = json.loads(found[0], strict=False)
        if value == old:
            attempt = _spliced(text, *found.span(), literal)
        elif value == name and old is None:
            attempt = _spliced(text, found.end(), found.end(), f', "description": {literal}')
        else:
            continue
        if _describes(attempt, name, new):
            return attempt
    return None


def _describes(text: str, name: str, description: str) -> bool:
    objects: list[dict[str, Any]] = []
    try:
        json.loads(text.removeprefix(BOM), object_hook=objects.append)
    except ValueError:
        return False
    for each in objects:
        if each.get("name") == name and each.get("description") == description:
            return True
    return False


def in_yaml(text: str, name: str, old: str | None, new: str) -> str | None:
    """Returns a YAML file of tools, or a suite, with the new description."""
    try:
        top = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.YAMLError:
        return None
    if isinstance(top, yaml.MappingNode):
        top = _members(top).get("tools", top)  # a suite's cases and variants name tools too
    for mapping in _mappings(top):
        members = _members(mapping)
        if "name" not in members or members["name"].value != name:
            continue
        node = members.get("description")
        if node is None and old is None:
            return _with_key_before(text, mapping, f"description: {_yaml_string(new)}")
        if node is not None and (node.value == old or node.tag == _YAML_NULL):
            return _with_scalar(text, node, new)
    return None


def in_skill(text: str, new: str, when_to_use: str) -> str | None:
    """Returns a SKILL.md of which a model is told just `new`.

    Its `when_to_use` stays if `new` still ends in it. Otherwise the description takes its place.
    """
    if "\r" in text and "\n" not in text:  # its lines end in CR alone
        rewritten = in_skill(text.replace("\r", "\n"), new, when_to_use)
        return rewritten and rewritten.replace("\n", "\r")
    matter = _FRONT_MATTER.search(text)
    if matter is None:
        return None
    fields = matter[1]
    if when_to_use and new.endswith(BEFORE_WHEN_TO_USE + when_to_use):
        new = new.removesuffix(BEFORE_WHEN_TO_USE + when_to_use)
    elif when_to_use:
        fields = _SKILL_WHEN_TO_USE.sub("", fields)
    line = _SKILL_DESCRIPTION.search(fields)
    if line is None:
        return None
    try:
        entry: Any = yaml.compose(line[0], Loader=yaml.SafeLoader)
    except yaml.YAMLError:  # an unquoted colon, which hosts accept
        rewritten = _spliced(fields, *line.span(1), _yaml_string(new))
    else:
        if rewritten := _with_scalar(line[0], _members(entry)["description"], new):
            rewritten = _spliced(fields, *line.span(), rewritten)
    return rewritten and _spliced(text, *matter.span(1), rewritten)


def line_end_of(text: str) -> str:
    if "\r\n" in text:
        return "\r\n"
    return "\n"


def _members(mapping: yaml.MappingNode) -> dict[str, yaml.Node]:
    return {str(key.value): value for key, value in mapping.value}


def _mappings(node: yaml.Node | None) -> Iterator[yaml.MappingNode]:
    children = []
    if isinstance(node, yaml.MappingNode):
        yield node
        children = list(_members(node).values())
    elif isinstance(node, yaml.SequenceNode):
        children = node.value
    for child in children:
        yield from _mappings(child)


def _with_scalar(text: str, node: yaml.Node, new: str) -> str | None:
    written = text[node.start_mark.index : node.end_mark.index].rstrip()
    if written.startswith(("&", "!")):  # other places may share it
        return None
    literal = _yaml_string(new)
    if not written:  # nothing follows the colon
        literal = f" {literal}"
    if block := _BLOCK_COMMENT.match(written):
        literal += block[1] or ""
    return _spliced(text, node.start_mark.index, node.start_mark.index + len(written), literal)


def _with_key_before(text: str, mapping: yaml.MappingNode, entry: str) -> str:
    first = mapping.value[0][0].start_mark
    gap = ", "
    if not mapping.flow_style:
        gap = line_end_of(text) + " " * first.column
    return _spliced(text, first.index, first.index, entry + gap)


def _yaml_string(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**30).strip()


def _spliced(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + new + text[end:]
