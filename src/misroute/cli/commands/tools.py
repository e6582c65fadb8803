"""List a source's tools with their estimated tokens, or compare them with a saved copy."""

import argparse

from misroute.cli.output import add_output_arguments, show, warn
from misroute.files.rootdir import find_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a JSON or YAML file, file.py:NAME, package.module:NAME, an MCP server's URL, "
        "'{mcp: [command, arg]}', '{skills: DIR}', or a suite",
    )
    parser.add_argument(
        "--check",
        metavar="FILE",
        help="exit 1 if the tools differ from this saved output of --format json",
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from misroute.views.tools import (
        check_document,
        check_view,
        find_changes,
        read_catalogue,
        saved_copy,
        tools_view,
    )

    root = find_project().root
    changes = []
    if args.check is None:
        catalogue = read_catalogue(args.source, root)
        document, view = saved_copy(catalogue), tools_view(catalogue)
    else:
        saved = read_catalogue(args.check, root)
        catalogue = read_catalogue(args.source, root)
        changes = find_changes(saved, catalogue)
        document = check_document(changes)
        view = check_view(changes, args.check, len(saved))
    warn(list(dict.fromkeys(catalogue.notes.warnings)))
    show(args, lambda: document, lambda: view)
    return int(bool(changes))
