"""The proof: which cases are kept from the search, and their verdict on the new wording.

A case's part depends only on the seed and its prompt.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from misroute.client.budget import OutOfBudgetError
from misroute.core.jsontext import compact, digest
from misroute.core.trials import Case, Trial
from misroute.diffing.comparison import Verdict, verdict_on
from misroute.experiments.tune.router import Flips, Results, Router, Wording, is_guard
from misroute.files.disk import locked, write_text
from misroute.files.project import Project
from misroute.reports.statistics import ALPHA, Interval, delta_interval, mcnemar
from misroute.tools.words import words

_HELD_OUT_SHARE = 0.35
_VALIDATION_SHARE = 0.3

FEWEST_FAMILIES = 6  # with fewer, fixing them all could still be chance
_SPARE = 0.1  # of its requests, for detours and retries
_BATCH = 8  # trials, at least
_MOST_BATCHES = 20


class Part(StrEnum):
    HELD_OUT = "held_out"
    TRAINING = "training"
    VALIDATION = "validation"


@dataclass(frozen=True)
class Split:
    """The part that each case belongs to. A whole family goes into one part.

    A *family* is a case with its paraphrases, and any other case with the same words.
    """

    families: dict[Case, str]  # the name of each case's family
    parts: dict[str, Part]  # by family

    def trials(self, trials: Iterable[Trial], part: Part) -> list[Trial]:
        return [trial for trial in trials if self.parts[self.family_of(trial)] is part]

    def family_of(self, trial: Trial) -> str:
        return self.families[trial.case]

    @property
    def sizes(self) -> dict[Part, int]:
        """The number of families in each part."""
        sizes = dict.fromkeys(Part, 0)
        for part in self.parts.values():
            sizes[part] += 1
        return sizes


def split_cases(cases: Sequence[Case], seed: int) -> Split:
    families = _families(cases)
    draws: dict[str, float] = {}
    by_tool: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for case, family in families.items():
        if family not in draws:
            draws[family] = int(digest(compact([seed, family]))[:8], 16) / 16**8
            by_tool[tuple(case.expected_tools[:1])].append(family)
    parts: dict[str, Part] = {}
    for names in by_tool.values():
        members: dict[Part, list[str]] = {part: [] for part in Part}
        for name in sorted(names, key=draws.__getitem__):
            members[_drawn_part(draws[name])].append(name)
        _fill_empty_parts(members)
        for part in Part:
            parts |= dict.fromkeys(members[part], part)
    return Split(families, parts)


def plain_prompt(prompt: str) -> str:
    """Returns a prompt without its punctuation and letter case."""
    return " ".join(words(prompt)) or prompt


def _families(cases: Sequence[Case]) -> dict[Case, str]:
    """Names each family after its first prompt, which stays the first as more are appended."""
    prompts = {}
    order: dict[str, int] = {}
    for case in cases:
        prompts[case] = plain_prompt(case.prompt)
        order.setdefault(prompts[case], len(order))
    joined: dict[str, str] = {}  # a prompt, and an earlier one of its family

    def first_of(prompt: str) -> str:
        while prompt in joined:
            prompt = joined[prompt]
        return prompt

    entries: dict[str, str] = {}
    for case, prompt in prompts.items():
        if case.paraphrases:
            sibling = entries.setdefault(case.paraphrases[0], prompt)
            earlier, later = sorted([first_of(sibling), first_of(prompt)], key=order.__getitem__)
            if earlier != later:
                joined[later] = earlier
    return {case: first_of(prompt) for case, prompt in prompts.items()}


def _drawn_part(draw: float) -> Part:
    if draw < _HELD_OUT_SHARE:
        return Part.HELD_OUT
    if draw < _HELD_OUT_SHARE + _VALIDATION_SHARE:
        return Part.VALIDATION
    return Part.TRAINING


def _fill_empty_parts(members: dict[Part, list[str]]) -> None:
    """Gives each part one of a tool's families, where another part can spare it."""
    for part in Part:
        largest = max(members.values(), key=len)
        if not members[part] and len(largest) > 1:
            members[part].append(largest.pop())


@dataclass(frozen=True)
class HeldOut:
    """The held-out part and its verdict. With no edit it is not asked, and has no figures."""

    trials: list[Trial]
    uses: int = 0  # how often this suite's held-out cases have given a verdict
    verdict: Verdict = Verdict.UNCHANGED
    base: float | None = None
    head: float | None = None
    interval: Interval | None = None
    p_value: float | None = None
    flips: Flips = field(default_factory=Flips)
    unasked: list[Trial] = field(default_factory=list)  # retries or detours took their requests


def requests_for(trials: list[Trial]) -> int:
    """Returns how many requests to set aside for the verdict."""
    requests = 0
    for trial in trials:
        sampling = trial.case.sampling
        detours = sum(bool(step.allowed) for step in trial.steps)
        requests += (trial.usual_turns + detours) * (sampling.samples + sampling.recheck)
    return round(2 * requests * (1 + _SPARE))


def judge(router: Router, wording: Wording, held_out: list[Trial], split: Split) -> HeldOut:
    """Asks both wordings. A family counts once in the test, however many cases and models.

    If the budget ends, the verdict is on the families asked so far. With none, it raises
    OutOfBudgetError.
    """
    base: Results = {}
    head: Results = {}
    for batch in _batches(held_out, split):
        try:
            base |= router.ask({}, batch)
            head |= router.ask(wording, batch)
        except OutOfBudgetError:
            if not head:
                raise
            break
    asked: Results = {}  # in the suite's order
    unasked = []
    for trial in held_out:
        if trial in head:
            asked[trial] = head[trial]
        else:
            unasked.append(trial)
    trials = list(asked)
    flips = Flips.between(base, asked)
    fixed = Counter(map(split.family_of, flips.fixed))
    broken = Counter(map(split.family_of, flips.broken))
    better, worse = len(fixed - broken), len(broken - fixed)
    p_value = mcnemar(worse, better)
    verdict = verdict_on(worse, better, significant=p_value <= ALPHA)
    if verdict is Verdict.IMPROVEMENT and (flips.harmed_models or flips.gain <= 0):
        verdict = Verdict.INCONCLUSIVE
    passed = sum(bool(base[trial].passed) for trial in trials)
    families = len(set(map(split.family_of, trials)))
    weight = families / len(trials)
    return HeldOut(
        trials,
        verdict=verdict,
        base=passed / len(trials),
        head=(passed + flips.gain) / len(trials),
        interval=delta_interval(len(flips.broken) * weight, len(flips.fixed) * weight, families),
        p_value=p_value,
        flips=flips,
        unasked=unasked,
    )


def _batches(trials: list[Trial], split: Split) -> list[list[Trial]]:
    """Returns whole families: those that could veto first, and otherwise shuffled."""
    families: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        families[digest(split.family_of(trial))].append(trial)
    size = max(_BATCH, len(trials) // _MOST_BATCHES)
    batches: list[list[Trial]] = [[]]

    def guards_first(name: str) -> tuple[bool, str]:
        return not any(map(is_guard, families[name])), name

    for name in sorted(families, key=guards_first):
        if len(batches[-1]) >= size:
            batches.append([])
        batches[-1] += families[name]
    return batches


class Wear:
    """Counts the verdicts that a suite's held-out cases have given, under any seed."""

    def __init__(self, project: Project, suite: str) -> None:
        self._project = project
        self._path = project.scratch / "held-out" / f"{suite}.txt"  # a line for each

    @property
    def uses(self) -> int:
        if not self._path.exists():
            return 0
        return len(self._path.read_bytes().splitlines())

    def add(self) -> None:
        with locked(self._project, "tune"):
            write_text(self._path, "used\n" * (self.uses + 1))
