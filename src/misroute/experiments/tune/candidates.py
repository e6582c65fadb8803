"""Other wordings for one tool: from the writer, and made without a model."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.models import Model
from misroute.core.text import one_line, sentences, well_formed
from misroute.core.tool import Tool
from misroute.core.trials import Trial
from misroute.experiments.tune import tasks
from misroute.experiments.tune.checks import LONGEST, Dropped, Truth, as_example
from misroute.experiments.tune.confusions import Trouble
from misroute.experiments.tune.held_out import plain_prompt
from misroute.experiments.tune.router import Router, Wording
from misroute.experiments.writing import first_json, is_refusal, texts_in
from misroute.tools.words import FILLER, Neighbours, words

_MOST_NEIGHBOURS = 6
_EXAMPLE_COUNTS = (2, 8)
_LONGEST_EXAMPLE = 200
_MOST_CUTS = 2
_END = " "  # no word
_CHECKS = 2  # attempts at getting a verdict


class Origin(StrEnum):
    WRITER = "writer"
    EXAMPLES = "examples"  # training prompts that it missed are appended
    BOUNDARY = "boundary"  # a sentence is appended that leaves a rival's job to the rival
    CUT = "cut"  # a sentence is removed


@dataclass(frozen=True)
class Candidate:
    tool: str
    text: str
    origin: Origin
    is_checked: bool = True  # false if the writer gave no verdict on its own rewrite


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
        self.truth = Truth(tools, shown.values())
        self._router = router
        self._writer = writer
        self._tools = tools
        self._shown = shown
        self._neighbours = Neighbours(tools)

    def candidates(self, trouble: Trouble, wording: Wording, lap: int) -> list[Candidate]:
        """Returns those that `truth` and the writer find true. Each lap asks the writer anew."""
        tool = self._tools.by_name[trouble.tool]
        now = wording.get(tool.name, tool.description or "")
        missed, drawn = self._prompts(trouble.missed), self._prompts(trouble.drawn)
        own = self._prompts(each for each in self._shown if each.expected_tools == [tool.name])
        proposed = list(self._without_a_model(trouble, now))
        # The first rewrite sees all the trouble. The second is short, and sees its larger half.
        larger_half: tuple[list[str], list[str]] = ([], drawn)
        if len(missed) > len(drawn):
            larger_half = (missed, [])
        for attempt, prompts in enumerate([(missed, drawn), larger_half], start=2 * lap):
            task = tasks.rewriting(tool, now, self._others(trouble, wording), prompts, attempt)
            proposed += self._read(tool, self._router.write(self._writer, task))

        true: dict[str, Candidate] = {}
        for candidate in proposed:
            if candidate.text in true or candidate.text == now:
                continue
            objection = self.truth.objection(tool, candidate.text, own, drawn)
            if objection is None and candidate.origin is Origin.WRITER:
                verdict = self._verdict(tool, candidate.text)
                candidate = Candidate(tool.name, candidate.text, Origin.WRITER, bool(verdict))
                if verdict == tasks.UNSUPPORTED:
                    objection = Dropped.UNSUPPORTED
            if objection:
                self.dropped.append((candidate, objection))
            else:
                true[candidate.text] = candidate
        return list(true.values())

    def _prompts(self, trials: Iterable[Trial]) -> list[str]:
        """Returns those of the trials' prompts that may be shown, each once."""
        prompts = []
        for trial in trials:
            if trial in self._shown:
                prompts.append(self._shown[trial])
        return list(dict.fromkeys(prompts))

    def _others(self, trouble: Trouble, wording: Wording) -> dict[str, str]:
        nearest = [tool.name for tool in self._neighbours.of(trouble.tool, _MOST_NEIGHBOURS)]
        others: dict[str, str] = {}
        for name in [*trouble.rivals, *nearest]:
            if name in self._tools and len(others) < _MOST_NEIGHBOURS:
                others[name] = wording.get(name, self._tools.by_name[name].description or "")
        return others

    def _without_a_model(self, trouble: Trouble, now: str) -> Iterator[Candidate]:
        name = trouble.tool
        examples = []
        for prompt in self._prompts(trouble.missed):
            if len(prompt) <= _LONGEST_EXAMPLE and prompt not in now:
                examples.append(prompt)
        for most in _EXAMPLE_COUNTS:
            if text := _with_examples(now, examples[:most]):
                yield Candidate(name, text, Origin.EXAMPLES)
        for text in _cuts(now, self._prompts(trouble.drawn)):
            yield Candidate(name, text, Origin.CUT)
        victims: Counter[str] = Counter()  # the tools whose requests it drew
        for expected in trouble.drawn.values():
            if expected and expected in self._tools:
                victims[expected] += 1
        if victims:
            [(rival, _)] = victims.most_common(1)
            if rival not in now:
                yield Candidate(name, _joined(now, f"Not for what {rival} does."), Origin.BOUNDARY)

    def _read(self, tool: Tool, answer: str) -> list[Candidate]:
        """Returns the description in the writer's answer, or none."""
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
            return []
        self.usable_answers += 1
        return [Candidate(tool.name, text, Origin.WRITER)]

    def _verdict(self, tool: Tool, text: str) -> str | None:
        for attempt in range(_CHECKS):
            answer = self._router.write(self._writer, tasks.checking(tool, text, attempt))
            said = list(texts_in(first_json(answer))) or [answer.strip(" \n\"'.")]
            for verdict in (tasks.UNSUPPORTED, tasks.SUPPORTED):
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


def _with_examples(description: str, prompts: list[str]) -> str | None:
    """Appends as many of the prompts as fit. None if none does."""
    while prompts:
        text = _joined(description, f"For example: {', '.join(map(as_example, prompts))}.")
        if len(text) <= LONGEST:
            return text
        prompts = prompts[:-1]
    return None


def _cuts(description: str, drawn: Sequence[str]) -> list[str]:
    """Returns the description without a sentence, those most like the drawn prompts first."""
    parts = sentences(description)
    if not drawn or len(parts) < 2:
        return []
    said = set(words(" ".join(drawn))) - FILLER
    parts.reverse()  # of equals, the first sentence is the last to go
    suspects = sorted(parts, key=lambda part: -len(said.intersection(words(part))))
    return [description.replace(part, "", 1).strip() for part in suspects[:_MOST_CUTS]]


def _joined(description: str, sentence: str) -> str:
    description = description.rstrip()
    if "\n" in description:  # its last line may belong to a list, or to a docstring's `Args:`
        margin = min(re.findall(r"\n([ \t]*)\S", description), key=len, default="")
        return f"{description}\n\n{margin}{sentence}"
    if description[-1:].isalnum():
        description += "."
    return f"{description} {sentence}".lstrip()
