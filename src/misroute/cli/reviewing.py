"""`misroute review`."""

import argparse
import threading
from contextlib import suppress
from pathlib import Path

from misroute.core.errors import shown_path
from misroute.core.text import count, listing, printable
from misroute.files.rootdir import find_project, project_of


def review_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite", nargs="?", type=Path, metavar="SUITE", help="its file or name (default: all)"
    )
    parser.add_argument("--port", type=int, default=0, help="default: a free one")
    parser.add_argument("--no-open", action="store_true", help="only print the address")


def review(args: argparse.Namespace) -> int:
    import webbrowser

    from misroute.experiments.choosing import choose_suite
    from misroute.review.desk import Desk
    from misroute.review.server import Server
    from misroute.suites.finding import suites_at

    project = find_project()
    if args.suite is None:
        paths = suites_at([], project.root)
    elif args.suite.exists():
        project = project_of([args.suite.absolute()])
        paths = suites_at([args.suite.absolute()], project.root)
    else:
        paths = [choose_suite(args.suite, project)]
    desks = [Desk(path.resolve(), project) for path in paths]
    server = Server(desks, args.port)
    with suppress(KeyboardInterrupt):
        print(f"{server.address}\nThe review page is at this address. Ctrl-C ends it.", flush=True)
        if not args.no_open:  # a browser in the terminal would keep the page from being served
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.run()

    changes = [change for desk in desks for change in desk.changes if change.patches]
    if changes:
        names = {shown_path(patch.path) for change in changes for patch in change.patches}
        print(printable(f"{count(len(changes), 'change')} saved in {listing(sorted(names))}."))
    else:
        print("Nothing was changed.")
    for desk in desks:
        if advice := desk.way_to_green():
            print(printable(advice))
        elif any(change.patches for change in desk.changes):
            print(printable(f"Next: {desk.command()}"))
            print("If it is green, run it again with --misroute-accept, and commit.")
    return 0
