"""Each piece of the tile library against torch, under the sanitizer, on gfx950 and gfx942."""

import dataclasses
import functools
import re
import runpy
import sys
from unittest import mock

import numpy as np
import pytest
import torch
from device import Device, Undefined
from hipsmith import evaluate
from hipsmith.host import compile_kernels
from hipsmith.render.sources import Amalgam
from hipsmith.sanitizer import Sanitizer
from hipsmith.target import MI300X, MI355X
from hipsmith.toolchain import ToolError
from hipsmith.workspace import Workspace
from support import ROOT
from timing.lab import timed
from workspaces import new_workspace

FP8 = {"ocp": torch.float8_e4m3fn, "fnuz": torch.float8_e4m3fnuz}


def source_with_includes(path):
    amalgam = Amalgam(Workspace.find(ROOT))
    amalgam.add(ROOT / path)
    return "\n".join(amalgam.lines)


class Gpu:
    """The kernels of pieces.hip, on torch's tensors."""

    def __init__(self, target):
        self.device = Device(source_with_includes("tests/kernels/pieces.hip"), target=target)
        self.types = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp8": FP8[target.fp8]}

    def launch(self, name, *arguments, **options):
        arrays = [each if isinstance(each, int | Undefined) else raw(each) for each in arguments]
        sanitizer = Sanitizer()
        execution = self.device.launch(name, *arrays, observers=[sanitizer], **options)
        faults = list(execution.faults)
        for each in arrays:
            if isinstance(each, Undefined) and execution.completed:
                memory = self.device.memory.find(each.array.ctypes.data)
                faults += sanitizer.finish(memory, np.arange(each.array.nbytes))
        return faults

    def run(self, name, *arguments, **options):
        assert self.launch(name, *arguments, **options) == []


gpu_of = functools.cache(Gpu)


@pytest.fixture(params=[MI355X, MI300X], ids=["gfx950", "gfx942"])
def gpu(request):
    torch.manual_seed(0)
    return gpu_of(request.param)


@pytest.fixture
def gfx950():
    torch.manual_seed(0)
    return gpu_of(MI355X)


@pytest.fixture(scope="module")
def mxfp4():
    """The GEMM task's reference, which is held against aiter's own vectors."""
    with mock.patch.dict(sys.modules, task=mock.Mock(input_t=tuple, output_t=torch.Tensor)):
        return runpy.run_path(str(ROOT / "reference.py"))


def raw(tensor):
    return tensor.view(torch.uint8).numpy()


def fresh(tensor):
    """An output, of which the kernel must write every byte."""
    return Undefined(raw(tensor))


def whole(*shape):
    """Numbers that every format holds, and whose sums are exact."""
    return torch.randint(-8, 9, shape).float()


def assert_equal(got, expected):
    torch.testing.assert_close(got.float(), expected.float(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "name",
    "bf16_16_32 bf16_16_16 bf16_32_16 fp16_16_32 fp16_32_16 fp16_32_8 "  # noqa: SIM905
    "fp8_16_64 fp8_16_192 fp8_32_32 fp8_32_64".split(),
)
def test_mma_is_right_up_to_every_edge(gpu, name):
    dtype = gpu.types[name.partition("_")[0]]
    for m, n, k in [(64, 32, 384), (37, 20, 208), (1, 4, 16)]:
        a, b, c = whole(m, k), whole(n, k), torch.empty(m, n)
        gpu.run(f"mma_{name}", a.to(dtype), b.to(dtype), fresh(c), m, n, k)
        assert_equal(c, a @ b.T)


def test_a_row_that_ends_inside_a_run_stops_the_kernel(gpu):
    a, c = whole(4, 20).bfloat16(), torch.zeros(4, 4)
    assert [fault.kind for fault in gpu.launch("mma_bf16_16_32", a, a, c, 4, 4, 20)] == ["crash"]


@pytest.mark.parametrize("layout", ["mma", "rows"])
def test_maps_reductions_and_fp8_rows(gpu, layout):
    x = whole(32, 64) + torch.arange(32)[:, None] - torch.arange(64) // 2
    x[5] = 0
    mapped, rows, columns, scales = map(torch.empty, [(32, 64), (32, 1), (1, 64), (32, 1)])
    codes, widened = (torch.empty(32, 64, dtype=gpu.types[each]) for each in ("fp8", "bf16"))
    outputs = mapped, rows, columns, codes, scales, widened
    gpu.run(f"arithmetic_{layout}", x.half(), *map(fresh, outputs))
    assert_equal(rows, x.amax(1, keepdim=True))
    assert_equal(columns, x.sum(0, keepdim=True))
    assert_equal(mapped, (x - rows) * columns / 4 + x + 1)
    torch.testing.assert_close(scales, x.abs().amax(1, True) / torch.finfo(codes.dtype).max)
    assert_equal(codes, (x * scales.reciprocal()).to(codes.dtype))
    assert_equal(widened, codes)


def test_a_wave_s_sum_and_scan(gpu):
    x = torch.randint(10**6, (64,)).int()
    sums, lower = torch.empty_like(x), torch.empty_like(x)
    gpu.run("wave_sum", x, fresh(sums), fresh(lower))
    assert set(sums.tolist()) == {x.sum().item()}
    assert lower.tolist() == (x.cumsum(0) - x).tolist()


@pytest.mark.parametrize("steps", [1, 5, 10])
def test_a_pipeline_in_registers_feeds_sums_in_lds(gpu, steps):
    x, to, y = whole(64 * steps, 32), torch.randint(-1, 16, (64 * steps,)), torch.empty(16, 32)
    gpu.run("scatter_add", x, to.int(), steps, fresh(y), block=256, seed=steps)
    assert_equal(y, torch.zeros(16, 32).index_add(0, to[to >= 0], x[to >= 0]))


def test_runs_of_one_word_are_scattered(gpu):
    x, to = torch.arange(256).byte().view(8, 32), torch.randperm(8)
    gpu.run("move_words", x, to.int(), fresh(y := torch.empty_like(x)))
    assert torch.equal(y[to], x)


def test_rows_are_gathered_scattered_and_found_past_4_gib(gpu):
    rows, stride = 600, 2**22  # 4.7 GiB, of which the system maps only what is touched
    x = torch.from_numpy(np.zeros((rows, stride), np.int16)).view(torch.bfloat16)
    x[:, :64] = whole(rows, 64)
    source, target = torch.randint(rows, (32,)).int(), torch.randperm(40)[:32].int()
    source[:4], target[4:6] = torch.tensor([-1, rows, 0, rows - 1]), torch.tensor([-1, 40])
    y = torch.full((40, 120), 99).bfloat16()
    expected = y.clone()
    for row, place in zip(source.tolist(), target.tolist(), strict=True):
        if 0 <= place < 40:
            expected[place] = 0
            if 0 <= row < rows:
                expected[place, :56] = expected[place, 64:] = x[row, :56]
    gpu.run("move_rows", x, rows, stride, source, target, y)
    assert_equal(y, expected)

    before, y = x[:, :72].clone(), torch.empty(32, 64).bfloat16()
    gpu.run("last_rows", x, rows, stride, fresh(y))
    assert_equal(y, torch.cat([before[-16:, :64], torch.zeros(16, 64)]))
    assert_equal(x[:, :72], torch.cat([before[:-16], 2 * before[-16:]]))


def test_one_row_may_have_4_gib(gfx950):
    x, ends = torch.from_numpy(np.zeros(2**30, np.float32)), whole(2, 256)
    x[:256], x[-256:] = ends
    gfx950.run("row_ends", x, len(x))
    assert_equal(torch.stack([x[-256:], x[:256]]), ends)


def test_a_tile_that_spans_more_than_4_gib_stops_the_kernel(gfx950):
    x, y = torch.from_numpy(np.zeros((16, 2**27), np.int16)), torch.empty(32, 64).bfloat16()
    assert [fault.kind for fault in gfx950.launch("last_rows", x, 16, 2**27, y)] == ["crash"]


RINGS = ["fp8_192", "fp8_128", "bf16_64", "bf16_128", "bf16_80"]


def ring_arguments(gpu, name, rows):
    kind, columns = name.split("_")
    x = whole(rows, int(columns)).to(gpu.types[kind])
    return x, torch.empty_like(x), torch.empty(64, rows + -rows % 32, dtype=x.dtype)


@pytest.mark.parametrize("name", RINGS)
def test_a_pipeline_brings_tiles_through_lds_plain_and_transposed(gpu, name):
    for rows in (1, 64, 75, 200):
        x, same, turned = ring_arguments(gpu, name, rows)
        gpu.run(f"ring_{name}", x, fresh(same), fresh(turned), rows, block=128, seed=rows)
        assert_equal(same, x)
        assert_equal(turned, torch.nn.functional.pad(x.float()[:, -64:].T, (0, -rows % 32)))


@pytest.mark.parametrize("name", RINGS)
def test_operands_cross_lds_with_no_bank_conflict(gfx950, name):
    waves = 2 if name in ("fp8_192", "bf16_64") else 1  # the second transposes; these at edge 16
    arrays = map(raw, ring_arguments(gfx950, name, 32))
    kernel = timed(gfx950.device, f"ring_{name}", *arrays, 32, block=64 * waves).kernel
    cycles, conflicts = dataclasses.astuple(kernel.bank_conflicts)
    assert cycles > 0 and conflicts == 0


@pytest.mark.parametrize("count", [0, 1, 45, 96])
def test_online_softmax(gpu, count):
    scores, values = 30 * torch.randn(16, 96), torch.randn(16, 96).bfloat16()
    out, log_total = torch.empty(16, 16), torch.empty(16)
    gpu.run("softmax", scores, values, fresh(out), fresh(log_total), count)
    expected = scores[:, :count].softmax(1) @ values[:, :count].float().T
    torch.testing.assert_close(out, expected, rtol=0.01, atol=0.01)
    torch.testing.assert_close(log_total, scores[:, :count].logsumexp(1), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("name", ["split_through", "split_fenced"])
def test_a_split_across_waves_and_workgroups_is_ready_for_the_next_launch(gpu, name):
    places = torch.zeros(3, 32, dtype=torch.int32)
    for seed in (1, 2):
        x, parts, total = whole(15, 32, 32), torch.empty(160, 32), torch.empty(32, 32)
        gpu.run(name, x, places, fresh(parts), fresh(total), grid=5, block=192, seed=seed)
        assert_equal(total, x.sum(0))


def test_workgroups_wait_for_one_another_launch_after_launch(gpu):
    place = torch.zeros(32, dtype=torch.int32)
    for seed in (1, 2):
        x, parts, y = whole(320, 16), torch.empty(320, 16), torch.empty(320, 16)
        gpu.run("pass_on", x, place, fresh(parts), fresh(y), grid=5, block=256, seed=seed)
        assert_equal(y, x.roll(-64, 0))


def blocks_of_many_sizes(rows, columns):
    sizes = 2.0 ** torch.randint(-20, 20, (rows, columns // 32, 1))
    x = (torch.randn(rows, columns // 32, 32) * 8).round() * sizes  # many are ties
    x[1, 0] = 0
    return x.flatten(1).bfloat16()


@pytest.mark.parametrize("name", ["operand", "rows", "float_rows", "sums_16", "sums_32"])
def test_mxfp4_has_aiter_s_bits_from_any_layout(gfx950, mxfp4, name):
    x = blocks_of_many_sizes(32, 64)
    expected = mxfp4["quantize"](x)
    codes, scales = map(torch.empty_like, expected)
    gfx950.run(f"quantize_{name}", x, fresh(codes), fresh(scales))
    assert_equal(codes, expected[0])
    assert_equal(scales, expected[1])
    gfx950.run("dequantize_fp4", codes, scales, fresh(x))
    assert_equal(x, mxfp4["dequantize"](codes, scales))


def test_mxfp8_uses_its_range_and_never_overflows(gfx950):
    x = blocks_of_many_sizes(32, 64)
    codes, scales = torch.empty(32, 2, 32, dtype=FP8["ocp"]), torch.empty(32, 2, 1).byte()
    gfx950.run("quantize_fp8", x, fresh(codes), fresh(scales))
    scaled = x.double().view(32, 2, 32) / 2 ** (scales.double() - 127)
    assert_equal(codes, scaled.to(codes.dtype))
    largest = scaled.abs().amax(2)
    assert ((largest == 0) | (largest >= 224) & (largest < 448)).all()


@pytest.mark.parametrize(
    "name", ["fp4_fp4_16", "fp4_fp4_32", "fp8_fp8_16", "fp8_fp8_32", "fp8_fp4_16", "fp4_fp8_32"]
)
def test_mma_with_block_scales(gfx950, mxfp4, name):
    def operand(kind):
        scales = torch.randint(125, 130, (32, 8)).byte()
        if kind == "fp4":
            codes = torch.randint(256, (32, 128)).byte()
            return codes, scales, mxfp4["dequantize"](codes, scales)
        x = whole(32, 256)
        return x.to(FP8["ocp"]), scales, x * 2 ** (scales - 127.0).repeat_interleave(32, 1)

    (*a, left), (*b, right) = map(operand, name.split("_")[:2])
    c = torch.empty(32, 32)
    gfx950.run(f"scaled_{name}", *a, *b, fresh(c))
    assert_equal(c, left @ right.T)


@pytest.mark.parametrize("k", [64, 320, 512])
def test_shuffled_weights(gfx950, mxfp4, k):
    a, c = whole(16, k).bfloat16(), torch.empty(16, 64)
    codes, scales = mxfp4["quantize"](torch.randn(64, k).bfloat16())
    shuffled = mxfp4["shuffle_weight"](codes), mxfp4["shuffle_scales"](scales)
    gfx950.run("shuffled", a, *shuffled, fresh(c), k)
    expected = mxfp4["multiply"](mxfp4["dequantize"](*mxfp4["quantize"](a)), codes, scales)
    assert_equal(c, torch.cat([expected[:, 32:], torch.zeros(16, 32)], 1))


SUMS = "Accumulator<16, 16> c{}; "
MISTAKES = {
    SUMS + "mma(c, Operand<bf16, 16, 32>{}, Operand<fp16, 16, 32>{});": "hold different elements",
    SUMS + "mma(c, Operand<bf16, 16, 32>{}, Operand<bf16, 16, 64>{});": "a of M x K and b of N x K",
    SUMS + "mma(c, Operand<bf16, 16, 32>{}, Operand<bf16, 16, 32, 16, 4>{});": "runs differ",
    SUMS + "mma(c, Operand<fp4, 16, 128>{}, Operand<fp4, 16, 128>{});": "FP4 with block scales",
    SUMS + "mma(c, MxOperand<fp8, 16, 128>{}, Operand<fp8, 16, 128>{});": "both operands have",
    SUMS + "mma(c, MxOperand<fp8, 16, 64>{}, MxOperand<fp8, 16, 64>{});": "takes K by 128",
    SUMS + "Operand<fp8, 16, 16, 16, 4> a{}; mma(c, a, a);": "K is too short",
    SUMS + "RegisterTile<bf16, 16, 32, RowLayout<4, 8>> a{}; mma(c, a, a);": "mma takes Operands",
    "Operand<bf16, 32, 32> a{}; mma(a, a, a);": "mma adds to an Accumulator",
    SUMS + "c + Accumulator<32, 16>{};": "must have the first one's shape",
    SUMS + "c + RegisterTile<float, 16, 16, RowLayout<4, 4>>{};": "different layouts",
    SUMS + "c += Accumulator<16, 16>::Of<int>{};": "tiles of the same element",
    "Operand<fp8, 16, 256>{} * 2;": "have no arithmetic",
    "Accumulator<24, 16> c;": "a multiple of its layout's height",
    "Operand<bf16, 16, 40> a;": "the same number of whole runs",
    "reduce_rows(Operand<bf16, 16, 32>{}, Max());": "convert a tile to float",
    SUMS
    + "store(GlobalTile<bf16>{0, 1, 1}, c);": "the tile and the memory hold different elements",
    SUMS + "store(GlobalTile<const float>{0, 1, 1}, c);": "this matrix is const",
    "load<Operand<bf16, 32, 32>>(SharedTile<bf16, 16, 32>{});": "larger than this LDS tile",
    "load_transposed<Operand<bf16, 64, 32>>(SharedTile<bf16, 64, 32>{});": "than the transpose",
    "SharedTile<fp8, 16, 64>{}.copy_async(GlobalTile<bf16>{0, 1, 1});": "tile and its source hold",
    "int ring[1]; Pipeline(ring, 1, [](int, int) { return Copies<1>{}; });": "one stage is filled",
}


def test_a_wrong_pairing_is_refused_in_plain_words():
    kernels = "".join(f"__global__ void k{i}() {{ {code} }}\n" for i, code in enumerate(MISTAKES))
    source = f"{source_with_includes('kernels/tiles/tiles.h')}\nusing namespace tiles;\n{kernels}"
    with pytest.raises(ToolError) as error:
        compile_kernels(source, ["-ferror-limit=0"], target=MI355X)
    said = [line for line in error.value.output.splitlines() if "static assertion failed" in line]
    assert [words for words in MISTAKES.values() if not any(words in line for line in said)] == []


@pytest.mark.parametrize("target", [MI355X, MI300X], ids=["gfx950", "gfx942"])
def test_the_guide_s_kernel_works_as_it_is_printed(tmp_path, target):
    root = new_workspace(tmp_path, "minimal").root
    page = (ROOT / "docs/kernels.md").read_text()
    for path, text in re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
        ours = text.replace("MI355X", target.name).replace("gfx950", target.architecture)
        (root / path).write_text(ours.replace("torch.float8_e4m3fn", str(FP8[target.fp8])))
    assert not re.search("builtin|asm|threadIdx", (root / "kernels/norm_gemm.hip").read_text())
    record = evaluate("baseline", workspace=root, backend="emu")
    assert (record.passed, record.findings, len(record.cases)) == (True, [], 3)
