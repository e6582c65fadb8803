"""`misroute tune`: mends descriptions, and proves the gain on cases that played no part.

run         the way in: the split, the search, the verdict and, if asked, the files
split       which cases are for training, for validation and held out
router      asks the suite's models about cases under a wording, within an allowance
confusions  which tool is missed or over-draws, and on which training prompts
candidates  other wordings for one tool, from the writer and without one
truth       drops a candidate that is untrue, or that leaks a prompt
cautions    the warnings and limits that a candidate must keep
leaks       the names and values in prompts
race        finds the best of some candidates, on few validation cases first
search      goes from confusion to confusion, and keeps each winner
held_out    the verdict
unfixed     the cases that no wording fixed
applying    writes the edits into the tools' sources
findings    what was found; `document` gives it as JSON, and `view` for reading
"""

from misroute.experiments.tune.findings import Tuned
from misroute.experiments.tune.run import tune
from misroute.experiments.tune.view import tune_document, tune_view

__all__ = ["Tuned", "tune", "tune_document", "tune_view"]
