"""The commands in docs/ci.md split a recording over jobs, and put it together."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support.endpoint import call
from support.generated import ROOT

PAGE = (ROOT / "docs/ci.md").read_text("utf-8")
SECTION = PAGE.partition("## Splitting a recording")[2].partition("\n## ")[0]
CONFTEST, RECORD, JOIN = re.findall(r"^```\w+\n(.*?)^```", SECTION, re.S | re.M)


def shell(script, folder, **variables):
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    variables["PYTEST_PLUGINS"] = "misroute.plugin"
    words = ["bash", "-e", "-c", script]
    environment = os.environ | variables
    return subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)


def test_jobs_record_their_shares_and_a_replay_joins_them(project, endpoint, tmp_path):
    prompts = [f"p{number}" for number in range(5)]
    project.suite([{"prompt": prompt, "expect": "no_tool"} for prompt in prompts])
    project.accept()
    # The edit outdates every cassette, and both jobs write the new catalogue's file.
    project.suite(catalogue=[{"name": "search_orders", "description": "Find anything."}])
    project.write("evals/conftest.py", CONFTEST)
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "edit")
    endpoint.script = {"p3": call("search_orders")}
    endpoint.requests.clear()

    for part in ("1-of-2", "2-of-2"):
        project.git("clone", ".", str(tmp_path / part))
        job = shell(RECORD, tmp_path / part, PART=part)
        assert job.returncode == 0, job.stdout + job.stderr
        shutil.copy(tmp_path / part / f"part-{part}.tar", project.path)
    joined = shell(JOIN, project.path)

    assert sorted(endpoint.prompts) == prompts
    assert "1 failed, 4 passed" in joined.stdout
    assert "1 case broke: p3[main]" in joined.stdout
    assert project.report()["complete"]
