"""`misroute generate`: the suite's writer drafts the cases that the suite lacks.

run        the way in; it appends the drafts that are kept
tasks      which cases the suite lacks, and what the writer is told
drafting   fills one gap, and drops poor drafts
view       what was kept and dropped, as JSON and for reading
"""
