"""Reports a case that has passed, without running pytest's phases around it.

Setting up, capturing and tearing down take longer than replaying a case, and do nothing for it.
"""

import time
from typing import Any, Literal

import pytest

_SKIPPED_HOOKS = ("protocol", "setup", "call", "teardown", "makereport")
_KNOWN_PLUGINS = ("_pytest.", "xdist.", "misroute.")


def id_of(item: pytest.Item) -> Any:
    """What pytest knows a test by: its `id` since pytest 9.2, and before that its `nodeid`."""
    return getattr(item, "id", item.nodeid)


def is_unobserved(config: pytest.Config) -> bool:
    """Whether no flag, conftest or other plugin takes part in the phases of a test."""
    if config.getoption("setupshow", False):
        return False
    return not any(has_other_plugin(config, f"pytest_runtest_{name}") for name in _SKIPPED_HOOKS)


def has_other_plugin(config: pytest.Config, hook_name: str) -> bool:
    """Whether a conftest implements the hook, or a plugin of which we don't know what it does."""
    for hook in getattr(config.hook, hook_name).get_hookimpls():
        if not hook.function.__module__.startswith(_KNOWN_PLUGINS):
            return True
    return False


def may_skip_phases(item: pytest.Item, following: pytest.Item | None) -> bool:
    """A mark acts in the phases, and the last test of a file has to tear that file down."""
    if following is None or following.parent is not item.parent:
        return False
    return not any(item.iter_markers())


def report_pass(item: pytest.Item, started: float) -> None:
    """Tells the terminal, JUnit files and `--lf` what the phases would have told them."""
    hooks = item.ihook
    now = time.time()
    keywords: dict[str, Literal[1]] = dict.fromkeys(item.keywords, 1)
    hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    phases: dict[Any, tuple[float, float]] = {
        "setup": (started, started),
        "call": (started, now),
        "teardown": (now, now),
    }
    for when, (start, stop) in phases.items():
        report = pytest.TestReport(
            nodeid=id_of(item),
            location=item.location,
            keywords=keywords,
            outcome="passed",
            longrepr=None,
            when=when,
            duration=stop - start,
            start=start,
            stop=stop,
            user_properties=item.user_properties,
        )
        hooks.pytest_runtest_logreport(report=report)
    hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
