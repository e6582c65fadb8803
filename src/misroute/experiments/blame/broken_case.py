"""One broken case of the working tree, which can be played under any mixture of its edits."""

from misroute.core.errors import CaseError
from misroute.core.outcomes import Outcome
from misroute.experiments.blame.mixtures import Mixer, Mixture
from misroute.experiments.blame.renames import find_renames
from misroute.experiments.experiment import Experiment
from misroute.reports.pairing import Pair, Pairing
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
            if sample.outcome.scored:
                broke.append(self._is_broken(sample.outcome))
            elif experiment.lacks_endpoint(self.trial, configuration):
                raise CaseError(
                    "the suite's endpoint does not answer for the base's model. "
                    "Add it to the suite under another label, with its own endpoint."
                )
            else:
                self.error = sample.reason or f"its outcome is {sample.outcome}"
                raise CaseError(self.error)
        return broke

    def _is_broken(self, outcome: Outcome) -> bool:
        """Whether the outcome lacks what the case lost: its pass, or else its selection."""
        if self.pair.base.passed and not self.pair.head.passed:
            return outcome is not Outcome.PASS
        return not outcome.selected
