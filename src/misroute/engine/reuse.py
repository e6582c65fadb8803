"""Finds the unused cassettes whose answers a renamed case has yet to copy, so that they stay."""

from collections.abc import Collection, Iterable
from pathlib import Path

from misroute.apis.request import Request
from misroute.cassettes.cassette import Cassette
from misroute.cassettes.index import Question
from misroute.cassettes.recordings import Slot
from misroute.cassettes.store import Store
from misroute.core.answers import Answer, Outcome, Response
from misroute.core.models import server_of
from misroute.core.trials import Setup, Trial
from misroute.engine.answer_source import NoRecording
from misroute.engine.dialogue import play


def still_needed(unused: Collection[Path], trials: Iterable[Trial], store: Store) -> set[Path]:
    """Returns the cassettes that answer the first request of a trial whose own cassette doesn't."""
    holders: dict[Question, list[Path]] = {}
    for path in unused:
        if question := _first_recorded(Cassette(str(path))):
            holders.setdefault(question, []).append(path)
    needed: set[Path] = set()
    if not holders:
        return needed
    for trial in trials:
        question = _first_asked(trial)
        if question is None or question not in holders:
            continue
        # A variant that changes nothing for a case can copy the case's own answers.
        keys = (trial.key, trial.key._replace(variant=None))
        if all(_first_recorded(store.open(key)) != question for key in keys):
            needed.update(holders[question])
    return needed


def _first_recorded(cassette: Cassette) -> Question | None:
    recording = cassette.recordings.get(Slot(0, 0))
    if recording is None:
        return None
    return Question(recording.api, server_of(recording.url), recording.identity, 0)


def _first_asked(trial: Trial) -> Question | None:
    """Returns None for a trial that sends nothing, such as one with a mistake."""
    asked = []

    def note(setup: Setup, request: Request, turn: int) -> tuple[Response, Answer]:
        asked.append(Question(request.api, server_of(request.url), request.identity, 0))
        raise NoRecording(Outcome.UNRECORDED)

    play(trial, note)
    return next(iter(asked), None)
