"""Make a suite and cases from a spreadsheet, request logs or the BFCL leaderboard's files."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from misroute.cli import starting
from misroute.core.errors import shown_path
from misroute.core.text import count, printable

if TYPE_CHECKING:
    from misroute.core.catalogue import Catalogue
    from misroute.importers.drafts import Imported


def add_arguments(parser: argparse.ArgumentParser) -> None:
    formats = parser.add_subparsers(dest="kind", metavar="FORMAT", required=True)

    def add_format(name: str, summary: str) -> argparse.ArgumentParser:
        each = formats.add_parser(name, help=summary, description=summary)
        each.add_argument("file", type=Path, metavar="FILE")
        each.add_argument("--out", type=Path, required=True, metavar="DIR", help="write here")
        each.add_argument("--name", help="the suite's name (default: from FILE)")
        starting.add_model_arguments(each)
        return each

    csv = add_format("csv", "A spreadsheet with the columns prompt and expect.")
    starting.add_tools_argument(csv, "the tools that the rows name")
    csv.add_argument("--encoding", default="utf-8", help="of FILE (default: utf-8)")
    logs = add_format("logs", "JSON Lines of Chat Completions requests and responses.")
    starting.add_tools_argument(logs, "test these tools instead of the logged ones")
    logs.add_argument("--no-args", action="store_true", help="pin tools, but not arguments")
    bfcl = add_format("bfcl", "Questions of the Berkeley Function Calling Leaderboard.")
    bfcl.add_argument("--answers", type=Path, metavar="FILE", help="their possible answers")
    bfcl.set_defaults(tools=None)


def run(args: argparse.Namespace) -> int:
    from misroute.importers.output import run_import
    from misroute.scaffold.texts import ModelChoice

    name = re.sub(r"[^\w-]+", "-", args.name or args.file.stem).strip("-")[:60] or "imported"
    project = starting.rooted_project()
    written = run_import(
        lambda catalogue: _read(args, catalogue),
        args.file,
        args.out.absolute() / f"{name}.eval.yaml",
        args.tools,
        ModelChoice(args.model, args.base_url, args.api_key_env),
        project.root if project else Path.cwd(),
    )
    lines = [f"Imported {count(written.cases, 'case')} from {shown_path(args.file)}."]
    lines += [f"  {shown_path(path)}" + "/" * path.is_dir() for path in written.paths]
    lines += ["", *written.notes] if written.notes else []
    lines += ["", starting.recording_advice(args.out, written.model)]
    print(printable("\n".join(lines), multiline=True))
    return 0


def _read(args: argparse.Namespace, catalogue: "Catalogue | None") -> "Imported":
    from misroute.importers import bfcl, csv, logs

    if args.kind == "csv":
        return csv.read_csv(args.file, args.encoding, catalogue)
    if args.kind == "logs":
        return logs.read_logs(args.file, catalogue, with_args=not args.no_args)
    return bfcl.read_bfcl(args.file, args.answers)
