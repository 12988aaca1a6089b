"""amd-mxfp4-mm as one Triton kernel, given the same ideas as the sm_90 templates.

It rounds A without forming FP4 codes, puts B on the tensor cores' wide side, knows the shape at
compile time, and may split K within one launch. It also reads the unshuffled copy of B.
"""

import itertools
from typing import NamedTuple

import torch
import triton
import triton.language as tl


class Tiling(NamedTuple):
    rows: int
    columns: int
    depth: int
    split: int
    warps: int
    stages: int
    dot_scaled: bool  # or else unpack B with integer operations


# What `benchmarks/hopper.py --tune-triton` chose on an H200.
TUNED = {
    (4, 2880, 512): Tiling(16, 32, 512, 1, 8, 1, True),
    (16, 2112, 7168): Tiling(16, 64, 256, 7, 4, 3, False),
    (32, 4096, 512): Tiling(32, 32, 512, 1, 8, 1, True),
    (32, 2880, 512): Tiling(16, 32, 512, 1, 4, 1, True),
    (64, 7168, 2048): Tiling(64, 128, 256, 2, 8, 3, False),
    (256, 3072, 1536): Tiling(64, 128, 256, 1, 8, 3, False),
}


def tilings(m, n, k):
    """Every tiling that divides the work evenly and gives the GPU a fair number of programs."""
    choices = [16, 32, 64], [32, 64, 128, 256], [256, 512], [1, 2, 4, 7, 14], [4, 8]
    for rows, columns, depth, split, warps in itertools.product(*choices):
        programs = triton.cdiv(m, rows) * triton.cdiv(n, columns) * split
        per_thread = (rows + columns) * depth // (32 * warps)
        if rows <= max(m, 16) and k % (depth * split) == 0 and 80 <= programs <= 528:
            stages = min(3, k // (depth * split))
            for dot_scaled in [True, False] if per_thread <= 320 else []:
                yield Tiling(rows, columns, depth, split, warps, stages, dot_scaled)


@triton.jit
def quantized(a, ROWS: tl.constexpr, DEPTH: tl.constexpr):
    x = a.to(tl.float32).reshape(ROWS, DEPTH // 32, 32)
    largest = tl.max(tl.abs(x), 2, keep_dims=True).to(tl.int32, bitcast=True)
    scale = ((largest + 0x200000) & 0x7F800000).to(tl.float32, bitcast=True) * 0.25
    binade = (x.to(tl.int32, bitcast=True) & 0x7F800000).to(tl.float32, bitcast=True)
    magic = tl.maximum(binade, scale) * (1.5 * 2**22)
    return (x + magic - magic).to(tl.bfloat16).reshape(ROWS, DEPTH)


@triton.jit
def unpacked(codes, scales, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    """The codes in the low nibbles, times their scales."""
    tiny = ((codes & 8) << 12 | (codes & 7) << 6).to(tl.uint16).to(tl.bfloat16, bitcast=True)
    factors = ((scales.to(tl.uint16) + 126) << 7).to(tl.bfloat16, bitcast=True)
    values = tiny.reshape(COLUMNS, DEPTH // 32, 16) * factors[:, :, None]
    return values.to(tl.bfloat16).reshape(COLUMNS, DEPTH // 2)


@triton.jit
def multiply(
    a_start,
    b_start,
    scales_start,
    c_start,
    partials,
    arrivals,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
    SPLIT: tl.constexpr,
    DOT_SCALED: tl.constexpr,
):
    rows = tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    strips = tl.program_id(0) * (COLUMNS // 32) + tl.arange(0, COLUMNS // 32)
    a_at = a_start + (rows % M)[:, None] * K + tl.arange(0, DEPTH)
    b_at = b_start + (columns % N)[:, None] * (K // 2) + tl.arange(0, DEPTH // 2)
    scales_at = scales_start + strips[:, None] * K + tl.arange(0, DEPTH)

    sums = tl.zeros((COLUMNS, ROWS), tl.float32)
    for step in range(K // SPLIT // DEPTH):
        first = tl.program_id(2) * (K // SPLIT) + step * DEPTH
        a, b = tl.load(a_at + first), tl.load(b_at + first // 2)
        scales = tl.load(scales_at + first).reshape(COLUMNS // 32, DEPTH // 256, 4, 16, 2, 2)
        scales = scales.permute(0, 5, 3, 1, 4, 2).reshape(COLUMNS, DEPTH // 32)
        a = quantized(a, ROWS, DEPTH)
        if DOT_SCALED:
            sums = tl.dot_scaled(b, scales, "e2m1", a.T, None, "bf16", sums, fast_math=True)
        else:
            even, odd = a.reshape(ROWS, DEPTH // 2, 2).split()
            b = b.to(tl.uint16)
            sums = tl.dot(unpacked(b, scales, COLUMNS, DEPTH), even.T, sums)
            sums = tl.dot(unpacked(b >> 4, scales, COLUMNS, DEPTH), odd.T, sums)

    at = rows[None, :] * N + columns[:, None]
    inside = (rows < M)[None, :] & (columns < N)[:, None]
    if SPLIT > 1:
        # The last program to arrive adds all parts up, and leaves the counter at zero.
        tl.store(partials + tl.program_id(2) * M * N + at, sums, inside)
        tl.debug_barrier()
        counter = arrivals + tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)
        if tl.atomic_add(counter, 1) != SPLIT - 1:
            return
        tl.store(counter, 0)
        sums = tl.zeros_like(sums)
        for part in tl.static_range(SPLIT):
            sums += tl.load(partials + part * M * N + at, inside, cache_modifier=".cg")
    tl.store(c_start + at, sums.to(tl.bfloat16), inside)


def prepare(data, tiling):
    """Allocate the split's buffers, and return the call to time."""
    a, _, b, _, scales = data
    (m, k), n = a.shape, len(b)
    grid = triton.cdiv(n, tiling.columns), triton.cdiv(m, tiling.rows), tiling.split
    operands = a, b.view(torch.uint8), scales.view(torch.uint8)
    partials = a.new_empty((tiling.split, m, n), dtype=torch.float32)
    arrivals = a.new_zeros(grid[:2], dtype=torch.int32)
    constants = m, n, k, tiling.rows, tiling.columns, tiling.depth, tiling.split, tiling.dot_scaled
    options = {"num_warps": tiling.warps, "num_stages": tiling.stages}

    def call():
        c = a.new_empty((m, n))
        multiply[grid](*operands, c, partials, arrivals, *constants, **options)
        return c

    return call


@triton.jit
def nothing():
    pass
