"""The parts of the docs that come from the code, or from replaying the example.

Each function gives the text between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import yaml

import misroute
from misroute import plugin
from misroute.cli.main import build_parser, main
from misroute.judging.operators import OPERATORS
from misroute.linting.rules import RULES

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


def argument_rows(actions):
    """From argparse's data and not from its --help, whose layout varies with Python's version."""
    for names, settings in actions:
        choices = "\\|".join(settings.get("choices") or [])
        value = settings.get("metavar") or choices
        value = " ".join(value) if isinstance(value, tuple) else value
        yield f"`{' '.join(filter(None, [*names, value]))}`", settings.get("help") or ""


def commands(_):
    def sections(parser):
        own = [each for each in parser._actions if each.dest not in ("help", "version")]
        groups = [each for each in own if isinstance(each.choices, dict)]
        rows = argument_rows((a.option_strings, vars(a)) for a in own if a not in groups)
        if parser.prog != "misroute":
            yield f"## {parser.prog}\n\n{parser.description}"
        if rows := list(rows):
            yield table(["Argument", ""], rows)
        for group in groups:
            for subparser in group.choices.values():
                yield from sections(subparser)

    parser = build_parser()
    return "\n\n".join([parser.epilog, *sections(parser)])


def flags(_):
    options = []

    class Parser:
        def getgroup(self, *_):
            return self

        def addoption(self, *names, **settings):
            options.append((names, settings))

        def addini(self, name, text, default):
            options.append(([name], {"help": f"ini option. {text} Default: `{default}`."}))

    plugin.pytest_addoption(Parser())
    return table(["Flag", ""], argument_rows(options))


def rules(_):
    parts = []
    for severity in ("error", "warning"):
        chosen = [rule for rule in RULES.values() if rule.severity == severity]
        rows = [(f"`{rule.name}`", rule.finds, rule.reason, rule.fix) for rule in chosen]
        parts += [f"### {severity.title()}s", table(["Rule", "Finds", "Why", "Fix"], rows)]
    return "\n\n".join(parts)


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
    return "```text\n" + text.partition("\n\nBroken cases in full")[0] + "\n```"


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
    return table(["Model", "Variant", "Selection", "Overall", "No-tool"], rows)


def design(example):
    summaries = {each["variant"]: each for each in example().summaries("design")}
    declared = yaml.safe_load((ROOT / "evals/design.eval.yaml").read_bytes())["variants"]
    rows = []
    for variant in [None, *declared]:
        summary, versus = summaries[variant], ["", "", ""]
        if variant:
            [comparison] = example().json("diff", "--variant", variant)["comparisons"]
            change = comparison["overall"]
            flips = f"{len(change['broken'])} / {len(change['fixed'])}"
            versus = [flips, f"{change['p_value']:.3f}", change["verdict"]]
        tokens = f"{summary['usage']['input'] / summary['usage']['requests']:,.0f}"
        name = f"`{variant}`" if variant else "base"
        rows.append([name, share(summary["selection"]), share(summary["overall"]), *versus, tokens])
    return table(
        ["Variant", "Selection", "Overall", "Broken / fixed", "p", "Verdict", "Tokens"], rows
    )


def results(example):
    rows = []
    for summary in example().summaries("results"):
        usage = summary["usage"]
        by_tag = [share(tag["overall"]) for tag in summary["tags"]]
        tokens = f"{usage['input'] / usage['requests']:,.0f}"
        rows.append([summary["variant"] or "JSON", *by_tag, len(summary["looped"]), tokens])
    return table(["Result as", "Corrects its call", "Gets page 2", "Loops", "Tokens"], rows)
