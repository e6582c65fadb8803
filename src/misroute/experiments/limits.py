"""What every experiment is told by its caller: how much it may ask, and where to report."""

from collections.abc import Callable
from dataclasses import dataclass

from misroute.core.errors import InputError


@dataclass(frozen=True)
class Progress:
    """Where an experiment stands. Its callback gets one at a time, from any thread."""

    doing: str
    requests: int  # sent so far
    reused: int  # answers that came from the cache
    max_requests: int
    message: str | None = None  # a line that is meant to be shown once


@dataclass(frozen=True)
class Limits:
    max_requests: int | None = None  # None leaves it to the experiment
    concurrency: int = 8
    dry_run: bool = False  # it plays from the cache alone, sends nothing and writes nothing
    progress: Callable[[Progress], None] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.max_requests or 0, int) or not isinstance(self.concurrency, int):
            raise InputError("`max_requests` and `concurrency` must be whole numbers", "Mend that.")
        if self.max_requests is not None and self.max_requests < 0:
            raise InputError("--max-requests is below 0", "Give 0 or more.")
        if self.concurrency < 1:
            raise InputError("--concurrency is below 1", "Give 1 or more. The default is 8.")
