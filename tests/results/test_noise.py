"""Whether a difference is called real."""

import random

import pytest
from hipsmith.results import wording
from hipsmith.results.compare import Side, compare
from results.history import measured, record


def verdict(baseline, other, **options):
    return overall(baseline, other, **options).verdict


def overall(baseline, other, **options):
    return compare([Side("a", baseline), Side("b", other)], **options).score.cells[1].ratio


@pytest.mark.parametrize(("drift", "batch"), [(0.007, None), (0.003, "together")])
def test_a_file_matches_itself_and_a_five_percent_slowdown_shows(drift, batch):
    rng = random.Random(1)

    def trials(scale):
        return [
            verdict(
                *(measured("a", rng, scale=each, drift=drift, batch=batch) for each in (1, scale))
            )
            for _ in range(50)
        ]

    assert trials(1.0).count("within noise") >= 47
    assert trials(1.05).count("slower") >= 47


def test_three_equal_samples_are_not_certainty():
    def stopped_early(time):
        return record("a", [time], timing="measured", samples_us=[time] * 3, err_us=0.0)

    assert verdict(stopped_early(6.4), stopped_early(6.56), drift=0) == "within noise"


def test_one_wild_sample_is_left_out_of_the_ratio_but_a_common_tail_is_not():
    def with_tail(count):
        samples = [6.0] * (100 - count) + [60.0] * count
        return record("a", [sum(samples) / 100], timing="measured", samples_us=samples)

    once = compare([Side("a", with_tail(0)), Side("b", with_tail(1))])
    assert once.score.cells[1].ratio.value == pytest.approx(1)
    assert wording.time_text(once.score.cells[1]) == "6.00†"
    assert overall(with_tail(0), with_tail(10)).value == pytest.approx(1.9)


def test_drift_within_a_run_widens_the_interval():
    def width(samples):
        side = record("a", [6.5], timing="measured", samples_us=samples)
        low, high = overall(side, side, drift=0).interval
        return high - low

    assert width([6.0] * 200 + [7.0] * 200) > 3 * width([6.0, 7.0] * 200)


def test_the_clients_rounding_counts_as_noise():
    def printed(time, step):
        return record("a", [time], timing="leaderboard", err_us=0.001, resolution_us=step)

    assert verdict(printed(10.0, 0.1), printed(10.2, 0.1), drift=0) == "within noise"
    assert verdict(printed(5.0, 0.01), printed(5.1, 0.01), drift=0) == "slower"


def test_taking_turns_resolves_a_smaller_difference():
    first, second = (record("a", scale=each, timing="measured") for each in (1, 1.02))
    assert verdict(first, second) == "within noise"
    first.batch = second.batch = "together"
    assert verdict(first, second) == "slower"


def test_estimates_are_too_close_to_call_only_if_the_ranking_flips():
    def estimate(time, slow_memory):
        return record("a", [time], scenarios_us={"slow memory": slow_memory})

    # The two ranges overlap almost wholly, yet the second is ahead under either assumption.
    assert verdict(estimate(10.0, 14.0), estimate(9.8, 13.9)) == "faster"
    flipped = overall(estimate(10.0, 14.0), estimate(9.0, 14.7))
    assert flipped.verdict == "too close to call"
    assert flipped.interval == pytest.approx((0.9, 1.05))


@pytest.mark.parametrize(("ranking_by", "expected"), [("geom", 1), ("mean", 0.7), ("last", 0.5)])
def test_the_score_follows_the_tasks_ranking(ranking_by, expected):
    first, second = record("a", [4.0, 16.0]), record("b", [6.0, 8.0])
    if ranking_by == "geom":
        second.cases[0].mean_us = 8.0
    first.ranking_by = second.ranking_by = ranking_by
    assert overall(first, second).value == pytest.approx(expected)
