"""Mixes groups of trials, so that the first few of the result come from as many as can be."""

from collections.abc import Iterable
from itertools import zip_longest

from misroute.core.trials import Trial


def interleaved(groups: Iterable[list[Trial]]) -> list[Trial]:
    """Returns the first trial of each group, then the second of each, and so on. None repeats."""
    trials: dict[Trial, None] = {}
    for row in zip_longest(*groups):
        for trial in row:
            if trial is not None:
                trials[trial] = None
    return list(trials)
