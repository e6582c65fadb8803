"""The flags and the progress display that every experiment's command has."""

import argparse
import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from misroute.core.text import printable

if TYPE_CHECKING:
    from tqdm import tqdm

    from misroute.experiments.limits import Progress

_SECONDS_BETWEEN_LINES = 15.0
_FORMAT = "{desc}: {n} of at most {total} requests{postfix} [{elapsed}]"


def add_suite_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite", metavar="SUITE", nargs="?", help="its file or name (default: the only one)"
    )
    parser.add_argument(
        "--tool", metavar="NAME", action="append", help="only this tool (repeatable)"
    )


def add_experiment_arguments(parser: argparse.ArgumentParser, *, default_budget: str) -> None:
    parser.add_argument(
        "--max-requests",
        type=int,
        metavar="N",
        help=f"send no more than this (default: {default_budget})",
    )
    parser.add_argument(
        "--concurrency", type=int, default=8, metavar="N", help="requests at once (default: 8)"
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="send and write nothing, and estimate the requests, tokens and cost",
    )


@contextlib.contextmanager
def experiment_options(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Yields the keyword arguments that every experiment takes, and shows its progress.

    Meanwhile, what users' code prints goes to stderr.
    """
    display = _Display()
    with contextlib.closing(display), contextlib.redirect_stdout(sys.stderr):
        yield {
            "max_requests": args.max_requests,
            "concurrency": args.concurrency,
            "dry_run": args.dry_run,
            "progress": display.show,
        }


class _Display:
    """A bar on a terminal. Anywhere else, such as in a CI log, a line now and then."""

    def __init__(self) -> None:
        self._bar: tqdm[NoReturn] | None = None
        self._started = self._last_line = time.monotonic()

    def show(self, progress: "Progress") -> None:
        from tqdm import tqdm

        if progress.message:
            tqdm.write(printable(progress.message), file=sys.stderr)
        elif sys.stderr.isatty():
            if self._bar is None:
                self._bar = tqdm(
                    desc=progress.doing,
                    total=progress.max_requests,
                    bar_format=_FORMAT + " |{bar}|",
                    leave=False,
                    dynamic_ncols=True,
                )
            self._bar.set_description_str(progress.doing, refresh=False)
            self._bar.set_postfix_str(_reuse(progress), refresh=False)
            self._bar.update(progress.requests - self._bar.n)
        elif time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            line = tqdm.format_meter(
                progress.requests,
                progress.max_requests,
                self._last_line - self._started,
                prefix=progress.doing,
                postfix=_reuse(progress),
                bar_format=_FORMAT,
            )
            tqdm.write(line, file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _reuse(progress: "Progress") -> str:
    if not progress.reused:
        return ""
    return f"{progress.reused:,} reused"
