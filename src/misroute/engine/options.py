"""What a run is asked to do. pytest's flags and the Python API both fill it in."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from misroute.cassettes.store import Mode
from misroute.client.budget import check_max_cost
from misroute.core.errors import InputError, suggest
from misroute.core.results import Key
from misroute.core.text import printable
from misroute.files.project import Project
from misroute.suites.loading import ALL_VARIANTS
from misroute.suites.suite import Suite


@dataclass(frozen=True)
class Options:
    """docs/commands.md describes each as a flag. Raises InputError if they can't go together."""

    project: Project
    mode: Mode = Mode.REPLAY
    report: Path | None = None  # instead of latest.json
    accept: bool = False
    prune: bool = False
    dry_run: bool = False
    models: Sequence[str] = ()
    variants: Sequence[str] = ()
    concurrency: int = 8
    gate: bool = True
    skip_stale: bool = False
    against: str | None = None  # the revision or file whose baseline retests are made against
    batch: bool = False
    quick: bool = False
    max_cost: float | None = None  # in dollars
    # The rest serves only the advice on what to run next.
    program: Sequence[str] = ("pytest",)
    paths: Sequence[str] = ()
    keyword: str = ""  # pytest's -k
    last_failed: bool = False  # pytest's --lf
    has_ini: bool = True  # without one, the rootdir depends on where pytest is run

    def __post_init__(self) -> None:
        if self.accept and self.mode is Mode.LIVE:
            problem = (
                "--misroute-accept can't go with --misroute=live, as no cassette would back the "
                "baseline."
            )
            raise InputError(problem, "Use --misroute=rerecord.")
        asks_nothing = self.mode is Mode.REPLAY and not self.dry_run
        if self.batch and (asks_nothing or self.mode is Mode.LIVE):
            problem = f"--misroute-batch records, so it can't go with --misroute={self.mode}."
            raise InputError(problem, "Use --misroute=record or --misroute=rerecord.")
        check_max_cost(self.max_cost, "--misroute-max-cost")
        if self.quick and (self.accept or self.prune):
            flag = "--misroute-accept" if self.accept else "--misroute-prune"
            problem = f"{flag} can't go with --misroute-quick, which skips most cases."
            raise InputError(problem, "Leave out --misroute-quick.")
        if self.concurrency < 1:
            raise InputError("--misroute-concurrency must be 1 or more.", "The default is 8.")

    @property
    def writes(self) -> bool:
        """Whether the run may change cassettes or the baseline."""
        return self.accept or self.prune or self.mode.records

    def selects(self, key: Key) -> bool:
        if self.models and key.model not in self.models:
            return False
        return key.variant is None or key.variant in self.variants or ALL_VARIANTS in self.variants

    def check_names(self, suites: Sequence[Suite]) -> None:
        """Raises InputError for a model or a variant that was asked for and that no suite has."""
        labels: list[str] = []
        variants = [ALL_VARIANTS]
        for suite in suites:
            labels += suite.models
            variants += suite.variants
        _require_known("model", self.models, labels)
        _require_known("variant", self.variants, variants)

    def command(self, *flags: str) -> str:
        """This run's command line with other flags, ready to paste into a shell."""
        words = [*self.program, *self.paths, *flags]
        if self.keyword:
            words += ["-k", self.keyword]
        if self.last_failed and self.variants:  # or it would record them for every case
            words.append("--lf")
        for label in self.models:
            words.append(f"--misroute-model={label}")
        for name in self.variants:
            words.append(f"--misroute-variant={name}")
        if self.against is not None:
            words.append(f"--misroute-against={self.against}")
        return printable(shlex.join(words))

    def command_to_go_on(self, mode: Mode, *flags: str, has_limit: bool = True) -> str:
        """Like `command`, with this run's flags for saving money."""
        words = [f"--misroute={mode}", *flags]
        if self.batch:
            words.append("--misroute-batch")
        if has_limit and self.max_cost is not None:
            words.append(f"--misroute-max-cost={self.max_cost:g}")
        return self.command(*words)


def _require_known(noun: str, given: Sequence[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            problem = f"--misroute-{noun}: no suite has the {noun} `{name}`."
            raise InputError(problem, suggest(name, known))
