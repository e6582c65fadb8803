"""A small run of benchmarks/pull_requests.py: every way to a verdict gives the same one."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    module = importlib.import_module("pull_requests")
    monkeypatch.setattr(module, "settings", lambda: [module.Setting(40, 30, two_kinds=True)])
    monkeypatch.setattr(module, "PLAYED", {40: 2})
    return module


def test_recording_replay_and_diff_agree_on_noisy_answers(benchmark, capsys):
    benchmark.play_all(seed=0, times=1)
    assert "agree on all 2 pull requests" in capsys.readouterr().out


def test_a_diff_that_ignores_retests_is_noticed(benchmark, monkeypatch):
    monkeypatch.setattr("misroute.diffing.broken.is_excused", lambda *_: False)
    with pytest.raises(SystemExit, match="disagrees"):
        benchmark.play_all(seed=0, times=1)
