"""A case and the queue in words, for the templates."""

import json
from typing import NamedTuple

from misroute.core.answers import NO_TOOL, Outcome
from misroute.core.jsontext import JsonObject
from misroute.core.results import Report, Result
from misroute.core.text import count, listing, shorten
from misroute.core.tool import Tool
from misroute.core.trials import Case
from misroute.review.answers import Answered
from misroute.review.decisions import Decision, Subject
from misroute.review.pinning import unchecked
from misroute.review.queue import Need, Queue
from misroute.views import terms, wording
from misroute.views.cases import report_cases
from misroute.views.model import Entry, Labelled, Row, Span, Transcript

_BEHIND, _IN_SIGHT = 3, 14  # cases in the list beside a case
_LONGEST_PROMPT = 70


class Listed(NamedTuple):
    id: str
    prompt: str
    is_decided: bool


def quoted(case: Case) -> str:
    """Names a case as a person knows it."""
    return f"“{shorten(case.prompt, _LONGEST_PROMPT) or case.id}”"


def what_is_left(queue: Queue) -> str:
    counts = queue.counts()
    return ", ".join(count(counts[need], need.value) for need in Need if counts[need])


def in_sight(queue: Queue, subject: Subject | None) -> list[Listed]:
    """Returns the cases around this one."""
    start = max(len(queue.order) - _IN_SIGHT, 0)
    if subject and subject.case.id in queue.needs:
        start = min(start, max(queue.order.index(subject.case.id) - _BEHIND, 0))
    listed = []
    for case_id in queue.order[start : start + _IN_SIGHT]:
        if case := queue.loaded.cases.get(case_id):
            prompt = shorten(case.prompt, _LONGEST_PROMPT) or case_id
            listed.append(Listed(case_id, prompt, case_id in queue.decided))
    return listed


def why_here(queue: Queue, subject: Subject) -> str:
    if subject.case.id in queue.decided:
        return "Decided. You can decide it again."
    if subject.need is Need.DRAFT:
        return "A draft: nobody has confirmed what it expects."
    if subject.need is None:
        return "This case needs no decision."
    failing = [each for each in subject.answers if queue.need_of(each) is subject.need]
    if subject.need is Need.KNOWN:
        return f"A known failure{_with_models(subject, failing)}: it failed before too."
    if broken := [each for each in failing if each.is_protected]:
        return f"Broken{_with_models(subject, broken)}: it passed before, and fails now."
    return f"Broken{_with_models(subject, failing)}: it fails the run."


def passed_before(subject: Subject) -> str:
    protected = [each for each in subject.answers if each.is_protected]
    return f"This case passed before{_with_models(subject, protected)}"


def _with_models(subject: Subject, answers: list[Answered]) -> str:
    if len(subject.answers) == 1:
        return ""
    noun = "model" if len(answers) == 1 else "models"
    return f" with the {noun} {listing([each.result.model for each in answers])}"


def history(subject: Subject) -> tuple[list[Labelled], list[Labelled]]:
    """Returns what was said before the prompt, and the calls and results that followed it."""
    result = subject.answers[0].result
    lines = transcripts(result)[0].lines[: len(result.history)]
    for index in reversed(range(len(lines))):
        if lines[index] == ("user", subject.case.prompt):
            return lines[:index], lines[index + 1 :]
    return lines, []


def expected(subject: Subject) -> Entry:
    rows: list[Row] = []
    for number, step in enumerate(subject.steps, start=1):
        if step.user:
            rows.append(("user", Span(step.user)))
        label = f"step {number}" if len(subject.steps) > 1 else ""
        rows.append((label, Span(tool_name(str(step)))))
    if problem := subject.answers[0].trial.problem:
        rows.append(("", Span(problem, "bad")))
    return Entry("The case expects", rows)


def answer(subject: Subject, answered: Answered) -> Entry:
    result = answered.result
    title = "The model answered"
    if len(subject.answers) > 1:
        title = f"The model {result.model} answered"
    rows: list[Row] = []
    if result.outcome in (Outcome.UNRECORDED, Outcome.STALE):
        rows.append(("", "Nothing yet: this request has no recording."))
    else:
        rows.append(("", Span(wording.answer(result))))
    if result.passed:
        rows.append(("", Span(_why_it_passes(answered), "good")))
    elif result.passed is False:
        rows.append(("", Span(f"It fails: {terms.OUTCOMES[result.outcome]}.", "bad")))
        if result.selected and wording.reason(result):
            rows.append(("because", wording.quote(wording.reason(result))))
    if result.passed is not None and len(result.samples) > 1:
        rows.append(("", wording.passes(result)))
    if answered.known:
        rows.append(("before", Span(wording.answer(answered.known))))
    return Entry(title, rows)


def _why_it_passes(answered: Answered) -> str:
    steps = answered.trial.steps
    names = unchecked(steps, answered.calls)
    if not names:
        return "That is what the case expects."
    if any(pattern.args for step in steps for pattern in step.expected):
        return f"It passes. The case does not check {listing(names)}."
    return "That is the expected tool. The case checks no arguments."


def will_check(subject: Subject, answered: Answered, decision: Decision) -> str:
    """Says what the case expects once this answer is called right."""
    steps = subject.trials_after(decision)[0].steps
    expected = ", then ".join(tool_name(str(step)) for step in steps)
    text = f"the case will expect `{expected}`."
    if names := unchecked(steps, answered.calls):
        text += f" It won't check `{listing(names)}`. To add that, edit the arguments."
    return text


def transcripts(result: Result) -> list[Transcript]:
    return report_cases(Report(True, [result])).rows[0].transcripts


def tools_to_pick(subject: Subject, search: str) -> list[Tool]:
    """Returns the tools that have each word, the likeliest first, as static/review.js does."""
    words = search.lower().split()
    likely = [*subject.second_labels, NO_TOOL]
    for each in subject.answers:
        likely += each.result.called_tools + each.result.expected_tools
    found = []
    for tool in [Tool(NO_TOOL, "No tool: the model should only reply."), *subject.tools.values()]:
        if all(word in f"{tool.name} {tool.description}".lower() for word in words):
            found.append(tool)
    found.sort(key=lambda tool: tool.name not in likely)
    return sorted(found, key=lambda tool: not all(word in tool.name.lower() for word in words))


def tool_name(name: str) -> str:
    if name == NO_TOOL:
        return "no tool"
    return name


def schema_of(tool: JsonObject) -> str:
    return json.dumps(tool.get("parameters") or {}, indent=2, ensure_ascii=False)
