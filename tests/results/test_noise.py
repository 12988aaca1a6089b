"""Whether a difference is called real."""

import itertools
import random

import pytest
from hipsmith.results import noise, wording
from hipsmith.results.compare import Side, compare
from results.history import measured, record

# Means of the six benchmark cases in separate runs of one file, measured on an NVIDIA H200.
REPEATS = [
    [4.868, 9.169, 5.540, 5.212, 11.182, 10.959],
    [4.828, 9.058, 5.445, 5.085, 11.055, 10.840],
    [4.799, 9.106, 5.408, 5.359, 11.054, 10.856],
    [4.762, 9.043, 5.424, 5.094, 11.022, 10.836],
    [4.864, 9.140, 5.497, 5.154, 11.126, 10.877],
    [4.902, 9.172, 5.572, 5.169, 11.173, 10.946],
    [4.820, 9.196, 5.478, 5.137, 11.074, 10.865],
    [4.901, 9.131, 5.558, 5.192, 11.148, 10.910],
    [4.846, 9.129, 5.824, 5.133, 11.111, 10.872],
    [4.797, 9.176, 5.538, 5.120, 11.087, 10.824],
    [4.776, 9.051, 5.458, 5.096, 10.995, 10.824],
]


def verdict(baseline, other, **options):
    return overall(baseline, other, **options).verdict


def overall(baseline, other, **options):
    return compare([Side("a", baseline), Side("b", other)], **options).score.cells[1].ratio


@pytest.mark.parametrize(("drift", "batch"), [(0.0055, None), (0.007, "together")])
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


def test_a_slow_call_in_every_context_is_the_file_s_own():
    (case, *_) = measured("a", random.Random(3)).cases
    case.samples_us, case.mean_us, case.contexts = ([10.0] * 9 + [30.0]) * 10, 12.0, 10
    assert noise.time_of(case, estimated=False).mean_us == 12


def test_over_ten_contexts_no_case_of_a_copy_differs_and_three_percent_shows():
    rng = random.Random(2)

    def rotated(scale):
        runs = [measured("a", rng, scale=scale, count=30, drift=0.008) for _ in range(10)]
        for case, *others in zip(*(run.cases for run in runs), strict=True):
            case.samples_us += [sample for other in others for sample in other.samples_us]
            case.mean_us, case.contexts = sum(case.samples_us) / 300, 10
        runs[0].batch = "together"
        return Side("a", runs[0])

    copies = [compare([rotated(1), rotated(1)]) for _ in range(20)]
    named = [{row.cells[1].ratio.verdict for row in [*c.rows, c.score]} for c in copies]
    assert named.count({"within noise"}) >= 19
    planted = [compare([rotated(1), rotated(1.03)]).score.cells[1].ratio for _ in range(20)]
    assert [ratio.verdict for ratio in planted].count("slower") >= 18


@pytest.mark.parametrize(("scale", "expected"), [(1, "within noise"), (1.05, "slower")])
def test_every_pair_of_real_runs(scale, expected):
    def run(times, scale=1):
        return record("a", times, scale=scale, timing="measured", err_us=0.007)

    pairs = itertools.permutations(REPEATS, 2)
    assert {verdict(run(first), run(second, scale)) for first, second in pairs} == {expected}


def test_three_equal_samples_are_not_certainty():
    def stopped_early(time):
        return record("a", [time], timing="measured", samples_us=[time] * 3, err_us=0.0)

    assert verdict(stopped_early(6.4), stopped_early(6.656), drift=0) == "within noise"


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

    assert width([6.0] * 200 + [7.0] * 200) > 2 * width([6.0, 7.0] * 200)


def test_the_clients_rounding_counts_as_noise():
    def printed(time, step):
        return record("a", [time], timing="leaderboard", err_us=0.001, resolution_us=step)

    assert verdict(printed(20.0, 0.1), printed(20.6, 0.1), drift=0) == "within noise"
    assert verdict(printed(20.0, None), printed(20.6, None), drift=0) == "slower"


@pytest.mark.parametrize(("scale", "expected"), [(10, "slower"), (1, "within noise")])
def test_taking_turns_resolves_two_percent_unless_a_context_s_offset_is_as_large(scale, expected):
    first, second = (record("a", scale=scale * each, timing="measured") for each in (1, 1.022))
    assert verdict(first, second) == "within noise"
    first.batch = second.batch = "together"
    assert verdict(first, second) == expected


def test_estimates_are_too_close_to_call_within_the_models_error_or_if_a_scenario_flips_them():
    def estimate(time, slow_memory, margin=0.3):
        return record("a", [time], scenarios_us={"slow memory": slow_memory}, margin_us=margin)

    assert verdict(estimate(10.0, 14.0), estimate(9.3, 13.9)) == "faster"
    assert verdict(estimate(10.0, 14.0), estimate(9.5, 13.9, 0.8)) == "too close to call"
    assert verdict(estimate(10.0, 14.0, None), estimate(9.8, 13.9, None)) == "too close to call"
    flipped = overall(estimate(10.0, 14.0), estimate(9.0, 14.7))
    assert flipped.verdict == "too close to call"
    assert flipped.interval == pytest.approx((0.9 / 1.045, 1.05), abs=1e-3)
    assert estimate(10.0, 14.0).range_us == pytest.approx((9.7, 10.3))


def test_the_model_errs_alike_on_related_files_unless_one_does_something_untested():
    def estimate(time):
        return record("a", [time], scenarios_us={"slow": 1.4 * time}, margin_us=time / 8)

    assert verdict(estimate(100), estimate(90)) == "faster"
    assert verdict(estimate(100), estimate(97)) == "too close to call"
    spilling = estimate(90)
    spilling.cases[0].untested = ["scratch memory"]
    assert verdict(estimate(100), spilling) == "too close to call"


@pytest.mark.parametrize(("ranking_by", "expected"), [("geom", 1), ("mean", 0.7), ("last", 0.5)])
def test_the_score_follows_the_tasks_ranking(ranking_by, expected):
    first, second = record("a", [4.0, 16.0]), record("b", [6.0, 8.0])
    if ranking_by == "geom":
        second.cases[0].mean_us = 8.0
    first.ranking_by = second.ranking_by = ranking_by
    assert overall(first, second).value == pytest.approx(expected)
