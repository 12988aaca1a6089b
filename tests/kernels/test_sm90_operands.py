"""The bit tricks of sm90's operands.h and int8.h, compiled for the CPU and tried on every value."""

import ctypes
import runpy
import shutil
from types import SimpleNamespace

import pytest
import torch
from hipsmith.toolchain import build_library
from support import ROOT

# Register j of a word holds values j and j + 4, for A and for B.
ORDER = torch.arange(32).view(4, 2, 4).transpose(1, 2).flatten()
LARGEST = 0x7F5F  # the last magnitude whose block the task's quantiser keeps finite


@pytest.fixture(scope="module")
def reference():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT)
        return SimpleNamespace(**runpy.run_path(ROOT / "reference.py"))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    kernels = shutil.copytree(ROOT / "kernels", tmp_path_factory.mktemp("sm90") / "kernels")
    folder = shutil.copytree(
        ROOT / "tests/kernels/sm90_on_cpu", kernels / "sm90", dirs_exist_ok=True
    )
    return ctypes.CDLL(build_library([folder / "blocks.cpp"], [folder]))


def registers(function, *inputs, dtype=torch.bfloat16):
    output = torch.empty(len(inputs[0]), 32, dtype=dtype)
    function(*(ctypes.c_void_p(each.data_ptr()) for each in (*inputs, output)), len(output))
    return output.float()


def assert_quantised_exactly(library, reference, magnitudes):
    generator = torch.Generator().manual_seed(0)
    signs = torch.randint(2, magnitudes.shape, generator=generator) << 15
    places = torch.rand(magnitudes.shape, generator=generator).argsort()
    blocks = (magnitudes | signs).gather(1, places).to(torch.uint16).view(torch.bfloat16)
    expected = reference.dequantize(*reference.quantize(blocks))
    assert torch.equal(registers(library.quantize_a, blocks), expected[:, ORDER])
    scales = reference.quantize(blocks)[1]
    assert_exact_as_int8(library.int8_a, [blocks], scales, expected)


def assert_exact_as_int8(function, inputs, scales, expected):
    """Inside a window of four scales, and given up outside it unless all are zeros."""
    for offset in range(-2, 4):
        typical = (scales.long().flatten() + offset).clamp(0, 255)
        values = registers(function, *inputs, typical.to(torch.uint8), dtype=torch.float32)
        is_inside = (typical >= 68) & (typical <= 130) & (-1 <= offset <= 2)
        assert torch.equal(values[is_inside], expected[is_inside])
        assert (values.isnan() | ((values == 0) & (expected == 0)))[~is_inside].all()


def test_every_largest_value_gives_the_right_scale(library, reference):
    largest = torch.arange(LARGEST + 1)[:, None]
    assert_quantised_exactly(library, reference, (largest - 19 * torch.arange(32)).clamp(min=0))


def test_every_value_is_rounded_rightly_under_every_scale(library, reference):
    # The ten binades under the largest value that each scale allows; all below round to zero.
    below = torch.arange(42 * 31).view(42, 31)
    below = torch.cat([torch.zeros(42, 1, dtype=torch.long), below], 1)
    largest = torch.arange(LARGEST, 0, -0x80)[:, None, None]
    assert_quantised_exactly(library, reference, (largest - below).clamp(min=0).view(-1, 32))


def test_every_code_is_unpacked_exactly_in_every_place_under_every_scale(library, reference):
    generator = torch.Generator().manual_seed(0)
    codes = (torch.randint(16, (253, 1, 32), generator=generator) + torch.arange(16)[:, None]) % 16
    scales = torch.arange(253).repeat_interleave(16)[:, None]
    mixed = torch.randperm(len(scales), generator=generator)  # a lane's two rows differ in scale
    packed = (codes[..., ::2] | codes[..., 1::2] << 4).view(-1, 16)[mixed].to(torch.uint8)
    scales = scales[mixed].to(torch.uint8)
    expected = reference.dequantize(packed, scales)
    assert torch.equal(registers(library.unpack_b, packed, scales), expected[:, ORDER])
    assert_exact_as_int8(library.int8_b, [packed, scales], scales, expected)
