"""`misroute tune`: mends descriptions, and proves the gain on cases that played no part.

run         the way in: the split, the search, the verdict and, if asked, the files
held_out    which cases are held out, and the verdict on them
search      rewords each confused tool, and keeps what helps
candidates  other wordings for one tool; `checks` drops the untrue ones
router      asks the suite's models about cases under a wording
applying    writes the edits into the tools' sources
findings    what was found; `view` gives it for reading and as JSON
"""
