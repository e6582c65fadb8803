"""Report files: `latest.json`, `baseline.json`, and any copy of them."""

import contextlib
import io
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter, ValidationError

from misroute.core import limits
from misroute.core.errors import InputError, Location
from misroute.core.garbage import garbage_collector_paused
from misroute.core.jsontext import JsonObject, readable
from misroute.core.results import Report, Result, Turn
from misroute.core.secrets import scrub
from misroute.files.disk import read_bytes, replacing
from misroute.files.inputs import note_input
from misroute.files.jsonfile import parse_json
from misroute.reports.secrets import mask_configurations
from misroute.reports.sharing import Sharing

FORMAT = 1
# A large report is read and written a part at a time, as its JSON takes far more memory than it.
_LARGE = 2 * limits.MB
_BYTES_AT_ONCE = limits.MB // 8
_RESULTS_AT_ONCE = 100
_CUT_OUT = "the results"  # stands in for them, and shows that they are what was cut out
_REMEDY = (
    "Restore it from git, or write it anew: a baseline with `pytest --misroute-accept` over "
    "every case, any other report by running pytest again."
)


class NewerFormatError(InputError):
    """The report was written by a later misroute."""


def read_report(path: Path) -> Report:
    with contextlib.suppress(OSError):  # reading it whole says what is wrong
        if _LARGE < path.stat().st_size <= limits.REPORT_BYTES:
            note_input(path)
            with path.open("rb") as file:
                if report := _parse_in_parts(file, path):
                    return report
    return _parse_whole(read_bytes(path, most=limits.REPORT_BYTES), path)


def parse_report(data: bytes, origin: Path) -> Report:
    """Reads a report from a file's bytes. `origin` names the file in messages."""
    if len(data) > _LARGE and (report := _parse_in_parts(io.BytesIO(data), origin)):
        return report
    return _parse_whole(data, origin)


def write_report(path: Path, report: Report, *, as_baseline: bool = False) -> None:
    """Replaces the file in one step. A baseline has its results `for_baseline`. Raises OSError."""
    with replacing(path) as partial, partial.open("wb") as file:
        for piece in _pieces(report, as_baseline):
            file.write(scrub(piece).encode("utf-8", "backslashreplace"))


def format_report(report: Report) -> str:
    """Returns the text of a report's file.

    It is sorted, with one entry a line and blank lines between, so that git can merge two of them.
    """
    return "".join(_pieces(report))


def for_baseline(result: Result) -> Result:
    """A copy without texts, timings and line numbers, which change when the routing does not."""
    samples = []
    for sample in result.samples:
        turns = [_bare_turn(turn) for turn in sample.steps]
        samples.append(replace(sample, reason=None, steps=turns))
    return replace(result, samples=samples, location=None, retest_problem=None, history=())


def _pieces(report: Report, as_baseline: bool = False) -> Iterator[str]:
    """Yields the text of a report's file. It has only the configurations that its results use."""
    yield f'{{"format": {FORMAT}, "complete": {readable(report.complete)}'
    if report.variants is not None:
        yield f', "variants": {readable(report.variants)}'

    yield ',\n"configurations": {'
    used = {result.configuration for result in report.results}
    configurations = {}
    for key in sorted(used & report.configurations.keys()):
        configurations[key] = report.configurations[key]
    separator = "\n\n"
    for key, data in _as_json(Report(True, [], configurations)).get("configurations", {}).items():
        yield f"{separator}{readable(key)}: {readable(data)}"
        separator = ",\n\n"

    yield '\n\n},\n"results": ['
    results = sorted(report.results, key=lambda result: result.key.sort_key)
    separator = "\n\n"
    for start in range(0, len(results), _RESULTS_AT_ONCE):
        part = Report(True, results[start : start + _RESULTS_AT_ONCE])
        if as_baseline:
            part.results = [for_baseline(result) for result in part.results]
        yield separator + ",\n\n".join(map(readable, _as_json(part)["results"]))
        separator = ",\n\n"

    yield "\n\n]"
    if report.inputs:
        yield f',\n"inputs": {readable(report.inputs)}'
    yield "}\n"


def _as_json(report: Report) -> JsonObject:
    data: JsonObject = report_adapter().dump_python(report, exclude_defaults=True)
    return data


@garbage_collector_paused()
def _parse_whole(data: bytes, origin: Path) -> Report:
    report = _validated(_parse_content(data, origin), origin)
    _refuse_repeats(report, origin)
    mask_configurations(report, origin)
    return report


@garbage_collector_paused()
def _parse_in_parts(file: BinaryIO, origin: Path) -> Report | None:
    """Reads a file that is laid out as misroute writes it.

    Returns None for any other, and for damage: reading the file whole says where that is.
    """
    frame: list[bytes] = []
    results: list[Result] = []
    sharing = Sharing()
    try:
        for entries in _cut(file, frame):
            part = b'{"format": 1, "complete": true, "results": [%b]}' % entries
            found = _validated(_parse_content(part, origin), origin).results
            if not found:  # as after a comma too many
                return None
            for result in found:
                sharing.apply(result)
            results += found
        content = _parse_content(b"".join(frame), origin)
        if not isinstance(content, dict) or content.get("results") != [_CUT_OUT]:
            return None
        report = _validated(content | {"results": []}, origin)
    except InputError:
        return None
    report.results = results
    _refuse_repeats(report, origin)
    mask_configurations(report, origin)
    return report


def _cut(file: BinaryIO, frame: list[bytes]) -> Iterator[bytes]:
    """Yields the lines of whole results, some at a time, and adds all other lines to `frame`.

    Past the limit on values it stops, which leaves the frame unfinished.
    """
    for line in file:
        frame.append(line)
        if line.rstrip() == b'"results": [':
            break
    frame.append(readable(_CUT_OUT).encode())
    part = bytearray()
    containers = 0
    for line in file:
        if line.startswith(b"]"):
            frame += [line, file.read()]
            yield bytes(part)
            return
        containers += line.count(b"{") + line.count(b"[")
        if containers > limits.REPORT_VALUES:
            return
        part += line
        if len(part) > _BYTES_AT_ONCE and line.rstrip().endswith(b","):
            yield bytes(part.rstrip().removesuffix(b","))
            part.clear()


def _refuse_repeats(report: Report, origin: Path) -> None:
    seen = set()
    for result in report.results:
        key = result.key
        if key in seen:
            raise _damaged(f"the case {key.case} [{key.column}] is in it twice", origin)
        seen.add(key)


def _validated(content: object, origin: Path) -> Report:
    _check_format(content, origin)
    try:
        return report_adapter().validate_python(content)
    except ValidationError as failure:
        first = failure.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise _damaged(f"{place}: {first['msg']}", origin) from None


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


def _bare_turn(turn: Turn) -> Turn:
    shortlist = turn.shortlist
    if shortlist is not None:
        shortlist = replace(shortlist, seconds=None)
    return replace(
        turn, text=None, latency=None, recorded_at=None, shortlist=shortlist, returned=()
    )


@cache
def report_adapter() -> TypeAdapter[Report]:
    return TypeAdapter(Report)
