"""`blame`: asks the model which edit broke which case.

run          chooses the broken cases, and is the way in
schedule     which case takes which stage when
diagnosis    the four stages of one case
suspects     which edits a case tries first
search       finds a smallest mixture that breaks a case, from answers that sometimes flip
broken_case  plays one case under a mixture
mixtures     the base with some edits made; `sentences` and `renames` cut and join the edits
estimate     what a dry run expects to spend
keeping      saves each finding, for `diff` to show
conclusions  what was found; `document` gives it as JSON, and `view` for reading
"""

from misroute.experiments.blame.diagnosis import Blamed
from misroute.experiments.blame.run import blame
from misroute.experiments.blame.view import blame_document, blame_view

__all__ = ["Blamed", "blame", "blame_document", "blame_view"]
