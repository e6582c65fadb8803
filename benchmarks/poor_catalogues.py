"""Catalogues with poor descriptions, their queries, and a router and a writer that go by words."""

import random
import re
from collections import Counter

# For each tool: its description, and the words in which users ask for it.
CATALOGUES = {
    "bank": {
        "balance": ("Shows the balance.", "balance funds left available savings overdraft total"),
        "history": (
            "Lists transactions.",
            "transactions spent statement recent spending past fees",
        ),
        "cards": ("Card things.", "card stolen lost pin frozen contactless chip"),
        "loans": ("Gives loan terms.", "loan mortgage borrow interest instalment credit term"),
        "rates": ("Currency data.", "currency euros dollars yen exchange abroad pounds"),
        "branches": (
            "Finds a branch. Good for anything on a card, loan, savings or statement.",
            "branch nearest open hours atm counter saturday",
        ),
    },
    "office": {
        "calendar": ("Reads the calendar.", "calendar meeting agenda free busy afternoon invite"),
        "mail": ("Mail search.", "mail inbox unread reply thread attachment sender"),
        "files": (
            "Finds files. It covers any meeting, attachment, policy or colleague.",
            "files folder slides spreadsheet drive draft pdf",
        ),
        "people": ("Directory.", "directory colleague manager phone team desk who"),
        "leave": ("Leave information.", "leave holiday vacation sick days parental policy"),
        "helpdesk": ("Ticket status.", "ticket laptop password printer vpn broken wifi"),
    },
    "travel": {
        "flights": ("Looks for flights.", "flights plane airport nonstop layover fare airline"),
        "hotels": ("Hotel tool.", "hotel room night stay breakfast hostel suite"),
        "trains": ("Timetables.", "timetables train platform rail sleeper station carriage"),
        "weather": ("Gives the weather.", "weather rain forecast sunny cold snow umbrella"),
        "visas": ("Entry rules.", "entry visa passport border permit customs vaccine"),
        "sights": (
            "Suggests sights. Ask it about any night, station, airport, rain or border.",
            "sights museum tour castle landmark gallery beach",
        ),
    },
    "servers": {
        "logs": ("Returns logs.", "logs error trace exception stderr warning crash"),
        "metrics": ("Metrics.", "metrics cpu memory latency load graph throughput"),
        "alerts": ("Shows alerts.", "alerts paged firing incident oncall silence outage"),
        "search": (
            "Searches the wiki. Try it for every error, incident, version, memory or bill.",
            "wiki runbook guide howto handbook onboarding diagram",
        ),
        "releases": ("Release data.", "release version rollout canary shipped commit build"),
        "costs": ("Cost report.", "cost bill budget invoice expensive spend quota"),
    },
}
_FRAMES = (
    "tell me about {} and {} {}",
    "could you check {} {} {}",
    "i wonder about {}, {} {}",
    "what about {} {} {}",
    "help me with {} and {} {}",
)
_ENDINGS = "please today quickly again now thanks soon first later maybe".split()  # noqa: SIM905
_SMALL_TALK = "hello joke morning poem riddle goodbye cheers".split()  # noqa: SIM905
_GRAMMAR = set(re.findall(r"[a-z]+", " ".join([*_FRAMES, *_ENDINGS, "a an the it for or any on"])))
_STRAY = 0.2  # of the queries have one more word, which belongs to another tool
_SLIPS = 0.25  # of the rewrites take in the words of wrongly drawn prompts


def descriptions_of(catalogue: str) -> dict[str, str]:
    return {name: description for name, (description, _) in CATALOGUES[catalogue].items()}


def queries(catalogue: str, each: int, rng: random.Random, taken: set[str]) -> list[dict[str, str]]:
    """Returns so many cases for each tool and for `no_tool`, with prompts that are not `taken`."""
    vocabularies = {name: text.split() for name, (_, text) in CATALOGUES[catalogue].items()}
    cases = []
    for name, vocabulary in (vocabularies | {"no_tool": _SMALL_TALK}).items():
        wanted = len(cases) + each
        while len(cases) < wanted:
            first, second = rng.sample(vocabulary, 2)
            if name != "no_tool" and rng.random() < _STRAY:
                second += " " + rng.choice(rng.choice(list(vocabularies.values())))
            prompt = rng.choice(_FRAMES).format(first, second, rng.choice(_ENDINGS))
            if prompt not in taken:
                taken.add(prompt)
                cases.append({"id": f"{name}-{len(cases)}", "prompt": prompt, "expect": name})
    return cases


def keywords(text: str) -> list[str]:
    return [word for word in re.findall(r"[a-z]+", text.lower()) if word not in _GRAMMAR]


def route(descriptions: dict[str, str], prompt: str) -> str | None:
    """Returns the tool whose description has most of the prompt's words; of equals the longest."""
    said = set(keywords(prompt))
    shared = {name: len(said.intersection(keywords(text))) for name, text in descriptions.items()}
    best = max(descriptions, key=lambda name: (shared[name], len(descriptions[name])))
    return best if shared[best] else None


def rewrite(description: str, missed: list[str], drawn: list[str], draw: float) -> str:
    """Drops a later sentence that drew a prompt, and adds the commonest words of missed ones."""
    first, *later = re.split(r"(?<=\.) ", description)
    wrong = set(keywords(" ".join(drawn[:6])))
    kept = [sentence for sentence in later if len(wrong.intersection(keywords(sentence))) < 2]
    text = " ".join([first, *kept])
    prompts = missed[:6] + drawn[:6] if draw < _SLIPS else missed[:6]
    counts = Counter(word for word in keywords(" ".join(prompts)) if word not in keywords(text))
    if counts:
        text += f" For {', '.join(word for word, _ in counts.most_common(5))}."
    return text
