"""Searches text with a user's regular expression, within a time limit.

A pattern such as `^(a+)+$` can backtrack for years, and `re` can't be interrupted outside the main
thread. The `regex` package can, but it reads some patterns differently (`\\w`, `\\b`, `{id}`). So
`re` runs in a child process, which is started at the first search and serves all threads.
"""

import atexit
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache, lru_cache

from misroute.core.errors import CaseError
from misroute.core.jsontext import readable
from misroute.core.limits import PATTERN_SECONDS
from misroute.core.text import shorten

# Answers each line with a line. faulthandler's watchdog ends the process if a search overruns.
_CHILD = """
import faulthandler, json, re, signal, sys

signal.signal(signal.SIGINT, signal.SIG_IGN)
for line in sys.stdin:
    pattern, text, seconds = json.loads(line)
    compiled = re.compile(pattern)
    faulthandler.dump_traceback_later(seconds, exit=True)
    found = compiled.search(text)
    faulthandler.cancel_dump_traceback_later()
    print(json.dumps(found is not None), flush=True)
"""


def search(pattern: re.Pattern[str], text: str) -> bool:
    """Says whether the text has a match. Raises CaseError if that takes too long to find out."""
    found = _search_once(pattern.pattern, text)
    if found is None:
        raise too_slow(pattern.pattern, text)
    return found


def too_slow(pattern: str, text: str) -> CaseError:
    """Returns the error for a search that ran out of time."""
    return CaseError(
        f"the regular expression `{shorten(pattern, 200)}` took more than {PATTERN_SECONDS} "
        f"seconds on {shorten(readable(text), 80)}. Rewrite it so that it can match a text in "
        "only one way: a repeat within a repeat, as in `(a+)+`, is the usual cause."
    )


@lru_cache(maxsize=256)
def _search_once(pattern: str, text: str) -> bool | None:
    return _searcher(os.getpid()).search(pattern, text)


@cache
def _searcher(process_id: int) -> "_Searcher":
    """Returns this process's searcher. A forked process must not share its parent's pipes."""
    searcher = _Searcher()
    atexit.register(searcher.stop)
    return searcher


class _Searcher:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    def search(self, pattern: str, text: str) -> bool | None:
        """Says whether the text has a match, or returns None if the time ran out."""
        question = json.dumps([pattern, text, PATTERN_SECONDS]).encode() + b"\n"
        answer = b""
        with self._lock:
            try:
                answer = self._ask(question)
            except OSError as error:
                problem = f"the process that applies regular expressions failed: {error}"
                raise CaseError(f"{problem}. Run the case again.") from None
            finally:
                if not answer:  # also after Ctrl-C, so that no search gets another's answer
                    self.stop()
        if not answer:
            return None
        return bool(json.loads(answer))

    def stop(self) -> None:
        child = self._child
        self._child = None
        if child is not None:
            with suppress(OSError), child:  # leaving closes the pipes and waits
                child.kill()

    def _ask(self, question: bytes) -> bytes:
        if self._child is None:
            self._child = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _CHILD],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        assert self._child.stdin is not None
        assert self._child.stdout is not None
        self._child.stdin.write(question)
        self._child.stdin.flush()
        return self._child.stdout.readline()
