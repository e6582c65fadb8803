"""Runs commands in turns, and takes the median of their times and their memory."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    """What a whole process took, from its start to its exit."""

    seconds: float
    cpu_seconds: float
    megabytes: float  # its peak resident size


@dataclass
class Command:
    words: list[str]
    folder: Path
    variables: dict[str, str] = field(default_factory=dict)
    clears: tuple[str, ...] = ()  # the subfolders that are deleted before each run

    def run(self) -> Cost:
        """Runs it once. A failure ends the benchmark, so every case has passed in every timing."""
        for name in self.clears:
            shutil.rmtree(self.folder / name, ignore_errors=True)
        environment = os.environ | self.variables
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        environment.pop("PYTHONUNBUFFERED", None)
        with tempfile.TemporaryFile() as log:
            started = time.perf_counter()
            process = subprocess.Popen(
                self.words, cwd=self.folder, env=environment, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
            elapsed = time.perf_counter() - started
            if status:
                log.seek(0)
                output = log.read()[-3000:].decode(errors="replace")
                sys.exit(f"{' '.join(self.words)} failed:\n{output}")
        peak_bytes = usage.ru_maxrss
        if sys.platform != "darwin":
            peak_bytes *= 1024
        return Cost(elapsed, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)

    def instructions(self) -> int:
        """Returns valgrind's count, which is far steadier than a time."""
        counts = self.folder / "cachegrind.out"
        counter = ["valgrind", "-q", "--tool=cachegrind", f"--cachegrind-out-file={counts}"]
        Command([*counter, "--cache-sim=no", *self.words], self.folder).run()
        return int(re.findall(r"^summary: (\d+)", counts.read_text(), re.M)[0])


def medians(rounds: int, commands: dict[str, Command]) -> dict[str, Cost]:
    """Runs each command once a round, so that a drift in the machine's speed hits all alike."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            costs[name].append(command.run())
    found = {}
    for name, runs in costs.items():
        found[name] = Cost(*map(statistics.median, zip(*runs, strict=True)))
    return found
