"""`get_mla_metadata_v1` and `mla_reduce_v1`, which cut MLA's cache into splits and join them again.

aiter writes these two on Composable Kernel. Triton kernels take their place, with the same results,
grids and trips to memory, so their small share of an estimate is only near that of aiter's own.
"""

import torch
import triton
import triton.language as tl

from .mla_assembly import HEADS

SHORTEST_SPLIT = tl.constexpr(196)  # tokens
LONGEST_TAIL = tl.constexpr(4)  # tokens that join the split before them
WORK_WORDS = tl.constexpr(8)


class Metadata:
    def __init__(self, gpu) -> None:
        self._gpu = gpu

    def __call__(
        self,
        seqlens_qo_indptr,
        seqlens_kv_indptr,
        kv_last_page_lens,
        num_heads_per_head_k,
        num_heads_k,
        is_causal,
        work_metadata_ptrs,
        work_info_set,
        work_indptr,
        reduce_indptr,
        reduce_final_map,
        reduce_partial_map,
        page_size=1,
        kv_granularity=16,
        max_seqlen_qo=-1,
        uni_seqlen_qo=-1,
        fast_mode=True,
        topk=-1,
        max_split_per_batch=-1,
        intra_batch_mode=False,
        dtype_q=None,
        dtype_kv=None,
    ) -> None:
        if any(each & (each - 1) for each in (page_size, kv_granularity)):
            raise RuntimeError("get_mla_metadata_v1 needs powers of 2 as page size and granularity")
        lengths = seqlens_qo_indptr, seqlens_kv_indptr, kv_last_page_lens
        if any(each.dtype != torch.int32 or each.stride(0) != 1 for each in lengths):
            raise RuntimeError("get_mla_metadata_v1 needs its lengths as contiguous int32")
        if fast_mode or not intra_batch_mode:
            self._gpu.lack("get_mla_metadata_v1 with fast_mode, or without intra_batch_mode,")
        if (num_heads_per_head_k, num_heads_k, uni_seqlen_qo) != (HEADS, 1, 1):
            self._gpu.lack(f"aiter's MLA for other than {HEADS} heads and one query token")
        batches, units = len(seqlens_kv_indptr) - 1, self._gpu.target.compute_units
        mla_metadata[(1,)](
            seqlens_kv_indptr,
            work_metadata_ptrs,
            work_info_set,
            work_indptr,
            reduce_indptr,
            reduce_final_map,
            reduce_partial_map,
            batches,
            len(reduce_indptr) - 1,
            min(max_split_per_batch, triton.cdiv(units, batches)),
            GRANULE=kv_granularity,
            UNITS=units,
            TILES=triton.next_power_of_2(len(reduce_indptr) - 1),
            num_warps=1,
        )


@triton.jit
def mla_metadata(
    kv_indptr,
    pointers,
    work_info,
    work_indptr,
    reduce_indptr,
    final_map,
    partial_map,
    batches,
    tiles,
    most_splits,
    GRANULE: tl.constexpr,
    UNITS: tl.constexpr,
    TILES: tl.constexpr,
):
    batch = tl.arange(0, TILES)
    is_real = batch < batches
    begin = tl.load(kv_indptr + batch, is_real, 0)
    end = tl.maximum(tl.load(kv_indptr + batch + 1, is_real, 0), begin + 1)
    length = end - begin
    wanted = tl.maximum(tl.minimum(length // SHORTEST_SPLIT, most_splits), 1)
    share = tl.cdiv(tl.cdiv(length, GRANULE), wanted) * GRANULE
    splits, tail = tl.cdiv(length, share), length % share
    splits -= ((splits > 1) & (tail > 0) & (tail <= LONGEST_TAIL)).to(tl.int32)
    splits = tl.where(is_real, splits, 0)
    first = tl.zeros([TILES], tl.int32)
    for earlier in range(batches - 1):  # aiter too adds them up one by one, which takes a while
        first += tl.where(batch > earlier, tl.sum(tl.where(batch == earlier, splits, 0)), 0)

    for split in range(tl.max(splits)):
        exists, work = split < splits, first + split
        stop = tl.where(split == splits - 1, end, begin + (split + 1) * share)
        partial = tl.where(splits == 1, -1, work)
        words = batch, partial, batch, batch + 1, begin + split * share, stop, end - stop, 0
        for word in tl.static_range(WORK_WORDS):
            tl.store(work_info + work * WORK_WORDS + word, words[word], exists)
        tl.store(partial_map + work, partial, exists)
    tl.store(reduce_indptr, 0)
    tl.store(reduce_indptr + batch + 1, first + splits, batch < tiles)
    tl.store(final_map + 2 * batch, batch, is_real)
    tl.store(final_map + 2 * batch + 1, batch + 1, is_real)

    total, unit = tl.sum(splits), tl.arange(0, UNITS)
    tl.store(work_indptr + unit, unit * (total // UNITS) + tl.minimum(unit, total % UNITS))
    tl.store(work_indptr + UNITS, total)
    tl.store(pointers, work_indptr.to(tl.uint64))
    tl.store(pointers + 1, work_info.to(tl.uint64))


class Reduce:
    def __init__(self, gpu) -> None:
        self._gpu = gpu

    def __call__(
        self,
        partial_output,
        partial_lse,
        reduce_indptr,
        reduce_final_map,
        reduce_partial_map,
        max_seqlen_q,
        final_output,
        final_lse=None,
    ) -> None:
        if {partial_output.dtype, partial_lse.dtype} != {torch.float32}:
            raise RuntimeError("mla_reduce_v1 needs partial results in float32")
        if max_seqlen_q != 1 or reduce_final_map is None or final_lse is not None:
            self._gpu.lack("mla_reduce_v1 for several tokens, with final_lse or without its map")
        heads = partial_output.size(-2)
        mla_reduce[heads, len(reduce_indptr) - 1](
            partial_output,
            partial_lse,
            reduce_indptr,
            reduce_final_map,
            reduce_partial_map,
            final_output,
            final_output.stride(-3),
            final_output.stride(-2),
            HEADS=heads,
            WIDTH=final_output.size(-1),
            MOST_SPLITS=self._gpu.target.compute_units,
            num_warps=2,
        )


@triton.jit
def mla_reduce(
    partials,
    partial_lse,
    indptr,
    final_map,
    partial_map,
    out,
    token_stride,
    head_stride,
    HEADS: tl.constexpr,
    WIDTH: tl.constexpr,
    MOST_SPLITS: tl.constexpr,
):
    head, tile = tl.program_id(0), tl.program_id(1)
    first = tl.load(indptr + tile)
    splits = tl.load(indptr + tile + 1) - first
    if splits > 1:  # a single split has written the output itself
        split, column = tl.arange(0, MOST_SPLITS), tl.arange(0, WIDTH)
        rows = tl.load(partial_map + first + split, split < splits, 0) * HEADS + head
        lse = tl.load(partial_lse + rows, split < splits, -float("inf"))
        weights = tl.exp(lse - tl.max(lse))
        weights /= tl.sum(weights)
        total = tl.zeros([WIDTH], tl.float32)
        for pair in range(0, splits, 2):  # aiter too has two loads in flight
            for offset in tl.static_range(2):
                at = pair + offset
                row = tl.load(partial_map + first + tl.minimum(at, splits - 1)) * HEADS + head
                weight = tl.gather(weights, tl.full([1], at, tl.int32), 0)
                total += weight * tl.load(partials + row * WIDTH + column)
        token = tl.load(final_map + 2 * tile)
        tl.store(out + token * token_stride + head * head_stride + column, total)
