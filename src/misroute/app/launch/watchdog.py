"""A program that ends an application's processes as soon as its own input is closed.

It runs beside the application, in a session of its own. So the application ends even if misroute
is killed outright. Its argument is a variable that marks the application's environment. Each line
of its input is the id of a process that has started, or minus the id of one that has ended.

It can't know an orphan that has left the application's session and dropped its environment too.
"""

import contextlib
import os
import sys
import time

import psutil

_ROUNDS = 200  # a process may start another while it is being ended


def _is_of_application(process: psutil.Process, variable: str, leaders: set[int]) -> bool:
    try:
        if process.status() == psutil.STATUS_ZOMBIE:
            return False
        if hasattr(os, "getsid") and os.getsid(process.pid) in leaders:
            return True
        return variable in process.environ()
    except (psutil.Error, OSError):  # it has ended, or it is another user's
        return False


def _find(variable: str, leaders: set[int]) -> list[psutil.Process]:
    """Returns the processes in the application's sessions or environment, and their children."""
    found = []
    for process in psutil.process_iter():
        if _is_of_application(process, variable, leaders):
            found.append(process)
            with contextlib.suppress(psutil.Error):
                found += process.children(recursive=True)
    return found


def main() -> None:
    leaders = set()
    for number in map(int, sys.stdin):
        if number > 0:
            leaders.add(number)
        else:
            leaders.discard(-number)
    for _ in range(_ROUNDS):
        processes = _find(sys.argv[1], leaders)
        if not processes:
            return
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)


if __name__ == "__main__":
    main()
