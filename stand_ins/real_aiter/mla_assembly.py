"""The host side of `mla_decode_stage1_asm_fwd`: it picks a prebuilt code object and launches it."""

import csv
import functools
import os
import struct
from pathlib import Path

import torch

from .assembly_gemm import SLOT, THREADS, numbers, pointer

HEADS = 16  # of the query, for each head of the cache
TYPES = {torch.bfloat16: "bf16", torch.float8_e4m3fn: "fp8"}


class AssemblyMla:
    def __init__(self, gpu) -> None:
        self._gpu = gpu

    def __call__(
        self,
        Q,
        KV,
        qo_indptr,
        kv_indptr,
        kv_page_indices,
        kv_last_page_lens,
        num_kv_splits_indptr,
        work_meta_data,
        work_indptr,
        work_info_set,
        max_seqlen_q,
        page_size,
        nhead_kv,
        softmax_scale,
        splitData,
        splitLse,
        output,
        q_scale=None,
        kv_scale=None,
    ) -> None:
        is_persistent = num_kv_splits_indptr is None
        if not Q.is_contiguous() or nhead_kv != 1:
            raise RuntimeError("mla_decode_stage1_asm_fwd needs a contiguous Q and one KV head")
        if (Q.size(1), max_seqlen_q) != (HEADS, 1):
            self._gpu.lack(f"aiter's MLA for other than {HEADS} heads and one query token")
        if is_persistent and work_meta_data is None:
            self._gpu.lack("aiter's persistent MLA without work_meta_data")
        name, file = self._kernel(TYPES.get(Q.dtype), TYPES.get(KV.dtype), is_persistent)

        splits = splitData.size(1)
        strides = (each.stride(0) * each.element_size() for each in (Q, KV))
        work = work_meta_data if is_persistent else num_kv_splits_indptr
        arguments = [
            *map(pointer, (splitData, splitLse, Q, KV)),
            *map(pointer, (kv_indptr, kv_page_indices, kv_last_page_lens)),
            struct.pack("<f", softmax_scale),
            *numbers(HEADS, splits, *strides, page_size.bit_length() - 1),
            *map(pointer, (qo_indptr, work, output, q_scale, kv_scale)),
            *numbers(splits),
        ]
        grid = (len(work_indptr) - 1, 1, 1) if is_persistent else (1, len(qo_indptr) - 1, splits)
        buffer = b"".join(each.ljust(SLOT, b"\0") for each in arguments)
        self._gpu.launch(file, name, grid, (THREADS, 1, 1), buffer)

    def _kernel(self, q_type: str | None, kv_type: str | None, is_persistent: bool):
        """The persistent kernels for a bf16 query are all built for four tokens."""
        tokens = 4 if is_persistent and q_type == "bf16" else 1
        wanted = q_type, kv_type, str(HEADS), str(int(is_persistent)), str(tokens), "0", "0"
        if wanted not in self._kernels:
            raise RuntimeError(f"aiter has no such MLA kernel for a {q_type} Q and a {kv_type} KV")
        return self._kernels[wanted]

    @functools.cached_property
    def _kernels(self) -> dict[tuple[str, ...], tuple[str, Path]]:
        architecture = self._gpu.target.architecture
        table = Path(os.environ["AITER_ASM_DIR"], architecture, "mla", "mla_asm.csv")
        if not table.is_file():
            self._gpu.lack(f"mla_decode_stage1_asm_fwd without aiter's hsa/{architecture}/mla")
        _, *rows = csv.reader(table.read_text().splitlines())
        return {tuple(traits): (name, table.with_name(file)) for *traits, name, file in rows}
