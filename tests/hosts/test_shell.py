import pytest

from misroute.hosts.shell import shell_look, skills_read


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("pwd && ls -la", "/home/user/project"),
        ("rg --files -g '*.pdf' 2>/dev/null | head -n 50", ""),
        ("grep -r 'a > b' .", ""),
        ("sed -n '1,80p' README.md", "sed: README.md: No such file or directory"),
        ("find . -name '*.tmp' -delete", None),
        ("sed -i s/a/b/ x", None),
        ("ls > list.txt", None),
        ("ls\nrm -r x", None),
        ("ls & rm x", None),
        ("echo $(rm x)", None),
        ("git commit -m status", None),
        ("git diff --output=x", None),
        ("fd -Hx rm", None),
        ("cat 'open", None),
        (["ls"], None),
    ],
)
def test_only_a_command_that_plainly_reads_is_a_look(command, printed):
    assert shell_look(command) == printed


@pytest.mark.parametrize(
    ("command", "skills"),
    [
        ("sed -n 1,200p r0/pdf/SKILL.md; cat r0/tax/SKILL.md", ["pdf", "tax"]),
        ("cd r0/pdf && cat ./SKILL.md", ["pdf"]),
        ("ls -l r0/pdf/SKILL.md | head", []),
        ("test -f r0/pdf/SKILL.md && echo r0/pdf/SKILL.md", []),
        ("wc -l r0/pdf/SKILL.md", []),
        ("cat r0/pdf/SKILL.md.bak", []),
    ],
)
def test_only_a_command_that_prints_a_skill_loads_it(command, skills):
    assert skills_read(command) == skills
