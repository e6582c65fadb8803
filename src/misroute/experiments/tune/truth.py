"""Drops a candidate that is untrue or that leaks a prompt, before any case is asked about it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import readable
from misroute.core.tool import Tool
from misroute.core.words import padded, word_runs, words
from misroute.experiments.tune.cautions import IDIOMS, SENTENCE_END, loses_caution
from misroute.experiments.tune.leaks import COMMON, Names

LONGEST = 1024  # characters: the limit for a skill, and the lowest that a provider sets

_REPEATED = 6  # words in a row, from which a text counts as quoting a prompt

# "No login needed, ..." ends at its comma. "Not for a, b or c" goes on.
_DENIAL = re.compile(
    r"(\b(not|never|cannot|rather than|instead of)\b|n['’]t\b).*"
    r"|(\b(no|without)\b|[不勿]|无法)[^,，]*",
    re.IGNORECASE,
)
_CONTRAST = re.compile(r"\b(?:but|yet|however|and (?=can|also|it|will)|(?<=, )it)\b|但|—", re.I)
_POINTER = re.compile(r"\s*(for|to)\b.*\b(use|call|see)\b|.*\binstead\s*$", re.IGNORECASE)
_ITSELF = re.compile(r"\b(use|call) (this|it|me)\b", re.IGNORECASE)
# As in "news updates", "books about birds" and "price changes".
_NOUN = re.compile(
    r"(?<!\band)(?<!\bor)(?<!\bcan)(?<!\bto)(?<!,) (update|change|book|schedule)s?"
    r"(?=\s*(,|$)| (on|about|in|of|from|for|by|and|or)\b)",
    re.IGNORECASE,
)
# Verbs that change something. Those of one line vouch for each other.
_ACTIONS = """
    cancel cancelling canceling cancellation abort 取消 撤销
    delete deleting deletion remove removing erase destroy purge wipe 删除 移除 清空
    create creating add adding insert 创建 新建 添加
    update updating edit editing modify modifying change changing rename 修改 更新 编辑 更改
    refund refunding reimburse 退款
    pay paying charge transfer 支付 付款 转账
    buy buying purchase checkout 购买 下单
    book booking reserve reserving reservation schedule scheduling reschedule 预订 预约
    send sending notify publish 发送 发布
    merge merging 合并
    deploy install 部署 安装
    upload 上传
    execute executing
    translate translating translation 翻译
"""


class Dropped(StrEnum):
    """Why a candidate is not tried."""

    UNUSABLE = "unusable"
    TOO_LONG = "too_long"
    LOSES_WARNING = "loses_warning"
    LEAKS = "leaks"
    UNSUPPORTED = "unsupported"


def as_example(prompt: str) -> str:
    """Returns a prompt as a description quotes it."""
    return '"' + " ".join(prompt.split()) + '"'


class Truth:
    """Holds a candidate against the tool as its authors wrote it, and the training prompts."""

    def __init__(self, tools: Catalogue, prompts: Iterable[str]) -> None:
        self._tools = tools
        self._prompts = list(prompts)
        vocabulary = "\n".join(tool.description or "" for tool in tools)
        self._names = Names(self._prompts, vocabulary)

    def quoted(self, text: str) -> list[str]:
        """Returns the training prompts that a text quotes whole."""
        flat = " ".join(text.split()).replace("“", '"').replace("”", '"')
        found = []
        for prompt in dict.fromkeys(self._prompts):
            if as_example(prompt) in flat or as_example(prompt).replace('"', "'") in flat:
                found.append(prompt)
        return found

    def repeated(self, text: str, old: str) -> list[str]:
        """Returns the training prompts that a text quotes, or repeats a long stretch of."""
        new = _stretches(text) - _stretches(old)
        said = padded(words(text))
        found = self.quoted(text)
        for prompt in self._prompts:
            plain = words(prompt)
            is_whole = len(plain) > 1 and padded(plain) in said
            if is_whole or not new.isdisjoint(_stretches(prompt)):
                found.append(prompt)
        return list(dict.fromkeys(found))

    def objection(
        self, tool: Tool, text: str, own: Sequence[str], foreign: Sequence[str]
    ) -> Dropped | None:
        """Returns why a new description is to be dropped, or None.

        `own` are the training prompts that expect the tool, and `foreign` those that it drew.
        """
        if len(text) > max(LONGEST, len(tool.description or "")):
            return Dropped.TOO_LONG
        if loses_caution(tool.description or "", text):
            return Dropped.LOSES_WARNING
        prose = claims = " ".join(text.split())
        for prompt in self.quoted(text):
            example = as_example(prompt)[1:-1]
            prose = prose.replace(example, "")
            if prompt in foreign:  # to quote another tool's request is to claim it
                claims = claims.replace(example, " ".join(words(prompt)))
            else:
                claims = claims.replace(example, "")
        schema = f"{tool.name} {readable(tool.parameters)}"
        known = f"{schema} {tool.description or ''} {' '.join(self._tools.by_name)}"
        if self._names.in_text(prose, known):
            return Dropped.LEAKS
        old = " ".join((tool.description or "").split())
        supported = set(words(f"{schema} {_affirmed(old)}"))
        if self._claims_more(tool, _affirmed(claims), supported, own, foreign):
            return Dropped.UNSUPPORTED
        return None

    def _claims_more(
        self, tool: Tool, text: str, supported: set[str], own: Sequence[str], foreign: Sequence[str]
    ) -> bool:
        """Whether it claims a new action, or a subject that only wrongly drawn prompts have.

        The tool's own prompts vouch for an action, unless that is denied or another tool's.
        """
        asked_for: Counter[str] = Counter()
        for prompt in own:
            asked_for.update(set(words(prompt)))
        ruled_out = set(words(f"{' '.join(self._tools.by_name)} {tool.description or ''}"))
        actions = set()
        for sentence in text.splitlines():
            actions.update(words(_NOUN.sub("", sentence)))
        for verbs in map(str.split, _ACTIONS.splitlines()):
            if actions.isdisjoint(verbs) or not supported.isdisjoint(verbs):
                continue
            if sum(asked_for[each] for each in verbs) < 2 or not ruled_out.isdisjoint(verbs):
                return True
        borrowed = set(words(text)).intersection(words(" ".join(foreign)))
        return any(len(word) > 1 for word in borrowed.difference(supported, asked_for, COMMON))


def _affirmed(text: str) -> str:
    """Returns, a line each, the clauses that say what the tool does and not what it is not for."""
    clauses = []
    for sentence in SENTENCE_END.split(text):
        if _POINTER.match(sentence) and not _ITSELF.search(sentence):
            continue  # it points to another tool
        for clause in _CONTRAST.split(IDIOMS.sub("", sentence)):
            clauses.append(_DENIAL.sub("", clause))
    return "\n".join(clauses)


def _stretches(text: str) -> set[tuple[str, ...]]:
    return word_runs(words(text), _REPEATED)
