"""A diff's lost guarantees."""

from misroute.diffing.comparison import counted
from misroute.diffing.difference import Difference
from misroute.diffing.lost import BROKEN
from misroute.views.model import Lines, Text
from misroute.views.wording import names, quote


def further_losses(difference: Difference) -> list[str]:
    """The cases that count as lost for more than being broken."""
    cases = []
    for comparison in counted(difference.comparisons):
        for loss in difference.losses[comparison.group.head]:
            if loss.why != BROKEN:
                cases.append(loss.case)
    return cases


def lost_lines(difference: Difference) -> Lines:
    """A line for each loss. Cases that are only broken share one, as another section has them."""
    lines: list[Text] = []
    broken_lines: list[Text] = []
    for column, losses in difference.losses.items():
        broken = []
        for case, why in losses:
            if why == BROKEN:
                broken.append(case)
            else:
                lines.append([quote(case), " in ", quote(column), ": ", quote(why)])
        if broken:
            broken_lines.append(["broken in ", quote(column), ": ", *names(broken)])
    return Lines(lines + broken_lines, bullets=True)
