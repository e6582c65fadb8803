"""Logs and traces as cases that pin the routing that they show.

`records` streams the file, `formats` makes exchanges of each record, and `reading` a decision of
each exchange. `picking` chooses among a trace's decisions, and `making` gives cases.
"""

from misroute.importers.logs.making import LogOptions
from misroute.importers.logs.reading import read_logs

__all__ = ["LogOptions", "read_logs"]
