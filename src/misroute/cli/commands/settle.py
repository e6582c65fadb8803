"""After a git merge or rebase, settle the conflicts in cassettes and the baseline."""

import argparse

from misroute.cli.commands.run import run_suites
from misroute.core.text import count
from misroute.files.rootdir import find_project

_STOPPED = (
    "Not settled, as the run above failed. Mend what it names, and run this again.\n"
    "To keep a case that the merge broke as a known failure: misroute settle --accept"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept", action="store_true", help="also accept the cases that the merge broke"
    )
    parser.add_argument(
        "--variant",
        action="append",
        default=[],
        metavar="NAME",
        help="also record this variant, or `all` (repeatable)",
    )


def run(args: argparse.Namespace) -> int:
    from misroute.engine.merging import Merge

    merge = Merge(find_project())
    flags = ["-q"]
    for name in args.variant:
        flags.append(f"--misroute-variant={name}")
    gate = "off" if args.accept else "on"
    with merge.taken_apart():
        status = run_suites([*flags, "--misroute=record", f"--misroute-gate={gate}"])
    if status == 0:
        status = run_suites([*flags, "--misroute-accept", "--misroute-prune"])
    if status != 0:
        print(_STOPPED)
        return status
    merge.stage()
    settled = count(len(merge.conflicts), "conflict")
    print(f"Settled {settled}, and staged the cassettes and the baseline. Finish the merge in git.")
    return 0
