"""Other wordings for a confused tool: the writer's rewrite, and two that need no model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import readable
from misroute.core.models import Model
from misroute.core.text import one_line, sentences, shorten, well_formed
from misroute.core.tool import Tool
from misroute.core.trials import Trial
from misroute.experiments.tune.checks import LONGEST, Checker, Dropped, as_example, cautions
from misroute.experiments.tune.held_out import plain_prompt
from misroute.experiments.tune.router import Router, Wording
from misroute.experiments.writing import Task, first_json, is_refusal, texts_in
from misroute.tools.similarity import Neighbours
from misroute.tools.words import FILLER, words

_INSTRUCTIONS = (
    "You edit the descriptions of an AI assistant's tools. The assistant picks a tool by its "
    "description alone. A description must be true: it never claims what the tool can't do."
)
_SUPPORTED, _UNSUPPORTED = "supported", "unsupported"
_CHECKS = 2  # attempts at getting one of these from the writer
_MOST_NEIGHBOURS = 6
_MOST_PROMPTS = 6
_LONGEST_PROMPT = 300
_LONGEST_EXAMPLE = 200
_LONGEST_SCHEMA = 2000
_END = " "  # no word


class Origin(StrEnum):
    WRITER = "writer"
    CUT = "cut"  # a sentence is removed
    EXAMPLES = "examples"  # training prompts that it missed are appended


@dataclass
class Candidate:
    tool: str
    text: str
    origin: Origin
    is_checked: bool = True  # false if the writer gave no verdict on its own rewrite


@dataclass
class Confusion:
    """One tool's part in the failures."""

    tool: str
    missed: list[Trial] = field(default_factory=list)
    drawn: list[Trial] = field(default_factory=list)  # that were not its job
    rivals: list[str] = field(default_factory=list)  # what was called or expected instead

    @property
    def trials(self) -> list[Trial]:
        return list(dict.fromkeys(self.missed + self.drawn))


class Proposer:
    """Proposes candidates.

    Only training prompts reach it, so no other can reach the writer or a description.
    """

    def __init__(
        self, router: Router, writer: Model, tools: Catalogue, shown: dict[Trial, str]
    ) -> None:
        self.dropped: list[tuple[Candidate, Dropped]] = []
        self.usable_answers = 0  # of the writer's
        self.unusable_answers = 0
        self.checker = Checker(tools, shown.values())
        self._router = router
        self._writer = writer
        self._tools = tools
        self._shown = shown
        self._neighbours = Neighbours(tools)

    def candidates(
        self, confusion: Confusion, wording: Wording, attempt: int
    ) -> Iterator[Candidate]:
        """Yields those that pass the checks, the most wanted first."""
        tool = self._tools.by_name[confusion.tool]
        now = wording.get(tool.name, tool.description or "")
        missed, drawn = self._prompts(confusion.missed), self._prompts(confusion.drawn)
        own = self._prompts(each for each in self._shown if each.expected_tools == [tool.name])
        task = _rewriting(tool, now, self._others(confusion, wording), missed, drawn, attempt)
        for origin, text in [
            (Origin.WRITER, self._rewrite(tool, task)),
            (Origin.CUT, _without_a_sentence(now, drawn)),
            (Origin.EXAMPLES, _with_examples(now, missed)),
        ]:
            if text is None or text == now:
                continue
            candidate = Candidate(tool.name, text, origin)
            objection = self.checker.objection(tool, text, own, drawn)
            if objection is None and origin is Origin.WRITER:
                verdict = self._verdict(tool, text)
                candidate.is_checked = verdict is not None
                if verdict == _UNSUPPORTED:
                    objection = Dropped.UNSUPPORTED
            if objection:
                self.dropped.append((candidate, objection))
            else:
                yield candidate

    def _prompts(self, trials: Iterable[Trial]) -> list[str]:
        """Returns those of the trials' prompts that may be shown, each once."""
        prompts = []
        for trial in trials:
            if trial in self._shown:
                prompts.append(self._shown[trial])
        return list(dict.fromkeys(prompts))

    def _others(self, confusion: Confusion, wording: Wording) -> dict[str, str]:
        nearest = [tool.name for tool in self._neighbours.of(confusion.tool, _MOST_NEIGHBOURS)]
        others: dict[str, str] = {}
        for name in [*confusion.rivals, *nearest]:
            if name in self._tools and len(others) < _MOST_NEIGHBOURS:
                others[name] = wording.get(name, self._tools.by_name[name].description or "")
        return others

    def _rewrite(self, tool: Tool, task: Task) -> str | None:
        """Returns the writer's description, or None if its answer holds none."""
        answer = self._router.write(self._writer, task)
        value = first_json(answer)
        if isinstance(value, dict) and "description" in value:
            value = value["description"]
        text = next(filter(None, texts_in(value)), "")
        if value is None and _is_about(answer, tool):
            text = well_formed(answer).strip()
        if not words(text) or is_refusal(text) or not "".join(text.split()).isprintable():
            self.unusable_answers += 1
            unusable = Candidate(tool.name, one_line(answer, 200), Origin.WRITER)
            self.dropped.append((unusable, Dropped.UNUSABLE))
            return None
        self.usable_answers += 1
        return text

    def _verdict(self, tool: Tool, text: str) -> str | None:
        for attempt in range(_CHECKS):
            answer = self._router.write(self._writer, _checking(tool, text, attempt))
            said = list(texts_in(first_json(answer))) or [answer.strip(" \n\"'.")]
            for verdict in (_UNSUPPORTED, _SUPPORTED):
                if verdict in map(str.lower, said):
                    return verdict
        return None


def showable_prompts(training: Sequence[Trial], others: Iterable[Trial]) -> dict[Trial, str]:
    """Returns the training prompts, but for any that holds the whole prompt of another part."""
    secret: dict[str, Any] = {}  # a tree of their words
    for trial in others:
        branch = secret
        for word in [*plain_prompt(trial.case.prompt).split(), _END]:
            branch = branch.setdefault(word, {})
    shown = {}
    for trial in training:
        if not _holds_any(plain_prompt(trial.case.prompt).split(), secret):
            shown[trial] = trial.case.prompt
    return shown


def _holds_any(said: list[str], tree: dict[str, Any]) -> bool:
    """Whether a run of the words is one of the tree's prompts."""
    for start in range(len(said)):
        branch = tree
        for position in range(start, len(said)):
            if said[position] not in branch:
                break
            branch = branch[said[position]]
            if _END in branch:
                return True
    return False


def _is_about(answer: str, tool: Tool) -> bool:
    """Whether an answer in plain text could be a description, from a writer that gave no JSON."""
    subject = set(words(f"{tool.name} {tool.description or ''}")) - FILLER
    return "{" not in answer and not subject.isdisjoint(words(answer))


def _without_a_sentence(description: str, drawn: Sequence[str]) -> str | None:
    """Removes the sentence that is most like the wrongly drawn prompts; of equals the last."""
    parts = sentences(description)
    if not drawn or len(parts) < 2:
        return None
    said = set(words(" ".join(drawn))) - FILLER
    suspect = max(reversed(parts), key=lambda part: len(said.intersection(words(part))))
    return description.replace(suspect, "", 1).strip()


def _with_examples(description: str, missed: list[str]) -> str | None:
    """Appends as many of the missed prompts as fit. None if none does."""
    examples = []
    for prompt in missed:
        if len(prompt) <= _LONGEST_EXAMPLE and prompt not in description:
            examples.append(as_example(prompt))
    for most in range(min(len(examples), _MOST_PROMPTS), 0, -1):
        text = _joined(description, f"For example: {', '.join(examples[:most])}.")
        if len(text) <= LONGEST:
            return text
    return None


def _joined(description: str, sentence: str) -> str:
    description = description.rstrip()
    if "\n" in description:  # its last line may belong to a list, or to a docstring's `Args:`
        margin = min(re.findall(r"\n([ \t]*)\S", description), key=len, default="")
        return f"{description}\n\n{margin}{sentence}"
    if description[-1:].isalnum():
        description += "."
    return f"{description} {sentence}".lstrip()


def _rewriting(
    tool: Tool,
    description: str,
    neighbours: Wording,
    missed: Sequence[str],
    drawn: Sequence[str],
    attempt: int,
) -> Task:
    """Returns the task of rewriting. Every second attempt asks for a shorter text."""
    lines = [f"Rewrite the description of the tool {tool.name}.", *_facts(tool, description)]
    lines.append("Other tools, which stay as they are:")
    for name, text in neighbours.items():
        lines.append(f"- {name}: {one_line(text, 200)}")
    if missed:
        lines.append("It should have been picked for these requests, and was not:")
        lines += _listed(missed)
        lines.append("Say what kinds of request it is for, in the words that users use.")
    if drawn:
        lines.append("It was picked for these requests, which are not its job:")
        lines += _listed(drawn)
        lines.append("Make it narrower, so that it no longer seems to fit them.")
    if kept := cautions(tool.description or ""):
        lines.append(f"Keep word for word: {readable(kept)}")
    length = "one short sentence" if attempt % 2 else "at most three sentences"
    lines.append(
        "Add no ability. Copy no name, brand, place or number from a request. Write "
        f"{length}, in the language of "
        'the description. Answer with a JSON object: {"description": TEXT}'
    )
    fields = {"description": {"type": "string"}}
    return Task(_INSTRUCTIONS, "\n".join(lines), fields, 80, temperature=0.5, attempt=attempt)


def _checking(tool: Tool, text: str, attempt: int) -> Task:
    """Returns the task of holding a rewrite against the old description and the schema."""
    lines = [f"Check a new description of the tool {tool.name}."]
    lines += _facts(tool, tool.description or "")
    lines.append(f"New description: {readable(text)}")
    lines.append(
        f"Say {_UNSUPPORTED} if the new one claims an ability that the tool's name, description "
        "and parameters don't support, or drops a warning or a limit. Otherwise say "
        f"{_SUPPORTED}: other words, examples and what it is not for are fine. "
        'Answer with a JSON object: {"verdict": WORD}'
    )
    fields = {"verdict": {"type": "string", "enum": [_SUPPORTED, _UNSUPPORTED]}}
    return Task(_INSTRUCTIONS, "\n".join(lines), fields, 10, temperature=0, attempt=attempt)


def _facts(tool: Tool, description: str) -> list[str]:
    lines = [f"Description: {readable(description)}"]
    if properties := (tool.parameters or {}).get("properties"):
        lines.append(f"Parameters: {shorten(readable(properties), _LONGEST_SCHEMA)}")
    return lines


def _listed(prompts: Sequence[str]) -> list[str]:
    lines = []
    for prompt in prompts[:_MOST_PROMPTS]:
        lines.append(f"- {readable(one_line(prompt, _LONGEST_PROMPT))}")
    return lines
