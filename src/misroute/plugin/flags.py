"""Translates pytest's flags and ini options into the engine's options."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from misroute.cassettes.store import Mode
from misroute.core.errors import InputError, shown_path
from misroute.core.project import Project
from misroute.engine.options import Options
from misroute.files.overwriting import refuse_kept_file


@contextmanager
def as_usage_error() -> Iterator[None]:
    """Turns bad input into the error that pytest shows without a traceback."""
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


def read_options(config: pytest.Config) -> Options:
    root, option = config.rootpath, config.option
    cassettes = root / config.getini("misroute_cassettes")
    reports = root / config.getini("misroute_reports")
    project = Project(root, cassettes, reports)
    report = None
    with as_usage_error():
        if option.misroute_report:
            report = config.invocation_params.dir / option.misroute_report
            refuse_kept_file("--misroute-report", report, project, is_run=True)
        return Options(
            project=project,
            report=report,
            mode=Mode(option.misroute),
            accept=option.misroute_accept,
            prune=option.misroute_prune,
            dry_run=option.misroute_dry_run,
            models=option.misroute_model or [],
            variants=option.misroute_variant or [],
            concurrency=option.misroute_concurrency,
            gate=option.misroute_gate == "on",
            skip_stale=option.misroute_stale == "skip",
            against=option.misroute_against,
            program=("misroute", "run") if _command(config) else ("pytest",),
            paths=_given_paths(config),
            keyword=option.keyword,
            last_failed=config.getoption("lf", False),
            has_ini=config.inipath is not None,
        )


def _command(config: pytest.Config) -> Any:
    """The plugin by which `misroute run` chooses the suites, if that is what started pytest."""
    return config.pluginmanager.get_plugin("misroute-command")


def _given_paths(config: pytest.Config) -> list[str]:
    command = _command(config)
    if config.args_source is not config.ArgsSource.ARGS or (command and command.chose_suites):
        return []
    return [shown_path(Path(arg)) if Path(arg).is_absolute() else arg for arg in config.args]
