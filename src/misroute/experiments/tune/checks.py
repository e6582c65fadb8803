"""Drops a new description before any case is asked about it.

It must keep the old one's warnings and limits, take no name or value from a prompt, and claim no
new ability.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import readable
from misroute.core.tool import Tool
from misroute.tools.words import FILLER, is_unspaced, padded, word_runs, word_set, words

_SENTENCE_END = re.compile(r"[.;!?](?=\s|$)|[\n。；！？]")
# These only look like a denial or a limit.
_IDIOMS = re.compile(r"\b(not (only|just)|no matter|up.to.date)\b|不同|不仅|不但|不论|不管", re.I)

_WRAP = re.compile(r"(?<=[\w,:]) *\n *(?=[a-z])")
_PART_END = re.compile(rf"{_SENTENCE_END.pattern}|[()（）]")
_CLAUSE = re.compile(r"(?:[^,:—，：]|[,:](?=\S))+")
_CONDITION = re.compile(r"\s*(if|when|once|after|如果|若)(?![a-z])", re.IGNORECASE)
# These govern the rest of their sentence, as in "Not for gifts, vouchers or refunds".
_OPENER = re.compile(
    r"\b(not|no|never|only|must|cannot|unless|except|exclud\w*|avoid|warn\w*|caution|danger\w*"
    r"|careful\w*|beware|requir(e|es|ed|ing))\b|^\W*(note|important|attention)\W*$"
    r"|n['’]t\b|[不仅只勿禁]|无法|必须|警告|注意",
    re.IGNORECASE,
)
_CAUTION = re.compile(
    r"\b(without|irreversibl\w*|permanent\w*|destructive|overwrit\w*|wipes|deprecated|experimental"
    r"|confirm\w*|approv\w*|limit\w*|restricted|max|maximum|minimum|at most|at least|up to|before"
    r"|always|costs|charges|billed|slow|expensive|sensitive|stale|(may|might) (be|take|fail))\b"
    r"|\b(than|within|under|last) \d|最多|至少|永久|需要",
    re.IGNORECASE,
)
_QUANTITY = re.compile(r"(?<![A-Za-z\d-])\d[\d,.]*(?!\d|[Dd]\b)[ -]?(?:[A-Za-z]+|\w)?")


def cautions(description: str) -> list[str]:
    """Returns the passages that warn or set a limit, and the numbers with their units."""
    found = []
    for part in _PART_END.split(_WRAP.sub(" ", description)):
        found += _in_sentence(part)
    return list(map(str.strip, found))


def _loses_caution(old: str, new: str) -> bool:
    kept = padded(words(new))
    return any(padded(words(passage)) not in kept for passage in cautions(old))


def _in_sentence(sentence: str) -> list[str]:
    found: list[str] = []
    for clause in _CLAUSE.finditer(sentence):
        text = _IDIOMS.sub("", clause[0])
        if _OPENER.search(text):
            if _CONDITION.match(sentence):
                return [sentence]
            return [*found, sentence[clause.start() :]]
        if _CAUTION.search(text):
            found.append(clause[0])
        else:
            found += _QUANTITY.findall(text)
    return found


_COMMON = FILLER | word_set(
    """about also anything ask asked asking asks best between both can could does each example find
    first from give have help here how into know like look looking make many more most much need
    only other please provide question should show some such tell than them then there these they
    user using want what when where whether which who will would you your i i'm i'd i've i'll"""
)

_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"
_TOKEN = re.compile(rf"{_LETTER}(?:{_LETTER}|[@./'’-])*")
_VALUE = re.compile(r"[\d@]|\w\w\.\w\w")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+")
# Where a name stands: "from zentrix", "zentrix's", 在北京, 张伟先生.
_AS_NAME = re.compile(
    r"\b(?:at|from|in|near|via|named|called|name is|mr|mrs|ms|dr)\.? (?!\w+ing\b)([^\W\d]+)"
    r"|\b([^\W\d]+)['’]s\b"
    r"|[在从叫去往]([\u3400-\u9fff]{2})|([\u3400-\u9fff]{2})(?=先生|女士|公司|市|省)"
)
_UNSPACED_NAME = 3  # characters


class _Names:
    """What may be a name or a value, in the training prompts."""

    def __init__(self, prompts: Sequence[str], vocabulary: str) -> None:
        """`vocabulary` is the text of all tools. What it has in lower case is an ordinary word."""
        self._said: Counter[str] = Counter()
        marked: Counter[str] = Counter()
        placed: Counter[str] = Counter()
        for prompt in prompts:
            self._said.update(_terms(prompt))
            marked.update(_marked(prompt))
            placed.update(set(map("".join, _AS_NAME.findall(prompt.casefold()))))
        ordinary = _terms(vocabulary) - _marked(vocabulary)
        self._names = set()
        for term, prompts_with_it in self._said.items():
            is_phrase = is_unspaced(term) and len(term) == _UNSPACED_NAME
            is_rare_phrase = is_phrase and prompts_with_it == 1
            is_name = marked[term] > 0 or placed[term] == prompts_with_it or is_rare_phrase
            if _VALUE.search(term) or (is_name and term not in ordinary):
                self._names.add(term)
        self._ordinary = ordinary

    def in_text(self, text: str, known: str) -> set[str]:
        """Returns those that a text has, and the tool's own `known` text has not."""
        new = _terms(text).difference(_terms(known), words(known), _COMMON)
        capitalised = _marked(text).intersection(self._said) - self._ordinary
        return new & (self._names | capitalised)


def _terms(text: str) -> set[str]:
    """Returns the words and, of Chinese and Japanese, each two and three characters in a row."""
    terms = set(map(_bare, _TOKEN.findall(text)))
    for run in _UNSPACED.findall(text):
        for length in (2, _UNSPACED_NAME):
            for start in range(len(run) - length + 1):
                terms.add(run[start : start + length])
    return terms


def _bare(token: str) -> str:
    return re.sub(r"['’]s$", "", token.rstrip("./'’-")).casefold()


def _marked(text: str) -> set[str]:
    """Returns the words with a capital, other than at a sentence's start."""
    found = set()
    for sentence in _SENTENCE_END.split(text):
        for position, token in enumerate(_TOKEN.findall(sentence)):
            letters = token if position else token[1:]
            if letters != letters.lower():
                found.add(_bare(token))
    return found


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


class Checker:
    """Holds a candidate against the tool as its authors wrote it, and the training prompts."""

    def __init__(self, tools: Catalogue, prompts: Iterable[str]) -> None:
        self._tools = tools
        self._prompts = list(prompts)
        vocabulary = "\n".join(tool.description or "" for tool in tools)
        self._names = _Names(self._prompts, vocabulary)

    def _quoted(self, text: str) -> list[str]:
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
        found = self._quoted(text)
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
        if _loses_caution(tool.description or "", text):
            return Dropped.LOSES_WARNING
        prose = claims = " ".join(text.split())
        for prompt in self._quoted(text):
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
        return any(len(word) > 1 for word in borrowed.difference(supported, asked_for, _COMMON))


def _affirmed(text: str) -> str:
    """Returns, a line each, the clauses that say what the tool does and not what it is not for."""
    clauses = []
    for sentence in _SENTENCE_END.split(text):
        if _POINTER.match(sentence) and not _ITSELF.search(sentence):
            continue  # it points to another tool
        for clause in _CONTRAST.split(_IDIOMS.sub("", sentence)):
            clauses.append(_DENIAL.sub("", clause))
    return "\n".join(clauses)


def _stretches(text: str) -> set[tuple[str, ...]]:
    return word_runs(words(text), _REPEATED)
