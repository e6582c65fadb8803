"""Masks keys, tokens and passwords: by a variable that holds them, or else by how they look."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Literal

from misroute.apis.credentials import masked
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import map_texts, readable, texts_in
from misroute.core.secrets import is_secret_name, scrub
from misroute.core.vault import Vault
from misroute.files.dotenv import dotenv_variables
from misroute.importers.new_cases import Imported, NewCase
from misroute.tools.loading import masked_tool

MARK = "[redacted]"

_PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)|pwd|kennwort|mot de passe|contraseña|senha|wachtwoord"
    r"|hasło|пароль|パスワード|密码|密碼|비밀번호"
)
# Whatever stands under such a name is secret. Under `key` or `token`, it must look random.
_SURE_NAME = re.compile(
    rf"(?:{_PASSWORD}|secret|(?:api|access|private|secret)_?key|(?<![a-z])(?:cvv|cvc|pin|otp)"
    r"|(?:access|refresh|auth|api|session|bearer)_?token|^authorization)s?$"
)
_HARMLESS_NAME = re.compile(r"page|next|cursor|continuation|idempotency|public|object|issue")
_VALUE = r"""(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"'`,;，。、\\]{1,8000}))"""
_NAMED = re.compile(r"""(?<![\w-])([\w-]{1,60})\\?["']? ?[:=]>? ?\\?""")
_TOLD = re.compile(
    rf"(?:{_PASSWORD})"
    rf"(?: ?([:：]) ?|(?: (?:is|was|to|ist|lautet|est|es|é):?)? |[は是为] ?){_VALUE}",
    re.I,
)
_MENTIONED = re.compile(
    r"\b(?:key|token|secret|bearer|basic)\b(?: [a-z]+){0,3}?[ :=`'\"]+([\w.~+/=-]{16,})", re.I
)
_SHAPES = re.compile(
    r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z))"
    r"|(?<![\w-])(eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*)"
    r"|://[^\s/:@]{0,100}:([^\s/]{1,200})@"
    r"|[?&](?i:[\w-]{0,30}(?:signature|credential|security-token)|sig)=([^\s&\"'<>)]+)"
    r"|(?i:authorization)[\"']?: ?[\"']?(?i:bearer|basic|token) ([\w.~+/=-]+)"
    r"|\bBearer ((?=[\w.-]{0,40}\d)[\w.~+/=-]{8,})|(?i:\bcv[vc]2? (?:is )?)(\d{3,4})\b"
    r"|(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)"
    r"|(?<![\w-])((?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|xox[a-z]-|xapp-|AIza|ya29\."
    r"|whsec_|shpat_|(?:hf|gsk|npm)_(?=[^\W_]{30}))(?=[a-z_-]{0,60}[A-Z\d]|\w{16})[\w-]{12,})",
    re.A,
)
_LONG_WORD = re.compile(r"[\w.:-]{19,}[\w]", re.A)
_AWS_SECRET = re.compile(r"(?<![\w/+])[A-Za-z\d/+]{40}(?![\w/+])")  # it has no prefix
_NO_SECRET = re.compile(
    r"(?i)[$<\[{*].*[>\]}*]|\$[A-Z_]+|true|false|null|none|bearer|basic|string|required"
    r"|i|it|the|my|how|what|why|can|please"  # as in "Forgot password: how ..."
)
_VENDORS = "aws discord github_token gitlab_token mailchimp pypi_token sendgrid telegram_token"
_LONGEST_KEY = 500


def replaced(text: str, changes: list[tuple[int, int, str]]) -> str:
    """Returns the text with a new one for each span. Spans that overlap share the first's."""
    pieces = []
    done = 0
    for start, end, new in sorted(changes):
        if start >= done:
            pieces += [text[done:start], new]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def project_vault(folder: Path, root: Path) -> Vault:
    return Vault([*dotenv_variables(folder), *dotenv_variables(root)])


def mask_secrets(imported: Imported, vault: Vault) -> None:
    """Puts `${NAME}` in the place of each secret that a log or a sheet holds."""
    imported.model = masked(imported.model, vault)
    catalogues: dict[Catalogue, Catalogue] = {}
    for case in imported.cases:
        case.system = masked(case.system, vault)
        for part in (case.messages, case.checks, case.comments):
            vault.mask_inside(part)
        if tools := case.catalogue:
            if tools not in catalogues:
                catalogues[tools] = Catalogue([masked_tool(tool, vault) for tool in tools])
            case.catalogue = catalogues[tools]


def mask_keys(case: NewCase) -> bool:
    """Masks the keys in a case that a person typed, and says whether it had any."""
    parts = [case.messages, case.checks, case.comments, case.id]
    keys = set()
    for text in map(scrub, [*texts_in(parts), readable(case.checks)]):
        for start, end in keys_in(text):
            if end - start > 5 and not re.fullmatch(r"[A-Za-z_ -]{1,15}", text[start:end]):
                keys.add(text[start:end])
    if keys:
        pattern = re.compile("|".join(map(re.escape, sorted(keys, key=len, reverse=True))))
        parts = map_texts(parts, partial(pattern.sub, MARK))
        case.messages, case.checks, case.comments, case.id = parts
    return bool(keys)


@lru_cache(maxsize=256)  # most requests share their system prompt
def keys_in(text: str, name: str = "") -> tuple[tuple[int, int], ...]:
    """Returns the span of each secret. `name` is the key under which the text stands in JSON."""
    return tuple(_spans(text, name))


def _spans(text: str, name: str) -> Iterator[tuple[int, int]]:
    if name and _is_secret(name, text):
        yield 0, len(text)
    for found in _SHAPES.finditer(text):
        if not _NO_SECRET.fullmatch(found[found.lastindex or 0]):
            yield found.span(found.lastindex or 0)
    for named in _NAMED.finditer(text):
        if _name_kind(named[1]) and (given := re.compile(_VALUE).match(text, named.end())):
            start, end = given.span(given.lastindex or 0)
            if text[named.start() - 1 : named.start()] in ("?", "&"):
                end = start + len(text[start:end].partition("&")[0])
            if _is_secret(named[1], text[start:end]):
                yield start, end
    for found in _TOLD.finditer(text):
        value = found[found.lastindex or 0]
        is_no_word = len(value) > 5 and re.search(r"[\d@#$%&*_]", value)
        if (found[1] or is_no_word) and not _NO_SECRET.fullmatch(value):
            yield found.span(found.lastindex or 0)
    for found in _MENTIONED.finditer(text):
        if _looks_random(found[1]):
            yield found.span(1)
    for word in _LONG_WORD.finditer(text):
        if any(pattern.search(word[0][:_LONGEST_KEY]) for pattern in _vendor_patterns()):
            yield word.span()
    if "AKIA" in text or "ASIA" in text:
        yield from (found.span() for found in _AWS_SECRET.finditer(text))


def _is_secret(name: str, value: str) -> bool:
    kind = _name_kind(name)
    if not kind or not value or _NO_SECRET.fullmatch(value[:_LONGEST_KEY]):
        return False
    return kind == "sure" or _looks_random(value)


@lru_cache(maxsize=1024)
def _name_kind(name: str) -> Literal["sure", "likely", None]:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", name).lower()
    if _SURE_NAME.search(name):
        return "sure"
    if is_secret_name(name) and not _HARMLESS_NAME.search(name):
        return "likely"
    return None


def _looks_random(value: str) -> bool:
    """Whether it has a stretch of letters and digits that no name, path or date would have."""
    if len(value) < 16 or " " in value:
        return False
    return len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z]", value)) >= 3 or bool(
        re.search(r"[A-Za-z]\d{6}|\d{6}[A-Za-z]|[A-Za-z]{16}", value)
    )


@cache
def _vendor_patterns() -> list[re.Pattern[str]]:
    """Returns patterns of detect-secrets. Its scanner, which can ask a vendor, is not used."""
    patterns = []
    for vendor in _VENDORS.split():
        for detector in vars(import_module(f"detect_secrets.plugins.{vendor}")).values():
            if isinstance(getattr(detector, "denylist", None), list | tuple):
                patterns += detector.denylist
    return patterns
