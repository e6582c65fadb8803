"""Goes through a log once, and returns the cases for it with an account of all the rest."""

import sqlite3
from collections import Counter
from collections.abc import Collection
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from misroute.core import limits
from misroute.core.answers import NO_TOOL
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, suggest
from misroute.core.text import count, listing, shorten
from misroute.engine.seeing import with_requests
from misroute.importers.logs import sample
from misroute.importers.logs.deciding import NO_TOOLS, Decider
from misroute.importers.logs.exchanges import NoRoutingError
from misroute.importers.logs.job import Job, LogOptions
from misroute.importers.logs.making import CaseMaker
from misroute.importers.logs.picking import Picker
from misroute.importers.logs.redaction import Redactor, SlowPatternError
from misroute.importers.logs.requests import read_record
from misroute.importers.logs.routings import (
    suite_name_of,
)
from misroute.importers.logs.spool import Spool
from misroute.importers.logs.traces import read_records
from misroute.importers.new_cases import BadRows, Imported
from misroute.importers.target import Target

_MOST_NAMED = 20


def read_logs(
    path: Path, source: Catalogue | None, options: LogOptions, target: Target | None = None
) -> Imported:
    """Returns a case for each distinct request. `source` stands in for the logged tools."""
    if options.expect and source is not None:
        expect = suite_name_of(options.expect, source)
        _require_tool(expect, source.by_name)
        options = replace(options, expect=expect)
    try:
        with closing(Spool()) as spool:
            return _imported(path, Job(options, source, target, spool, Redactor(options.redact)))
    except SlowPatternError as error:
        raise InputError(str(error), "Nothing was written.") from None
    except sqlite3.OperationalError as error:
        remedy = "Make room for temporary files, or set TMPDIR. Nothing was written."
        raise InputError(f"can't sort the log: {error}", remedy) from None


def _imported(path: Path, job: Job) -> Imported:
    decider, picker, maker = Decider(job), Picker(job), CaseMaker(job)
    how_many = _read(path, job, decider)
    _check_expected_of_app(job, decider.offered)
    called: Counter[str] = Counter()
    for logged in job.spool.traces():
        trace = []
        for decision in logged:
            # In a log that keeps tools, a request without any was really sent without.
            if decider.has_tools and not decision.offer:
                job.account.leave_out(decision.at, NO_TOOLS)
            else:
                trace.append(decision)
                called.update(call.name for call in decision.calls)
        if trace:
            for decision in picker.picked(trace):
                maker.add(decision)
    picker.refuse_unused()

    is_small = path.is_file() and path.stat().st_size <= limits.FILE_BYTES and path.suffix != ".gz"
    imported = maker.imported(sample.WHOLE if is_small and not job.target else sample.SAMPLED)
    imported.notes.insert(0, how_many)
    if imported.cases:
        imported.notes += picker.notes
    if job.target:
        imported.notes += _uncovered(called, job.target, maker.covered)
    lacks_tools = job.writes_logged_tools and not decider.has_tools
    if lacks_tools and (f"Left out, as {NO_TOOLS}", path) in job.account:
        note = "No request lists `tools`. If the logger drops them, give --tools SOURCE."
        imported.notes.append(note)
    return imported


def _read(path: Path, job: Job, decider: Decider) -> str:
    """Shows the decider each exchange, and says how many there were."""
    bad = BadRows()
    records = further_answers = 0
    for found in read_records(path):
        records += 1
        at = found.at or Location(path)
        try:
            if isinstance(found, InputError):
                raise found
            for position, exchange in enumerate(read_record(found)):
                further_answers += bool(position)
                try:
                    decider.add(exchange)
                except NoRoutingError as reason:
                    job.account.leave_out(at, reason)
        except NoRoutingError as reason:
            job.account.leave_out(at, reason)
        except InputError as error:
            if job.options.skip_bad_lines:
                job.account.leave_out(at, "the line is bad")
                continue
            with bad.noting(at):
                error.remedy += " --skip-bad-lines goes on without such lines."
                raise
    bad.refuse()
    read = f"Read {count(records, 'record')}"
    if further_answers:
        read += f", and {count(further_answers, 'further answer')} within them"
    return f"{read}."


def _check_expected_of_app(job: Job, offered: set[str]) -> None:
    """Starts the application only for a name that neither the log nor a case shows."""
    if not (job.options.expect and job.target and job.is_for_app):
        return
    suite = job.target.suite
    names = offered.union(*(case.expected_tools for case in suite.cases))
    if job.options.expect not in {NO_TOOL, *names}:
        seen = with_requests(suite, job.target.project, stand_ins=True)
        _require_tool(job.options.expect, [*sorted(names), *seen.all_tools.by_name])


def _require_tool(name: str, known: Collection[str]) -> None:
    if name != NO_TOOL and name not in known:
        problem = f"--expect names `{name}`, and the suite has no such tool"
        raise InputError(problem, suggest(name, [*known, NO_TOOL]))


def _uncovered(called: Counter[str], target: Target, newly_covered: set[str]) -> list[str]:
    covered = set(newly_covered)
    for case in target.suite.cases:
        if not case.draft:
            covered.update(map(target.suite.catalogue.name_of, case.expected_tools))
    names = []
    for name, times in called.most_common():
        if name not in covered:
            names.append(f"{shorten(name, 80)} ({count(times, 'call')})")
    if not names:
        return []
    listed = listing(names, _MOST_NAMED)
    return [f"The log calls tools that no case covers (a draft covers none): {listed}."]
