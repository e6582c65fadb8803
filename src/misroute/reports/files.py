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

FORMAT = 1
_REMEDY = (
    "Restore it from git, or write it anew: a baseline with `pytest --misroute-accept` over "
    "every case, any other report by running pytest again."
)


class NewerFormatError(InputError):
    pass


def read_report(path: Path) -> Report:
    return parse_report(read_bytes(path, most=limits.REPORT_BYTES), path)


def parse_report(data: bytes, origin: Path) -> Report:
    """`origin` names the file in messages."""

    def damaged(how: str, line: int | None = None) -> InputError:
        return InputError(f"the report is damaged: {how}", _REMEDY, Location(origin, line))

    try:
        content = parse_json(data, most_values=limits.REPORT_VALUES)
    except json.JSONDecodeError as error:
        conflict = b"\n<<<<<<< " in b"\n" + data
        how = "it holds a merge conflict" if conflict else f"not valid JSON ({error.msg})"
        raise damaged(how, error.lineno) from None
    except ValueError as error:
        raise damaged(str(error)) from None
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise damaged("it has no `format` number", 1)
    if version > FORMAT:
        problem = f"the report has the newer format {version}, and this misroute reads {FORMAT}"
        raise NewerFormatError(problem, "Upgrade misroute.", Location(origin))
    try:
        report = _adapter().validate_python(content)
    except ValidationError as failure:
        first = failure.errors()[0]
        raise damaged(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    seen = set()
    for result in report.results:
        if result.key in seen:
            raise damaged(f"the case {result.case} [{result.key.column}] is in it twice")
        seen.add(result.key)
    return report


def format_report(report: Report) -> str:
    """Sorted, one entry a line with blank lines between, so that git can merge two of them."""
    results = sorted(report.results, key=lambda result: result.key.sort_key)
    used = sorted({result.configuration for result in results} & report.configurations.keys())
    ordered = Report(report.complete, results, {key: report.configurations[key] for key in used})
    data = _adapter().dump_python(ordered, exclude_defaults=True)
    configurations = data.get("configurations", {}).items()
    parts = [
        f'{{"format": {FORMAT}, "complete": {readable(report.complete)},\n"configurations": {{',
        ",\n\n".join(f"{readable(key)}: {readable(value)}" for key, value in configurations),
        '},\n"results": [',
        ",\n\n".join(map(readable, data["results"])),
        "]}\n",
    ]
    return "\n\n".join(filter(None, parts))


def for_baseline(result: Result) -> Result:
    """Without texts, timings and line numbers, which change when the routing does not."""
    samples = [
        replace(sample, reason=None, steps=list(map(_bare_step, sample.steps)))
        for sample in result.samples
    ]
    return replace(result, samples=samples, location=None)


def _bare_step(step: Turn) -> Turn:
    shortlist = step.shortlist and replace(step.shortlist, seconds=None)
    return replace(step, text=None, latency=None, recorded_at=None, shortlist=shortlist)


@cache
def _adapter() -> TypeAdapter[Report]:
    return TypeAdapter(Report)
