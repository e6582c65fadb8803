"""The pytest entry point. It imports nothing more until a run collects a suite.

A case goes from collection.py and run.py to the engine: its runner, player, dialogue and rulings.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest

# A folder through which pytest-xdist's controller and workers talk. Made when first needed.
MAILBOX = pytest.StashKey[str]()
# Files that pytest came across, and that may be suites under a wrong name.
PASSED_OVER = pytest.StashKey[list[Path]]()
_CONCURRENCY = 8


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("misroute", "regression tests for tool routing").addoption
    add(
        "--misroute",
        choices=("replay", "record", "rerecord", "live"),
        default="replay",
        help="replay: use the recordings (default). record: ask the model about what is new or "
        "edited. rerecord: ask about everything. live: likewise, but save no answer.",
    )
    add("--misroute-accept", action="store_true", help="Make these results the baseline.")
    add(
        "--misroute-prune",
        action="store_true",
        help="Delete cassettes that nothing uses any more.",
    )
    add(
        "--misroute-dry-run",
        action="store_true",
        help="Send and write nothing; show how many requests it would take, and their cost.",
    )
    add(
        "--misroute-batch",
        action="store_true",
        help="Record through OpenAI's or Anthropic's batch API: half the price, within 24 hours.",
    )
    add(
        "--misroute-max-cost",
        type=float,
        metavar="DOLLARS",
        help="Stop asking before the cost would pass this sum, and keep the answers so far.",
    )
    add(
        "--misroute-quick",
        action="store_true",
        help="Ask only the fifth of the cases that is likeliest to break. It can't be accepted.",
    )
    add("--misroute-model", action="append", metavar="LABEL", help="Only this model (repeatable).")
    add(
        "--misroute-variant",
        action="append",
        metavar="NAME",
        help="Also run this variant, or `all` (repeatable). It never fails the run.",
    )
    add(
        "--misroute-concurrency",
        type=int,
        default=_CONCURRENCY,
        metavar="N",
        help="Requests at once (default: 8).",
    )
    add("--misroute-report", metavar="PATH", help="Write the report here, not to latest.json.")
    add(
        "--misroute-gate",
        choices=("on", "off"),
        default="on",
        help="off: a wrong answer doesn't fail the run.",
    )
    add(
        "--misroute-stale",
        choices=("fail", "skip"),
        default="fail",
        help="skip: a case with no current recording is skipped.",
    )
    add(
        "--misroute-against",
        metavar="REVISION",
        help="Retest against the baseline of this git revision.",
    )
    parser.addini("misroute_cassettes", "Folder of cassettes, under rootdir.", default="cassettes")
    parser.addini("misroute_reports", "Folder of reports, under rootdir.", default="reports")


def pytest_configure(config: pytest.Config) -> None:
    """Checks unusual flags at once, and leaves every other run without our imports."""
    option = config.option
    writes_more = option.misroute_accept or option.misroute_prune or option.misroute_report
    if writes_more or option.misroute_concurrency != _CONCURRENCY:
        from misroute.plugin.run import read_options

        read_options(config)


class SuiteFile(pytest.File):
    """Made for every suite beside a selected file too, so only collecting it imports anything."""

    def collect(self) -> Iterable[pytest.Item]:
        from misroute.files.garbage import garbage_collector_paused

        with garbage_collector_paused():
            from misroute.plugin.collection import collect_trials

        return collect_trials(self)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    name = file_path.name.lower()
    if name.endswith((".eval.yaml", ".eval.yml")):
        return SuiteFile.from_parent(parent, path=file_path)
    is_near = "eval" in name or "eval" in file_path.parent.name.lower()
    if is_near and name.removesuffix(".txt").endswith((".yaml", ".yml", ".eval")):
        parent.config.stash.setdefault(PASSED_OVER, []).append(file_path)
    return None


def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config) -> None:
    """Joins a run of whole folders that has no suite, if one is misnamed or all are gone."""
    baseline = config.rootpath / config.getini("misroute_reports") / "baseline.json"
    if config.pluginmanager.has_plugin("misroute-run"):
        return
    if not (PASSED_OVER in config.stash or os.path.isfile(baseline)):
        return
    if config.option.keyword or config.option.markexpr or not all(map(os.path.isdir, config.args)):
        return
    from misroute.suites.finding import lacks_its_suites

    if lacks_its_suites(config.rootpath, baseline, config.stash.get(PASSED_OVER, [])):
        from misroute.plugin.collection import participant

        participant(session)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    import tempfile

    fresh = os.path.join(tempfile.gettempdir(), f"misroute-{os.urandom(12).hex()}")
    node.workerinput["misroute_mailbox"] = node.config.stash.setdefault(MAILBOX, fresh)


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    if os.path.isdir(node.config.stash[MAILBOX]):
        from misroute.plugin.distributed import Controller

        Controller.take_over(node.config, Path(node.config.stash[MAILBOX]))
