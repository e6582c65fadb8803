"""`saved`: a capture stands in for the application while the watched files are unchanged."""

import threading
from dataclasses import replace

from misroute.app.shortcuts.captures import Capture, case_key, script_changes
from misroute.app.shortcuts.scripts import Script
from misroute.app.shortcuts.watching import (
    changed_files,
    proposed_watch,
    watch_problem,
    watched_files,
)
from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import compact, digest, readable
from misroute.core.results import Key
from misroute.core.text import count, listing
from misroute.core.trials import Case, Trial
from misroute.files.disk import write_text
from misroute.files.project import Project
from misroute.suites.app import CANNOT_STAND_IN, Application
from misroute.suites.suite import Suite

_MOST_NAMES = 8


class Notes:
    """The scripts of the plays that went through a suite's application. Safe between threads."""

    def __init__(self, suite: Suite, project: Project) -> None:
        assert suite.app is not None
        self.app = suite.app
        self.files = watched_files(suite.app, project)  # as they were before it was started
        self.scripts: dict[str, list[Script]] = {}
        self.played: set[Key] = set()
        self.has_failed = False  # whether a play ended in an error, and left no script
        self._own_address = False
        self._lock = threading.Lock()

    def add(self, trial: Trial, script: Script | None, *, has_own_address: bool) -> None:
        with self._lock:
            self.played.add(trial.key)
            self._own_address |= has_own_address
            if script is None:
                self.has_failed = True
                return
            scripts = self.scripts.setdefault(case_key(trial.case), [])
            if not any(set(script.steps) == set(other.steps) for other in scripts):
                scripts.append(script)

    def capture(self) -> Capture:
        secrets = self.app.vault.names_to_record("")
        return Capture(self.scripts, self.files, _settings(self.app), self._own_address, secrets)

    def advice(self, project: Project) -> list[str]:
        """Says which files a new capture depends on, and proposes `watch`."""
        app = self.app
        assert app.saved is not None
        lines = [f"Saved {shown_path(app.saved)}. To use it, `app` needs:"]
        lines.append(f"  saved: {readable(shown_path(app.saved, app.at.path.parent))}")
        proposed = f"  watch: {readable(proposed_watch(app, project))}"
        if problem := watch_problem(app, self.files):
            return [*lines, f"It can't hold yet: {problem}. Add this, and save it again:", proposed]
        if app.watch:
            return [
                *lines,
                f"It holds until one of {count(len(self.files), 'watched file')} changes.",
            ]
        lines.append(
            f"It holds until one of the {count(len(self.files), 'file')} of the project changes. "
            "To watch only those that shape\nthe requests, start from this, and save it again:"
        )
        return [*lines, proposed]


class Saved:
    """A suite's saved capture, during one run."""

    def __init__(self, suite: Suite, notes: Notes) -> None:
        app = notes.app
        assert app.saved is not None
        self._suite = suite
        self._notes = notes
        self.path = app.saved
        self._name = shown_path(app.saved)
        self._capture = Capture.read(app.saved, app.at)
        app.vault.allow(self._capture.secrets)
        self._save_again = f"misroute capture {shown_path(suite.path)} --output {self._name}"
        self.change = self._find_change()  # why it doesn't hold, if it doesn't
        self.has_new_settings = app.can_start and self._capture.settings != _settings(app)

    def scripts_of(self, case: Case) -> list[Script]:
        if self.change:
            return []
        return self._capture.scripts.get(case_key(case), [])

    @property
    def lacks_an_address(self) -> bool:
        """Whether only the application knows where a recording must send its requests."""
        models = self._suite.models.values()
        return self._capture.own_address and not all(each.settings.base_url for each in models)

    def why_stale(self, case: Case) -> str:
        """Says why a case needs the application, which can't run here."""
        cause = "the model's answers for this case are not those that it was saved with"
        if not self._capture.has(case):
            cause = "it lacks this case"
        return (
            f"{self._name} {CANNOT_STAND_IN}: {self.change or cause}\n"
            "The application can't run here. Where it can, run the tests and commit that file, "
            f"or save it anew:\n  {self._save_again}"
        )

    def unchecked(self, failure: InputError) -> str:
        reason = failure.problem.splitlines()[0]
        at = self._notes.app.at
        return f"{at}: {self._name} may be out of date, as it could not be checked: {reason}."

    def update(self, *, is_recording: bool) -> list[str]:
        """Saves what the run has seen, where that is due, and returns lines about it."""
        notes, old = self._notes, self._capture
        if not notes.played or notes.has_failed:
            return []
        if not is_recording and (lines := old.differences(notes.scripts, self._suite.cases)):
            return [
                f"The application no longer sends what {self._name} holds:",
                *[f"  {line}" for line in lines],
                f"A recording saves it again, and so does: {self._save_again}",
            ]
        new = notes.capture()
        unplayed = [each.key for each in self._suite.trials if each.key not in notes.played]
        if self.change or self.has_new_settings:
            if any(key.variant is None for key in unplayed):
                return [f"{self._name} is out of date. A run of all cases brings it up to date."]
        elif unplayed:
            new = self._merged(new)
        if _same(new, old):
            return []
        try:
            write_text(self.path, new.to_text())
        except InputError as error:
            return [f"{self._name} is out of date: {error.problem}."]
        return [f"Brought {self._name} up to date with the application. Commit it."]

    def _find_change(self) -> str | None:
        if self._capture.older:
            return "an earlier misroute saved it, without noting the application's files"
        if names := changed_files(self._capture.files, self._notes.files):
            return f"these files have changed since it was saved: {listing(names, _MOST_NAMES)}"
        return watch_problem(self._notes.app, self._notes.files)

    def _merged(self, new: Capture) -> Capture:
        """Keeps the saved scripts that no fresh one replaces, for the trials that did not run."""
        old = self._capture
        scripts = {}
        for key in dict.fromkeys(map(case_key, self._suite.cases)):
            fresh = new.scripts.get(key, [])
            kept = []
            for script in old.scripts.get(key, []):
                if not any(script.heard <= f.heard or script_changes(script, f) for f in fresh):
                    kept.append(script)
            if fresh or kept:
                scripts[key] = fresh + kept
        own_address = new.own_address or old.own_address
        secrets = sorted({*new.secrets, *old.secrets})
        return replace(new, scripts=scripts, own_address=own_address, secrets=secrets)


def _same(new: Capture, old: Capture) -> bool:
    """The order in which requests arrived is no reason to rewrite the file."""

    def plays(capture: Capture) -> set[object]:
        found: set[object] = set()
        for key, scripts in capture.scripts.items():
            found.update((key, frozenset(script.steps)) for script in scripts)
        return found

    return (new.files, new.settings, plays(new)) == (old.files, old.settings, plays(old))


def _settings(app: Application) -> str:
    request = app.request and app.request.model_dump()
    pins = {pattern.pattern: text for pattern, text in app.pin.items()}
    start = [app.command, app.serve, request, app.function, app.args, app.kwargs, app.env]
    return digest(compact([start, pins, app.sort_tools, app.refuses]))
