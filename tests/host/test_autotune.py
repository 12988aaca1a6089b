"""`triton.autotune`: the timing model picks one configuration, and every one is checked."""

import pytest
from host.triton_texts import add, errors

LAUNCH = 'add[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](a, b, c, n)'


def tuned(*blocks, options="", **lines):
    configs = f'[triton.Config({{"BLOCK": each}}, num_warps=1) for each in {blocks}]'
    decorator = f'@triton.autotune({configs}, key=["n"]{options})'
    return add(decorator=decorator, launch=LAUNCH, **lines)


# The more values a thread has, the longer its chain of dependent loads.
SLOW_IF_WIDE = """for step in range(BLOCK // 64 * 8 - 8):
        total += 0 * tl.load(a + (total * 0).to(tl.int32), volatile=True)
    tl.static_assert(BLOCK != 32)"""


def test_the_fastest_configuration_is_named_and_timed_and_unusable_ones_are_skipped(judge):
    (case,) = judge.passes(tuned(256, 32, 64, body=SLOW_IF_WIDE), timed=True).cases
    (alone,) = judge.passes(tuned(64, body=SLOW_IF_WIDE), timed=True).cases
    assert case.autotuned == ["add(BLOCK=64, num_warps=1, num_stages=3), the fastest of 2"]
    assert (case.kernels, case.mean_us) == (["add"], alone.mean_us)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("total += 1", "autotune"),
        ("n -= 1", "autotune"),  # the output keeps the right value from the call before
        ("tl.store(c + n, 0)", "out-of-bounds"),
    ],
)
def test_a_fault_in_a_slower_configuration_fails_the_file(judge, fault, kind):
    kept = 'globals().setdefault("kept", torch.zeros_like(a))'
    body = f"{SLOW_IF_WIDE}\n    if BLOCK == 256: {fault}"
    record = judge(tuned(64, 256, body=body, output=kept))
    (error,) = errors(record)
    assert (record.exit_code, error.kind) == (1, kind)
    assert "add(BLOCK=256, num_warps=1, num_stages=3)" in error.message


@pytest.mark.parametrize(("options", "exit_code"), [("", 1), (', reset_to_zero=["c"]', 0)])
def test_trials_add_up_in_the_output_unless_the_tuner_resets_it(judge, options, exit_code):
    lines = {"helper": "tl.atomic_add(pointers, values, mask); mask &= False"}
    text = tuned(64, 128, options=options, output="torch.zeros_like(a)", **lines)
    assert judge(text).exit_code == exit_code


def test_a_file_that_bypasses_the_tuner_later_is_told_what_went_unchecked(judge):
    launch = f"""if n in kept: add.fn[(4,)](a, b, c, n, **kept[n].all_kwargs())
    else: {LAUNCH}; kept[n] = add.best_config"""
    text = tuned(64, 256, top="kept = {}", body=SLOW_IF_WIDE)
    record = judge.passes(text.replace(LAUNCH, launch))
    (warning,) = record.findings
    assert "other configurations went unchecked" in warning.message
    assert "BLOCK=64" in record.cases[0].autotuned[0]
