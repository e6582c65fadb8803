"""The arguments that commands share, and how their results are shown or written."""

import argparse
import os
import sys
from pathlib import Path

from misroute.core.secrets import scrub
from misroute.core.text import printable
from misroute.files.disk import write_text, writing
from misroute.files.inputs import noted_paths
from misroute.files.overwriting import refuse_input, refuse_kept_file, refuse_named_file
from misroute.files.rootdir import find_project
from misroute.outputs import Output


def add_side_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "base",
        nargs="?",
        metavar="BEFORE",
        help="a report file, or a git revision for its baseline; `main...` is where your "
        "branch left main (default: the baseline)",
    )
    parser.add_argument("head", nargs="?", metavar="NOW", help="likewise (default: the latest run)")


def add_output_arguments(parser: argparse.ArgumentParser, *, html: bool = False) -> None:
    add_format_argument(parser, html=html)
    parser.add_argument("--output", type=Path, metavar="PATH", help="write to this file")


def add_format_argument(parser: argparse.ArgumentParser, *, html: bool = False) -> None:
    formats = ["terminal", "markdown", "json"]
    if html:
        formats.append("html")
    parser.add_argument(
        "--format", choices=formats, default="terminal", type=str.lower, help="default: terminal"
    )


def refuse_needed_output(args: argparse.Namespace) -> None:
    """Refuses an `--output` that the project needs, before any work."""
    output = getattr(args, "output", None)
    if output is None:
        return
    project = find_project()
    refuse_kept_file("--output", output, project)
    if not os.path.isfile(output):
        return

    from misroute.suites.finding import find_suites

    refreshes = None
    if args.command == "capture":
        refreshes = "saved"
    elif args.command == "tools" and args.format == "json" and args.check is None:
        refreshes = "tools"
    for root in dict.fromkeys([project.root, find_project(output.resolve().parent).root]):
        refuse_named_file("--output", output, find_suites(root, everywhere=True), refreshes)


def show(args: argparse.Namespace, output: Output) -> None:
    emit(output.render(args.format, colour=_wants_colour(args)), args.output)


def warn(warnings: list[str]) -> None:
    """Prints warnings to standard error, below what was shown."""
    sys.stdout.flush()
    for warning in warnings:
        print(printable(f"misroute: warning: {warning}"), file=sys.stderr)


def _wants_colour(args: argparse.Namespace) -> bool:
    if args.output or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    return sys.stdout.isatty()


def emit(text: str, output: Path | None) -> None:
    """Writes the text to the file, or else to standard output."""
    text = scrub(text).rstrip("\n") + "\n"
    if output is None:
        sys.stdout.write(text)
        return
    refuse_input("--output", output, noted_paths())
    with writing(output, "Choose another --output."):
        if output.exists() and (output.is_symlink() or not output.is_file()):  # /dev/stdout, say
            output.write_bytes(text.encode("utf-8", "backslashreplace"))
        else:
            write_text(output, text)
