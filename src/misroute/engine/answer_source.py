"""Where a session gets its answers: from cassettes, from a cache or from a model."""

from abc import ABC, abstractmethod
from collections.abc import Collection

from misroute.apis.request import Request
from misroute.cassettes.recordings import Slot
from misroute.core.answers import Answer, Outcome, Response
from misroute.core.trials import Trial


class NoRecording(Exception):
    """A source that may not ask a model has no answer to this request."""

    def __init__(self, outcome: Outcome, reason: str | None = None) -> None:
        self.outcome = outcome
        self.reason = reason


class AnswerSource(ABC):
    """Its methods are called from several threads at once."""

    def __init__(self) -> None:
        self.warnings: dict[str, str] = {}  # by what they are about, so that each shows once

    @abstractmethod
    def answer(self, trial: Trial, slot: Slot, request: Request) -> tuple[Response, Answer]:
        """The answer to one request of a trial. Raises NoRecording or CaseError if it has none."""

    def finish(self, trial: Trial, used: Collection[Slot] | None) -> None:  # noqa: B027
        """Called when a trial is over, with the slots that its result rests on.

        `used` is None if that is not known, as for an unscored result. Raises CaseError if
        answers that should have been saved were not.
        """

    def stop(self) -> None:  # noqa: B027
        """Sends nothing more. Answers that are on their way may still arrive."""

    def close(self) -> None:  # noqa: B027
        """Called last, also after an interrupt, when threads may still be waiting for answers."""
