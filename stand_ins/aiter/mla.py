"""Multi-head latent attention: all heads share one cache, whose first columns are the values."""

import itertools

import torch
from torch import Tensor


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
    if logit_cap or return_logits or return_lse:
        raise NotImplementedError("logit_cap, return_logits or return_lse")
    width = q.shape[-1]
    cache = kv_buffer.view(-1, width)
    queries = _widen(q, q_scale) * (sm_scale or width**-0.5)
    sequences = (itertools.pairwise(each.tolist()) for each in (qo_indptr, kv_indptr))
    for (first, last), (start, end) in zip(*sequences, strict=True):
        rows = cache.view(torch.uint8)[kv_indices[start:end]]
        keys = _widen(rows.view(cache.dtype), kv_scale)
        for query in range(first, last):
            seen = keys[: len(keys) - (last - 1 - query)]
            o[query] = (queries[query] @ seen.T).softmax(-1) @ seen[:, : o.shape[-1]]
    return None, None


def _widen(x: Tensor, scale: Tensor | None) -> Tensor:
    if x.itemsize > 1:
        return x.float()
    # A CPU looks FP8 up several times faster than it converts it.
    values = torch.arange(256, device=x.device).to(torch.uint8).view(x.dtype).float()
    values = values if scale is None else values * scale
    return values.index_select(0, x.view(torch.uint8).flatten().int()).view(x.shape)
