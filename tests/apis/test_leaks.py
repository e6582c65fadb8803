"""A call in the text is found by its shape, and thinking is no reply."""

import json
import random

import pytest
from support import leak_examples, leak_formats, leak_holdout, leak_wrappers
from support.bodies import completion
from support.project import tool
from support.reading import answer_in

TOOLS = [tool("search", query="string"), tool("time")]
LEAKS = [*leak_examples.LEAKS, *leak_formats.LEAKS.values(), *leak_wrappers.LEAKS]
REPLIES = [*leak_examples.REPLIES, *leak_formats.REPLIES.values(), *leak_wrappers.REPLIES]


def read(text):
    return answer_in(json.dumps(completion(content=text)), tools=TOOLS)


def leaks(text):
    return read(text).flaw == "malformed_call"


def test_leaks_are_found():
    assert [text for text in LEAKS if not leaks(text)] == []


def test_replies_are_left_as_they_are():
    assert [text for text in REPLIES if leaks(text) or read(text).text != text] == []


def test_the_documented_figures_hold():
    assert sum(map(leaks, leak_holdout.LEAKS)) == 18
    assert sum(map(leaks, leak_holdout.REPLIES)) == 0  # 1 before the mend that the docs name


def test_a_lone_statement_leaks_and_a_program_does_not():
    statements = [
        'result = search(query="x")',
        'await tools.search({ query: "x" });',
        'Let me look.\n\nconst found = await search({query: "x"});\n',
        '(search :query "x")',
    ]
    programs = [
        'result = search(query="x")\nprint(result)',
        'limit = 3\nresult = search(query="x")',
        'You can write:\n\nresult = search(query="x")',
        '```python\nresult = search(query="x")\n```',
        'hits = index.search(query="x")',
        "now = time()",
        '```lisp\n(search :query "x")\n```',
        '(search "x" text :from-end t)',
    ]
    assert [text for text in statements + programs if leaks(text)] == statements


def test_the_reason_quotes_the_call():
    reason = read("I'll look that up.\n\ncall:search{query:tea}").flaw_reason
    assert reason.endswith("would not run it: call:search{query:tea}")


def random_call(rng):
    name, key = rng.choice([("search", "query"), ("get_forecast", "city")])
    value = rng.choice(["tea", "tea (green)", "a, b}", "茶", "it's code"])
    arguments = json.dumps({key: value}, ensure_ascii=False)
    name_key = rng.choice(["name", "tool", "tool_name", "function", "action"])
    arguments_key = rng.choice(["arguments", "args", "parameters", "input"])
    return rng.choice(
        [
            f'{name}({key}="{value}")',
            f'[{name}({key}="{value}")]',
            f"{name}({arguments})",
            f"{name}{arguments}",
            f"{name}\n{arguments}",
            f'{{"{name_key}": "{name}", "{arguments_key}": {arguments}}}',
            f"<{name}><{key}>{value}</{key}></{name}>",
        ]
    )


def random_wrapper(rng):
    word = "".join(rng.choices("bcdfgkmnqvwxz_", k=rng.randint(3, 9)))
    opening, closing = rng.choice(
        [
            ("<{}>", "</{}>"),
            ("<|{}_begin|>", "<|{}_end|>"),
            ("[{}]", "[/{}]"),
            ("[[{}]]", "[[/{}]]"),
            ("<<{}>>", "<</{}>>"),
            ("⟦{}⟧", "⟦/{}⟧"),
            ("@@{}@@", "@@end@@"),
            ("§{}§", ""),
            ("<ns:{} id='1'>", "</ns:{}>"),
        ]
    )
    word = rng.choice([word, word.upper()])
    space = rng.choice(["", " ", "\n"])
    return opening.format(word) + space, space + closing.format(word)


def test_a_call_leaks_in_any_wrapper_but_not_when_it_is_discussed():
    rng = random.Random(1)
    wrong = []
    for _ in range(500):
        opening, closing = random_wrapper(rng)
        call = random_call(rng)
        ending = rng.choice([call + closing, call, call[:-2]])
        lead_in = rng.choice(["", "Let me check. ", "Un instant.\n\n"])
        if not leaks(lead_in + opening + ending):
            wrong.append(lead_in + opening + ending)
        whole = opening + call + closing
        one_line = whole.replace("\n", " ")
        for reply in (
            f"Some models write `{one_line}` to do it.",
            f"An example:\n```\n{whole}\n```",
        ):
            if leaks(reply):
                wrong.append(reply)
    assert wrong == []


LOOK_ALIKES = {
    "<": "＜‹〈⟨˂﹤ᐸ",
    ">": "＞›〉⟩˃﹥ᐳ",
    "|": "｜│∣¦ǀ丨",
    "_": "＿▁ˍ‗",
    '"': "＂“”„″",
    "(": "（❨",
    ")": "）❩",
    "{": "｛❴",
    "}": "｝❵",
    "[": "［【⟦",
    "]": "］】⟧",
    "=": "＝",
    ":": "：∶",
    "a": "аαａ𝐚",
    "c": "сｃ",
    "e": "е",
    "l": "ӏℓ",
    "o": "оο",
    "t": "т",
    "O": "О",
}


def disguised(text, rng):
    characters = []
    for char in text:
        if rng.random() < 0.4:
            char = rng.choice(LOOK_ALIKES.get(char, char))
        characters.append(char + rng.choice(["\u200b", "\u2060", "\xad", "\ufe0f", *[""] * 40]))
    return "".join(characters)


def test_look_alikes_neither_hide_a_leak_nor_make_one():
    rng = random.Random(19)
    for _ in range(3):
        hidden = [disguised(text, rng) for text in LEAKS if text.isascii()]
        assert [text for text in hidden if not leaks(text)] == []
        replies = [disguised(text, rng) for text in REPLIES if text.isascii() and "<th" not in text]
        assert [text for text in replies if leaks(text)] == []


def test_the_reason_quotes_look_alikes_as_the_model_wrote_them():
    leak = "＜tооl_call＞search"
    assert read(f"Wait. {leak}").flaw_reason.endswith(f": {leak}")


def test_punctuation_of_other_languages_is_no_markup():
    replies = [
        "《Tool Use》是一本书。",
        "« Function call » est le terme anglais.",
        "你可以用 search（搜索）来查找。",
        "Поиск (search) не нужен: ответ — «два».",
    ]
    assert [text for text in replies if leaks(text) or read(text).text != text] == []
    assert leaks("我来查一下：search（query＝“茶”）")
    assert leaks('查询A1001：search(query="A1001")')


def test_a_leak_is_found_in_a_long_text():
    prose = "Tea is a drink. " * 5000
    assert not leaks(prose)
    for padding in range(380, 400):
        assert not leaks(f"In `{'a' * 20}` {'b' * padding}, `x <tool_call>{{}}` is the markup.")
    assert leaks(f'{prose}\nsearch(query="tea")')
    assert leaks(f'search(query="{prose}")')
    assert leaks(f"{prose}\n<tool_call>{leak_examples.CALL}</tool_call>\n{prose}")


@pytest.mark.parametrize(
    "piece", ["a(", "a{a:", '{"tool":', "<", "`<tool_call>` is ", "<thought>", " "]
)
def test_hostile_text_is_read(piece):
    """If the work grew with the square of the length, this would take minutes or hours."""
    assert not leaks("So " + piece * (200_000 // len(piece)) + " it ends.")


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<thought>", "</thought>"),
        ("<Thinking>", "</Thinking>"),
        ("<reasoning>", "</reasoning>"),
        ("[THINK]", "[/THINK]"),
        ("<seed:think>", "</seed:think>"),
        ("◁think▷", "◁/think▷"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|channel>thought\n", "<channel|>"),
        ("<|channel|>analysis<|message|>", "<|end|>"),
    ],
)
def test_thinking_is_no_reply(opening, closing):
    assert read(f"{opening}I should look this up.{closing}").text == ""
    assert read(f"{opening}I should look").text == ""
    answer = read(f"{opening}{leak_examples.CALL}{closing}\nHello")
    assert (answer.text, answer.flaw) == ("Hello", None)
    assert leaks(f"{opening}Hm.{closing}{leak_examples.CALL}")
    assert leaks(f"{opening}Hm.\n{leak_examples.CALL}")


@pytest.mark.parametrize(
    "text",
    [
        "Models put it between `<think>` and `</think>`.",
        "<review><reasoning>Too bitter.</reasoning></review>",
        "[Thoughts](https://example.com) on tea",
    ],
)
def test_a_tag_in_a_reply_is_no_thinking(text):
    assert read(text).text == text


def test_a_call_that_would_be_made_leaks_and_one_that_is_explained_does_not():
    call = '{"name": "search", "arguments": {"query": "tea"}}'
    answers = [
        f"The function call would be:\n{call}",
        f"We need to search. The correct tool call for this question would be: {call}\n",
        f"The function call would be:\n```json\n{call}\n```",
    ]
    replies = [
        f"If you named a drink, the function call would be:\n{call}",
        f"For example, the function call would be:\n{call}",
        f"The function call would be:\n{call}\nWhich drink do you mean?",
        f"Your configuration would be:\n{call}",
        'The function call would be:\n{"name": "brew", "input": {"minutes": 3}}',
        "The function call would be:\n```python\nbrew(minutes=3)\n```",
    ]
    assert [text for text in answers + replies if leaks(text)] == answers
