"""A line now and then while a model is being asked."""

import time
from contextlib import nullcontext

import pytest

from misroute.engine.runner import Runner

INTERVAL = 5.0  # seconds


class Progress:
    """Prints whole lines, since pytest's own progress has the terminal, and CI keeps a log."""

    def __init__(self, config: pytest.Config, runner: Runner) -> None:
        self._plugins = config.pluginmanager
        self._runner = runner
        self._started = self._shown = time.monotonic()

    def show(self) -> None:
        """Prints a line if it is time for one. They thin out as a run grows long."""
        now = time.monotonic()
        if now - self._shown < min(60.0, max(INTERVAL, (now - self._started) / 6)):
            return
        self._shown = now
        terminal = self._plugins.get_plugin("terminalreporter")
        capture = self._plugins.get_plugin("capturemanager")
        if terminal is None:
            return
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            terminal.write(f"\nmisroute: {self._runner.progress()}\n", flush=True)
