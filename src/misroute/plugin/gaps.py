"""Shows a removed case or an unread file as a failed test, in the terminal and in JUnit files.

It can't be collected like a test: only a finished run tells a removal from a rename.
"""

from typing import Any

import pytest

from misroute.core.errors import shown_path
from misroute.core.text import printable
from misroute.engine.losses import Gap
from misroute.plugin.terminal import Failure


def report_gap(session: pytest.Session, gap: Gap) -> None:
    path = shown_path(gap.path, session.config.rootpath)
    name = printable(gap.name)
    nodeid, location = f"{path}::{name}", (path, 0, name)
    hooks = session.config.hook
    session.testscollected += 1
    hooks.pytest_runtest_logstart(nodeid=nodeid, location=location)
    phases: dict[Any, tuple[Any, Any]] = {
        "setup": ("passed", None),
        "call": ("failed", Failure(str(gap.error))),
        "teardown": ("passed", None),
    }
    for when, (outcome, text) in phases.items():
        report = pytest.TestReport(nodeid, location, {}, outcome, text, when)
        hooks.pytest_runtest_logreport(report=report)
    hooks.pytest_runtest_logfinish(nodeid=nodeid, location=location)
