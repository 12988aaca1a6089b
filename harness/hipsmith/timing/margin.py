"""How far from an estimate the real time is likely to lie."""

from collections.abc import Iterator, Mapping, Sequence

from hipsmith.timing.model import Values, constants, scenario_names
from hipsmith.timing.native import GPU, Summary

# What the calls that the model was tested on stayed within.
LONGEST_TESTED_US = 500
BUSIEST_MATRIX_SHARE = 0.4  # of the call's time, on all the chip's matrix units

_WORTH_NAMING = 0.01  # of the time


def tested_margin_us(values: Values, time_us: float) -> float:
    """For nine real times in ten, of calls like the tested ones. The floor is well known."""
    return round(values["error_share"] * (time_us - values["idle_us"]), 4)


def margin_of(
    values: Values, time_us: float, scenarios_us: Mapping[str, float], launches: Sequence[Summary]
) -> tuple[float, list[str]]:
    """The margin, and what no real time has tested that makes it wider than usual."""
    untested = list(_untested_traits(values, time_us, launches))
    margin = tested_margin_us(values, time_us) * (2 if untested else 1)
    for name, constant in constants().items():
        if constant.kind == "assumed":
            shift = max(abs(scenarios_us[each] - time_us) for each in scenario_names(name))
            margin += shift
            if shift >= _WORTH_NAMING * time_us:
                untested.append(constant.subject)
    return round(margin, 4), untested


def _untested_traits(values: Values, time_us: float, launches: Sequence[Summary]) -> Iterator[str]:
    if any(each.scale > 1 for each in launches):
        yield "a launch so long that it is timed from a sample"
    elif time_us > LONGEST_TESTED_US:
        yield f"calls over {LONGEST_TESTED_US} µs"
    if any(each.has_scratch for each in launches):
        yield "scratch memory"
    available = time_us * values["clock_ghz"] * 1000 * GPU.compute_units * GPU.simds
    if sum(each.matrix_cycles for each in launches) > BUSIEST_MATRIX_SHARE * available:
        yield "matrix units so busy that the clock may drop"
