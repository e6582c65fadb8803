"""Logs and traces as cases that pin the routing that they show. `reading` runs these steps.

1. From the file to exchanges. `records` streams it, `formats` and `spans` open each record's
   envelope, and `traces` joins the records of a trace. `requests`, `responses`, `histories` and
   `params` read what is inside, in any dialect.
2. From exchanges to decisions. `routings` reads what the model chose, and `deciding` puts it into
   the `spool`, in the suite's terms and after `redaction`. `picking` chooses among `turns`.
3. From decisions to cases, which is `making`. It draws a `sample`, with `merging` for equal
   requests, and `privacy` puts `standins` in the place of keys, addresses and `numbers`.
"""

from misroute.importers.logs.job import LogOptions
from misroute.importers.logs.reading import read_logs

__all__ = ["LogOptions", "read_logs"]
