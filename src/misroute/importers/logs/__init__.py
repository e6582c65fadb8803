"""Logs and traces as cases that pin the routing that they show.

`records` streams the file, `formats` opens each record's envelope, and `traces` joins the records
of a trace. `requests` makes exchanges of them in any dialect, and `reading` a decision of each
exchange. `picking` chooses among a trace's decisions, and `making` gives cases.
"""

from misroute.importers.logs.making import LogOptions
from misroute.importers.logs.reading import read_logs

__all__ = ["LogOptions", "read_logs"]
