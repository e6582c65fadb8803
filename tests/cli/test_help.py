import pytest

from misroute.cli.main import main


def help_of(capsys, *command):
    with pytest.raises(SystemExit):
        main([*command, "--help"])
    return capsys.readouterr().out


def test_help_starts_with_daily_work_and_gives_each_command_one_line(capsys):
    lines = help_of(capsys).splitlines()
    starts = [line.split()[0] for line in lines if line.startswith("  ")]
    assert starts[:7] == ["pytest", "pytest", "pytest", "run", "diff", "review", "report"]
    assert max(map(len, lines)) <= 80


def test_a_commands_usage_names_it(capsys):
    assert help_of(capsys, "import", "csv").startswith("usage: misroute import csv ")
