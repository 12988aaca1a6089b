"""The first case of `--watch` need not wait for other kernels, and no verdict changes by that."""

import secrets
from unittest import mock

import pytest
from host.conftest import CASE
from host.texts import ADD, RUN, errors, submission
from run.toy import write

# The table's distance is among the kernel's bytes, and differs once the other kernel is there.
TABLE = "static constexpr float table[64] = {1, 2, 5}; c[i] = table[i % 64] * (a[i] > 1e30f) +"
SYMBOL = "float zero = 0; hipMemcpyToSymbol(bias, &zero, 4); auto c ="


def hurry(judge, hip, other=""):
    """The record, and how often the one case was run."""
    second = "__global__ void third(int* p) { *p = 3; }"
    second += f"__global__ void other(int* p) {{ *p = {secrets.randbits(30)}; {other} }}"
    # A source that is no constant is not built ahead.
    text = submission(hip + second).replace('"", SOURCE', '"", SOURCE.strip()')
    judge.path, seen = write(judge.root, text, "hurried.py"), []
    with mock.patch.object(judge.session, "log") as log:
        record = judge.session.evaluate(judge.path, [CASE], on_case=seen.append, in_a_hurry=True)
    assert str(log.mock_calls).count("does not count") == len(seen) - 1
    return record, len(seen)


@pytest.mark.parametrize(
    ("hip", "code", "runs"),
    [
        (ADD + RUN, 0, 1),
        (ADD.replace("+ b", "- b") + RUN, 1, 1),
        (ADD.replace("c[i] =", TABLE) + RUN, 0, 2),
        (
            "__constant__ float bias = 1;"
            + ADD.replace("c[i] =", "c[i] = bias +")
            + RUN.replace("auto c =", SYMBOL),
            0,
            1,
        ),
    ],
    ids=["right", "wrong", "other bytes", "a variable"],
)
def test_a_verdict_stands_only_if_the_whole_file_gives_the_same_bytes(judge, hip, code, runs):
    record, count = hurry(judge, hip)
    assert (record.exit_code, count) == (code, runs), (record.cannot_judge, record.findings)


def test_an_error_in_a_kernel_that_is_never_launched_still_fails_the_file(judge):
    record, _ = hurry(judge, ADD + RUN, other='asm volatile("s_nap 3");')
    assert errors(record) == [("compile", judge.line_of("s_nap"))] and not record.cases[0].passed
