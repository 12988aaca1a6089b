"""Records to test with, and a small workspace that holds them."""

import contextlib
import json
import random
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner
from hipsmith.cli import main
from hipsmith.results import CaseResult, Record, Source, Store
from support import ROOT

SHAPES = [
    {"m": 4, "n": 2880, "k": 512, "seed": 4565},
    {"m": 16, "n": 2112, "k": 7168, "seed": 15},
    {"m": 32, "n": 4096, "k": 512, "seed": 457},
    {"m": 32, "n": 2880, "k": 512, "seed": 54},
    {"m": 64, "n": 7168, "k": 2048, "seed": 687},
    {"m": 256, "n": 3072, "k": 1536, "seed": 7856},
]
TIMES = [6.0, 10.0, 6.5, 6.4, 12.0, 11.0]


def record(name, times=TIMES, *, scale=1.0, timing="estimated", device=None, **case_fields):
    """One case for each time that is not None."""
    cases = [
        CaseResult(dict(args), True, mean_us=time * scale, **case_fields)
        for args, time in zip(SHAPES, times, strict=False)
        if time is not None
    ]
    device = device or ("emulated MI355X" if timing == "estimated" else "MI355X")
    return Record(Source(name), timing=timing, device=device, cases=cases)


def measured(name, rng: random.Random, *, scale=1.0, count=100, drift=0.0055, batch=None):
    """Samples as a GPU gives them: on a 32 ns tick, skewed, wandering, and now and then wild."""
    result = record(name, timing="measured", device="NVIDIA H100")
    result.batch, offset = batch, rng.gauss(0, drift)
    for case in result.cases:
        level = case.mean_us * scale * (1 + offset + rng.gauss(0, 0.008))
        wander = 0.0
        for _ in range(count):
            wander = 0.95 * wander + rng.gauss(0, 0.002)
            tail = rng.expovariate(4) if rng.random() < 0.04 else 0
            interruption = rng.uniform(20, 400) if rng.random() < 0.002 else 0
            sample = level * (1 + wander + rng.gauss(0, 0.015) + tail) + interruption
            case.samples_us.append(round(sample / 0.032) * 0.032)
        case.mean_us = sum(case.samples_us) / count
    return result


def contains(now, then):
    """Whether JSON `now` has all that `then` has, with the same values."""
    if isinstance(then, dict):
        return all(key in now and contains(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(contains, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


@dataclass
class Desk:
    """A workspace, with the command line run inside it and in this process."""

    root: Path

    @classmethod
    def make(cls, folder):
        root = folder / "dossier à moi"
        root.mkdir()
        (root / "leaderboard.yaml").write_bytes((ROOT / "leaderboard.yaml").read_bytes())
        return cls(root)

    @property
    def store(self):
        return Store(self.root / ".hipsmith" / "results")

    def keep(self, *records):
        return [self.store.save(each) for each in records]

    def run(self, *args, env=None):
        with contextlib.chdir(self.root):
            return CliRunner().invoke(main, list(map(str, args)), env=env, catch_exceptions=False)

    def json(self, *args, exit_code=0):
        result = self.run(*args, "--json")
        assert result.exit_code == exit_code, result.output
        return json.loads(result.stdout)
