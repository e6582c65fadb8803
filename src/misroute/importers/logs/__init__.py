"""Logs and traces as cases that pin the routing that they show.

`records` streams the file, `formats` makes exchanges of each record, `routings` reads what the
model chose, `sample` keeps what a suite has room for, and `cases` drafts it.
"""

from misroute.importers.logs.reading import LogOptions, read_logs

__all__ = ["LogOptions", "read_logs"]
