"""Other people's text stays text, and every format keeps to its size."""

import re
import unicodedata

import pytest
from markdown_it import MarkdownIt
from support.reports import result, write_flips, write_hostile_sides, write_sides

from misroute.views import terminal
from misroute.views.model import Lines, Section, Span, Table, View

COMMANDS = ["report", "diff"]


def columns(line):
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in line)


def rendered(block, colour=False):
    view = View("diff", "title", [Section("", [block])])
    return terminal.render(view, colour=colour).split("\n")[2:]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "text", ["查询订单的状态，" * 30, "x" * 300, "\x1b[2J\x9b\u202e\r\n 好 " * 9]
)
def test_a_terminal_gets_100_columns_and_no_control_codes(project, command, text):
    write_hostile_sides(project, text)
    out = project.misroute(command).out
    assert 80 < max(map(columns, out.split("\n"))) <= 100
    assert not re.search("[\x1b\x9b\u202e\r]", out)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "text",
    [
        "`` ` @evil <img src=evil> [evil](http://evil.test) | evil \\| **evil**`",
        "evil\n\n# evil\n</details><script>evil</script> ~~evil~~ &amp; \\",
    ],
)
def test_markdown_holds_foreign_text_only_in_code_spans(project, command, text):
    write_hostile_sides(project, text)
    out = project.misroute(command, "--format", "markdown").out
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(out)
    assert "evil" in page
    assert "<table>" in page
    assert "evil" not in re.sub("<code>[^<]*</code>", "", page)


def test_markdown_folds_long_parts_and_then_cuts_them_with_a_count(project):
    write_flips(project, 30, 20, 0)
    out = project.misroute("diff", "--format", "markdown").out
    assert ("<details>" in out, out.count("- now: "), "more: see" in out) == (
        True,
        20,
        False,
    )
    write_flips(project, 3000, 2000, 500)
    out = project.misroute("diff", "--format", "markdown").out
    assert len(out.encode()) <= 65_536
    cut = int(re.search(r"… and ([\d,]+) more: see", out)[1].replace(",", ""))
    assert out.partition("Fixed cases")[0].count("- now: ") + cut == 2000
    assert out.count("<details>") == out.count("</details>")
    assert "Tokens and cost" in out


def test_markdown_fits_even_with_hundreds_of_suites(project):
    sides = ([result("a", o, suite=f"s{n}") for n in range(500)] for o in ("pass", "wrong_tool"))
    write_sides(project, *sides)
    out = project.misroute("diff", "--format", "markdown").out
    assert len(out.encode()) <= 65_536
    assert out.startswith("## **Worse**: 500 of")
    assert "more parts" in out.splitlines()[-1]


@pytest.mark.parametrize("name", ["order", "订单"])
def test_a_comma_stays_with_the_name_before_it(name):
    for lead in range(1, 12):
        lines = rendered(Lines([["x" * lead, " ", *[Span(name), ", "] * 40]]))
        assert len(lines) > 1
        assert "".join(lines).replace(" ", "") == "x" * lead + f"{name}," * 40
        assert [line for line in lines if line.startswith(",") or columns(line) > 100] == []


def test_chinese_fills_a_line_by_its_display_width():
    lines = rendered(Lines([Span("see " + "订" * 120)]))
    assert lines == ["see " + "订" * 48, "订" * 50, "订" * 22]


@pytest.mark.parametrize("words", ["an old word ", "查询订单", "x" * 70])
def test_colour_takes_no_room_and_ends_with_each_line(words):
    text = [Span(words * 9, "removed"), Span(" kept "), Span(words * 9, "added")]
    for block in (Lines([text]), Table(["text", "verdict"], [[text, Span("bad", "bad")]])):
        coloured = rendered(block, colour=True)
        assert [re.sub(r"\x1b\[\d+m", "", line).rstrip() for line in coloured] == rendered(block)
        last_codes = {code for line in coloured for code in re.findall(r"\x1b\[(\d+)m", line)[-1:]}
        assert last_codes == {"0"}


def test_a_path_stays_on_one_line():
    path = "cases/my-shop/orders.yaml:12"
    assert rendered(Lines([["x" * 80, " ", Span(path)]])) == ["x" * 80, path]


def test_a_word_that_is_cut_after_a_slash_gains_nothing():
    assert "".join(rendered(Lines([Span("a/" * 120)]))) == "a/" * 120


def test_a_huge_word_is_wrapped_whole():
    lines = rendered(Lines([Span("x" * 50_050)]))
    assert lines == ["x" * 100] * 500 + ["x" * 50]
