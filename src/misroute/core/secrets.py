"""Tells what is a secret, finds it in a text, and keeps it out of whatever is shown.

core/vault.py masks secrets as they enter a suite. `scrub` is the last guard on the way out.
"""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from functools import cache
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import quote, quote_plus, unquote

from misroute.core.jsontext import texts_in

SHORTEST_SECRET = 8  # a shorter value is a placeholder, such as `EMPTY` or `ollama`
PASSWORD = ":password"  # follows a variable's name, for the password inside its value

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?\d*(_|$)"
    r"|(^|_)(PASS|PAT|AUTH|AUTHORIZATION|BEARER|JWT|COOKIE|DSN|WEBHOOK|CONNECTION_STRING)(_|$)"
    r"|_PWD?$"
)
# Such a variable says something about a secret, as `API_KEY_FILE` does, or is another kind of key.
_ABOUT_A_SECRET = re.compile(
    r"(?<!WEBHOOK)_(FILE|PATH|DIR|SOCK|NAME|MODEL|TYPE|URL|URI|ENDPOINT|HOST|DOMAIN|REGION"
    r"|ENV|PREFIX|FIELD|USER|USERNAME|EMAIL|SCOPES?|METHOD|MODE|PROVIDER|VERSION"
    r"|ISS|ISSUERS?|AUD|AUDIENCES?|AUTHORITY|REALM|SUBJECT|ORIGINS?|ALG|ALGORITHMS?|TTL|EXPIRY)$"
    r"|(CLIENT|TENANT|APP|APPLICATION|PROJECT|POOL|ORG|ORGANIZATION|ACCOUNT|USER)_ID$"
    r"|(SORT|CACHE|PARTITION|FOREIGN|ROUTING|PROJECT)_KEY$"
)
_CONNECTION_NAME = re.compile(r"DSN|CONNECTION_?STRING", re.I)
_URL = re.compile(r"(?P<scheme>[\w+:.-]{1,40})://(?P<login>[^/?#\s]*@)?(?P<host>[^/?#\s]*)\S*")
_URL_PASSWORD = re.compile(r"[\w+:.-]{1,40}://[^/:;?\s]*:(?!\d+[/;?])(\S+?)@(?![^/?;\s]*@)")
_SETTINGS = re.compile(r"[\w+:.-]{1,40}://|jdbc:|\w[\w .]{0,40}=")  # a connection string's start
_PASSWORD_KEY = re.compile(
    r"(?P<lead>^|[;?&\s])[\w.-]{0,40}"
    r"(password|passwd|pwd|secret|token|(api|account|access)[_-]?key|signature|\bsig) ?= ?",
    re.I,
)
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.|'')*)'|"((?:[^"]|"")*)"|\{((?:[^}]|\}\})*)\}""")
_WORDS = re.compile(r"(([A-Z]?[a-z]+|[A-Z]+)([ _.,:-]+|$))+")
_ORDINARY = re.compile(
    r"[\d.,:_ -]{1,11}"  # a number, a date or a version
    r"|(~|\.{0,2})(/[A-Z]?[a-z\d_. -]+)+/?"  # a path
    r"|[A-Za-z]:\\.*|[\w ~./\\-]+\.(json|pem|key|txt|ya?ml|crt|p12)"
    r"|(?i:([\w.-]+[/.])?"  # a model's name
    r"(gpt|o\d|claude|gemini|gemma|llama|qwen|mistral|mixtral|deepseek|grok|phi|glm|kimi|nova"
    r"|command|bert|text-embedding|[a-z]+\d+k_base)[\d.]*([:.-][a-z]{0,10}[\d.]{0,8}[a-z]?){0,8})"
)
_TOKEN = re.compile(r"""[^\s"'`,;:=&?@()<>\[\]{}]*\w""")
_LONGEST_WORDS = 15  # more of them make a passphrase

_Span = tuple[int, int]


def is_secret_name(name: str) -> bool:
    name = name.upper().replace("-", "_")
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def is_ordinary(value: str) -> bool:
    """Whether a prompt could hold the value by chance: a word, a number, a path, a model's name."""
    if len(value) < SHORTEST_SECRET:
        return True
    if len(value) <= _LONGEST_WORDS and _WORDS.fullmatch(value):
        return not re.search(r"[_-](secret|token|pass)|(secret|token|pass)[_-]", value)
    return len(value) < 200 and _ORDINARY.fullmatch(value) is not None


class Variable(NamedTuple):
    """What is secret about a variable."""

    secrets: list[tuple[str, str]]  # each after its name
    shape: str | None  # a URL or a connection string, with a placeholder for each secret part


def read_variable(name: str, value: str, *, is_key: bool = False) -> Variable:
    """Finds the secrets in a variable. With `is_key`, it counts as named like a secret."""
    value = value.strip()
    is_named = is_key or is_secret_name(name)
    parts = _passwords(value)
    secrets = []
    is_whole = False
    for number, (start, end) in enumerate(parts):
        if is_ordinary(value[start:end]):  # only the rest of the value tells it from a word
            is_whole = True
        for password in (value[start:end], unquote(value[start:end])):
            if not is_ordinary(password):
                secrets.append((_part_name(name, number), password))

    url = _URL.fullmatch(value)
    if is_named and url and (url["scheme"].startswith("http") or not parts):
        tokens = _tokens(name, url, parts)
        is_whole = is_whole or bool(tokens)
        parts += tokens
    elif is_named and not url and not (parts and _CONNECTION_NAME.search(name)):
        is_whole = not is_ordinary(value)
        parts = []  # any of it may be secret, so it gets no shape
    if is_whole:
        secrets.append((name, value))
    return Variable(secrets, _shape(name, value, parts))


def _passwords(value: str) -> list[_Span]:
    """Finds them in `scheme://user:password@host`, and after `password=` and the like."""
    if not _SETTINGS.match(value):
        return []
    spans = []
    position = 0
    if login := _URL_PASSWORD.match(value):
        spans.append(login.span(1))
        position = login.end()
    has_semicolons = re.search(r";\s*\w[\w ]{0,40}=", value) is not None
    while key := _PASSWORD_KEY.search(value, position):
        plain = r"\S*"  # as libpq reads it
        if key["lead"] in ("?", "&"):
            plain = r"[^&\s]*"
        elif has_semicolons:
            plain = r"[^;]*"
        found = _QUOTED.match(value, key.end()) or re.compile(plain).match(value, key.end())
        assert found is not None  # it may be empty
        if found[found.lastindex or 0]:
            spans.append(found.span(found.lastindex or 0))
        position = found.end()
    return spans


def _tokens(name: str, url: re.Match[str], passwords: list[_Span]) -> list[_Span]:
    """Finds the other parts of a URL that may be what makes it secret, as a webhook's path does."""
    spans = []
    for word in re.compile(r"[\w%+~-]+").finditer(url.string, url.end("scheme")):
        is_host = url.start("host") <= word.start() < url.end("host")
        if is_host and not ("WEBHOOK" in name.upper() and re.search(r"\d", word[0])):
            continue
        is_password = any(start < word.end() and word.start() < end for start, end in passwords)
        if not is_password and not is_ordinary(word[0]):
            spans.append(word.span())
    return spans


def _shape(name: str, value: str, parts: list[_Span]) -> str | None:
    if not parts:
        return None
    shape = ""
    position = 0
    for start, end in sorted(parts):
        part = _part_name(name, parts.index((start, end)))
        shape += value[position:start] + placeholder(part)
        position = end
    return shape + value[position:]


def _part_name(variable: str, number: int) -> str:
    if number == 0:
        return variable + PASSWORD
    return f"{variable}{PASSWORD}{number + 1}"


@cache
def spellings(secret: str) -> list[str]:
    """Returns the secret as it is, and as URLs, JSON and the like spell it, in a fixed order."""
    raw = secret.encode(errors="replace")
    in_url = quote(raw, safe="")
    found = [secret, in_url, quote(raw), quote_plus(raw), quote(raw, safe="!*'()")]
    found.append(quote(raw, safe="/:@!$&'()*+,;=%"))
    found.append(re.sub("%..", lambda escape: escape[0].lower(), in_url))
    found += [html.escape(secret), repr(secret)[1:-1], base64.b64encode(raw).decode()]
    nested = [secret]
    for _ in range(3):  # JSON in a text, in a call's arguments, in a response
        nested = list(chain.from_iterable(map(_in_json, nested)))
        found += nested
    return found


def _in_json(text: str) -> list[str]:
    escaped = json.dumps(text)[1:-1]
    as_in_go = re.sub("[<>&]", lambda sign: f"\\u{ord(sign[0]):04x}", escaped)
    readable = json.dumps(text, ensure_ascii=False)[1:-1]
    return [escaped, readable, escaped.replace("/", "\\/"), as_in_go]


def placeholder(name: str) -> str:
    return f"${{{name}}}"


class Finder:
    """Finds secrets in texts. It never changes, so threads can share it."""

    def __init__(self, names: Mapping[str, str]) -> None:
        """`names` has the name of each secret by each of its spellings."""
        self.names = names
        self._pattern: re.Pattern[str] | None = None

    def find(self, text: str) -> list[re.Match[str]]:
        if not any(map(text.__contains__, self.names)):  # far quicker than the pattern
            return []
        if self._pattern is None:
            longest_first = sorted(self.names, key=len, reverse=True)  # one may hold another
            self._pattern = re.compile("|".join(map(re.escape, longest_first)))
        return list(self._pattern.finditer(text))

    def mask(self, text: str) -> str:
        """Returns the text with `${NAME}` in the place of each secret."""
        pieces = []
        end = 0
        for found in self.find(text):
            pieces += [text[end : found.start()], placeholder(self.names[found[0]])]
            end = found.end()
        return "".join(pieces) + text[end:]


_met = Finder({})  # every secret that this process has met


def remember(names: Mapping[str, str]) -> None:
    """Has `scrub` remove these spellings from now on."""
    global _met
    if not names.items() <= _met.names.items():
        _met = Finder({**_met.names, **names})


def scrub(text: str) -> str:
    """Returns a text that is about to be shown or written, with `${NAME}` for each secret."""
    return _met.mask(text)


def hide_replaced(old: Any, new: Any, listed: Iterable[str] = ()) -> None:
    """Has `scrub` remove what stands in old data where the new has a secret's placeholder.

    An earlier release wrote secrets out, and their variables may be unset or rotated by now.
    `listed` names the new data's secrets, beside those that this process has met.
    """
    names = {*listed, *_met.names.values()}
    if not names:
        return
    old_texts, new_texts = dict.fromkeys(texts_in(old)), dict.fromkeys(texts_in(new))
    before = "\n".join(text for text in old_texts if text not in new_texts)
    after = "\n".join(text for text in new_texts if text not in old_texts)
    placeholders = re.compile("|".join(re.escape(placeholder(name)) for name in names))
    if not placeholders.search(after):
        return
    for removed, added in _replacements(before, after):
        found = placeholders.search(added)
        if found is None:
            continue
        lead, trail = added[: found.start()], added[found.end() :]
        if removed.startswith(lead) and removed.endswith(trail):
            suspects = [removed.removeprefix(lead).removesuffix(trail)]
        else:  # the words around it were edited too
            suspects = [word for word in _TOKEN.findall(removed) if not _WORDS.fullmatch(word)]
        for secret in suspects:
            is_public = is_ordinary(secret) or any(secret in text for text in new_texts)
            if not is_public and not placeholders.search(scrub(secret)):
                name = "OLD_" + found[0].strip("${}")
                remember(dict.fromkeys(spellings(secret), name))


def _replacements(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Yields each run of words that was replaced, with the run that took its place."""
    old, new = re.findall(r"\S+\s*", before), re.findall(r"\S+\s*", after)
    matcher = SequenceMatcher(None, list(map(str.strip, old)), list(map(str.strip, new)))
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if change == "replace":
            yield "".join(old[old_start:old_end]).strip(), "".join(new[new_start:new_end]).strip()
