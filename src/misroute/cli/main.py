"""Parses the command line, runs a subcommand, and turns bad input into exit status 2."""

import argparse
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from misroute import __version__
from misroute.cli import commands
from misroute.cli.output import guarding
from misroute.core.errors import InputError
from misroute.core.text import printable
from misroute.core.vault import Vault
from misroute.files.dotenv import dotenv_variables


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
    for found in pkgutil.iter_modules(commands.__path__):
        name = found.name.removesuffix("_")  # `import` is a keyword
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        settings = getattr(module, "PARSER_SETTINGS", {})
        subparser = subparsers.add_parser(
            name, help=module.__doc__, description=module.__doc__, **settings
        )
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with guarding(getattr(args, "output", None)):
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
