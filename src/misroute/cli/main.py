"""Parses the command line, runs a subcommand, and turns bad input into exit status 2."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from misroute import __version__
from misroute.cli import daily, experiments, importing, reviewing, starting
from misroute.cli.output import refuse_needed_output
from misroute.core.errors import InputError
from misroute.core.text import printable
from misroute.core.vault import Vault
from misroute.files.dotenv import dotenv_variables
from misroute.files.inputs import noting_paths

_COMMANDS = {
    "Every day": {
        "run": (
            "Run the suites with pytest, which gets every argument.",
            daily.run_arguments,
            daily.run,
        ),
        "diff": (
            "Show whether it got worse, in which cases, and after which edit.",
            daily.diff_arguments,
            daily.diff,
        ),
        "review": (
            "Open a page to decide broken cases, drafts and known failures.",
            reviewing.review_arguments,
            reviewing.review,
        ),
        "report": (
            "Show each model's accuracy, cost, latency and confusions.",
            daily.report_arguments,
            daily.report,
        ),
    },
    "Get started, and get cases": {
        "init": (
            "Write a first suite and cases. Nothing is overwritten.",
            starting.init_arguments,
            starting.init,
        ),
        "import": (
            "Make cases from a spreadsheet, traces or logs.",
            importing.import_arguments,
            importing.import_,
        ),
        "generate": (
            "Have a model draft the cases that a suite lacks.",
            experiments.generate_arguments,
            experiments.generate,
        ),
    },
    "Find causes, and improve the tools": {
        "blame": (
            "Find the edit that broke each case, by asking the model.",
            experiments.blame_arguments,
            experiments.blame,
        ),
        "lint": (
            "Check the tools and cases, without asking a model.",
            daily.lint_arguments,
            daily.lint,
        ),
        "mutate": (
            "Spoil each description, to see whether a case notices.",
            experiments.mutate_arguments,
            experiments.mutate,
        ),
        "tune": (
            "Look for better descriptions, and test them on unseen cases.",
            experiments.tune_arguments,
            experiments.tune,
        ),
        "history": (
            "Show accuracy and edits over the commits in git.",
            daily.history_arguments,
            daily.history,
        ),
    },
    "Now and then": {
        "settle": (
            "Resolve merge conflicts in the cassettes and the baseline.",
            daily.settle_arguments,
            daily.settle,
        ),
        "tools": (
            "List a source's tools, or compare them with a saved copy.",
            daily.tools_arguments,
            daily.tools,
        ),
        "capture": (
            "Show, save or check the requests that an application sends.",
            daily.capture_arguments,
            daily.capture,
        ),
        "schema": (
            "Print the JSON Schema of suite or case files, for an editor.",
            starting.schema_arguments,
            starting.schema,
        ),
    },
}
_INTRODUCTION = """\
Regression tests for an LLM agent's tool routing.

Run the cases:
  pytest evals/                    Replay the recorded answers. It needs no key.
  pytest evals/ --misroute=record  Ask the model about what is new or edited.
  pytest evals/ --misroute-accept  Make this run the baseline to compare with."""
_EPILOG = """\
`misroute COMMAND --help` lists a command's arguments.
Exit status: 0 fine, 1 a check failed, 2 bad usage or input."""
# With no character that starts an option, argparse takes pytest's flags for plain words.
_PASSING_FLAGS_ON = {"prefix_chars": "\0", "add_help": False}


class _Parser(argparse.ArgumentParser):
    """Refuses shortened flags, which a flag added later could break. Subparsers get this class."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(allow_abbrev=False, **kwargs)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="misroute",
        usage="misroute COMMAND [ARGUMENT ...]",
        description=_overview(),
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"misroute {__version__}")
    subparsers = parser.add_subparsers(
        prog="misroute", dest="command", metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    for group in _COMMANDS.values():
        for name, (summary, add_arguments, run) in group.items():
            settings: dict[str, Any] = {"description": summary}
            if name == "run":
                settings |= _PASSING_FLAGS_ON
            subparser = subparsers.add_parser(name, **settings)
            add_arguments(subparser)
            subparser.set_defaults(run=run)
    return parser


def _overview() -> str:
    """The commands in their groups, which argparse would put into one list."""
    lines = [_INTRODUCTION]
    for title, group in _COMMANDS.items():
        lines += ["", f"{title}:"]
        for name, (summary, _, _) in group.items():
            lines.append(f"  {name:<9} {summary}")
    return "\n".join(lines)


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        refuse_needed_output(args)
        with noting_paths():
            Vault(dotenv_variables(Path()))  # so that all that is shown is scrubbed of its secrets
            status: int = args.run(args)
        sys.stdout.flush()
    except InputError as error:
        print(f"misroute: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`
        _discard_output()
        return 141
    except OSError as error:  # such as a full disk
        subject = error.filename or "can't write the output"
        print(printable(f"misroute: {subject}: {error.strerror or error}"), file=sys.stderr)
        if error.filename is None:
            _discard_output()
        return 2
    return status


def _discard_output() -> None:
    """Keeps Python from trying to write what is left when it exits, and failing again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
