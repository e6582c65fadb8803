"""Gives the cases of a log their stand-ins. That is slow, so it waits until the sample is drawn."""

from collections import Counter
from dataclasses import replace

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import readable
from misroute.importers.logs.routings import Offer
from misroute.importers.logs.sample import LoggedCase
from misroute.importers.logs.standins import StandIns


class Privacy:
    """Rewrites cases, and counts what it replaced."""

    def __init__(self, *, keep_personal: bool, public: str = "") -> None:
        """`public` is text of the suite's own, such as its system prompt. What it holds stays."""
        self._keep_personal = keep_personal
        self._public = public
        self._replaced: Counter[str] = Counter()
        self._offers: dict[str, tuple[Offer, StandIns]] = {}

    def protect(self, case: LoggedCase) -> None:
        if case.offer.key not in self._offers:
            self._offers[case.offer.key] = self._protected_offer(case.offer)
        case.offer, of_tools = self._offers[case.offer.key]
        stand_ins = of_tools.continued()
        messages = [{"role": "system", "content": case.system}, *case.messages]
        stand_ins.read(messages, [way.shared for way in case.ways.values()])
        system, *case.messages = stand_ins.messages(messages)
        case.system = system["content"]
        case.params = stand_ins.definitions(case.params)
        for way in case.ways.values():
            way.shared = list(map(stand_ins.expected, way.shared))
        self._replaced += stand_ins.counts() - of_tools.counts()

    def _protected_offer(self, offer: Offer) -> tuple[Offer, StandIns]:
        public = self._public
        if offer.written is None:  # the suite's own tools
            public += readable([[tool.description, tool.parameters] for tool in offer.logged])
        stand_ins = StandIns(public=public, keep_personal=self._keep_personal)
        if offer.written is None:
            return offer, stand_ins
        tools = []
        for tool in offer.written:
            parts = stand_ins.definitions([tool.description, tool.parameters, tool.extras])
            tools.append(replace(tool, description=parts[0], parameters=parts[1], extras=parts[2]))
        self._replaced += stand_ins.counts()
        return replace(offer, written=Catalogue(tools)), stand_ins

    def notes(self) -> list[str]:
        notes = []
        for kind, times in sorted(self._replaced.items()):
            notes.append(f"{times:>9,}  Replaced: {kind}.")
        kept = "Names and postal addresses were not replaced"
        if self._keep_personal:
            kept = "With --keep-personal, names, addresses and numbers were not replaced"
        notes.append(
            f"{kept}. Read the cases for personal data before you commit them; "
            "--redact REGEX takes out more."
        )
        return notes
