"""reference.py against vectors that aiter's own functions computed."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import torch
from hipsmith.workspace import Workspace
from support import ROOT

# Computed by the quantiser and shuffles of ROCm/aiter f3be04a, under Triton's interpreter.
GOLDEN = sorted(Path(__file__).with_name("golden").glob("*.npz"))


@pytest.fixture
def reference(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("reference")


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem)
def test_matches_golden_vectors_bit_for_bit(reference, path):
    want = {key: torch.from_numpy(array) for key, array in np.load(path).items()}
    a, b, c = (want[key].view(torch.bfloat16) for key in "ABC")
    for name, matrix in (("A", a), ("B", b)):
        packed, scales = reference.quantize(matrix)
        assert torch.equal(packed, want[f"{name}_q"])
        assert torch.equal(scales, want[f"{name}_scale"])
    shuffled, shuffled_scales = reference.shuffle_weight(packed), reference.shuffle_scales(scales)
    assert torch.equal(shuffled, want["B_shuffle"])
    assert torch.equal(shuffled_scales, want["B_scale_sh"].where(want["B_scale_sh_mask"], 0xFF))
    assert torch.equal(reference.ref_kernel((a, b, packed, shuffled, shuffled_scales)), c)


def test_inputs_have_the_official_shapes_and_dtypes(reference):
    data = reference.generate_input(m=3, n=320, k=192, seed=1)
    assert [(tuple(x.shape), x.dtype) for x in data] == [
        ((3, 192), torch.bfloat16),
        ((320, 192), torch.bfloat16),
        ((320, 96), torch.float4_e2m1fn_x2),
        ((320, 96), torch.float4_e2m1fn_x2),
        ((512, 8), torch.float8_e8m0fnu),
    ]
    assert all(x.is_contiguous() for x in data)
    assert data[1].float().std().item() == pytest.approx(1, abs=0.02)
    assert torch.equal(data[0], reference.generate_input(m=3, n=320, k=192, seed=1)[0])
    assert not torch.equal(data[0], reference.generate_input(m=3, n=320, k=192, seed=2)[0])


def test_chunks_of_rows_give_the_product_of_the_whole(reference):
    data = reference.generate_input(m=5, n=320, k=4096, seed=1)
    a, b = (reference.dequantize(*reference.quantize(x)).double() for x in data[:2])
    assert torch.equal(reference.ref_kernel(data), (a @ b.T).bfloat16())


@pytest.mark.parametrize("wrong", [1e3, torch.nan, torch.inf])
def test_check_finds_one_wrong_element(reference, wrong):
    data = reference.generate_input(m=4, n=64, k=64, seed=1)
    output = reference.ref_kernel(data)
    assert reference.check_implementation(data, output) == (True, "Maximum error: 0.0")
    assert reference.check_implementation(data, output.float() * 1.005)[0]
    assert reference.check_implementation(data, output.T) == (False, "SIZE MISMATCH")
    output[2, 7] = wrong
    passed, message = reference.check_implementation(data, output)
    assert not passed
    assert message.startswith("Number of mismatched elements: 1\nERROR at (2, 7): ")


def test_the_configured_tolerance_is_the_reference_s(reference):
    tolerance = Workspace.find(ROOT).tolerance
    assert (tolerance.rtol, tolerance.atol) == (reference.RTOL, reference.ATOL)


@pytest.mark.parametrize("shape", [(10**8, 64, 64), (1, 2**15, 2**14), (2**15, 2**14, 64)])
def test_a_huge_case_is_refused_before_anything_is_allocated(reference, shape):
    with pytest.raises(ValueError, match="at most 268,435,456 elements"):
        reference.generate_input(*shape, seed=0)
