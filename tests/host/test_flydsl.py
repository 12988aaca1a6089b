"""FlyDSL's own launcher runs its kernels on the emulator."""

import importlib.util

import pytest
from host.texts import errors

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("flydsl"), reason="it needs FlyDSL")

ADD = """
import flydsl.compiler as flyc
import flydsl.expr as fx
import torch

@flyc.kernel
def add(a: fx.Tensor, b: fx.Tensor, c: fx.Tensor):
    i = fx.block_idx.x * 64 + fx.thread_idx.x
    c[i] = a[i] + b[i]

@flyc.jit
def launch(a: fx.Tensor, b: fx.Tensor, c: fx.Tensor):
    add(a, b, c).launch(grid=(4, 1, 1), block=(64, 1, 1))

def custom_kernel(data):
    out = torch.empty_like(data[0])
    launch(*(each.view(-1) for each in (*data, out)))
    return out
"""


def test_a_kernel_is_run_checked_and_timed(judge):
    record = judge.passes(ADD, timed=True)
    assert record.cases[0].mean_us > 0 and "add" in record.cases[0].kernels[0]
    assert [each.kind for each in record.findings] == ["environment"]
    overrun = judge(ADD.replace("grid=(4,", "grid=(5,"))
    assert set(errors(overrun)) == {("out-of-bounds", judge.line_of("launch(*"))}


def test_an_error_may_come_from_another_release(judge):
    record = judge(ADD.replace("fx.block_idx", "fx.renamed_since"))
    assert record.exit_code == 3 and "FlyDSL" in record.cannot_judge
