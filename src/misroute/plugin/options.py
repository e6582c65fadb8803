"""The plugin's flags and ini options, as one value."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from misroute.core.errors import shown_path, suggest
from misroute.core.project import Project
from misroute.core.results import Key
from misroute.core.text import printable
from misroute.engine.recorder import Mode
from misroute.suites.loading import ALL_VARIANTS
from misroute.suites.suite import Suite


@dataclass(frozen=True)
class Options:
    project: Project
    report: Path
    mode: Mode
    accept: bool
    prune: bool
    dry_run: bool
    models: list[str]
    variants: list[str]
    concurrency: int
    gate: bool
    skip_stale: bool
    paths: list[str]  # what pytest was pointed at
    keyword: str  # -k
    has_ini: bool  # without one, the rootdir depends on where pytest is run

    @classmethod
    def of(cls, config: pytest.Config) -> "Options":
        root, option = config.rootpath, config.option
        folders = (root / config.getini(f"misroute_{name}") for name in ("cassettes", "reports"))
        project = Project(root, *folders)
        start = config.invocation_params.dir
        given = config.args if config.args_source is config.ArgsSource.ARGS else []
        return cls(
            project=project,
            report=start / option.misroute_report if option.misroute_report else project.latest,
            mode=Mode(option.misroute),
            accept=option.misroute_accept,
            prune=option.misroute_prune,
            dry_run=option.misroute_dry_run,
            models=option.misroute_model or [],
            variants=option.misroute_variant or [],
            concurrency=option.misroute_concurrency,
            gate=option.misroute_gate == "on",
            skip_stale=option.misroute_stale == "skip",
            paths=[shown_path(Path(arg)) if Path(arg).is_absolute() else arg for arg in given],
            keyword=option.keyword,
            has_ini=config.inipath is not None,
        )

    @property
    def writes(self) -> bool:
        """Whether the run may change cassettes or the baseline."""
        return self.accept or self.prune or self.mode in (Mode.RECORD, Mode.RERECORD)

    def selects(self, key: Key) -> bool:
        if self.models and key.model not in self.models:
            return False
        return key.variant is None or key.variant in self.variants or ALL_VARIANTS in self.variants

    def check_names(self, suites: list[Suite]) -> None:
        labels = [label for suite in suites for label in suite.models]
        variants = [ALL_VARIANTS, *(name for suite in suites for name in suite.variants)]
        for noun, given, known in (
            ("model", self.models, labels),
            ("variant", self.variants, variants),
        ):
            for name in set(given) - set(known):
                problem = f"--misroute-{noun}: no suite has the {noun} `{name}`."
                raise pytest.UsageError(printable(f"{problem} {suggest(name, known)}"))

    def command(self, *flags: str) -> str:
        """This run's command line with other flags, ready to paste into a shell."""
        words = ["pytest", *self.paths, *flags, *(["-k", self.keyword] if self.keyword else [])]
        words += [f"--misroute-model={label}" for label in self.models]
        words += [f"--misroute-variant={name}" for name in self.variants]
        return printable(shlex.join(words))
