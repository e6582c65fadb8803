"""Loads a suite together with what its application sends."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from misroute.app.agents import Agents, find_handoff_warnings
from misroute.app.capturing import Capture, Capturer, differences
from misroute.app.saved import SavedCaptures
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.models import Model
from misroute.core.trials import Case
from misroute.suites.app import Application
from misroute.suites.finding import suites_at
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite
from misroute.suites.trials import captured_trials

# What an application may well treat in a way of its own.
_AWKWARD = [r"\n", '"', "'", "[{}]", r"\\", "[<&]", r"[^\x00-\x7f]", r"^\s|\s$", r"\d", "[A-Z]"]


def load_suite(
    path: Path,
    root: Path,
    *,
    lenient: bool = False,
    drafts: Path | None = None,
    recorded_secrets: Collection[str] = (),
) -> Suite:
    """Returns the suite as `read_suite` reads it, with its application captured if it has one."""
    suite = read_suite(
        path, root, lenient=lenient, drafts=drafts, recorded_secrets=recorded_secrets
    )
    if suite.app is None:
        return suite
    return with_capture(suite, suite.cases, verify=False)


def with_capture(suite: Suite, cases: Sequence[Case], *, verify: bool) -> Suite:
    """Returns the suite with what its application sends, so that these cases can be played.

    With `verify`, the application is started once more, to see that only the prompt changes,
    or that a saved capture still holds.
    """
    app = suite.app
    assert app is not None
    if not app.per_case:
        cases = suite.cases
    prompts = _prompts(cases)
    captures = _captures_for(app, prompts, suite.models.values(), verify=verify)
    warnings = list(suite.warnings)
    if verify:
        warnings += _check_saved(app, captures)
    agents = Agents(app)
    setups = {}
    first_setups = {}  # those of the first model, which stands for all where only tools matter
    tools = {}
    for case in cases:
        capture = captures[case.prompt]
        setups[case] = [agents.setup(capture, label) for label in suite.models.values()]
        first_setups[case] = setups[case][0]
        tools.update(first_setups[case].catalogue.by_name)
    agents.check_handoffs()
    warnings += find_handoff_warnings(app, first_setups)

    some = setups[cases[0]]
    captured = replace(
        suite,
        catalogue=some[0].catalogue,
        system=some[0].system,
        models={setup.model.label: setup.model for setup in some},
        located=[(tool, app.at) for tool in tools.values()],
        trials=[],
        warnings=[*warnings, *agents.warnings],
    )
    if app.per_case:
        captured = replace(captured, catalogue=Catalogue(tools.values()))
    captured.trials.extend(captured_trials(captured, setups))
    return captured


def capture_suite(
    path: Path, root: Path, *, verify: bool, recorded_secrets: Collection[str] = ()
) -> SavedCaptures:
    """Starts a suite's application, even if it has a saved capture, and returns what it sends."""
    path = suites_at([path.absolute()], root)[0]
    suite = read_suite(path, root, recorded_secrets=recorded_secrets)
    if suite.app is None:
        remedy = "Name a suite that has one. `misroute tools` saves the tools of any other."
        raise InputError("this suite has no `app`", remedy, Location(suite.path))
    return _capture_afresh(suite.app, _prompts(suite.cases), suite.models.values(), verify=verify)


def _prompts(cases: Sequence[Case]) -> list[str]:
    """Returns the cases' prompts, each once."""
    return list(dict.fromkeys(case.prompt for case in cases))


def _captures_for(
    app: Application, prompts: Sequence[str], models: Iterable[Model], *, verify: bool
) -> dict[str, Capture]:
    """Returns the capture that serves each prompt: the saved one, or else a fresh one."""
    captures = {}
    if app.saved:
        saved = SavedCaptures.read(app.saved, app.at)
        app.vault.allow(saved.secrets)
        masked = {}  # an earlier release may have saved secrets
        for prompt in prompts:
            capture = saved.for_prompt(prompt, app.saved, app.at)
            if capture.hash not in masked:
                masked[capture.hash] = capture.changed(app.masked)
            captures[prompt] = masked[capture.hash]
    else:
        fresh = _capture_afresh(app, prompts, models, verify=verify)
        for prompt in prompts:
            captures[prompt] = fresh.capture or fresh.per_case[prompt]
    return captures


def _check_saved(app: Application, captures: dict[str, Capture]) -> list[str]:
    """Raises InputError if the application no longer sends these saved captures.

    Returns a warning if it can't be started here.
    """
    if not app.saved or not app.command:
        return []
    name = shown_path(app.saved)
    prompt = max(captures, key=_awkwardness)
    try:
        current = Capturer(app).capture(prompt)
    except InputError as error:
        reason = error.problem.splitlines()[0]
        return [f"{app.at}: {name} may be out of date, as it could not be checked: {reason}."]
    lines = differences(captures[prompt], current)
    if lines:
        problem = f"the application no longer sends what {name} holds:"
        remedy = f"Save it again: misroute capture {shown_path(app.at.path)} --output {name}"
        raise InputError("\n    ".join([problem, *lines]), remedy, app.at)
    return []


def _capture_afresh(
    app: Application, prompts: Sequence[str], models: Iterable[Model], *, verify: bool
) -> SavedCaptures:
    """Starts the application. With `verify` it starts it again, with the most awkward prompt."""
    if not app.command:
        remedy = "Add `command` beside `saved`. Runs will go on using the saved capture."
        raise InputError("`app` has no `command` to capture", remedy, app.at)
    capturer = Capturer(app)
    if app.per_case:
        captures = SavedCaptures()
        for prompt in prompts:
            captures.per_case[prompt] = capturer.capture(prompt)
    else:
        captures = SavedCaptures(capturer.capture(prompts[0]))
    if verify:
        overridden = set.intersection(*[set(model.settings.params) for model in models])
        capturer.verify(max(prompts, key=_awkwardness), overridden)
    return replace(captures, secrets=app.vault.names_to_record(""))


def _awkwardness(prompt: str) -> tuple[int, int]:
    kinds = sum(re.search(pattern, prompt) is not None for pattern in _AWKWARD)
    return kinds, len(prompt)
