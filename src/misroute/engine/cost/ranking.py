"""Guesses which cases an edit breaks, from words alone. It decides an order, never a verdict."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from misroute.core.answers import NO_TOOL
from misroute.core.edits import Edit
from misroute.core.jsontext import digest
from misroute.core.results import Result
from misroute.core.steps import tools_of
from misroute.core.trials import Setup, Trial
from misroute.engine.baseline import Baseline
from misroute.tools.comparing import find_edits
from misroute.tools.similarity import Neighbours
from misroute.tools.words import FILLER, plain_words

Words = frozenset[str]

_STEM = 5  # letters, so that `cancelled` meets `cancellation`
_LOOK_ALIKES = 3  # of each edited tool
_MOST_TOOLS = 20  # edited ones whose look-alikes and words are followed up
_SAMPLE_EVERY = 4  # places
# What each sign adds to a case's risk. Words that meet the edit add up to 1 more.
_NEW_CASE = 1.0
_NAMES_THE_TOOL = 0.6
_UNSTEADY = 0.3
_NAMES_A_LOOK_ALIKE = 0.15
_ANY_CASE = 0.02


def likeliest_first(
    trials: Sequence[Trial], baseline: Baseline, shown: Trial | None = None
) -> list[Trial]:
    """Orders the trials of one suite, model and variant. Without an edit, only new cases move.

    What an application sends is known only once it is played, so `shown` stands for all its cases.
    """
    changes = _Changes(baseline)
    new, protected, failing = [], [], []
    for trial in trials:
        known = _known(trial, baseline)
        if known is None or known.prompt not in ("", trial.case.prompt):
            new.append(trial)
        elif known.is_protected:
            protected.append(trial)
        else:
            failing.append(trial)
    if not any(changes.of(shown or trial).is_edited for trial in trials):
        moved = set(new)
        return new + [trial for trial in trials if trial not in moved]

    weights = _weights(trials)
    risks = dict.fromkeys(new, _NEW_CASE)
    for trial in protected + failing:
        risks[trial] = changes.of(shown or trial).risk(trial, weights)
        if _is_unsteady(_known(trial, baseline)):
            risks[trial] += _UNSTEADY
    return _spread(new + protected, risks) + _spread(failing, risks)


def _known(trial: Trial, baseline: Baseline) -> Result | None:
    """A variant that was never accepted is an edit of the plain suite."""
    return baseline.known(trial.key) or baseline.known(trial.key._replace(variant=None))


def _is_unsteady(known: Result | None) -> bool:
    if known is None:
        return False
    passed, asked = known.steadiness or (0, 0)
    return known.flaky or not known.passed or passed < asked


def _spread(trials: Sequence[Trial], risks: dict[Trial, float]) -> list[Trial]:
    """The riskiest first, with a sample of the rest in every few places.

    Cases that expect the same tools tend to break together, so each further one counts for less.
    """
    groups: dict[tuple[str, ...], list[Trial]] = defaultdict(list)
    for trial in sorted(trials, key=lambda each: (-risks[each], digest(each.key.case))):
        groups[tuple(trial.expected_tools)].append(trial)
    worth, turn = {}, {}
    for tools, group in groups.items():
        start = 0 if tools == (NO_TOOL,) else 0.5  # any tool can steal these, so they go first
        for place, trial in enumerate(group):
            worth[trial] = risks[trial] / math.sqrt(1 + place)
            turn[trial] = (start + place) / math.sqrt(len(group))
    riskiest = iter(sorted(worth, key=lambda trial: -worth[trial]))
    sample = iter(sorted(turn, key=lambda trial: (risks[trial] >= _NAMES_THE_TOOL, turn[trial])))

    ordered: dict[Trial, None] = {}
    for place in range(1, len(trials) + 1):
        source = sample if place % _SAMPLE_EVERY == 0 else riskiest
        ordered[next(trial for trial in source if trial not in ordered)] = None
    return list(ordered)


@dataclass
class _Wording:
    """The words that came and went in one tool, or in the text that belongs to no tool."""

    gained: set[str] = field(default_factory=set)
    lost: set[str] = field(default_factory=set)


class _Change:
    """The edits between two configurations, as they bear on a case."""

    def __init__(self, edits: Sequence[Edit], setup: Setup) -> None:
        self.is_edited = bool(edits)
        self._setup = setup
        self._tools: dict[str, _Wording] = defaultdict(_Wording)
        self._prose = _Wording()
        for edit in edits:
            wording = self._prose
            if edit.tool and edit.kind != "namespace":
                wording = self._tools[edit.tool]
            before, after = _words_in(edit.before), _words_in(edit.after)
            wording.gained |= after - before
            wording.lost |= before - after
        self._followed = list(self._tools)[:_MOST_TOOLS]

    def risk(self, trial: Trial, weights: dict[str, float]) -> float:
        said = _stems(trial.case.prompt)
        whole = math.fsum(weights[word] for word in said) or 1

        def share(words: Words | set[str]) -> float:
            """How much of the prompt is among these words."""
            return math.fsum(weights[word] for word in said & words) / whole

        expected, forbidden = set(), set()
        for step in trial.steps:
            expected.update(tools_of(step.expected))
            forbidden.update(tools_of(step.forbid))
        named = expected | forbidden
        hold = max((share(self._text_of(name)) for name in expected), default=0)

        # How the words that came or went weigh against those that tie the case to its own tool.
        shifts = [share(self._prose.gained | self._prose.lost)]
        for name in expected.intersection(self._tools):
            shifts.append(share(self._tools[name].lost))
        for name in self._followed:
            if name not in expected:
                shifts.append((share(self._tools[name].gained) + share(self._text_of(name))) / 2)
        shift = max(shifts)
        risk = _ANY_CASE + shift / (shift + hold + 0.2)

        if not named.isdisjoint(self._tools) or any(map(self._is_in_prose, named)):
            return risk + _NAMES_THE_TOOL
        if not named.isdisjoint(self._look_alikes):
            return risk + _NAMES_A_LOOK_ALIKE
        return risk

    def _is_in_prose(self, name: str) -> bool:
        words = _stems(name)
        return bool(words) and (words <= self._prose.gained or words <= self._prose.lost)

    def _text_of(self, name: str) -> Words:
        for catalogue in self._setup.catalogues:
            if tool := catalogue.by_name.get(name):
                return _stems(f"{name} {tool.description or ''}")
        return frozenset()

    @cached_property
    def _look_alikes(self) -> set[str]:
        names: set[str] = set()
        for catalogue in self._setup.catalogues:
            edited = [name for name in self._followed if name in catalogue.own.by_name]
            if edited:
                neighbours = Neighbours(catalogue)
                for name in edited:
                    names.update(tool.name for tool in neighbours.of(name, _LOOK_ALIKES))
        return names


class _Changes:
    """Compares each pair of configurations once."""

    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._found: dict[tuple[str, Setup], _Change] = {}

    def of(self, trial: Trial) -> _Change:
        known = _known(trial, self._baseline)
        accepted, setup = known.configuration if known else "", trial.setup
        if (accepted, setup) not in self._found:
            base = self._baseline.configurations.get(accepted)
            edits = []
            if base and accepted != setup.hash and not trial.needs_app:
                edits = find_edits(base, setup.configuration)
            self._found[accepted, setup] = _Change(edits, setup)
        return self._found[accepted, setup]


def _weights(trials: Sequence[Trial]) -> dict[str, float]:
    """The fewer prompts have a word, the more it says."""
    counts: Counter[str] = Counter()
    for trial in trials:
        counts.update(_stems(trial.case.prompt))
    return {word: math.log(1 + len(trials) / number) for word, number in counts.items()}


@lru_cache(maxsize=16_384)
def _stems(text: str) -> Words:
    return frozenset(word[:_STEM] for word in plain_words(text) if word not in FILLER)


def _words_in(part: object) -> Words:
    return _stems(" ".join(_texts(part)))


def _texts(part: object) -> Iterator[str]:
    """Yields the text in a part of a configuration, and the names of its parameters."""
    pending = [part]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case list(entries):
                pending += entries
            case dict(fields):
                pending += [value for key, value in fields.items() if key != "type"]
                if isinstance(fields.get("properties"), dict):
                    yield from fields["properties"]
