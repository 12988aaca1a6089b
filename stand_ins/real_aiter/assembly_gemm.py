"""The host side of `gemm_a4w4_asm`: it picks one of the prebuilt code objects and launches it."""

import csv
import functools
import math
import os
import struct
from dataclasses import dataclass
from pathlib import Path

import torch

from .hash_order import in_hash_order

THREADS = 256
K_STEP = 256
SLOT = 16  # bytes for each argument


@dataclass(frozen=True)
class Tile:
    name: str
    file: Path
    m: int
    n: int
    splits_k: bool
    is_shuffled: bool


class AssemblyGemm:
    def __init__(self, gpu) -> None:
        self._gpu = gpu

    def __call__(
        self,
        A,
        B,
        A_scale,
        B_scale,
        out,
        kernelName,
        bias=None,
        alpha=1.0,
        beta=0.0,
        bpreshuffle=True,
        log2_k_split=None,
    ):
        if out.dtype != torch.bfloat16:
            raise RuntimeError(f"gemm_a4w4_asm writes only bfloat16, not {out.dtype}")
        if A.dtype != torch.float4_e2m1fn_x2:
            raise RuntimeError(f"gemm_a4w4_asm takes A as float4_e2m1fn_x2, not {A.dtype}")
        m, n, k = A.size(0), B.size(0), A.size(1) * 2
        if not kernelName:
            tile, log2_k_split = self._default(m, n, log2_k_split)
        elif (tile := self._tiles.get(kernelName)) is None:
            raise RuntimeError(f"gemm_a4w4_asm has no kernel {kernelName}")

        log2_splits = (log2_k_split or 0) if tile.splits_k else 0
        if k % 2**log2_splits:
            raise RuntimeError(f"gemm_a4w4_asm cannot split K = {k} in {2**log2_splits}")
        if log2_splits:
            out.zero_()
        share = K_STEP * math.ceil((k >> log2_splits) / K_STEP)
        grid = math.ceil(n / tile.n), math.ceil(m / tile.m), math.ceil(k / share)
        arguments = [
            *(pointer(each) for each in (out, bias, A, B)),
            *(struct.pack("<f", each) for each in (alpha, beta)),
            *numbers(0, 0, out.stride(0), 0, A.stride(0) * 2, 0, B.stride(0) * 2, 0, m, n, k),
            *(pointer(each) for each in (A_scale, B_scale)),
            *numbers(A_scale.stride(0), 0, B_scale.stride(0), 0, log2_splits),
        ]
        buffer = b"".join(each.ljust(SLOT, b"\0") for each in arguments[:-1]) + arguments[-1]
        self._gpu.launch(tile.file, tile.name, grid, (THREADS, 1, 1), buffer)
        return out

    @functools.cached_property
    def _tiles(self) -> dict[str, Tile]:
        """In the order in which aiter's C++ goes through them, which breaks its ties."""
        architecture = self._gpu.target.architecture
        folder = Path(os.environ["AITER_ASM_DIR"], architecture, "f4gemm")
        table = folder / "f4gemm_bf16_per1x32Fp4.csv"
        if not table.is_file():
            self._gpu.lack(f"gemm_a4w4_asm without aiter's hsa/{architecture}/f4gemm")
        tiles = {
            architecture + row["knl_name"]: Tile(
                row["knl_name"],
                folder / row["co_name"],
                *(int(row[key]) for key in ("tile_M", "tile_N")),
                *(row[key] == "1" for key in ("splitK", "bpreshuffle")),
            )
            for row in csv.DictReader(table.read_text().splitlines())
        }
        return {tiles[key].name: tiles[key] for key in in_hash_order(tiles)}

    def _default(self, m: int, n: int, log2_k_split: int | None) -> tuple[Tile, int]:
        """The fewest rounds of workgroups win; then fewer idle compute units, or a squarer tile.

        Only kernels for shuffled weights are considered, whatever `bpreshuffle` says: aiter asks
        whether that argument is present, and not for its value.
        """
        units = self._gpu.target.compute_units
        best, (fewest_rounds, fewest_idle, best_reuse) = None, (math.inf, units, 1)
        for tile in self._tiles.values():
            if not tile.is_shuffled or (log2_k_split and not tile.splits_k):
                continue
            if (tile.m, tile.n) == (128, 512) and n % tile.n:
                continue
            asked = (1, 2, 3, 4) if log2_k_split is None else (log2_k_split,)
            for log2_splits in asked if tile.splits_k else (0,):
                workgroups = math.ceil(m / tile.m) * math.ceil(n / tile.n) << log2_splits
                rounds, idle = math.ceil(workgroups / units), -workgroups % units
                reuse = tile.m * tile.n // (tile.m + tile.n)
                is_better = idle < fewest_idle or reuse > best_reuse
                if rounds < fewest_rounds or (rounds == fewest_rounds and is_better):
                    best = tile, log2_splits
                    fewest_rounds, fewest_idle, best_reuse = rounds, idle, reuse
        if best is None:
            raise RuntimeError("gemm_a4w4_asm has no kernel for this shape")
        return best


def pointer(tensor: torch.Tensor | None) -> bytes:
    return struct.pack("<Q", 0 if tensor is None else tensor.data_ptr())


def numbers(*values: int) -> list[bytes]:
    return [struct.pack("<I", each % 2**32) for each in values]
