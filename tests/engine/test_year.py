"""Many pull requests in a row, through the gate of benchmarks/year.py."""

import importlib
from pathlib import Path

import pytest

from misroute.cassettes.store import Mode


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("pull_requests")


def test_a_month_of_accepted_pull_requests_has_no_false_alarm(benchmark, tmp_path):
    team = benchmark.Team(tmp_path, seed=1)
    cases = [team.write_case(rate=0.97 if number < 135 else 0.03) for number in range(150)]
    team.accept(team.run(Mode.RECORD, cases))
    for _ in range(20):
        team.edit()
        run = team.run(Mode.RECORD, cases)
        assert run.red == team.broken(run) == set()
        team.accept(run)


def test_the_benchmark_counts_each_kind_of_pull_request(benchmark, tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark, "DRIFTS", [10])
    tally = benchmark.Tally()
    benchmark.play_year(benchmark.Team(tmp_path, seed=1), tally, pull_requests=16)
    assert (tally.harmless.count, tally.harmless.of) == (0, 14)
    assert (tally.drift.count, tally.drift.of, tally.drifted_nights.count) == (0, 12, 1)
    assert tally.harms[0].value > 0.9
    assert tally.harms[0.5].value > 0.8


@pytest.mark.parametrize("seed", range(8))
def test_no_accepts_take_away_protection_without_a_red_run(benchmark, tmp_path, seed):
    team = benchmark.Team(tmp_path, seed)
    chance = team.chance
    rates = [1, 0.97, 0.9, 0.5, 0.1, 0]
    cases = [team.write_case(rate=chance.choice(rates)) for _ in range(12)]
    team.accept(team.run(Mode.RECORD, cases))
    losses = 0
    for _ in range(60):
        mode = chance.choice([Mode.RECORD, Mode.RECORD, Mode.RERECORD])
        if mode is Mode.RECORD or chance.random() < 0.3:
            team.edit()
        if chance.random() < 0.3:  # the model changes
            team.model.rates[chance.choice(cases)] = chance.choice(rates)
        if chance.random() < 0.3:
            team.harm(chance.choice(cases), chance.choice(rates))
        protected = set(filter(team.is_protected, cases))
        run = team.run(mode, chance.sample(cases, chance.randint(1, len(cases))))
        red = run.red & team.broken(run)  # by pytest, and by the diff
        team.accept(run)
        lost = protected - set(filter(team.is_protected, cases))
        assert lost == red
        losses += len(lost)
    assert losses
