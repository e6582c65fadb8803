"""Check tool definitions and a suite's coverage, without asking a model."""

import argparse

from misroute import api
from misroute.cli.output import add_output_arguments, show_output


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
        "--provider",
        choices=["openai", "deepseek", "anthropic", "gemini", "bedrock"],
        type=str.lower,
        help="hold the tools to this provider's limits (default: those of the suite's models)",
    )
    parser.add_argument(
        "--disable",
        action="append",
        default=[],
        metavar="RULE",
        help="switch a rule off (repeatable)",
    )
    parser.add_argument(
        "--fail-on",
        choices=["error", "warning"],
        default="error",
        type=str.lower,
        help="exit with 1 on a finding of this severity or worse (default: error)",
    )
    parser.add_argument("--all", action="store_true", help="list every finding, however many")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    found = api.lint(
        args.targets,
        strict_mode=args.strict_mode,
        provider=args.provider,
        disable=args.disable,
        fail_on=args.fail_on,
        everything=args.all,
    )
    show_output(args, found)
    return int(not found.ok)
