"""The parts of the docs that come from the code, or from replaying the example.

Each function gives the text between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import argparse
import contextlib
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import yaml

import misroute
from misroute import plugin
from misroute.cli.main import build_parser, main
from misroute.judging.operators import OPERATORS
from misroute.linting.rules import RULES
from misroute.suites.specs import CaseSpec, ModelSpec, SuiteSpec

ROOT = Path(__file__).parents[2]


class Example:
    """The example, replayed once with every variant."""

    def __init__(self, report):
        self.report = report
        flags = ["--misroute-variant=all", f"--misroute-report={report}", "-p", "no:cacheprovider"]
        command = [sys.executable, "-m", "pytest", "evals", *flags]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
        assert done.returncode == 0, done.stdout.decode()

    def misroute(self, *args):
        output = self.report.with_name("output")
        assert main([*args, str(self.report), "--output", str(output)]) == 0
        return output.read_text("utf-8")

    def summaries(self, suite):
        return [each for each in self.json("report")["summaries"] if each["suite"] == suite]

    def json(self, *args):
        return json.loads(self.misroute(*args, "--format", "json"))


def table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def argument_lines(actions):
    """From argparse's data and not from its --help, whose layout varies with Python's version."""
    for names, settings in actions:
        value = settings.get("metavar") or "|".join(settings.get("choices") or [])
        value = " ".join(value) if isinstance(value, tuple) else value
        line = f"- `{' '.join(filter(None, [*names, value]))}`"
        yield f"{line}: {settings['help']}" if settings.get("help") else line


def subcommands(parser):
    """Yields each command below this one, with the lines of its arguments by their names."""
    for action in parser._actions:
        if not isinstance(action.choices, dict):
            continue
        for command in action.choices.values():
            own = [a for a in command._actions if a.dest != "help" and a.nargs != argparse.PARSER]
            lines = argument_lines((each.option_strings, vars(each)) for each in own)
            names = [(each.option_strings or [each.metavar])[0] for each in own]
            yield command, dict(zip(names, lines, strict=True))
            yield from subcommands(command)


def commands(_):
    """An option that three commands or more describe alike is given once, at the end."""
    found = list(subcommands(build_parser()))
    uses = Counter(line for _, lines in found for line in lines.values() if line.startswith("- `-"))
    shared = {}
    for _, lines in found:
        for name, line in lines.items():
            if uses[line] >= 3:
                shared.setdefault(name, line)
    parts = []
    for command, lines in found:
        parts += [f"## {command.prog}", command.description]
        own = [line for name, line in lines.items() if shared.get(name) != line]
        if common := [f"`{name}`" for name, line in lines.items() if shared.get(name) == line]:
            own.append(f"- [Shared](#shared-options): {', '.join(common)}")
        if own:
            parts.append("\n".join(own))
    return "\n\n".join([*parts, "## Shared options", "\n".join(shared.values())])


def flags(_):
    options = []

    class Parser:
        def getgroup(self, *_):
            return self

        def addoption(self, *names, **settings):
            options.append((names, settings))

        def addini(self, name, text, default):
            options.append(([name], {"help": f"{text} Default: `{default}`."}))

    plugin.pytest_addoption(Parser())
    return "\n".join(argument_lines(options))


def rules(_):
    parts = []
    for severity in ("error", "warning"):
        chosen = [rule for rule in RULES.values() if rule.severity == severity]
        lines = [f"- `{rule.name}`: {rule.finds}" for rule in chosen]
        parts += [f"### {severity.title()}s", "\n".join(lines)]
    return "\n\n".join(parts)


def keys(spec):
    """Keys with the same description share a row."""
    names_by_meaning = {}
    for name, key in spec.model_fields.items():
        meaning = key.description
        default = (key.json_schema_extra or {}).get("default", key.default)
        if default and not key.is_required():
            meaning += f" Default: `{str(default).lower()}`."
        names_by_meaning.setdefault(meaning, []).append(f"`{name}`")
    rows = [(", ".join(names), meaning) for meaning, names in names_by_meaning.items()]
    return table(["Key", "Meaning"], rows)


def suite_keys(_):
    return keys(SuiteSpec)


def case_keys(_):
    return keys(CaseSpec)


def model_settings(_):
    return keys(ModelSpec)


def diff(example):
    """The first screen, for the model `main` of the suite `shop`."""
    report = json.loads(example().report.read_bytes())
    results = report["results"]
    report["results"] = [one for one in results if (one["suite"], one["model"]) == ("shop", "main")]
    report["inputs"] = {}
    root = example().report.parent
    (root / "reports").mkdir(exist_ok=True)
    (root / "reports/latest.json").write_text(json.dumps(report), "utf-8")
    with contextlib.chdir(root):
        text = str(misroute.diff(variant="overlap", root=root))
    return "```text\n" + text.partition("\n\n  To prove the cause")[0] + "\n```"


def matchers(example):
    rows = [[f"`{{{key}: {each.example}}}`", each.meaning] for key, each in OPERATORS.items()]
    return table(["Matcher", "Holds when the value"], rows)


def share(figures):
    return f"{figures['count']}/{figures['of']}"


def example(example):
    rows = []
    for summary in example().summaries("shop"):
        no_tool = next(tag for tag in summary["tags"] if tag["tag"] == "chat")
        figures = [summary["selection"], summary["overall"], no_tool["overall"]]
        rows.append([f"`{summary['model']}`", summary["variant"] or "", *map(share, figures)])
    return table(["Model", "Variant", "Right tool", "Passed", "No-tool"], rows)


def design(example):
    summaries = {each["variant"]: each for each in example().summaries("design")}
    declared = yaml.safe_load((ROOT / "evals/design.eval.yaml").read_bytes())["variants"]
    rows = []
    for variant in [None, *declared]:
        summary, versus = summaries[variant], ["", ""]
        if variant:
            [comparison] = example().json("diff", "--variant", variant)["comparisons"]
            change = comparison["overall"]
            flips = f"{len(change['broken'])} / {len(change['fixed'])}"
            versus = [flips, f"{change['p_value']:.3f}"]
        tokens = f"{summary['usage']['input'] / summary['usage']['requests']:,.0f}"
        name = f"`{variant}`" if variant else "none"
        rows.append([name, share(summary["selection"]), share(summary["overall"]), *versus, tokens])
    return table(
        ["Variant", "Right tool", "Passed", "Broken / fixed", "p", "Tokens a request"], rows
    )


def results(example):
    rows = []
    for summary in example().summaries("results"):
        usage = summary["usage"]
        by_tag = [share(tag["overall"]) for tag in summary["tags"]]
        tokens = f"{usage['input'] / usage['requests']:,.0f}"
        rows.append([summary["variant"] or "JSON", *by_tag, len(summary["looped"]), tokens])
    return table(
        ["Result as", "Corrects its call", "Gets page 2", "Repeats its call", "Tokens a request"],
        rows,
    )
