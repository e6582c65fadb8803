"""Report files: `latest.json`, `baseline.json`, and any copy of them."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from misroute.core import limits
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import readable
from misroute.core.results import Report, Result, Turn
from misroute.files.disk import read_bytes
from misroute.files.jsonfile import parse_json
from misroute.providers.credentials import without_credentials

FORMAT = 1
_REMEDY = (
    "Restore it from git, or write it anew: a baseline with `pytest --misroute-accept` over "
    "every case, any other report by running pytest again."
)


class NewerFormatError(InputError):
    """The report was written by a later misroute."""


def read_report(path: Path) -> Report:
    return parse_report(read_bytes(path, most=limits.REPORT_BYTES), path)


def parse_report(data: bytes, origin: Path) -> Report:
    """Reads a report from a file's bytes. `origin` names the file in messages."""
    content = _parse_content(data, origin)
    _check_format(content, origin)
    try:
        report = _adapter().validate_python(content)
    except ValidationError as failure:
        first = failure.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise _damaged(f"{place}: {first['msg']}", origin) from None
    seen = set()
    for result in report.results:
        key = result.key
        if key in seen:
            raise _damaged(f"the case {key.case} [{key.column}] is in it twice", origin)
        seen.add(key)
    for configuration in report.configurations.values():
        params = configuration.model.get("params")
        if isinstance(params, dict):  # release 0.1.0 kept credentials in them
            configuration.model["params"] = without_credentials(params)
    return report


def format_report(report: Report) -> str:
    """The text of a report's file.

    It is sorted, with one entry a line and blank lines between, so that git can merge two of them.
    """
    data = _adapter().dump_python(_tidied(report), exclude_defaults=True)
    configurations = []
    for key, configuration in data.get("configurations", {}).items():
        configurations.append(f"{readable(key)}: {readable(configuration)}")

    header = f'"format": {FORMAT}, "complete": {readable(report.complete)}'
    if report.variants is not None:
        header += f', "variants": {readable(report.variants)}'
    parts = [f'{{{header},\n"configurations": {{']
    if configurations:
        parts.append(",\n\n".join(configurations))
    parts.append('},\n"results": [')
    if data["results"]:
        parts.append(",\n\n".join(map(readable, data["results"])))
    if report.inputs:
        parts.append(f'],\n"inputs": {readable(report.inputs)}}}\n')
    else:
        parts.append("]}\n")
    return "\n\n".join(parts)


def for_baseline(result: Result) -> Result:
    """A copy without texts, timings and line numbers, which change when the routing does not."""
    samples = []
    for sample in result.samples:
        turns = [_bare_turn(turn) for turn in sample.steps]
        samples.append(replace(sample, reason=None, steps=turns))
    return replace(result, samples=samples, location=None, retest_problem=None, history=())


def _parse_content(data: bytes, origin: Path) -> object:
    try:
        return parse_json(data, most_values=limits.REPORT_VALUES)
    except json.JSONDecodeError as error:
        if b"\n<<<<<<< " in b"\n" + data:
            raise _damaged("it holds a merge conflict", origin, error.lineno) from None
        raise _damaged(f"not valid JSON ({error.msg})", origin, error.lineno) from None
    except ValueError as error:
        raise _damaged(str(error), origin) from None


def _check_format(content: object, origin: Path) -> None:
    """Raises InputError unless the content has a format number that this misroute reads."""
    version = None
    if isinstance(content, dict):
        version = content.get("format")
    if type(version) is not int or version < 1:
        raise _damaged("it has no `format` number", origin, line=1)
    if version > FORMAT:
        problem = f"the report has the newer format {version}, and this misroute reads {FORMAT}"
        raise NewerFormatError(problem, "Upgrade misroute.", Location(origin))


def _damaged(how: str, origin: Path, line: int | None = None) -> InputError:
    return InputError(f"the report is damaged: {how}", _REMEDY, Location(origin, line))


def _tidied(report: Report) -> Report:
    """A copy that is sorted, and has only the configurations that its results use."""
    results = sorted(report.results, key=lambda result: result.key.sort_key)
    used = {result.configuration for result in results}
    configurations = {}
    for key in sorted(used & report.configurations.keys()):
        configurations[key] = report.configurations[key]
    return Report(report.complete, results, configurations)


def _bare_turn(turn: Turn) -> Turn:
    shortlist = turn.shortlist
    if shortlist is not None:
        shortlist = replace(shortlist, seconds=None)
    return replace(
        turn, text=None, latency=None, recorded_at=None, shortlist=shortlist, returned=()
    )


@cache
def _adapter() -> TypeAdapter[Report]:
    return TypeAdapter(Report)
