"""The plan by which aiter's persistent MLA kernel shares out its work. `mla` here needs none."""

import torch
from torch import Tensor


def get_mla_metadata_info_v1(
    batch_size: int,
    max_seqlen_qo: int,
    num_head_qo: int,
    q_dtype: torch.dtype,
    kv_dtype: torch.dtype,
    is_sparse: bool,
    fast_mode: bool = True,
    num_kv_splits: int = 32,
    intra_batch_mode: bool = False,
) -> tuple[tuple[int | tuple[int, int], torch.dtype], ...]:
    """The shape and dtype of each of the plan's six buffers."""
    units = torch.cuda.get_device_properties(0).multi_processor_count
    is_wide = num_head_qo == 16 or (
        num_head_qo == 128 and q_dtype.itemsize == kv_dtype.itemsize == 1
    )
    per_sequence = -(-max_seqlen_qo * num_head_qo // (128 if is_wide else 16))
    sequences = batch_size * max_seqlen_qo if is_sparse else batch_size
    tiles = sequences * per_sequence
    if intra_batch_mode:
        items = partials = tiles * num_kv_splits
    elif fast_mode:
        items = (sequences + units - 1) * per_sequence
        partials = min(items, 2 * (units - 1) * per_sequence)
    else:
        items = partials = tiles * units
    shapes = (units + 1, (items, 8), tiles + 1, (tiles, 2), partials)
    return ((2, torch.uint64), *((shape, torch.int32) for shape in shapes))


def get_mla_metadata_v1(
    seqlens_qo_indptr: Tensor,
    seqlens_kv_indptr: Tensor,
    kv_last_page_lens: Tensor,
    num_heads_per_head_k: int,
    num_heads_k: int,
    is_causal: bool,
    work_metadata_ptrs: Tensor,
    work_info_set: Tensor,
    work_indptr: Tensor,
    reduce_indptr: Tensor,
    reduce_final_map: Tensor,
    reduce_partial_map: Tensor,
    page_size: int = 1,
    kv_granularity: int = 16,
    max_seqlen_qo: int = -1,
    uni_seqlen_qo: int = -1,
    fast_mode: bool = True,
    topk: int = -1,
    max_split_per_batch: int = -1,
    intra_batch_mode: bool = False,
    dtype_q: torch.dtype | None = None,
    dtype_kv: torch.dtype | None = None,
) -> None:
    """Leaves the buffers as they are, and only notes which sequences they are meant for."""
    if any(each & (each - 1) for each in (page_size, kv_granularity)):
        raise RuntimeError("page_size and kv_granularity must be powers of 2")
    lengths = seqlens_qo_indptr, seqlens_kv_indptr, kv_last_page_lens
    if any(each.dtype != torch.int32 or each.stride(0) != 1 for each in lengths):
        raise RuntimeError("the lengths must be contiguous int32")
    if topk != -1:
        raise NotImplementedError("topk")
    work_metadata_ptrs._planned_for = [each.tolist() for each in lengths[:2]]
