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
    "blame": (
        "Ask the model which edit broke which case.",
        experiments.blame_arguments,
        experiments.blame,
    ),
    "capture": (
        "Print or save the request that a suite's application sends, "
        "or compare it with a saved copy.",
        daily.capture_arguments,
        daily.capture,
    ),
    "diff": (
        "Compare two runs, two models or a variant: what broke, what was fixed, and is it noise?",
        daily.diff_arguments,
        daily.diff,
    ),
    "generate": (
        "Have the suite's writer draft the cases that the suite lacks.",
        experiments.generate_arguments,
        experiments.generate,
    ),
    "history": (
        "Read the baselines in git: each commit's accuracy, tokens and edits, "
        "and the cases that flip most.",
        daily.history_arguments,
        daily.history,
    ),
    "import": (
        "Make a suite and cases from a spreadsheet, request logs, "
        "a skill's triggers or BFCL's files.",
        importing.import_arguments,
        importing.import_,
    ),
    "init": (
        "Write a starter suite and cases. Nothing is overwritten.",
        starting.init_arguments,
        starting.init,
    ),
    "lint": (
        "Check tool definitions and a suite's coverage, without asking a model.",
        daily.lint_arguments,
        daily.lint,
    ),
    "mutate": (
        "Spoil each tool's description in turn, to see whether a case would notice.",
        experiments.mutate_arguments,
        experiments.mutate,
    ),
    "report": (
        "Show a run's accuracy, outcomes, tools, confusions, tokens, cost and latency.",
        daily.report_arguments,
        daily.report,
    ),
    "review": (
        "Open a page on which to decide broken cases, drafts and known failures.",
        reviewing.review_arguments,
        reviewing.review,
    ),
    "run": (
        "Run the project's suites with pytest. Every argument goes to pytest.",
        daily.run_arguments,
        daily.run,
    ),
    "schema": (
        "Print the JSON Schema of suite files or of case files, for an editor.",
        starting.schema_arguments,
        starting.schema,
    ),
    "settle": (
        "After a git merge or rebase, settle the conflicts in cassettes and the baseline.",
        daily.settle_arguments,
        daily.settle,
    ),
    "tools": (
        "List a source's tools with their estimated tokens, or compare them with a saved copy.",
        daily.tools_arguments,
        daily.tools,
    ),
    "tune": (
        "Look for better descriptions, and prove the gain on held-out cases.",
        experiments.tune_arguments,
        experiments.tune,
    ),
}
# With no character that starts an option, argparse takes pytest's flags for plain words.
_PASSING_FLAGS_ON = {"prefix_chars": "\0", "add_help": False}


class _Parser(argparse.ArgumentParser):
    """Refuses shortened flags, which a flag added later could break. Subparsers get this class."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(allow_abbrev=False, **kwargs)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="misroute",
        description="Regression tests for an LLM agent's tool routing.",
        epilog="Exit status: 0 fine, 1 a finding that was asked to fail, 2 bad usage or input.",
    )
    parser.add_argument("--version", action="version", version=f"misroute {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (summary, add_arguments, run) in _COMMANDS.items():
        settings: dict[str, Any] = {"help": summary, "description": summary}
        if name == "run":
            settings |= _PASSING_FLAGS_ON
        subparser = subparsers.add_parser(name, **settings)
        add_arguments(subparser)
        subparser.set_defaults(run=run)
    return parser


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
