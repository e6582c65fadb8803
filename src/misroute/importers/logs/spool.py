"""Keeps a log's decisions on disk, so that they can be sorted in bounded memory.

SQLite's temporary database has no name in any folder, so a killed import leaves nothing behind.
"""

import pickle
import sqlite3
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from misroute.importers.logs.decisions import Decision

_TABLES = """
    CREATE TABLE offers (key TEXT PRIMARY KEY, tools);
    CREATE TABLE logged (trace, opening, started, depth, decision);
    CREATE INDEX by_trace ON logged (trace, started, depth);
    CREATE TABLE usable (request, tool, wording, decision);
    CREATE INDEX by_request ON usable (request, tool, wording);
"""
# Some loggers, such as LiteLLM, give each request a trace of its own.
_JOIN_LONE_DECISIONS = """
    UPDATE logged SET trace = opening
    WHERE trace IN (SELECT trace FROM logged GROUP BY trace HAVING COUNT(*) = 1)
"""
# Each tool's requests: one of each wording, then a second of each, and so on.
_REQUESTS = """
    SELECT tool, request, wording FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY tool, wording ORDER BY request) AS copy
        FROM (SELECT request, MIN(tool) AS tool, wording FROM usable GROUP BY request)
    ) ORDER BY tool, copy, request
"""


class Spool:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)

    def close(self) -> None:
        self._db.close()

    def add_offer(self, key: str, tools: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO offers VALUES (?, ?)", (key, tools))

    def offer(self, key: str) -> str:
        """Returns a request's tools as JSON."""
        [(tools,)] = self._db.execute("SELECT tools FROM offers WHERE key = ?", (key,))
        return str(tools)

    def add_logged(self, decision: Decision, trace: str, opening: str, started: str) -> None:
        """One that is alone in its `trace` joins those with its `opening`, if it has that."""
        row = (trace or opening, opening, started, len(decision.messages), pickle.dumps(decision))
        self._db.execute("INSERT INTO logged VALUES (?, ?, ?, ?, ?)", row)

    def traces(self) -> Iterator[list[Decision]]:
        """Yields the decisions of each trace, in the order in which they were made."""
        self._db.execute(_JOIN_LONE_DECISIONS)
        query = "SELECT trace, rowid, decision FROM logged ORDER BY trace, started, depth, rowid"
        for _, rows in groupby(self._db.execute(query), lambda row: row[0] or row[1]):
            yield [pickle.loads(decision) for _, _, decision in rows]

    def add_usable(self, decision: Decision, request: int, wording: str) -> None:
        row = (request, decision.tools[0], wording, pickle.dumps(decision))
        self._db.execute("INSERT INTO usable VALUES (?, ?, ?, ?)", row)

    def requests_by_tool(self) -> Iterator[Iterator[tuple[int, str]]]:
        """Yields each tool's requests with their wordings. Those that repeat one come last."""
        for _, rows in groupby(self._db.execute(_REQUESTS), itemgetter(0)):
            yield map(itemgetter(1, 2), rows)

    def answers_to(self, request: int) -> Iterator[Decision]:
        query = "SELECT decision FROM usable WHERE request = ? ORDER BY rowid"
        for (decision,) in self._db.execute(query, (request,)):
            yield pickle.loads(decision)
