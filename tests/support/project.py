"""A user's project in a temporary folder, driven through pytest and the command."""

import json
import subprocess
import textwrap
from dataclasses import dataclass

import pytest
import yaml

from misroute.cli.main import main


def tool(name, description=None, required=(), **properties):
    """A tool in the flat shape. A property is a type's name or a schema."""
    schemas = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    parameters = {"type": "object", "properties": schemas, "required": list(required)}
    return {"name": name, "description": description or f"Does {name}.", "parameters": parameters}


def shop_tools():
    return [
        tool("get_inventory", "Get a product's stock.", ["product_id"], product_id="string"),
        tool("get_order", "Get one order by its id.", ["order_id"], order_id="string"),
        tool("search_orders", "List orders between two dates.", start="string", end="string"),
        tool("cancel_order", "Cancel one order.", ["order_id"], order_id="string"),
    ]


@dataclass
class Output:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    def __init__(self, pytester, endpoint, capsys):
        self.pytester = pytester
        self.endpoint = endpoint
        self.path = pytester.path
        self._capsys = capsys
        self.write("pytest.ini", "[pytest]\n")

    def write(self, name, content):
        """Text is dedented. Other data is written as JSON or YAML, by the file's name."""
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n")
        elif not isinstance(content, bytes):
            as_yaml = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
            content = json.dumps(content, indent=1) if name.endswith(".json") else as_yaml
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def model(self, **settings):
        return {"model": "scripted", "base_url": self.endpoint.url, "retries": 0, **settings}

    def suite(self, cases=None, *, catalogue=None, model=None, **keys):
        """Writes evals/shop.eval.yaml, evals/tools.json and, if given, cases/shop.yaml.

        It switches retests off, so that a break costs one request. `retest=None` writes no key.
        """
        self.write("evals/tools.json", shop_tools() if catalogue is None else catalogue)
        if cases is not None:
            self.write("cases/shop.yaml", cases)
        models = {"main": self.model(**(model or {}))}
        suite = {"tools": "tools.json", "models": models, "cases": ["../cases/*.yaml"], **keys}
        if suite.setdefault("retest", False) is None:
            del suite["retest"]
        self.write("evals/shop.eval.yaml", suite)

    def run(self, *args):
        """With misroute's plugin alone: looking for the installed ones takes most of a run."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
            return self.pytester.runpytest_inprocess("evals", "-p", "misroute.plugin", *args)

    def record(self, *args):
        return self.run("--misroute=record", *args)

    def accept(self, *args):
        return self.record("--misroute-accept", *args)

    def misroute(self, *args):
        self._capsys.readouterr()
        try:
            status = main([str(arg) for arg in args])
        except SystemExit as stop:
            status = stop.code
        return Output(status, *self._capsys.readouterr())

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "init.defaultBranch=main", *args]
        return subprocess.run(command, cwd=self.path, check=True, capture_output=True, text=True)

    def report(self, name="latest"):
        return json.loads((self.path / f"reports/{name}.json").read_bytes())

    def results(self, name="latest"):
        """By case id, for suites with one model."""
        return {result["case"]: result for result in self.report(name)["results"]}

    def outcomes(self):
        return {case: result["outcome"] for case, result in self.results().items()}

    def files(self, *folders):
        found = [path for folder in folders for path in (self.path / folder).rglob("*")]
        return {p.relative_to(self.path).as_posix(): p.read_bytes() for p in found if p.is_file()}
