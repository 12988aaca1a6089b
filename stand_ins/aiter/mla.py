"""Multi-head latent attention: all heads share one cache, whose first columns are the values."""

import itertools

import torch
from torch import Tensor

from aiter.utility.dtypes import bf16, fp8

_WIDTHS = (576, 512)  # of a key and of a value, in every kernel
# By the types of the query and the cache: the numbers of heads, without a plan and with one.
_HEADS = {
    (bf16, bf16): ((16, 32, 64, 128), range(16, 129, 16)),
    (bf16, fp8): ((), range(16, 129, 16)),
    (fp8, fp8): ((16, 128), range(16, 129, 16)),
}


def mla_decode_fwd(
    q: Tensor,
    kv_buffer: Tensor,
    o: Tensor,
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    kv_indices: Tensor,
    kv_last_page_lens: Tensor,
    max_seqlen_q: int,
    page_size: int = 1,
    nhead_kv: int = 1,
    sm_scale: float | None = None,
    logit_cap: float = 0.0,
    num_kv_splits: int | None = None,
    num_kv_splits_indptr: Tensor | None = None,
    work_meta_data: Tensor | None = None,
    work_indptr: Tensor | None = None,
    work_info_set: Tensor | None = None,
    reduce_indptr: Tensor | None = None,
    reduce_final_map: Tensor | None = None,
    reduce_partial_map: Tensor | None = None,
    q_scale: Tensor | None = None,
    kv_scale: Tensor | None = None,
    intra_batch_mode: bool = False,
    return_logits: bool = False,
    return_lse: bool = False,
) -> tuple[None, None]:
    """Causal attention into `o`, in float32. aiter's FP8 kernel also rounds the weights to FP8."""
    if page_size != 1 or nhead_kv != 1:
        raise NotImplementedError("pages of several tokens, or several KV heads")
    if logit_cap > 0:
        raise AssertionError("aiter has no kernel with a logit_cap")
    if return_logits or return_lse:
        raise NotImplementedError("return_logits or return_lse")
    _check_kernel(q, kv_buffer, o, has_plan=work_meta_data is not None)
    if (q.dtype == fp8 and q_scale is None) or (kv_buffer.dtype == fp8 and kv_scale is None):
        raise RuntimeError("an FP8 operand needs its scale")
    indices = qo_indptr, kv_indptr, kv_indices, kv_last_page_lens
    if any(each.dtype != torch.int32 or not each.is_contiguous() for each in indices):
        raise NotImplementedError("indices that are not contiguous int32, as its kernels read them")
    if any(each is not None and each.dtype != torch.float32 for each in (q_scale, kv_scale)):
        raise NotImplementedError("scales that are not float32, as its kernels read them")
    bounds = [qo_indptr.tolist(), kv_indptr.tolist()]
    if work_meta_data is not None and getattr(work_meta_data, "_planned_for", None) != bounds:
        raise NotImplementedError("work_meta_data that was not made for these sequences")
    width = q.shape[-1]
    cache = kv_buffer.view(-1, width)
    queries = _widen(q, q_scale) * (sm_scale or width**-0.5)
    for (first, last), (start, end) in zip(*map(itertools.pairwise, bounds), strict=True):
        rows = cache.view(torch.uint8)[kv_indices[start:end]]
        keys = _widen(rows.view(cache.dtype), kv_scale)
        for query in range(first, last):
            seen = keys[: len(keys) - (last - 1 - query)]
            o[query] = (queries[query] @ seen.T).softmax(-1) @ seen[:, : o.shape[-1]]
    return None, None


def _check_kernel(q: Tensor, cache: Tensor, o: Tensor, *, has_plan: bool) -> None:
    if cache.dtype == torch.uint8:
        raise NotImplementedError("a cache of bytes")
    if cache.dim() != 4 or o.dim() != 3:
        raise ValueError("the cache is (pages, page size, heads, width), and the output has 3 axes")
    if not q.is_contiguous() or q.shape[-1] != cache.shape[-1]:
        raise RuntimeError("q must be contiguous, and as wide as the cache")
    heads = o.shape[1]
    if heads not in _HEADS.get((q.dtype, cache.dtype), ((), ()))[has_plan]:
        kind = f"{heads} heads, a {q.dtype} query and a {cache.dtype} cache"
        raise RuntimeError(f"aiter has no {'' if has_plan else 'non-'}persistent kernel for {kind}")
    is_usual = (q.shape[-1], o.shape[-1]) == _WIDTHS and cache.shape[1:3] == (1, 1)
    if not (is_usual and o.dtype == bf16 and o.is_contiguous()):
        raise NotImplementedError("other widths or pages, or no contiguous bfloat16 output")


def _widen(x: Tensor, scale: Tensor | None) -> Tensor:
    if x.itemsize > 1:
        return x.float()
    # A CPU looks FP8 up several times faster than it converts it.
    values = torch.arange(256, device=x.device).to(torch.uint8).view(x.dtype).float()
    values = values if scale is None else values * scale
    return values.index_select(0, x.view(torch.uint8).flatten().int()).view(x.shape)
