"""The one function that rules on a result: green, red, excused or skipped."""

from dataclasses import dataclass
from enum import StrEnum

from misroute.core.answers import Outcome
from misroute.core.results import Result
from misroute.core.trials import Trial
from misroute.engine.baseline import Baseline
from misroute.engine.failures import describe_misroute, describe_unscored
from misroute.engine.gate import objection
from misroute.engine.losses import describe_weakening
from misroute.engine.options import Options


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    EXCUSED = "excused"  # pytest's xfail
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Ruling:
    """What a run makes of a result. Unless it passed, `text` says why."""

    status: Status
    text: str = ""


def rule(trial: Trial, result: Result | None, baseline: Baseline, options: Options) -> Ruling:
    if result is None:
        return Ruling(Status.SKIPPED, "not asked, as the run was stopped")
    ruling = _on_answers(trial, result, baseline, options)
    if ruling.status is Status.SKIPPED or options.accept or not options.gate:
        return ruling
    weakening = describe_weakening(trial, result, baseline, options)
    if weakening is None:
        return ruling
    if ruling.status is not Status.FAILED:
        return Ruling(Status.FAILED, weakening)
    if result.passed is None:  # it has to be recorded before it can be accepted
        return ruling
    return Ruling(Status.FAILED, f"{ruling.text}\n{weakening}")


def _on_answers(trial: Trial, result: Result, baseline: Baseline, options: Options) -> Ruling:
    if result.passed:
        return Ruling(Status.PASSED)
    if result.passed is None:
        if options.skip_stale and result.outcome is not Outcome.ERROR:
            return Ruling(Status.SKIPPED, f"{result.outcome} recording (--misroute-stale=skip)")
        return Ruling(Status.FAILED, describe_unscored(trial, result, baseline, options))
    if result.variant is not None:
        return Ruling(Status.EXCUSED, f"{result.outcome} (in a variant)")
    renames = baseline.renames_since(result, trial.setup.configuration)
    why = objection(result, baseline.known(result.key), renames)
    if why is None and result.retest and result.retest.excuses:
        return Ruling(Status.EXCUSED, f"{result.outcome}, but the retest says {result.retest}")
    if why is None:
        return Ruling(Status.EXCUSED, f"{result.outcome} (known failure)")
    if not options.gate:
        return Ruling(Status.EXCUSED, f"{result.outcome} ({why}; the gate is off)")
    if options.accept and not result.critical:
        return Ruling(Status.EXCUSED, f"{result.outcome} (accepted)")
    return Ruling(Status.FAILED, describe_misroute(trial, result, why, baseline, options))
