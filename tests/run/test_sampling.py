"""The stopping rule and the order of turns, on made-up times."""

import itertools
import statistics

import pytest
from hipsmith.run.sampling import BENCHMARK, RANKED, Budget, take_turns
from hypothesis import given, settings
from hypothesis import strategies as st


def cycle(*times):
    return itertools.cycle(times).__next__


@pytest.mark.parametrize(
    ("times", "budget", "count"),
    [
        ((5.0,), BENCHMARK, 3),
        ((5.0, 9.0), BENCHMARK, 1000),
        ((5.0, 9.0), RANKED, 100),
        ((4e6, 8e6), BENCHMARK, 9),
        ((4e6, 8e6), RANKED, 6),
        ((60e6, 90e6), BENCHMARK, 3),
    ],
)
def test_a_case_ends_as_on_the_server(times, budget, count):
    (samples,) = take_turns([cycle(*times)], budget)
    assert len(samples) == count


def test_a_case_ends_after_two_minutes_of_wall_time_for_each_submission():
    (alone,) = take_turns([cycle(5, 9)], BENCHMARK, clock=itertools.count(0, 10).__next__)
    pair = take_turns([cycle(5, 9), cycle(5, 9)], BENCHMARK, clock=itertools.count(0, 10).__next__)
    assert [len(samples) for samples in (alone, *pair)] == [13, 13, 13]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.floats(100, 101), min_size=1, max_size=20))
def test_sampling_stops_at_the_first_precise_mean(times):
    def is_precise(samples):
        return statistics.stdev(samples) / len(samples) ** 0.5 / statistics.mean(samples) < 0.001

    (samples,) = take_turns([cycle(*times)], BENCHMARK)
    assert is_precise(samples)
    assert not any(is_precise(samples[:count]) for count in range(3, len(samples)))


def test_drift_hits_all_submissions_alike():
    warming_card = itertools.count(10, 0.01).__next__
    series = take_turns([warming_card] * 3, Budget(300, 1e9))
    means = [statistics.mean(samples) for samples in series]
    assert max(means) - min(means) < 1e-6


def test_a_submission_that_fails_drops_out_and_the_others_go_on():
    failing = iter([5.0, 6.0, None]).__next__
    lost, kept = take_turns([failing, cycle(5, 9)], RANKED)
    assert (lost, len(kept)) == (None, 100)
