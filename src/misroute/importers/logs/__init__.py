"""Logs and traces as cases that pin the routing that they show.

`records` streams the file, `formats` makes exchanges of each record, `routings` reads what the
model chose, and `sample` keeps as many cases as the `budget` allows.
"""

from misroute.importers.logs.reading import LogOptions, read_logs

__all__ = ["LogOptions", "read_logs"]
