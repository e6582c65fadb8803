import pytest

from misroute.hosts.shell import shell_look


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
        ("cat 'open", None),
        (["ls"], None),
    ],
)
def test_only_a_command_that_plainly_reads_is_a_look(command, printed):
    assert shell_look(command) == printed
