"""`--format` and `--output`, which every command that reports has."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import JsonObject
from misroute.files.disk import write_text
from misroute.reports.views.model import View


def add_output_arguments(parser: argparse.ArgumentParser, *, html: bool = False) -> None:
    formats = ["terminal", "markdown", "json", *(["html"] if html else [])]
    parser.add_argument(
        "--format", choices=formats, default="terminal", type=str.lower, help="default: terminal"
    )
    parser.add_argument("--output", type=Path, metavar="PATH", help="write to this file")


def show(
    args: argparse.Namespace, document: Callable[[], JsonObject], view: Callable[[], View]
) -> None:
    """Builds only what the format needs, and imports only its renderer."""
    if args.format == "json":
        text = json.dumps(document(), indent=2, ensure_ascii=False)
    elif args.format == "html":
        from misroute.reports.views import html

        text = html.render(view())
    elif args.format == "markdown":
        from misroute.reports.views import markdown

        text = markdown.render(view())
    else:
        from misroute.reports.views import terminal

        plain = args.output or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        text = terminal.render(view(), colour=sys.stdout.isatty() and not plain)
    emit(text, args.output)


def emit(text: str, output: Path | None) -> None:
    text = text.rstrip("\n") + "\n"
    if output is None:
        sys.stdout.write(text)
        return
    try:
        if output.exists() and (output.is_symlink() or not output.is_file()):  # /dev/stdout, say
            output.write_bytes(text.encode("utf-8", "backslashreplace"))
        else:
            write_text(output, text)
    except OSError as error:
        problem = f"can't write {shown_path(output)}: {error.strerror}"
        raise InputError(problem, "Choose another --output.") from None
