"""Gives the cases of a log their stand-ins. That is slow, so it waits until the sample is drawn."""

import json
from collections import Counter
from dataclasses import replace

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import readable
from misroute.importers.logs.job import Job
from misroute.importers.logs.merging import LoggedCase
from misroute.importers.logs.routings import read_offer
from misroute.importers.logs.standins import StandIns
from misroute.importers.new_cases import counted


class Privacy:
    """Rewrites cases, and counts what it replaced."""

    def __init__(self, job: Job) -> None:
        self.tools: dict[str, Catalogue] = {}  # the logged ones as they are written, by their key
        self._job = job
        self._replaced: Counter[str] = Counter()
        self._of_tools: dict[str, StandIns] = {}

    def protect(self, case: LoggedCase) -> None:
        if case.offer not in self._of_tools:
            self._of_tools[case.offer] = self._protect_tools(case.offer)
        of_tools = self._of_tools[case.offer]
        stand_ins = of_tools.continued()
        messages = [{"role": "system", "content": case.system}, *case.messages]
        stand_ins.read(messages, [way.shared for way in case.ways.values()])
        system, *case.messages = stand_ins.messages(messages)
        case.system = system["content"]
        case.params = stand_ins.definitions(case.params)
        for way in case.ways.values():
            way.shared = list(map(stand_ins.expected, way.shared))
        case.origin = stand_ins.text(self._job.redactor.text(case.origin))  # clients choose ids
        self._replaced += stand_ins.counts() - of_tools.counts()

    def _protect_tools(self, offer: str) -> StandIns:
        job = self._job
        if not job.writes_logged_tools:  # what the suite's own texts hold stays
            public = readable([[tool.description, tool.parameters] for tool in job.tools(offer)])
            if job.target:
                public = (job.target.suite.system or "") + public
            return StandIns(public=public, keep_personal=job.options.keep_personal)
        stand_ins = StandIns(keep_personal=job.options.keep_personal)
        entries = json.loads(job.spool.offer(offer))
        if job.redactor:
            entries = job.redactor.definitions(entries)
        tools = []
        for tool in read_offer(json.dumps(entries))[1]:
            parts = stand_ins.definitions([tool.description, tool.parameters, tool.extras])
            tools.append(replace(tool, description=parts[0], parameters=parts[1], extras=parts[2]))
        self._replaced += stand_ins.counts()
        self.tools[offer] = Catalogue(tools)
        return stand_ins

    def notes(self) -> list[str]:
        notes = []
        for kind, times in sorted(self._replaced.items()):
            notes.append(counted(times, f"Replaced: {kind}."))
        kept = "Names and postal addresses were not replaced"
        if self._job.options.keep_personal:
            kept = "With --keep-personal, names, addresses and numbers were not replaced"
        notes.append(
            f"{kept}. Read the cases for personal data before you commit them; "
            "--redact REGEX takes out more."
        )
        for pattern in self._job.redactor.unmatched:
            notes.append(f"Warning: --redact `{pattern}` matched nothing.")
        return notes
