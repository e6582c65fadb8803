"""What a run would cost, without sending anything."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from misroute.apis.request import Request
from misroute.cassettes.folder import CassetteFolder
from misroute.cassettes.store import AnswerStore, Mode
from misroute.client.caching import Prefix, prefixes_of, worth_caching
from misroute.client.prices import cost, dollars
from misroute.core.answers import BATCH, Outcome, Usage
from misroute.core.configuration import Configuration
from misroute.core.results import Result, Sample
from misroute.core.text import count, estimate_tokens
from misroute.core.trials import Trial
from misroute.engine.app_trials import play_through_app
from misroute.engine.cost.counting import ASSUMED_OUTPUT_TOKENS, learn_counting
from misroute.engine.offering import first_request
from misroute.engine.options import Options
from misroute.engine.player import Player
from misroute.engine.summary import heading
from misroute.files.project import Project
from misroute.reports.usage import Spending
from misroute.suites.suite import Suite

_USUAL_RETESTS = 20  # plays; few retests take more
_BEHIND_SIDE = (
    "What the application sends after a side request that has no recording can't be seen yet. "
    "Each step counts as one request, and its tokens as few."
)
_BEHIND_START = (
    "The application asks a model as it starts, and that has no recording, so no case's requests "
    "can be seen yet. Expect more than this. Record one case (-k), and make the dry run again."
)


@dataclass
class _Estimate:
    """What some trials would cost, if every step passes."""

    spending: Spending = field(default_factory=Spending)
    rechecks: int = 0  # the requests that rechecks could add
    reused: int = 0  # the answers that would be copied from other cassettes
    retest: float = 0  # the most that a usual retest of one case could cost

    def __str__(self) -> str:
        text = count(self.spending.requests, "request")
        if self.spending.requests:
            text += f"; estimated: {self.spending.amounts}"
        if self.spending.input and self.spending.cached_input:
            text += f"; {100 * self.spending.cached_input // self.spending.input}% cached"
        if self.rechecks:
            text += f"; rechecks could add {self.rechecks:,}"
        if self.reused:
            text += f"; {count(self.reused, 'recorded answer')} reused"
        return text


def dry_run_lines(
    trials: Sequence[Trial], suites: Mapping[str, Suite], options: Options
) -> Iterator[str]:
    project, mode = options.project, options.mode
    if mode is Mode.REPLAY:
        mode = Mode.RECORD
    groups: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        groups[heading(trial.key)].append(trial)
    total, retest = 0, 0.0
    sent: Counter[Prefix] = Counter()
    played: list[tuple[Trial, Result]] = []
    player = Player(AnswerStore(project, mode))
    try:
        for name, group in groups.items():
            reused_before = player.store.reused
            if group[0].needs_app:
                own = play_through_app(player, suites[group[0].key.suite], group)
            else:
                own = [player.play_out(trial) for trial in group]
            key = group[0].key
            alike = [trial for trial in suites[key.suite].trials if trial.key.model == key.model]
            estimate, requests = _estimate(own, mode)
            _price(estimate, requests, alike, player.store.folder, sent, options.batch)
            retest = max(retest, estimate.retest)
            estimate.reused = player.store.reused - reused_before
            total += estimate.spending.requests
            played += own
            yield f"{name}  {estimate}"
    finally:
        player.stop()
    for trial, _ in played:
        if trial.problem:
            yield f"{trial.case.at}: {trial.problem}"
    if any(_unanswered_side(trial) for trial, _ in played):
        yield _BEHIND_SIDE
    if any(app.lacks_an_answer_to_start for app in player.apps.values()):
        yield _BEHIND_START
    if pairs := max((trial.case.sampling.retest for trial in trials), default=0):
        most = f", at up to {dollars(retest)} a case" if retest else ""
        yield (
            f"Retests usually ask a case whose outcome changes 1 to {_USUAL_RETESTS} times more"
            f"{most}. An unsteady case can take up to {2 * pairs:,}."
        )
    yield f"Dry run: --misroute={mode} would send {count(total, 'request')}. Nothing was sent."


def estimate_recording(
    played: Sequence[tuple[Trial, Result]], project: Project
) -> tuple[Spending, int]:
    """What one model's trials still cost, and how many requests their rechecks could add."""
    estimate, requests = _estimate(played, Mode.RECORD)
    trials = [trial for trial, _ in played]
    _price(estimate, requests, trials, CassetteFolder(project.cassettes), Counter(), batch=False)
    return estimate.spending, estimate.rechecks


def _estimate(
    played: Sequence[tuple[Trial, Result]], mode: Mode
) -> tuple[_Estimate, list[tuple[Trial, Request]]]:
    """Counts what is left to ask of trials that were played as far as the recordings reach.

    It leaves each trial's own requests to be priced, and gives the first for all its `repeats`.
    """
    estimate = _Estimate()
    requests = []
    for trial, result in played:
        samples = result.samples
        if trial.problem or _is_filtered_at_once(samples[0]):
            continue
        sampling = trial.case.sampling
        missing = sampling.samples * trial.usual_turns
        is_rechecked = False
        if mode is Mode.RECORD:
            missing = sum(_turns_left(trial, sample) for sample in samples)
            is_rechecked = len(samples) > sampling.samples
        for request in _unanswered_side(trial):
            size = estimate_tokens(request.text) + estimate_tokens(trial.case.prompt)
            estimate.spending.add(request, Usage(size, 0, ASSUMED_OUTPUT_TOKENS), sampling.samples)
        if not missing:
            continue
        if first := first_request(trial):
            requests.append((trial, replace(first, repeats=missing)))
        else:
            estimate.spending.add(trial.setup.configuration, Usage(0, 0, 0), missing)
        if not (trial.case.critical or is_rechecked):
            estimate.rechecks += sampling.recheck * trial.usual_turns
    return estimate, requests


def _price(
    estimate: _Estimate,
    requests: list[tuple[Trial, Request]],
    alike: Sequence[Trial],
    folder: CassetteFolder,
    sent: Counter[Prefix],
    batch: bool,
) -> None:
    """Adds one model's requests. `alike` are all its trials, and `sent` grows as they go."""
    if not requests:
        return
    counting = learn_counting(alike, requests[0][1], folder)
    uses: Counter[Prefix] = Counter()
    for trial, request in requests:
        if trial.setup.model.settings.cache:
            uses.update(dict.fromkeys(prefixes_of(request), request.repeats))
    for trial, request in requests:
        configuration, usage = trial.setup.configuration, counting.usage(request)
        shared = worth_caching(prefixes_of(request), uses)
        first = _with_cache(usage, request, shared, sent, counting.scale)
        sent.update(dict.fromkeys(shared, request.repeats))
        later = _with_cache(usage, request, shared, sent, counting.scale)
        if trial.case.sampling.retest:  # asked directly; the base's prefix has to be written
            anew = _with_cache(usage, request, shared, Counter(), counting.scale)
            answers = _USUAL_RETESTS * trial.case.sampling.samples * trial.usual_turns
            most = (cost(configuration.model, later) or 0) * (answers - 1)
            estimate.retest = max(estimate.retest, most + (cost(configuration.model, anew) or 0))
        if batch:
            first, later = replace(first, tier=BATCH), replace(later, tier=BATCH)
        estimate.spending.add(configuration, first)
        estimate.spending.add(configuration, later, request.repeats - 1)


def _with_cache(
    usage: Usage, request: Request, shared: list[Prefix], sent: Counter[Prefix], scale: float
) -> Usage:
    """Returns the usage of a request that reads the prefixes that are cached, and writes others."""
    if request.caching is None:
        return usage
    read = longest = 0
    for prefix in shared:
        if prefix.tokens * scale >= request.caching.shortest:
            longest = min(round(prefix.tokens * scale), usage.input)
            if sent[prefix] >= prefix.firsts:
                read = longest
    written = longest - read if request.caching.charges_writes else 0
    return replace(usage, cached_input=read, cache_write=written)


def _unanswered_side(trial: Trial) -> list[Configuration]:
    """Returns the side requests that the application sent, and that have no recording."""
    answers = trial.side_answers or {}
    requests = []
    for agent in [trial.setup, *trial.setup.agents.values()]:
        requests += [each for each in agent.side or [] if each.hash_with("", {}) not in answers]
    return requests


def estimate_usage(trial: Trial, project: Project, *, is_shared: bool) -> tuple[Usage, Usage]:
    """The tokens of a trial's first request, and of a later one with the same prefix."""
    request = first_request(trial)
    if request is None:
        return Usage(0, 0, 0), Usage(0, 0, 0)
    counting = learn_counting([trial], request, CassetteFolder(project.cassettes))
    usage, shared = counting.usage(request), []
    if is_shared and trial.setup.model.settings.cache:
        shared = prefixes_of(request)[-1:]
    cached = Counter({prefix: prefix.firsts for prefix in shared})
    first = _with_cache(usage, request, shared, Counter(), counting.scale)
    return first, _with_cache(usage, request, shared, cached, counting.scale)


def _is_filtered_at_once(sample: Sample) -> bool:
    return sample.outcome is Outcome.FILTERED_OUT and len(sample.steps) == 1


def _turns_left(trial: Trial, sample: Sample) -> int:
    if sample.outcome.scored:
        return 0
    left = [step.usual_turns for step in reversed(trial.steps)]
    for turn in sample.steps:
        if left and not (turn.detour or turn.paused):
            left[-1] -= max(1, len(turn.routes))  # each expected call has a route
            if left[-1] <= 0:
                left.pop()
    return sum(left)
