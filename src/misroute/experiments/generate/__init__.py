"""`misroute generate`: the suite's writer drafts the cases that the suite lacks.

run        the way in
tasks      which cases the suite lacks, and what the writer is told
drafting   fills one gap, and drops poor drafts
case_file  appends the rest
view       what was kept and dropped, as JSON and for reading
"""

from misroute.experiments.generate.run import Drafted, generate
from misroute.experiments.generate.view import generate_document, generate_view

__all__ = ["Drafted", "generate", "generate_document", "generate_view"]
