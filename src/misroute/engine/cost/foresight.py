"""The requests that trials are about to send, so that only a shared prefix is cached."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from misroute.apis.request import Request
from misroute.cassettes.cassette import retest_key
from misroute.cassettes.store import AnswerStore
from misroute.client.caching import PromptCache
from misroute.core.errors import Location
from misroute.core.results import Key
from misroute.core.trials import Trial
from misroute.engine.offering import first_request


def announce(
    trials: Iterable[Trial], cache: PromptCache, store: AnswerStore, *, in_scratch: bool = False
) -> None:
    """Tells the cache of trials to come. An experiment's have their answers `in_scratch`."""
    by_label: dict[Location, list[Trial]] = defaultdict(list)
    for trial in trials:
        if not (trial.problem or trial.setup.filter):  # a filter is not run an extra time
            by_label[trial.setup.model.at].append(trial)
    for own in by_label.values():
        cache.expect(own[0].setup.model, partial(_unanswered, own, store, in_scratch))


def requests_left(trial: Trial, cassette: Key | None, turn: int) -> int:
    """The requests that a trial's samples send from this turn on, if they pass."""
    samples = len(_samples(trial))
    if cassette == retest_key(trial.key):
        samples = 2  # or more, though they are played one by one
    return samples * max(1, trial.usual_turns - turn)


def _unanswered(
    trials: list[Trial], store: AnswerStore, in_scratch: bool, first: Request
) -> Iterator[Request]:
    """What an application will send can't be known, so it is taken to be like the `first`."""
    for trial in trials:
        request: Request | None = first
        if not (trial.needs_app or trial.setup.model.host):
            request = first_request(trial)
        if request is None:
            continue
        missing = 0
        for sample in _samples(trial):
            if in_scratch:
                missing += not store.has_in_scratch(sample, trial.setup, request)
            else:
                missing += not _is_recorded(trial, sample, request, store)
        yield replace(request, repeats=missing * trial.usual_turns)


def _samples(trial: Trial) -> range:
    number = 1 if trial.is_single else trial.case.sampling.samples
    return range(trial.first_sample, trial.first_sample + number)


def _is_recorded(trial: Trial, sample: int, request: Request, store: AnswerStore) -> bool:
    for slot, recording in store.recorded(trial.key, sample).items():
        if slot.side or slot.turn:
            continue
        if not (trial.needs_app or trial.setup.model.host):
            return recording.identity == request.identity
        with suppress(ValueError, AttributeError):  # a damaged one counts as none
            return _prefix(recording.identity, request) == _prefix(request.identity, request)
    return False


def _prefix(identity: str, request: Request) -> object:
    assert request.caching is not None  # or its prefix would not be of interest
    body = json.loads(identity)
    return body.get("model"), body.get("tools"), request.caching.system(body)
