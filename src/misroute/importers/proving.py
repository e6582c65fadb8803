"""Proves new cases with the real loader before they are written. A fault is named at its row."""

import re
from collections.abc import Mapping
from typing import Any

from misroute.core.errors import InputError, Location
from misroute.core.jsontext import compact
from misroute.files.yamlfile import as_json, block, parse_yaml
from misroute.importers.new_cases import BadRows
from misroute.suites.suite import Suite

_LINE_OF_CASE = re.compile(r" \(line \d+\)\. ")


def proved_yaml(value: Any, at: Location) -> str:
    """Returns the value as YAML that reads back as it was meant."""
    try:
        text = block(value)
        read_back = parse_yaml(text, at.path)
    except InputError as error:
        raise InputError(error.problem, error.remedy, at) from None
    if compact(as_json(read_back)) != compact(as_json(value)):
        problem = "a case file can't hold a value here, such as a number of 100 digits"
        raise InputError(problem, "Change it, or remove the line.", at)
    return text


def note_problems(suite: Suite, rows: Mapping[str, Location], bad: BadRows) -> None:
    """Notes each of these cases that the suite could not run. `rows` has them by id."""
    problems = {}
    for trial in suite.trials:
        if trial.problem and not trial.key.variant and trial.case.id in rows:
            problems[trial.case.id] = trial.problem
    for case_id, problem in problems.items():
        with bad.noting(rows[case_id]):
            problem, remedy = _LINE_OF_CASE.split(problem, maxsplit=1)
            raise InputError(problem, remedy)
