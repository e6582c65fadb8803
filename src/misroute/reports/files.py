"""Report files: `latest.json`, `baseline.json`, and any copy of them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from misroute.apis.credentials import masked, masked_params
from misroute.core import limits
from misroute.core.configuration import Configuration
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact, digest, readable
from misroute.core.results import Report, Result, Turn
from misroute.core.secrets import scrub
from misroute.core.vault import Vault
from misroute.files.disk import read_bytes, replacing
from misroute.files.dotenv import dotenv_variables
from misroute.files.jsonfile import parse_json
from misroute.reports.shared_tools import restore_tools, share_tools

FORMAT = 1
_REMEDY = (
    "Restore it from git, or write it anew: a baseline with `pytest --misroute-accept` over "
    "every case, any other report by running pytest again."
)
_SETTLE = (
    "Run `misroute settle`, which joins the two sides of a baseline. If the merge is committed "
    "already, restore the file from git."
)


class NewerFormatError(InputError):
    """The report was written by a later misroute."""


def read_report(path: Path) -> Report:
    return parse_report(read_bytes(path, most=limits.REPORT_BYTES), path)


def parse_report(data: bytes, origin: Path) -> Report:
    """Reads a report from a file's bytes. `origin` names the file in messages."""
    report = _validated(_parse_content(data, origin), origin)
    _refuse_repeats(report, origin)
    _mask_configurations(report, origin)
    return report


class SeriesReader:
    """Reads one version of a report after another, and parses only the results that changed."""

    def __init__(self) -> None:
        self._results: dict[bytes, Result] = {}  # of the last version, by their lines

    def parse(self, data: bytes, origin: Path) -> Report:
        """As `parse_report`. Versions share the very results that they have in common."""
        try:
            return self._parse_by_lines(data, origin)
        except (InputError, ValueError):  # it is laid out otherwise, or damaged
            return parse_report(data, origin)

    def _parse_by_lines(self, data: bytes, origin: Path) -> Report:
        lines = data.split(b"\n")
        start = lines.index(b'"results": [') + 1
        end = lines.index(b"]}", start)
        validate = _result_adapter().validator.validate_json
        results = {}
        for line in filter(None, lines[start:end]):
            line = line.removesuffix(b",")
            results[line] = self._results.get(line) or validate(line)
        self._results = results
        frame = b"\n".join(lines[:start] + lines[end:])
        report = _validated(_parse_content(frame, origin), origin)
        report.take(results.values())
        _refuse_repeats(report, origin)
        _mask_configurations(report, origin)
        return report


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
        side = [replace(each, text=None, latency=None, recorded_at=None) for each in sample.side]
        samples.append(replace(sample, reason=None, steps=turns, side=side))
    return replace(result, samples=samples, location=None, retest_problem=None, history=())


def _pieces(report: Report, as_baseline: bool = False) -> Iterator[str]:
    """Yields the text of a report's file. It has only the configurations that its results use."""
    yield f'{{"format": {FORMAT}, "complete": {readable(report.complete)}'
    if report.variants is not None:
        yield f', "variants": {readable(report.variants)}'

    yield ',\n"configurations": {'
    used = {result.configuration for result in report.all_results}
    configurations = {}
    for key in sorted(used & report.configurations.keys()):
        configurations[key] = report.configurations[key]
    separator = "\n\n"
    entries = _as_json(Report(True, [], configurations)).get("configurations", {})
    share_tools(entries)
    for key, data in entries.items():
        yield f"{separator}{readable(key)}: {readable(data)}"
        separator = ",\n\n"

    yield '\n\n},\n"results": ['
    separator = "\n\n"
    for result in sorted(report.all_results, key=lambda result: result.key.sort_key):
        if as_baseline:
            result = for_baseline(result)
        yield separator + readable(_result_adapter().dump_python(result, exclude_defaults=True))
        separator = ",\n\n"

    yield "\n\n]"
    if report.inputs:
        yield f',\n"inputs": {readable(report.inputs)}'
    yield "}\n"


def _as_json(report: Report) -> JsonObject:
    data: JsonObject = _adapter().dump_python(report, exclude_defaults=True)
    return data


def _refuse_repeats(report: Report, origin: Path) -> None:
    seen = set()
    for result in report.all_results:
        key = result.key
        if key in seen:
            raise _damaged(f"the case {key.case} [{key.column}] is in it twice", origin)
        seen.add(key)


def _validated(content: object, origin: Path) -> Report:
    _check_format(content, origin)
    restore_tools(content)
    try:
        return _adapter().validate_python(content)
    except ValidationError as failure:
        first = failure.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise _damaged(f"{place}: {first['msg']}", origin) from None


def _parse_content(data: bytes, origin: Path) -> object:
    try:
        return parse_json(data, most_values=limits.REPORT_VALUES)
    except json.JSONDecodeError as error:
        if b"\n<<<<<<< " in b"\n" + data:
            problem = "the report holds a merge conflict"
            raise InputError(problem, _SETTLE, Location(origin, error.lineno)) from None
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
def _adapter() -> TypeAdapter[Report]:
    return TypeAdapter(Report)


@cache
def _result_adapter() -> TypeAdapter[Result]:
    return TypeAdapter(Result)


def _mask_configurations(report: Report, file: Path) -> None:
    """Masks the secrets that an earlier release wrote out, which gives them today's keys too."""
    variables = list(dotenv_variables(file.parent))
    vault = Vault(variables)
    new_keys = {}
    for key, configuration in list(report.configurations.items()):
        if _mask(configuration, vault):
            new_keys[key] = _key_of(configuration)
            report.configurations[new_keys[key]] = report.configurations.pop(key)
            vault = Vault(variables)
    if new_keys:
        for result in report.all_results:
            result.configuration = new_keys.get(result.configuration, result.configuration)


def _mask(configuration: Configuration, vault: Vault) -> bool:
    """Returns whether it held a secret."""
    before = configuration.text
    if isinstance(params := configuration.model.get("params"), dict):
        configuration.model["params"] = masked_params(params, vault)
    if "://" in before or vault.finder.find(before):
        parts = [configuration.tools, configuration.system, configuration.frame]
        configuration.tools, configuration.system, configuration.frame = masked(parts, vault)
    after = configuration.text
    if after != before:
        configuration.secrets = sorted({*configuration.secrets, *vault.names_in(after)})
    in_agents = [_mask(agent, vault) for agent in configuration.agents.values()]
    in_side = [_mask(request, vault) for request in configuration.side or []]
    return after != before or any(in_agents) or any(in_side)


def _key_of(configuration: Configuration) -> str:
    agents = {name: _key_of(agent) for name, agent in configuration.agents.items()}
    return configuration.hash_with(digest(compact(configuration.tools)), agents)
