"""Where a project keeps its cassettes and reports."""

from dataclasses import dataclass
from pathlib import Path

SUITE_SUFFIXES = (".eval.yaml", ".eval.yml")


@dataclass(frozen=True)
class Project:
    root: Path  # pytest's rootdir
    cassettes: Path
    reports: Path

    @property
    def baseline(self) -> Path:
        return self.reports / "baseline.json"

    @property
    def latest(self) -> Path:
        return self.reports / "latest.json"

    @property
    def scratch(self) -> Path:
        """The folder of locks and of experiments' answers. It is never committed."""
        return self.root / ".misroute"


def is_suite_file(name: str) -> bool:
    return name.lower().endswith(SUITE_SUFFIXES)


def suite_name(path: Path) -> str:
    return path.name.rsplit(".", 2)[0]
