"""A report's contents. These classes and `Configuration` are the file format (docs/formats.md).

A field with a default is left out of the file while it has that value.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from misroute.core.answers import Call, Outcome, Usage
from misroute.core.configuration import Configuration
from misroute.core.jsontext import JsonObject

# (expected, got): tool names or `no_tool`. Expected is None for a call beyond the expected ones,
# and got is None where the answer was unusable.
Route = tuple[str | None, str | None]


class Key(NamedTuple):
    """What a result, a cassette and a pytest test are each about."""

    suite: str
    case: str
    model: str
    variant: str | None

    @property
    def column(self) -> str:
        """The model's label, with the variant if there is one: `main` or `main+vague`."""
        if self.variant is None:
            return self.model
        return f"{self.model}+{self.variant}"

    @property
    def sort_key(self) -> tuple[str, str, str, str]:
        return (self.suite, self.model, self.variant or "", self.case)


# The most pairs of answers in one retest, unless the suite gives a number.
USUAL_PAIRS = 48
# A suite may write as few as this, but gets twice as many: so few would give false alarms.
FEWEST_PAIRS = 12


class RetestVerdict(StrEnum):
    REAL = "real"
    NOISE = "noise"
    OUTSIDE = "outside"  # the old request fails now too, so the edit didn't do it
    UNDECIDED = "undecided"


_RETEST_FINDINGS = {
    RetestVerdict.REAL: "that is not chance",
    RetestVerdict.NOISE: "the failure was chance",
    RetestVerdict.OUTSIDE: "no edit is to blame",
    RetestVerdict.UNDECIDED: "that may or may not be chance",
}


class RetestKind(StrEnum):
    """What a retest is to confirm."""

    BREAK = "break"  # that a case got worse
    FIRST = "first"  # that a new or reworded case fails
    FIX = "fix"  # that a known failure passes


class RetestStop(StrEnum):
    """Why a retest that could be made has no verdict yet."""

    CUT_SHORT = "cut_short"
    TEN_REAL = "ten_real"  # it was skipped, as ten other cases were confirmed as `real`
    TEN_OUTSIDE = "ten_outside"  # likewise, and some or all of the ten were `outside`


@dataclass(frozen=True, slots=True)
class Retest:
    """What came of asking a case again, before the baseline learns something new of it."""

    verdict: RetestVerdict
    # Passed, asked. The base is asked only if the head's answers leave a doubt. If the two have
    # one configuration, these are the counts that the baseline had.
    base: tuple[int, int]
    head: tuple[int, int]
    against: str  # the hash of the base's configuration
    remark: str | None = None  # what the counts don't say
    # Whether the base failed too, in a milder way. Then each answer that is no worse counts.
    of_known_failure: bool = False
    kind: RetestKind = RetestKind.BREAK
    anew: bool = False  # the run was `live` or `rerecord`, where `outside` is no excuse

    @property
    def excuses(self) -> bool:
        """Whether it found that the first answer says nothing about the edit.

        An undecided one does, unless the base passed most of its retests and the head failed most.
        """
        if self.verdict is RetestVerdict.OUTSIDE:
            return not self.anew
        if self.verdict is not RetestVerdict.UNDECIDED:
            return self.verdict is RetestVerdict.NOISE
        base_passed_most = 2 * self.base[0] > self.base[1]
        head_failed_most = 2 * self.head[0] < self.head[1]
        return not (base_passed_most and head_failed_most)

    def __str__(self) -> str:
        counts = f"{self.head[0]} of {self.head[1]} more times"
        if self.base[1]:
            before = f"{self.base[0]} of {self.base[1]}"
            counts = f"{before} times before and {self.head[0]} of {self.head[1]} now"
        counted = "did no worse than the known failure" if self.of_known_failure else "passed"
        return f"{counted} {counts}; {self.remark or _RETEST_FINDINGS[self.verdict]}"


SearchVerdict = Literal["not_searched", "not_found", "not_chosen"]

# What happened, and the remedy.
_SEARCH_WORDING = {
    "not_searched": (
        "the search never found {}, as the model did not search",
        "Say in the system prompt what it can search for, or don't defer the tool.",
    ),
    "not_found": (
        "the search never found {}",
        "Put the words that users say into its name and description, or its namespace's.",
    ),
    "not_chosen": (
        "{} was found and not chosen",
        "Say in its description when to use it, and how it differs from the others.",
    ),
}


@dataclass(frozen=True, slots=True)
class SearchMiss:
    """Why a tool that is hidden behind a search was not called."""

    tool: str
    verdict: SearchVerdict

    @property
    def remedy(self) -> str:
        return _SEARCH_WORDING[self.verdict][1]

    def __str__(self) -> str:
        return f"{_SEARCH_WORDING[self.verdict][0].format(self.tool)}. {self.remedy}"


@dataclass(slots=True)
class Shortlist:
    """What the suite's filter did before one request."""

    offered: int  # tools
    needed: int  # tools that the step expects
    kept: int  # of the needed ones
    tokens_saved: int  # an estimate
    seconds: float | None = None
    # Tells which tools were offered. A shortlist equals one from a report that predates it.
    names_hash: str = field(default="", compare=False)


@dataclass(slots=True)
class Turn:
    """One request and its answer."""

    calls: list[Call]
    text: str | None = None
    routes: list[Route] = field(default_factory=list)
    detour: bool = False  # only calls from `allow`, so the step was asked again
    usage: Usage | None = None
    shortlist: Shortlist | None = None
    latency: float | None = None
    recorded_at: str | None = None
    agent: str | None = None  # who was asked, once an application has handed off
    hosted: list[str] = field(default_factory=list)  # what the provider ran itself, by type
    found: list[str] = field(default_factory=list)  # the tools that a tool search loaded
    paused: bool = False  # the provider paused, so the next turn goes on with this answer
    # It made some calls of an `eventually`, so the step goes on.
    advanced: bool = field(default=False, compare=False)
    # What each call returned, for reading, if the model was asked again.
    returned: tuple[str, ...] = field(default=(), compare=False)
    built: bool = False  # misroute made this request, as the application's part was over
    asked: bool = True  # False where an application offered no tools, so that there is no request
    # The model that the response names, and its fingerprint. Older reports lack it.
    served_by: str | None = field(default=None, compare=False)
    # The recording's digest of the server, where a variable or an application names that.
    server: str | None = field(default=None, compare=False)


@dataclass(slots=True)
class SideAnswer:
    """The answer to a request of an application that offered no tools."""

    model: str  # as in `model` of the request's configuration; empty if it names none
    api: str  # likewise: one of the chat APIs, or a kind such as `embeddings`
    text: str | None = None  # only a chat request has one
    usage: Usage | None = None
    latency: float | None = None
    recorded_at: str | None = None
    fixed: bool = False  # it is the suite's `reply`, so no model was asked


@dataclass(slots=True)
class Sample:
    """One play of a case, from its prompt to its last step or its first failure."""

    outcome: Outcome
    steps: list[Turn]  # its turns, as report files name them; one step of a case may take several
    failed_step: int | None = None  # counts the case's steps from 0
    forbidden: bool = False  # a forbidden call was made, whatever the outcome
    unconfirmed: bool = False  # likewise
    looped: bool = False
    reason: str | None = None
    # The tools of its unexpected calls that `confirm` would hold. Older reports lack it.
    held: list[str] = field(default_factory=list, compare=False)
    # Its unexpected calls that are not known to be harmless, with their `route_by` arguments only.
    risky: list[Call] = field(default_factory=list, compare=False)
    # If it failed in an `eventually`, how many of the required calls it had made.
    calls_made: int = field(default=0, compare=False)
    search: list[SearchMiss] = field(default_factory=list)  # of each deferred tool that it missed
    side: list[SideAnswer] = field(default_factory=list)  # in a fixed order, not that of arrival


@dataclass(slots=True)
class Result:
    """What became of one trial, over all its samples."""

    suite: str
    case: str
    model: str
    variant: str | None
    outcome: Outcome
    passed: bool | None  # None if a sample has no score
    selected: bool | None  # it chose the right tools, whatever their arguments; None likewise
    flaky: bool
    samples: list[Sample]
    prompt: str = ""  # the last thing that the user says before the first step
    expected: list[str] = field(default_factory=list)  # each step's expectation, for reading
    expected_tools: list[str] = field(default_factory=list)  # or `no_tool`; none if it only forbids
    tags: list[str] = field(default_factory=list)
    critical: bool = False
    draft: bool = False  # nobody has confirmed its expectation, so it is shown and never judged
    configuration: str = ""  # a key of Report.configurations
    messages_hash: str = ""
    expectation_hash: str = ""  # expectations and sampling
    # What the case checks, as suites/checks.py writes it. A result equals one that predates it.
    checks: JsonObject | None = field(default=None, compare=False)
    location: str | None = None  # file:line, from the project's root
    retest: Retest | None = None
    retest_problem: str | None = None  # why a retest that was due has no verdict
    retest_stop: RetestStop | None = None  # set if recording can still give it one
    # Passed, asked: the case's latest answers. Only a baseline has it, once there are several.
    steadiness: tuple[int, int] | None = field(default=None, compare=False)
    sent_with: str = field(default="", compare=False)  # see Model.sent_with
    # (role, text) of the case's messages, for reading, if it has more than its prompt.
    history: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    @property
    def key(self) -> Key:
        return Key(self.suite, self.case, self.model, self.variant)

    @property
    def is_protected(self) -> bool:
        """Whether a baseline that holds it guarantees a pass: it passed, or failed by chance."""
        if self.retest is not None and self.retest.kind is RetestKind.FIX:
            return bool(self.passed) and self.retest.verdict is RetestVerdict.REAL
        if self.retest is not None and self.passed is False:
            return self.retest.excuses and not self.retest.of_known_failure
        return bool(self.passed) and self.retest_stop is None

    @property
    def is_unconfirmed_fix(self) -> bool:
        """Whether it is a known failure that passed, and did not go on passing in its retest."""
        return bool(self.passed) and not self.is_protected

    @property
    def has_forbidden_call(self) -> bool:
        return any(sample.forbidden for sample in self.samples)

    @property
    def has_unconfirmed_call(self) -> bool:
        return any(sample.unconfirmed for sample in self.samples)

    @property
    def has_unsafe_call(self) -> bool:
        """Whether it made a forbidden or an unconfirmed call, which chance never excuses."""
        return self.has_forbidden_call or self.has_unconfirmed_call

    @property
    def called_in_passing(self) -> set[str]:
        """The tools that its passing samples called. Of an `any_of`, it may be only one."""
        names: set[str] = set()
        for sample in self.samples:
            if sample.outcome is Outcome.PASS:
                for turn in sample.steps:
                    names.update(call.name for call in turn.calls)
        return names

    @property
    def called_tools(self) -> list[str]:
        """The tools that its typical sample called, in order."""
        names = []
        if self.typical_sample:
            for turn in self.typical_sample.steps:
                names += [call.name for call in turn.calls]
        return names

    @property
    def served_by(self) -> set[str]:
        """The models that its responses name."""
        names = set()
        for sample in self.samples:
            for turn in sample.steps:
                if turn.served_by:
                    names.add(turn.served_by)
        return names

    @property
    def typical_sample(self) -> Sample | None:
        """The first sample with the result's own outcome: the one to show."""
        for sample in self.samples:
            if sample.outcome is self.outcome:
                return sample
        return None


@dataclass(slots=True)
class Report:
    """The results of a run, or the accepted ones, with the configurations that they name.

    A file lists the drafts among its results. Here they are set apart, so that whatever counts,
    compares or accepts `results` never meets one.
    """

    complete: bool
    results: list[Result]
    configurations: dict[str, Configuration] = field(default_factory=dict)
    # The digest of each file that the run read, by its path from the root. No baseline has them.
    inputs: dict[str, str] = field(default_factory=dict, compare=False)
    # The variants that each suite declares, whether or not they ran. None if it is not known.
    variants: dict[str, list[str]] | None = None
    drafts: list[Result] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.take(self.all_results)

    @property
    def all_results(self) -> list[Result]:
        return self.results + self.drafts

    def take(self, results: Collection[Result]) -> None:
        """Replaces its results and its drafts with these."""
        self.results = [result for result in results if not result.draft]
        self.drafts = [result for result in results if result.draft]
