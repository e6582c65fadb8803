"""`misroute generate`: the suite's writer drafts the cases that the suite lacks.

run        the way in
gaps       which cases the suite lacks
drafting   fills one gap
tasks      what the writer is told; `language` says in which language it is to write
sieve      drops poor drafts
case_file  appends the rest
view       what was kept and dropped, as JSON and for reading
"""

from misroute.experiments.generate.run import Drafted, generate
from misroute.experiments.generate.view import generate_document, generate_view

__all__ = ["Drafted", "generate", "generate_document", "generate_view"]
