"""What `blame` found, kept in `.misroute/` so that a diff of the same two sides can show it."""

from dataclasses import asdict, dataclass
from pathlib import Path

from misroute.core.edits import Edit
from misroute.core.errors import InputError
from misroute.core.jsontext import compact, digest, without
from misroute.core.project import Project
from misroute.core.results import Report, Result
from misroute.diffing.pairing import Pair, Pairing, edit_identity
from misroute.files.disk import write_text
from misroute.files.jsonfile import read_json
from misroute.files.locks import make_scratch


@dataclass
class Finding:
    """The edits that break a case together; or, if there are none, why blame names none."""

    edits: list[Edit]
    sentences: list[tuple[str, str]]  # those of the edits that do it, each before and after
    flaky: bool
    reason: str | None


class Findings:
    """Each finding is filed under all that it rests on, so no later edit can meet a stale one."""

    def __init__(self, project: Project, pairing: Pairing) -> None:
        self._project = project
        self._pairing = pairing
        self._folder = project.scratch / "blame"
        self._digests: dict[tuple[int, str], str] = {}

    def keep(self, pair: Pair, finding: Finding) -> None:
        entry = {
            "edits": list(map(_edit_digest, finding.edits)),
            "sentences": finding.sentences,
            "flaky": finding.flaky,
            "reason": finding.reason,
        }
        make_scratch(self._project)
        write_text(self._path(pair), compact(entry))

    def find(self, pair: Pair, edits: list[Edit]) -> Finding | None:
        """Returns the finding for a pair that has these edits. A damaged file counts as none."""
        if not self._folder.is_dir() or not self._path(pair).is_file():
            return None
        by_digest = {_edit_digest(edit): edit for edit in edits}
        try:
            entry = read_json(self._path(pair))
            return Finding(
                edits=[by_digest[name] for name in entry["edits"]],
                sentences=[(str(before), str(after)) for before, after in entry["sentences"]],
                flaky=bool(entry["flaky"]),
                reason=entry["reason"] and str(entry["reason"]),
            )
        except (InputError, KeyError, TypeError, ValueError):
            return None

    def _path(self, pair: Pair) -> Path:
        base = self._grounds(pair.base, self._pairing.base)
        head = self._grounds(pair.head, self._pairing.head)
        return self._folder / f"{digest(compact([base, head]))}.json"

    def _grounds(self, result: Result, report: Report) -> list[object]:
        """Returns what one side asked and what it was answered. A baseline holds all of it too."""
        answers = []
        if sample := result.typical_sample:
            for turn in sample.steps:
                offered = turn.shortlist and turn.shortlist.names_hash
                answers.append([offered, list(map(str, turn.calls))])
        case = [result.key, result.messages_hash, result.expectation_hash]
        return [case, self._configuration(result, report), result.outcome, answers]

    def _configuration(self, result: Result, report: Report) -> str:
        """Returns a digest of the whole configuration. Its own hash leaves parts out."""
        key = (id(report), result.configuration)
        if key not in self._digests:
            whole = report.configurations.get(result.configuration)
            self._digests[key] = digest(compact(whole and asdict(whole, dict_factory=_told)))
        return self._digests[key]


def _told(fields: list[tuple[str, object]]) -> dict[str, object]:
    """Returns a configuration's fields without its `secrets`, which its texts name already."""
    return without(dict(fields), ["secrets"])


def _edit_digest(edit: Edit) -> str:
    return digest(edit_identity(edit))
