"""From a suite to the drafts that were kept for it, and those that were dropped."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import JsonObject
from misroute.core.text import count
from misroute.core.trials import Case
from misroute.experiments.choosing import choose_suite, choose_tools, choose_writer
from misroute.experiments.experiment import Experiment, load_played
from misroute.experiments.generate.drafting import (
    SPARE_ATTEMPTS,
    TAG,
    Draft,
    Drafter,
    DraftFilter,
    Filling,
)
from misroute.experiments.generate.tasks import Language, Tasks, find_gaps
from misroute.experiments.limits import Account, Limits
from misroute.files import yamlfile
from misroute.files.disk import locked, writing
from misroute.files.editing import EditedFiles
from misroute.files.project import Project, is_suite_file
from misroute.suites.case_files import file_for_drafts, reads_file
from misroute.suites.cases import STAND_IN
from misroute.suites.editing import append_cases
from misroute.suites.suite import Suite

MOST_PER_TOOL = 1000
_MARK = "model-labelled"


@dataclass(frozen=True)
class Drafted:
    suite: Suite  # as it was before
    output: Path
    is_read: bool  # whether the suite's `cases` take in the output
    writer: str
    fillings: list[Filling]
    account: Account

    @property
    def drafts(self) -> list[Draft]:
        drafts = []
        for filling in self.fillings:
            drafts += filling.drafts
        return drafts

    @property
    def lacking(self) -> Counter[str]:
        """How many cases are still to be drafted, by what they expect."""
        lacking: Counter[str] = Counter()
        for filling in self.fillings:
            if filling.lacking > 0:
                lacking[filling.gap.label] += filling.lacking
        return lacking

    @property
    def errors(self) -> list[str]:
        """Why the writer could not be asked."""
        errors = []
        for filling in self.fillings:
            if filling.error and filling.error not in errors:
                errors.append(filling.error)
        return errors


def generate(
    path: Path | None,
    project: Project,
    limits: Limits,
    *,
    per_tool: int,
    tools: Sequence[str],
    output: Path | None,
    language: str | None,
    finished_only: bool = False,
) -> Drafted:
    """Appends the cases that the suite lacks to a case file. Raises InputError.

    With `finished_only`, a gap that was cut short adds no case. The next run then has the same
    questions about it, so it gets every answer that was paid for from `.misroute/`.
    """
    check_per_tool(per_tool)
    path = choose_suite(path, project)
    output = (output or file_for_drafts(path)).resolve()
    if is_suite_file(output.name) or output.suffix.lower() not in (".yaml", ".yml"):
        problem = f"{shown_path(output)} is not the name of a case file"
        raise InputError(problem, "Give --output a name such as cases/generated.yaml.")
    with _alone(project, limits):
        suite = load_played(path, project, drafts=output)
        writer = choose_writer(suite).settings.model
        # A file that can take no case is refused before any answer is paid for.
        _appended(output, [{"id": "sample", "prompt": "sample"}], writer)
        cases = [case for case in suite.cases if case.id != STAND_IN]
        gaps = find_gaps(suite, cases, choose_tools(suite, tools), per_tool, near_misses=not tools)
        fillings = list(map(Filling, gaps))

        usual_budget = sum(map(_most_requests, fillings))
        with Experiment(project, limits, usual_budget) as experiment:
            drafter = _drafter(experiment, suite, cases, language)
            experiment.doing = "drafting cases"
            if limits.dry_run:
                for filling in fillings:
                    drafter.foresee(filling)
            elif fillings:
                experiment.announce(f"{count(sum(gap.wanted for gap in gaps), 'case')} to draft")
                try:
                    experiment.map(drafter.fill, fillings)
                finally:
                    if kept := _kept_cases(fillings, finished_only):
                        with writing(output, "Mend that, and run it again. No answer is lost."):
                            output.parent.mkdir(parents=True, exist_ok=True)
                        _appended(output, kept, writer).write(project)
    account = experiment.account()
    passed_over = sum(filling.passed_over for filling in fillings)
    account = replace(account, reused=max(0, account.reused - passed_over))
    return Drafted(suite, output, reads_file(path, output), writer, fillings, account)


def check_per_tool(per_tool: int) -> None:
    if not 1 <= per_tool <= MOST_PER_TOOL:
        raise InputError(f"--per-tool is {per_tool}", f"Give a number from 1 to {MOST_PER_TOOL:,}.")


@contextmanager
def _alone(project: Project, limits: Limits) -> Iterator[None]:
    """Waits for any other run in the project, as both would fill the same gaps."""
    with ExitStack() as stack:
        if not limits.dry_run:
            with writing(project.scratch, "Mend that, and run it again."):
                stack.enter_context(locked(project, "generate"))
        yield


def _appended(path: Path, cases: list[JsonObject], writer: str) -> EditedFiles:
    """Adds the cases to the file as it is now. The first drafts get a comment that marks them."""
    files = EditedFiles()
    before = files.text(path) if path.exists() else ""
    entries = "\n".join(yamlfile.block([case]) for case in cases)
    if _MARK not in before:
        lines = [
            f"Cases tagged `generated` are {_MARK}: `misroute generate` had {writer} draft them.",
            "Read each, correct what is wrong, and delete its `draft: true` to make it count.",
            "A tag `or:NAME` means that the model, asked to check, chose NAME instead. You decide.",
        ]
        entries = "".join(map(yamlfile.comment, lines)) + "\n" + entries
    if before.strip():
        entries = "\n" + entries
    files.new[path] = append_cases(before, path, entries)
    return files


def _kept_cases(fillings: list[Filling], finished_only: bool) -> list[JsonObject]:
    cases = []
    for filling in fillings:
        if filling.is_finished or not finished_only:
            cases += [draft.case for draft in filling.drafts if draft.case]
    return cases


def _most_requests(filling: Filling) -> int:
    """Returns what a gap takes if it needs every attempt, and every draft gets to its check."""
    return filling.least_attempts + SPARE_ATTEMPTS + (1 + SPARE_ATTEMPTS) * filling.gap.wanted


def _drafter(
    experiment: Experiment,
    suite: Suite,
    cases: list[Case],
    named_language: str | None,
) -> Drafter:
    prompts = []
    own_prompts = []  # that no earlier run drafted
    known = defaultdict(list)
    for case in cases:
        prompts.append(case.prompt)
        if TAG not in case.tags:
            own_prompts.append(case.prompt)
        for label in case.expected_tools:
            known[label].append(case.prompt)
    language = Language.choose(named_language, own_prompts)
    draft_filter = DraftFilter(prompts, language)
    tasks = Tasks(language, suite.system)
    ids = frozenset(case.id for case in cases)
    case_input: JsonObject = {}
    if suite.app and any(name.startswith("input") for name in suite.app.placeholders):
        case_input = suite.cases[0].input
    return Drafter(experiment, choose_writer(suite), tasks, draft_filter, known, ids, case_input)
