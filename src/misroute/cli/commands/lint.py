"""Check tool definitions and a suite's coverage, without asking a model."""

import argparse

from misroute.cli.output import add_output_arguments, show
from misroute.files.rootdir import find_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="SUITE_OR_SOURCE",
        help="a suite, a folder of suites, or a source of tools (default: the project's suites)",
    )
    parser.add_argument(
        "--strict-mode",
        choices=["openai", "deepseek", "anthropic"],
        type=str.lower,
        help="hold every tool to this provider's strict mode",
    )
    parser.add_argument(
        "--disable",
        action="append",
        default=[],
        metavar="RULE",
        help="switch a rule off (repeatable)",
    )
    parser.add_argument("--all", action="store_true", help="list every finding, however many")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from misroute.linting.linting import Linter
    from misroute.linting.view import lint_document, lint_view

    root = find_project().root
    disabled = [name.strip() for names in args.disable for name in names.split(",")]
    linter = Linter(root, args.strict_mode, disabled)
    for target in dict.fromkeys(args.targets or [str(root)]):
        linter.lint(target)
    show(args, lambda: lint_document(linter), lambda: lint_view(linter, everything=args.all))
    return int(any(finding.severity == "error" for finding in linter.findings))
