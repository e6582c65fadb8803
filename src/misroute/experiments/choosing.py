"""Finds the suite, the model and the tools that an experiment was asked to work on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from misroute.core.errors import InputError, shown_path, suggest
from misroute.core.models import Model
from misroute.core.tool import Tool
from misroute.files.project import Project, suite_name
from misroute.suites.finding import find_suites, suites_at
from misroute.suites.suite import Suite

# What a model is sent in order to route, and what would fail or cut short a request to write.
_ROUTING_PARAMS = frozenset(
    """
    tool_choice parallel_tool_calls max_tool_calls toolConfig tool_config
    max_tokens max_completion_tokens max_output_tokens stop stop_sequences
    response_format text output_config generationConfig generation_config inferenceConfig
    """.split()  # noqa: SIM905
)


def choose_suite(given: Path | None, project: Project) -> Path:
    """Returns the one suite at a path, or of that name, or else the project's only one."""
    if given is None:
        paths = suites_at([], project.root)
    else:
        paths = _suites_named(given, project) or suites_at([given], project.root)
    if len(paths) > 1:
        listed = ", ".join(map(shown_path, paths[:10]))
        raise InputError(f"there are {len(paths)} suites", f"Name one of them: {listed}.")
    if not paths[0].exists():
        raise InputError(f"there is no suite {shown_path(paths[0])}", "Check the path.")
    return paths[0]


def _suites_named(given: Path, project: Project) -> list[Path]:
    """Returns the project's suites of this name, unless it is the path of a file or of suites."""
    if given.is_file() or any(find_suites(given)):
        return []
    return [path for path in find_suites(project.root) if suite_name(path) == given.name]


def choose_label(suite: Suite, given: str | None) -> str:
    """Returns the label of the model to ask: the suite's first, unless another is named."""
    if given is None:
        return next(iter(suite.models))
    if given not in suite.models:
        raise InputError(f"the suite has no model `{given}`", suggest(given, suite.models))
    return given


def choose_writer(suite: Suite) -> Model:
    """Returns the suite's `writer`, or the model whose label that is, or else the first model."""
    model = next(iter(suite.models.values()))
    if suite.writer is not None:
        name = suite.writer.settings.model
        is_label = suite.writer.written == {"model"} and name in suite.models
        if not is_label:
            return suite.writer
        model = suite.models[name]
    params = {}
    for key, value in model.settings.params.items():
        if key not in _ROUTING_PARAMS:
            params[key] = value
    return replace(model, settings=replace(model.settings, params=params), host=None)


def choose_tools(suite: Suite, given: Sequence[str]) -> list[Tool]:
    """Returns the named tools, or else all whose description is the user's own."""
    own = {}
    for tool in suite.all_tools:
        if not tool.is_hosted:
            own[tool.name] = tool
    if not own:
        raise InputError(f"the suite {suite.name} has no tools", "Name them under `tools`.")
    chosen = []
    for name in dict.fromkeys(given or own):
        if name not in own:
            raise InputError(f"the suite has no tool `{name}`", suggest(name, own))
        chosen.append(own[name])
    return chosen
