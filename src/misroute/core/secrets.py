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
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from misroute.core.jsontext import map_texts

SHORTEST_SECRET = 8  # a shorter value is a placeholder, such as `EMPTY` or `ollama`
PASSWORD = ":password"  # follows a variable's name, for the password in its URL

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL)S?\d*(_|$)"
    r"|(^|_)(PASS|PAT|AUTH|AUTHORIZATION|BEARER|JWT|COOKIE|DSN|WEBHOOK|CONNECTION_STRING)(_|$)"
    r"|_PWD?$"
)
# Such a variable says something about a secret, as `API_KEY_FILE` does, or is another kind of key.
_ABOUT_A_SECRET = re.compile(
    r"(?<!WEBHOOK)_(FILE|PATH|DIR|SOCK|NAME|MODEL|TYPE|URL|URI|ENDPOINT|HOST|DOMAIN|REGION"
    r"|ENV|PREFIX|FIELD|USER|USERNAME|EMAIL|SCOPES?|METHOD|MODE|PROVIDER|VERSION)$"
    r"|(SORT|CACHE|PARTITION|FOREIGN|ROUTING|PROJECT)_KEY$"
)
_URL_PASSWORD = re.compile(r"[\w+:.-]+://[^/:\s]*:(\S+)@[^@\s]*")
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


def secrets_in(name: str, value: str, *, is_key: bool = False) -> Iterator[tuple[str, str]]:
    """Yields the secrets in a variable, each after its name. `is_key` overrules that name."""
    value = value.strip()
    if url := _URL_PASSWORD.fullmatch(value):
        yield name, value
        for password in (url[1], unquote(url[1])):
            if not is_ordinary(password):
                yield name + PASSWORD, password
    elif (is_key or is_secret_name(name)) and not is_ordinary(value):
        yield name, value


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
    old_texts, new_texts = _texts_in(old), _texts_in(new)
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


def _texts_in(data: Any) -> dict[str, None]:
    """Returns each text of a JSON value once, in order."""
    texts: dict[str, None] = {}

    def note(text: str) -> str:
        texts[text] = None
        return text

    map_texts(data, note)
    return texts


def _replacements(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Yields each run of words that was replaced, with the run that took its place."""
    old, new = re.findall(r"\S+\s*", before), re.findall(r"\S+\s*", after)
    matcher = SequenceMatcher(None, list(map(str.strip, old)), list(map(str.strip, new)))
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if change == "replace":
            yield "".join(old[old_start:old_end]).strip(), "".join(new[new_start:new_end]).strip()
