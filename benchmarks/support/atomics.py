"""Not a real entry: two kernels that the emulator cannot run as independent workgroups."""

import torch
import triton
import triton.language as tl


@triton.jit
def split_k(a, b, c, N, K, TILE: tl.constexpr, PART: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(tl.program_id(2) * PART, (tl.program_id(2) + 1) * PART, TILE):
        k = start + tl.arange(0, TILE)
        x, y = tl.load(a + rows * K + k[None, :]), tl.load(b + columns * K + k[:, None])
        total = tl.dot(x, y, total)
    tl.atomic_add(c + rows * N + columns, total, sem="relaxed")


@triton.jit
def softmax_in_place(x, N: tl.constexpr):
    row = x + tl.program_id(0) * N + tl.arange(0, N)
    values = tl.load(row)
    powers = tl.exp(values - tl.max(values))
    tl.store(row, powers / tl.sum(powers))


def atomic_gemm(m=128, n=512, k=2048, splits=4):
    a, b = (torch.randn(rows, k, device="cuda").bfloat16() for rows in (m, n))
    c = torch.zeros(m, n, device="cuda")
    split_k[m // 64, n // 64, splits](a, b, c, n, k, 64, k // splits)


def in_place(rows=4096, n=1024):
    softmax_in_place[(rows,)](torch.randn(rows, n, device="cuda"), n)


def custom_kernel(name):
    globals()[name]()
