import subprocess
import sys


def test_the_command_starts_without_the_libraries_of_its_subcommands():
    code = "import sys, misroute.cli.main as m; m.build_parser(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    heavy = {"pydantic", "yaml", "pytest", "openai", "jinja2", "tqdm"}
    assert heavy.intersection(done.stdout.split()) == set()
