"""The workflow that `init --github` writes, for each kind of project."""

import shutil
import subprocess

import pytest
import yaml

URL = "http://127.0.0.1:1/v1"


@pytest.fixture(autouse=True)
def _unknown_source(request, monkeypatch):
    if "source" not in request.fixturenames:
        monkeypatch.setattr("misroute.scaffold.installation._own_source", lambda: None)


def written(project, *args, name="misroute"):
    """Runs `init --github`, and returns the workflow."""
    assert project.misroute("init", "--github", *args).status == 0
    return written_at(project.path / f".github/workflows/{name}.yml")


def written_at(path):
    """Returns a workflow. actionlint checks it, if that is installed."""
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", path], check=True)
    return yaml.safe_load(path.read_text("utf-8"))


def variables(workflow, name):
    steps = [step for job in workflow["jobs"].values() for step in job["steps"]]
    return next(step for step in steps if step.get("name") == name).get("env", {})


def installs(workflow):
    """The steps that install, which both jobs share, each as one line."""
    found = []
    for job in ("replay", "drift"):
        lines = []
        for step in workflow["jobs"][job]["steps"][1:]:
            if "name" in step:
                break
            line = step.get("run") or " ".join(
                [step["uses"], *map(str, step.get("with", {}).values())]
            )
            if "working-directory" in step:
                line += f" IN {step['working-directory']}"
            lines.append(line)
        found.append(lines)
    assert found[0] == found[1]
    return found[0]


def secrets(*names):
    return {name: "${{ secrets.%s }}" % name for name in names}  # noqa: UP031


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ([], ["OPENAI_API_KEY"]),
        (["--model", "m", "--api", "messages"], ["ANTHROPIC_API_KEY"]),
        (["--model", "m", "--base-url", URL, "--api-key-env", "MY_KEY"], ["MY_KEY"]),
        (["--model", "m", "--base-url", URL], []),
    ],
)
def test_only_the_night_gets_the_new_models_key(project, args, names):
    workflow = written(project, *args)
    assert variables(workflow, "Ask the model") == secrets(*names)
    assert "secrets." not in str(workflow["jobs"]["replay"])


def test_it_names_the_variables_of_suites_that_exist(project):
    models = {
        "a": {"model": "m", "api": "messages"},
        "b": {"model": "m", "base_url": "${URL}", "headers": {"X-Key": "Bearer ${TOKEN}"}},
    }
    project.suite([], models=models)
    expected = secrets("ANTHROPIC_API_KEY", "TOKEN", "URL")
    assert variables(written(project), "Ask the model") == expected


def test_an_mcp_source_gets_its_extra_its_program_and_its_variables(project):
    remote = {"mcp": URL, "headers": {"Authorization": "Bearer ${TOOLS_TOKEN}"}}
    local = {"mcp": ["uvx", "server", "${HOME}"], "env": {"A": "${GITHUB_PAT}"}}
    project.suite([{"prompt": "${SAID}", "expect": "no_tool", "tools": local}], tools=[remote])
    workflow = written(project)
    expected = secrets("TOOLS_TOKEN") | {"GITHUB_PAT": "${{ secrets.MISROUTE_GITHUB_PAT }}"}
    assert variables(workflow, "Replay") == variables(workflow, "Ask the model") == expected
    assert installs(workflow)[0] == UV
    assert installs(workflow)[-1].startswith('pip install "misroute[mcp] @ ${MISROUTE_SOURCE')


def test_bedrock_gets_its_extra_and_its_region(project):
    project.write("requirements.txt", "./misroute-0.1.0.tar.gz")
    project.suite([], models={"main": {"model": "m", "api": "converse"}})
    workflow = written(project)
    expected = secrets("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK")
    expected["AWS_REGION"] = "${{ vars.AWS_REGION || secrets.AWS_REGION }}"
    assert variables(workflow, "Ask the model") == expected
    assert installs(workflow)[-1].startswith("pip install 'botocore>=")


def test_the_night_gets_the_secrets_that_recordings_list(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-81f3a9c2d7e4b6")
    project.suite([{"prompt": "a", "expect": "no_tool"}], system="Use tok-81f3a9c2d7e4b6.")
    project.accept()
    workflow = written(project)
    assert variables(workflow, "Ask the model") == secrets("SHOP_TOKEN")
    assert variables(workflow, "Replay") == {}


LISTED = '["misroute @ git+https://example.invalid/misroute"]'
FROM_VARIABLE = '"${MISROUTE_SOURCE:?set this repository variable}"'
PYTHON = "actions/setup-python@v6 3.13"
NODE = "actions/setup-node@v6 24"
UV = "astral-sh/setup-uv@v7"
THIS_PYTHON = '--python "$(command -v python)"'
VENV = "python -m venv .venv"
ON_PATH = 'echo "$PWD/.venv/bin" >> "$GITHUB_PATH"'
PIP = f"pip install {FROM_VARIABLE}"
PROJECTS = [
    ({}, [PIP]),
    ({"requirements.txt": "openai\n# misroute\n"}, ["pip install -r requirements.txt", PIP]),
    (
        {"requirements.txt": "openai", "requirements-dev.txt": "./misroute-0.1.0.tar.gz"},
        ["pip install -r requirements-dev.txt -r requirements.txt"],
    ),
    (
        {"pyproject.toml": f"[project.optional-dependencies]\ntest = {LISTED}"},
        ["pip install -e '.[test]'"],
    ),
    (
        {"uv.lock": "", "pyproject.toml": f"[dependency-groups]\nevals = {LISTED}"},
        [UV, f"uv sync --locked {THIS_PYTHON} --group evals", ON_PATH],
    ),
    (
        {"pyproject.toml": "[project]\nname = 'misroute-demo'\n[tool.uv]"},
        [UV, f"uv sync {THIS_PYTHON}", ON_PATH, f"uv {PIP}"],
    ),
    (
        {"pyproject.toml": "[tool.poetry.group.test.dependencies]\nmisroute = {git = 'x'}"},
        ["pipx install poetry", VENV, "poetry install --with test", ON_PATH],
    ),
    (
        {"pdm.lock": "", "pyproject.toml": f"[tool.pdm.dev-dependencies]\ntest = {LISTED}"},
        ["pipx install pdm", VENV, "pdm use --first .venv", "pdm install --group test", ON_PATH],
    ),
    (
        {"Pipfile.lock": "", "Pipfile": "[dev-packages]\nmisroute = {git = 'x'}"},
        ["pipx install pipenv", VENV, "pipenv install --deploy --dev", ON_PATH],
    ),
    (
        {"package.json": '{"scripts": {"build": "tsc"}}', "package-lock.json": "{}"},
        [PIP, NODE, "npm ci", "npm run build"],
    ),
    ({"package.json": "{}"}, [PIP, NODE, "npm install"]),
    (
        {"package.json": "{}", "pnpm-lock.yaml": ""},
        [PIP, NODE, "corepack enable && pnpm install --frozen-lockfile"],
    ),
    (
        {"package.json": "{}", "yarn.lock": "", ".yarnrc.yml": ""},
        [PIP, NODE, "corepack enable && yarn install --immutable"],
    ),
    (
        {"package.json": "{}", "bun.lock": ""},
        [PIP, NODE, "oven-sh/setup-bun@v2", "bun install --frozen-lockfile"],
    ),
]


@pytest.mark.parametrize(("files", "commands"), PROJECTS)
def test_it_installs_the_project_as_the_project_does(project, files, commands):
    for name, text in files.items():
        project.write(name, text)
    assert installs(written(project)) == [PYTHON, *commands]


def test_init_says_what_is_left_to_set(project):
    printed = project.misroute("init", "--github").out
    assert "repository variable MISROUTE_SOURCE" in printed
    assert "secrets of the repository: OPENAI_API_KEY." in printed


OWN_PIP = '"$RUNNER_TEMP/misroute/bin/pip" install'


@pytest.mark.parametrize(
    ("files", "own"),
    [
        ({".python-version": "3.10.14\n"}, ".python-version"),
        ({"pyproject.toml": "[project]\nrequires-python = '>=3.9,<3.11'"}, "3.10"),
        ({"pyproject.toml": "[tool.poetry.dependencies]\npython = '~3.10'"}, "3.10"),
        ({"Pipfile": "[requires]\npython_version = '3.9'"}, "3.9"),
    ],
)
def test_an_application_keeps_a_python_that_is_too_old_for_misroute(project, files, own):
    for name, text in files.items():
        project.write(name, text)
    project.write("evals/a.eval.yaml", {"app": {"command": ["python", "a.py", "{prompt}"]}})
    lines = installs(written(project))
    assert lines[0] == f"actions/setup-python@v6 {own}"
    assert f"{PYTHON} False" in lines
    assert [line for line in lines if OWN_PIP in line] == [f"{OWN_PIP} {FROM_VARIABLE}"]


def test_code_that_runs_in_misroutes_python_has_its_dependencies_there(project):
    project.write(".python-version", "3.10")
    project.write("requirements.txt", "openai")
    project.write("evals/a.eval.yaml", {"app": {"function": "a.py:answer"}})
    assert f"{OWN_PIP} --ignore-requires-python -r requirements.txt" in installs(written(project))


def test_a_project_that_depends_on_misroute_gets_a_python_for_both(project):
    project.write(".python-version", "3.10")
    project.write("requirements.txt", "./misroute-0.1.0.tar.gz")
    assert installs(written(project)) == [PYTHON, "pip install -r requirements.txt"]


def test_an_application_in_another_folder_is_installed(project):
    project.write("api/requirements.txt", "flask")
    project.write("web/package.json", "{}")
    app = {
        "function": "a.py:f",
        "cwd": "../api",
        "python": ".venv/bin/python",
        "env": {"A": "${DB}"},
    }
    project.write("evals/a.eval.yaml", {"app": app})
    project.write("evals/web/b.eval.yaml", {"app": {"command": ["node"], "cwd": "../../web"}})
    workflow = written(project)
    link, *rest = installs(workflow)[1:]
    assert link.startswith("test -e api/.venv || ln -s ")
    assert rest == [PIP, "pip install -r requirements.txt IN api", NODE, "npm install IN web"]
    assert variables(workflow, "Replay") == secrets("DB")


def test_a_member_of_a_workspace_is_installed_from_its_lock_files(project, monkeypatch):
    project.git("init")
    project.write("pyproject.toml", "[tool.uv.workspace]\nmembers = ['apps/*']")
    for name in ("uv.lock", "pnpm-lock.yaml", "pnpm-workspace.yaml", "apps/a/pytest.ini"):
        project.write(name, "")
    project.write("apps/a/pyproject.toml", f"project.dependencies = {LISTED}")
    project.write("apps/a/package.json", "{}")
    project.write("apps/a/.python-version", "3.12")
    monkeypatch.chdir("apps/a")
    assert installs(written(project, name="misroute-apps-a")) == [
        "actions/setup-python@v6 apps/a/.python-version",
        UV,
        f"uv sync --locked {THIS_PYTHON}",
        f"{ON_PATH} IN .",
        NODE,
        "corepack enable && pnpm install --frozen-lockfile IN .",
    ]


def test_projects_of_one_repository_share_no_name(project, monkeypatch):
    project.git("init")
    folders = ["apps/shop", "apps-shop", "it's a 商店"]
    for folder in folders * 2:
        monkeypatch.chdir(project.write(f"{folder}/pytest.ini", "").parent)
        assert project.misroute("init", "--github").status == 0
    paths = list(project.path.glob(".github/workflows/*"))
    workflows = [written_at(path) for path in paths]
    checks = sorted(workflow["jobs"]["replay"]["name"] for workflow in workflows)
    assert checks == sorted(f"replay ({folder})" for folder in folders)
    assert len({workflow["name"] for workflow in workflows}) == len(folders)


def test_it_finds_the_default_branch_from_another_one(project):
    project.git("init", "--initial-branch=feature")
    project.git("commit", "--allow-empty", "-m", "first")
    project.git("branch", "master")
    assert written(project)[True]["push"]["branches"] == ["master"]  # YAML reads `on` as true
    shutil.rmtree(project.path / ".github")
    project.git("update-ref", "refs/remotes/origin/release/2", "HEAD")
    project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/2")
    assert written(project)[True]["push"]["branches"] == ["release/2"]


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://example.invalid/m.git", "git+https://example.invalid/m.git@abc"),
        ("https://me:token@example.invalid/m.git", FROM_VARIABLE),
        ("file:///home/me/m", FROM_VARIABLE),
    ],
)
def test_misroute_comes_from_where_it_was_installed_from(project, monkeypatch, url, source):
    project.write("site/misroute-1.dist-info/METADATA", "Name: misroute\nVersion: 1\n")
    origin = {"url": url, "vcs_info": {"commit_id": "abc"}}
    project.write("site/misroute-1.dist-info/direct_url.json", origin)
    monkeypatch.syspath_prepend(project.path / "site")
    assert installs(written(project)) == [PYTHON, f"pip install {source}"]
