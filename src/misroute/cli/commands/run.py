"""Run the project's suites with pytest. Every argument goes to pytest."""

import argparse
from dataclasses import replace
from typing import Any

# With no character that starts an option, argparse takes pytest's flags for plain words.
PARSER_SETTINGS = {"prefix_chars": "\0", "add_help": False}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "arguments",
        nargs="*",
        metavar="ARGUMENT",
        help="such as --misroute=record, -k or a suite (default: every suite, and no other test)",
    )


def run(args: argparse.Namespace) -> int:
    return run_suites(args.arguments)


def run_suites(arguments: list[str]) -> int:
    """Runs pytest with these arguments, and returns its exit status."""
    import pytest

    class Command:
        __name__ = "misroute-command"
        chose_suites = False

        @pytest.hookimpl(tryfirst=True)
        def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> None:
            """Names the suites where the arguments name no path. Only pytest can tell that."""
            known = early_config.known_args_namespace
            if not (known.file_or_dir or known.help or known.version):
                self.chose_suites = True
                _add_suites(early_config, args)

    return int(pytest.main(arguments, plugins=[Command()]))


def _add_suites(config: Any, args: list[str]) -> None:
    from misroute.suites.finding import suites_at

    suites = [str(path) for path in suites_at([], config.rootpath)]
    args += suites
    config.known_args_namespace.file_or_dir = suites
    given = config.invocation_params  # which pytest-xdist passes on to its workers
    config.invocation_params = replace(given, args=(*given.args, *suites))
