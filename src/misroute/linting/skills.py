"""Holds skills against the limits of the Agent Skills standard."""

import unicodedata
from collections.abc import Iterator, Mapping

from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject, readable
from misroute.core.skills import LONGEST_TEXT, WHEN_TO_USE
from misroute.core.text import shorten
from misroute.core.tool import Tool
from misroute.files.front_matter import read_front_matter
from misroute.files.yamlfile import locate
from misroute.linting import rules
from misroute.linting.findings import Finding
from misroute.tools.skills import is_skill_file

_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 1024
_LONGEST_COMPATIBILITY = 500


def check_skill(skill: Tool) -> Iterator[Finding]:
    """Checks what a model is told of a skill."""
    if problem := _name_problem(skill.name):
        yield Finding(rules.INVALID_SKILL_NAME, f"{shorten(skill.name, 70)} {problem}", skill)
    length = len(skill.description or "")
    if not length:
        yield Finding(rules.INVALID_SKILL_DESCRIPTION, f"{skill.name} has no description", skill)
    elif length > LONGEST_TEXT:
        message = _too_long("description", skill, length, _LONGEST_DESCRIPTION)
        message += f", or {LONGEST_TEXT:,} together with `{WHEN_TO_USE}`"
        yield Finding(rules.INVALID_SKILL_DESCRIPTION, message, skill)


def check_files(places: Mapping[Tool, Location | None]) -> Iterator[Finding]:
    """Checks the rest of each skill's front matter."""
    for skill, at in places.items():
        if not (skill.is_skill and at and is_skill_file(at.path)):
            continue
        fields: JsonObject = read_front_matter(at.path) or {}
        folder = at.path.parent.name
        if not fields.get("name"):
            message = f"{skill.name} has no `name`, and goes by that of its folder"
            yield Finding(rules.SKILL_FRONT_MATTER, message, skill)
        elif unicodedata.normalize("NFKC", skill.name) != unicodedata.normalize("NFKC", folder):
            message = f"{skill.name} lies in a folder of another name, {folder}"
            where = locate(fields, "name", default=at)
            yield Finding(rules.SKILL_FRONT_MATTER, message, skill, at=where)
        length = len(str(fields.get("description") or "").strip())
        is_reported = len(skill.description or "") > LONGEST_TEXT  # by `check_skill`
        if length > _LONGEST_DESCRIPTION and not is_reported:
            message = _too_long("description", skill, length, _LONGEST_DESCRIPTION)
            yield Finding(rules.INVALID_SKILL_DESCRIPTION, message, skill)
        length = len(str(fields.get("compatibility") or "").strip())
        if length > _LONGEST_COMPATIBILITY:
            message = _too_long("compatibility", skill, length, _LONGEST_COMPATIBILITY)
            where = locate(fields, "compatibility", default=at)
            yield Finding(rules.SKILL_FRONT_MATTER, message, skill, at=where)


def _name_problem(name: str) -> str | None:
    if len(name) > _LONGEST_NAME:
        return f"has {len(name)} characters; the limit is {_LONGEST_NAME}"
    for character in unicodedata.normalize("NFKC", name):
        if character.isupper() or not (character.isalnum() or character == "-"):
            return f"has {readable(character)} in its name"
    if "" in name.split("-"):
        return "has a hyphen at an end of its name, or two in a row"
    return None


def _too_long(key: str, skill: Tool, length: int, limit: int) -> str:
    return f"the {key} of {skill.name} has {length:,} characters; the limit is {limit:,}"
