"""The types of the amd-mixed-mla task. A submission may import them, as it can on the server."""

from typing import Any, TypedDict

import torch

# (q, kv_data, qo_indptr, kv_indptr, config); reference.generate_input describes each.
input_t = tuple[torch.Tensor, dict[str, Any], torch.Tensor, torch.Tensor, dict[str, Any]]

# queries × 16 heads × 512, bfloat16.
output_t = torch.Tensor


class TestSpec(TypedDict):
    batchsize: int
    qseqlen: int
    kvseqlen: int
    seed: int
