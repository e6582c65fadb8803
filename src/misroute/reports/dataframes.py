"""Results as a pandas frame. Nothing else imports pandas, which is slow and large."""

from collections.abc import Sequence

import pandas as pd

from misroute.core.results import Result

_FIELDS = ("suite", "case", "model", "variant", "outcome", "passed", "selected", "flaky")
_DETAILS = ("critical", "draft", "tags", "prompt", "expected", "expected_tools", "location")


def results(listed: Sequence[Result]) -> pd.DataFrame:
    """One row for each result, with the names of the tools that its typical sample called."""
    columns = {}
    for name in _FIELDS + _DETAILS:
        columns[name] = [getattr(result, name) for result in listed]
    columns["outcome"] = [result.outcome.value for result in listed]
    columns["called_tools"] = [result.called_tools for result in listed]
    return pd.DataFrame(columns).astype({"passed": "boolean", "selected": "boolean"})
