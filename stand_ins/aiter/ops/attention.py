"""The plan by which aiter's persistent MLA kernel shares out its work. `mla` here needs none."""

import torch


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


def get_mla_metadata_v1(*arguments: object, **named: object) -> None:
    """Leaves the buffers as they are."""
