"""One broken case of the working tree, which can be played under any mixture of its edits."""

from misroute.core.errors import CaseError
from misroute.core.outcomes import Outcome
from misroute.core.results import Result, Sample, Shortlist
from misroute.diffing.broken import how_broken, is_edited, lost_its_pass
from misroute.diffing.pairing import Pair, Pairing
from misroute.experiments.blame.mixtures import NOTHING, Mixer, Mixture
from misroute.experiments.blame.renames import find_renames
from misroute.experiments.experiment import Experiment
from misroute.suites.fingerprints import messages_hash


class BrokenCase:
    def __init__(self, pair: Pair, pairing: Pairing, experiment: Experiment) -> None:
        """Raises CaseError if the reports or the working tree lack what it takes to play it."""
        base = pairing.base.configurations.get(pair.base.configuration)
        head = pairing.head.configurations.get(pair.head.configuration)
        if base is None or head is None:
            raise CaseError("a report lacks its configuration, so its edits are not known")
        trial = experiment.trial(pair.head.key)
        if trial is None or pair.head.messages_hash not in ("", messages_hash(trial)):
            raise CaseError("the working tree no longer has this case with these messages")
        self.pair = pair
        self.trial = trial
        self.mixer = Mixer(base, head, find_renames(pairing.edits([pair]), pair))
        self.error: str | None = None  # why the model could not be asked
        self._experiment = experiment
        self._base = base
        self._is_offered_others = False  # than in the base, though every edit is undone

    def ask(self, mixture: Mixture, samples: range) -> list[bool]:
        """Plays these samples at once, and says of each whether it broke.

        Raises CaseError if one has no score, and OutOfBudgetError.
        """
        experiment = self._experiment
        configuration = self.mixer.configuration(mixture)
        mixed = experiment.reconfigure(self.trial, configuration, self.mixer.renames)
        broke = []
        for result in experiment.play(map(mixed.once, samples)):
            sample = result.samples[0]
            if mixture == NOTHING and _offers_differ(self.pair.base.typical_sample, sample):
                self._is_offered_others = True
            if sample.outcome.scored:
                broke.append(self._is_broken(result))
            elif experiment.lacks_endpoint(self.trial, configuration):
                raise CaseError(
                    "the suite's endpoint does not answer for the base's model. "
                    "Add it to the suite under another label, with its own endpoint."
                )
            else:
                self.error = sample.reason or f"its outcome is {sample.outcome}"
                raise CaseError(self.error)
        return broke

    def unseen_change(self) -> str | None:
        """A change that no mixture undoes, and could be why the case fails without the edits."""
        base, head = self.pair
        if head.outcome is Outcome.FILTERED_OUT or self._is_offered_others:
            return "the filter has changed what was offered"
        has_other_filter = any(edit.kind == "filter" for edit in self.mixer.edits)
        if has_other_filter and base.model == head.model and base.variant == head.variant:
            return "the filter has changed"
        if head.outcome is Outcome.UNCONFIRMED:
            return "the `confirm` policy or an annotation has changed"
        if is_edited(base, head, self.mixer.renames):
            return "its expectation has changed"
        asked = self._experiment.reconfigure(self.trial, self._base, self.mixer.renames)
        if asked.setup.model.public_url != self._base.model.get("base_url"):
            return "`base_url` has changed"
        return None

    def _is_broken(self, result: Result) -> bool:
        """Whether the result lacks what the case lost: its pass, its selection, or else more."""
        outcome = result.samples[0].outcome
        if lost_its_pass(self.pair.base, self.pair.head):
            return outcome is not Outcome.PASS
        if self.pair.fell:
            return not outcome.selected
        return how_broken(self.pair.base, result, self.mixer.renames) is not None


def _offers_differ(before: Sample | None, now: Sample) -> bool:
    """Whether the filter offered other tools at a turn up to which both made the same calls."""
    if before is None:
        return False
    for old, new in zip(before.steps, now.steps, strict=False):
        if old.shortlist and new.shortlist and _shortlists_differ(old.shortlist, new.shortlist):
            return True
        if old.calls != new.calls:
            break
    return False


def _shortlists_differ(old: Shortlist, new: Shortlist) -> bool:
    if old.names_hash:
        return old.names_hash != new.names_hash
    return (old.offered, old.tokens_saved) != (new.offered, new.tokens_saved)  # an older report
