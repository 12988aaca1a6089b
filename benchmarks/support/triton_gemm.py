"""amd-mxfp4-mm as competitors write it in Triton: one kernel quantises A and multiplies."""

import torch
import triton
import triton.language as tl


@triton.jit
def quantize(a, ROWS: tl.constexpr, DEPTH: tl.constexpr):
    """Pairs of E2M1 codes, and a scale for each 32 values."""
    x = a.to(tl.float32).reshape(ROWS, DEPTH // 32, 32)
    largest = tl.max(tl.abs(x), 2).to(tl.int32, bitcast=True)
    scales = tl.maximum(((largest + 0x200000) >> 23) - 2, 0)
    even, odd = tl.split(x.reshape(ROWS, DEPTH // 32, 16, 2))
    divisors = (scales << 23).to(tl.float32, bitcast=True)[:, :, None]
    convert: tl.constexpr = "v_cvt_scalef32_pk_fp4_f32 $0, $1, $2, $3"
    pairs = tl.inline_asm_elementwise(convert, "=v,v,v,v", [even, odd, divisors], tl.int32, True, 1)
    return pairs.to(tl.uint8).reshape(ROWS, DEPTH // 2), scales.to(tl.uint8)


@triton.jit
def gemm(
    a, b, b_scales, c, M, N, K, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr
):
    rows = tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    m, n = (rows % M)[:, None], (columns % N)[:, None]
    # B's scales are stored in tiles of 32 rows by 8 blocks.
    block = tl.arange(0, DEPTH // 32)[None, :]
    b_scales += n // 32 * K + n % 16 * 4 + n % 32 // 16
    b_scales += block // 8 * 256 + block % 4 * 64 + block % 8 // 4 * 2
    a += m * K + tl.arange(0, DEPTH)[None, :]
    b += n * (K // 2) + tl.arange(0, DEPTH // 2)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, K, DEPTH):
        x, x_scales = quantize(tl.load(a + start), ROWS, DEPTH)
        y, y_scales = tl.load(b + start // 2), tl.load(b_scales + start)
        total = tl.dot_scaled(x, x_scales, "e2m1", y.T, y_scales, "e2m1", total)
    inside = (rows < M)[:, None] & (columns < N)[None, :]
    tl.store(c + rows[:, None] * N + columns[None, :], total.to(tl.bfloat16), inside)


def custom_kernel(data):
    a, _, b, _, b_scales = data
    (m, k), n = a.shape, len(b)
    c = torch.empty((m, n), dtype=torch.bfloat16, device=a.device)
    columns = 64 if m <= 32 else 128
    gemm[triton.cdiv(n, columns), triton.cdiv(m, 16)](
        a, b.view(torch.uint8), b_scales.view(torch.uint8), c, m, n, k, 16, columns, 512
    )
    return c
