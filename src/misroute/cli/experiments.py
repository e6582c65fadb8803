"""The commands that experiment with a model, and the display of their progress."""

import argparse
import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from misroute import api
from misroute.cli.output import add_format_argument, add_output_arguments, add_side_arguments, show
from misroute.core.errors import InputError
from misroute.core.text import printable

if TYPE_CHECKING:
    from tqdm import tqdm

    from misroute.experiments.limits import Progress

_SECONDS_BETWEEN_LINES = 15.0
_FORMAT = "{desc}: {n} of at most {total} requests{postfix} [{elapsed}]"


def blame_arguments(parser: argparse.ArgumentParser) -> None:
    add_side_arguments(parser)
    parser.add_argument(
        "--variant", metavar="NAME", help="blame a variant's edits, within the latest run"
    )
    parser.add_argument(
        "--model", metavar="LABEL", action="append", help="only this model (repeatable)"
    )
    _add_experiment_arguments(parser, default_budget="50 for each broken case, and at least 200")
    add_output_arguments(parser)


def blame(args: argparse.Namespace) -> int:
    with _experiment_options(args) as options:
        found = api.blame(args.base, args.head, variant=args.variant, models=args.model, **options)
    show(args, found)
    if found.errors:
        raise InputError("the model could not be asked about every case", found.errors[0])
    return 0


def mutate_arguments(parser: argparse.ArgumentParser) -> None:
    _add_suite_arguments(parser)
    parser.add_argument("--model", metavar="LABEL", help="the model to ask (default: the first)")
    parser.add_argument(
        "--fail-under",
        type=_share,
        metavar="SHARE",
        help="exit 1 if a smaller share of the tools is protected, such as 0.8",
    )
    _add_experiment_arguments(
        parser, default_budget="for each spoilt description, 30 and twice its cases"
    )
    add_output_arguments(parser, html=True)


def mutate(args: argparse.Namespace) -> int:
    with _experiment_options(args) as options:
        found = api.mutate(args.suite, tools=args.tool, model=args.model, **options)
    show(args, found)
    if found.errors:
        raise InputError("the model could not be asked about every description", found.errors[0])
    if args.fail_under is None or args.dry_run or found.score >= args.fail_under:
        return 0
    print(f"misroute: the score {found.score:.4g} is under {args.fail_under:g}", file=sys.stderr)
    return 1


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%"))
    except ValueError:
        share = -1
    if text.endswith("%"):
        share /= 100
    if not 0 <= share <= 1:
        raise argparse.ArgumentTypeError("give a share from 0 to 1, such as 0.8 or 80%")
    return share


def generate_arguments(parser: argparse.ArgumentParser) -> None:
    _add_suite_arguments(parser)
    parser.add_argument(
        "--per-tool",
        type=int,
        default=3,
        metavar="N",
        help="the cases that each tool should have in all (default: 3)",
    )
    parser.add_argument(
        "--output",
        dest="case_file",
        metavar="FILE",
        help="the case file to append to (default: SUITE-generated.yaml, beside the suite's cases)",
    )
    parser.add_argument(
        "--language", metavar="NAME", help="to write in (default: that of the suite's cases)"
    )
    _add_experiment_arguments(parser, default_budget="3 for each case, and 3 for each tool")
    add_format_argument(parser)
    parser.set_defaults(output=None)


def generate(args: argparse.Namespace) -> int:
    with _experiment_options(args) as options:
        drafts = api.generate(
            args.suite,
            per_tool=args.per_tool,
            tools=args.tool,
            output=args.case_file,
            language=args.language,
            **options,
        )
    show(args, drafts)
    if drafts.errors:
        raise InputError("the writer could not be asked", drafts.errors[0])
    return 0


def tune_arguments(parser: argparse.ArgumentParser) -> None:
    _add_suite_arguments(parser)
    parser.add_argument(
        "--model", metavar="LABEL", action="append", help="only this model (repeatable)"
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="picks the unseen cases (default: 0)"
    )
    parser.add_argument(
        "--apply", action="store_true", help="write the edits, if they proved better"
    )
    parser.add_argument("--force", action="store_true", help="with --apply: even if they did not")
    _add_experiment_arguments(parser, default_budget="15 runs of the suite, and at least 500")
    add_output_arguments(parser, html=True)


def tune(args: argparse.Namespace) -> int:
    with _experiment_options(args) as options:
        found = api.tune(
            args.suite,
            tools=args.tool,
            models=args.model,
            seed=args.seed,
            apply=args.apply,
            force=args.force,
            **options,
        )
    show(args, found)
    if found.errors:
        raise InputError(found.errors[0], "No file was changed. A new run goes on from here.")
    return 0


def _add_suite_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite", metavar="SUITE", nargs="?", help="its file or name (default: the only one)"
    )
    parser.add_argument(
        "--tool", metavar="NAME", action="append", help="only this tool (repeatable)"
    )


def _add_experiment_arguments(parser: argparse.ArgumentParser, *, default_budget: str) -> None:
    parser.add_argument(
        "--max-requests",
        type=int,
        metavar="N",
        help=f"send no more than this (default: {default_budget})",
    )
    parser.add_argument(
        "--max-cost", type=float, metavar="DOLLARS", help="stop before the cost would pass this sum"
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
def _experiment_options(args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Yields the keyword arguments that every experiment takes, and shows its progress.

    Meanwhile, what users' code prints goes to stderr.
    """
    display = Display()
    with contextlib.closing(display), contextlib.redirect_stdout(sys.stderr):
        yield {
            "max_requests": args.max_requests,
            "max_cost": args.max_cost,
            "concurrency": args.concurrency,
            "dry_run": args.dry_run,
            "progress": display.show,
        }


class Display:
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
